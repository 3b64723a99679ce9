// Usage: node outside_clients.mjs audits|graphql-ws|graphql-sse|follow URL KEY. Prints the results as JSON.
import { setTimeout } from "node:timers/promises";
import { auditServer } from "graphql-http";
import { createClient as sseClient } from "graphql-sse";
import { createClient as wsClient } from "graphql-ws";
import WebSocket from "ws";

const [task, url, key] = process.argv.slice(2);
const headers = { Authorization: `Bearer ${key}` };

async function audits() {
  return (await auditServer({ url })).map(({ id, name, status, reason }) => ({ id, name, status, reason }));
}

async function exercise(client) {
  const once = async (query, variables) => {
    try {
      return (await Array.fromAsync(client.iterate({ query, variables })))[0];
    } catch (errors) {
      if (!Array.isArray(errors)) throw errors;
      return { errors };
    }
  };
  const page = await once("{ feedbackList { streamCursor } }");
  const stream = client.iterate({
    query: "subscription($after: String) { feedbackAdded(after: $after) { feedbackId } }",
    variables: { after: page.data.feedbackList.streamCursor },
  });
  const submitted = [];
  const received = [];
  for (let n = 0; n < 5; n++) {
    const input = { category: "OBSERVATION", description: `report ${n}` };
    const receipt = await once("mutation($input: FeedbackInput!) { submitFeedback(input: $input) { id } }", { input });
    submitted.push(receipt.data.submitFeedback.id);
    received.push((await stream.next()).value.data.feedbackAdded.feedbackId);
  }
  await stream.return();
  const refused = await once('subscription { feedbackAdded(after: "junk") { cursor } }');
  await client.dispose();
  return { submitted, received, refused };
}

// Prints a line on each connection, and ends with the first report.
async function follow() {
  const client = sseClient({ url, headers, retryAttempts: 100, retry: () => setTimeout(200), on: { connected: console.log } });
  for await (const { data } of client.iterate({ query: "subscription { feedbackAdded { feedbackId } }" })) {
    if (data) return data.feedbackAdded.feedbackId;
  }
}

const tasks = {
  audits,
  follow,
  "graphql-ws": () =>
    exercise(wsClient({ url: url.replace("http", "ws"), webSocketImpl: WebSocket, connectionParams: headers })),
  "graphql-sse": () => exercise(sseClient({ url, headers, retryAttempts: 0 })),
};
console.log(JSON.stringify(await tasks[task]()));
