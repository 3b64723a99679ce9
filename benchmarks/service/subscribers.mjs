// Opens subscriptions, submits reports, and checks that each subscriber gets its own once, in the order that its fellows do.
// Reads its plan as a line of JSON. Prints "ready", waits for a second line, and prints its figures.
import { Agent, request } from "node:http";
import { createInterface } from "node:readline";
import WebSocket from "ws";

const OPENED_AT_ONCE = 100;
const MARK = Buffer.from('"sessionId":"mark-');

const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const plan = JSON.parse((await lines.next()).value);
const { url, headers, groups, bodies } = plan;

const sentAt = new Float64Array(bodies.length);
const delays = [];
let missing = groups.reduce((sum, group) => sum + group.subscribers * group.expected, 0);
const { promise: delivered, resolve: finish } = Promise.withResolvers();

function subscribe(group) {
  const socket = new WebSocket(url.replace("http", "ws"), "graphql-transport-ws", {
    perMessageDeflate: false,
    skipUTF8Validation: true,
  });
  const say = (message) => socket.send(JSON.stringify(message));
  let received = 0;
  socket.on("open", () => say({ type: "connection_init", payload: headers }));
  socket.on("close", (code) => fail(`a socket was closed with ${code}`));
  return new Promise((subscribed) =>
    socket.on("message", (data) => {
      const at = data.indexOf(MARK);
      if (at >= 0) {
        const number = parseInt(data.latin1Slice(at + MARK.length, at + MARK.length + 8));
        if ((group.order[received++] ??= number) !== number) fail("subscribers disagree about the order");
        delays.push(performance.now() - sentAt[number]);
        if (--missing === 0) finish();
        return;
      }
      const { type } = JSON.parse(data);
      if (type === "connection_ack") {
        say({ id: "1", type: "subscribe", payload: group.operation });
        say({ type: "ping" });
      } else if (type === "pong") subscribed();
      else if (type !== "ping") fail(`unexpected: ${data}`);
    }),
  );
}

const agent = new Agent({ keepAlive: true });

function submit(number) {
  sentAt[number] = performance.now();
  const options = { method: "POST", agent, headers: { ...headers, "content-type": "application/json" } };
  return new Promise((answered) =>
    request(url, options, async (response) => {
      const answer = Buffer.concat(await response.toArray()).toString();
      if (response.statusCode !== 200 || answer.includes('"errors"')) fail(`refused: ${answer}`);
      answered();
    }).end(bodies[number]),
  );
}

async function submitAll(began) {
  let next = 0;
  const sender = async () => {
    while (next < bodies.length) {
      const number = next++;
      if (plan.perSecond) await pause(began + (1000 * number) / plan.perSecond - performance.now());
      await submit(number);
    }
  };
  await Promise.all(Array.from({ length: plan.senders }, sender));
}

const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, Math.max(milliseconds, 0)));

function fail(reason) {
  console.error(reason);
  process.exit(1);
}

for (const group of groups) group.order = [];
const waiting = groups.flatMap((group) => Array(group.subscribers).fill(group));
while (waiting.length) await Promise.all(waiting.splice(0, OPENED_AT_ONCE).map(subscribe));
console.log("ready");
await lines.next();

setTimeout(() => fail(`${missing} deliveries never came`), 120_000);
const began = performance.now();
await Promise.all([submitAll(began), delivered]);
const seconds = (performance.now() - began) / 1000;
if (groups.some((group) => new Set(group.order).size !== group.expected)) fail("a report came twice");
const p99 = Float64Array.from(delays).sort()[Math.floor(delays.length * 0.99)];
process.stdout.write(`${JSON.stringify({ deliveries: delays.length, seconds, p99 })}\n`, () => process.exit(0));
