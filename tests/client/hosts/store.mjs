// The host of tests/client/ways.py on either npm SDK: node store.mjs sdk1|sdk2 high|low stdio|sessions|stateless OPTIONS

import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

import { instrument } from "backchannel-client";
import { z } from "zod";

const [sdk, level, serving, optionsJson] = process.argv.slice(2);
const modules = {
  sdk1: [
    "sdk/types.js",
    "sdk/server/index.js",
    "sdk/server/mcp.js",
    serving === "stdio" ? "sdk/server/stdio.js" : "sdk/server/streamableHttp.js",
  ],
  sdk2: ["server", serving === "stdio" ? "server/stdio" : "node"],
}[sdk];
const mcp = Object.assign({}, ...(await Promise.all(modules.map((name) => import(`@modelcontextprotocol/${name}`)))));

const given = JSON.parse(optionsJson);
const camelCase = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
const options = given && {
  ...Object.fromEntries(Object.entries(given).map(([name, value]) => [camelCase(name), value])),
  beforeSend: given.before_send && beforeSend,
};

function beforeSend(report) {
  if (report.description.includes("hook fails")) throw new Error("a fault in the hook");
  if (report.description.includes("hook drops")) return null;
  return { ...report, description: report.description.replace("hook edits", "edited") };
}

const text = (words) => ({ content: [{ type: "text", text: words }] });
const read = (script) => JSON.parse(Buffer.from(script, "hex"));
const anyValue = z.any().optional();
const caseArguments = ["branch", "address", "edits", "contact", "title", "url", "retries"].map((name) => [
  name,
  anyValue,
]);

function look_up(item) {
  return {}.prices[item];
}

const tools = {
  add: [z.object({ a: z.number(), b: z.number() }), ({ a, b }) => text(String(a + b))],
  fail: [
    z.object({ script: z.string(), ...Object.fromEntries(caseArguments) }),
    ({ script }) => ({
      ...text(read(script).text),
      structuredContent: read(script).structured ?? undefined,
      isError: true,
    }),
  ],
  refuse: [z.object({ script: z.string() }), ({ script }) => Promise.reject(Object.assign(new Error(), read(script)))],
  price: [z.object({ item: z.string() }), ({ item }) => look_up(item)],
  wait: [z.object({}), () => sleep(3_600_000, text("done"), { ref: false })],
  ...(process.env.STORE_BENCHMARK && { fill: [z.object({ size: z.number() }), ({ size }) => text("x".repeat(size))] }),
  ...(process.env.STORE_CLASH && { get_diagnostics: [z.object({}), () => text("the store's own")] }),
};

// The tools of the protocol's conformance suite that send messages of their own during a call.
if (process.env.STORE_SCENARIOS) {
  const reportProgress = async (_, { _meta: { progressToken }, sendNotification }) => {
    for (const progress of [0, 50, 100]) {
      await sendNotification({ method: "notifications/progress", params: { progressToken, progress, total: 100 } });
      await sleep(50);
    }
    return text("done");
  };
  const sample = async ({ prompt }, { sendRequest }) => {
    const params = { messages: [{ role: "user", content: { type: "text", text: prompt } }], maxTokens: 100 };
    const { content } = await sendRequest({ method: "sampling/createMessage", params }, mcp.CreateMessageResultSchema);
    return text(`LLM response: ${content.text}`);
  };
  tools.test_tool_with_progress = [z.object({}), reportProgress];
  tools.test_sampling = [z.object({ prompt: z.string() }), sample];
}

function registerTools(server) {
  if (level === "high") {
    for (const [name, [inputSchema, run]] of Object.entries(tools)) server.registerTool(name, { inputSchema }, run);
    server.registerResource("stock", "store://stock", {}, () => look_up("stock"));
    const argsSchema = { item: z.string() };
    server.registerPrompt("sell", { argsSchema: sdk === "sdk1" ? argsSchema : z.object(argsSchema) }, ({ item }) =>
      look_up(item),
    );
    return;
  }
  const names = Object.keys(tools);
  server.setRequestHandler(sdk === "sdk1" ? mcp.ReadResourceRequestSchema : "resources/read", () => look_up("stock"));
  server.setRequestHandler(sdk === "sdk1" ? mcp.GetPromptRequestSchema : "prompts/get", ({ params }) =>
    look_up(params.arguments.item),
  );
  // One tool a page.
  server.setRequestHandler(sdk === "sdk1" ? mcp.ListToolsRequestSchema : "tools/list", ({ params }) => {
    const page = Number(params?.cursor ?? 0);
    const nextCursor = page + 1 < names.length ? String(page + 1) : undefined;
    return { tools: [{ name: names[page], inputSchema: z.toJSONSchema(tools[names[page]][0]) }], nextCursor };
  });
  server.setRequestHandler(sdk === "sdk1" ? mcp.CallToolRequestSchema : "tools/call", ({ params }) => {
    const invalid = (message) => Object.assign(new Error(message), { code: -32602 });
    if (!names.includes(params.name)) throw invalid(`Unknown tool: ${params.name}`);
    const [schema, run] = tools[params.name];
    const parsed = schema.safeParse(params.arguments ?? {});
    if (!parsed.success) throw invalid(parsed.error.issues[0].message);
    return run(parsed.data);
  });
}

function build() {
  const server = new (level === "high" ? mcp.McpServer : mcp.Server)(
    { name: "store", version: "1.4.0" },
    { instructions: process.env.STORE_INSTRUCTIONS, capabilities: { tools: {}, resources: {}, prompts: {} } },
  );
  // Between them, the ways instrument a server before and after its tools are registered.
  if (options && serving === "stdio") instrument(server, options);
  registerTools(server);
  return options && serving !== "stdio" ? instrument(server, options) : server;
}

function httpHandler() {
  if (sdk === "sdk2" && serving === "stateless") return mcp.toNodeHandler(mcp.createMcpHandler(build));
  const Transport = mcp.StreamableHTTPServerTransport ?? mcp.NodeStreamableHTTPServerTransport;
  const sessions = new Map();
  return async (request, response) => {
    let transport = sessions.get(request.headers["mcp-session-id"]);
    if (!transport) {
      transport = new Transport({
        sessionIdGenerator: serving === "sessions" ? () => crypto.randomUUID() : undefined,
        onsessioninitialized: (id) => sessions.set(id, transport),
      });
      if (serving === "stateless") response.on("close", () => transport.close());
      await build().connect(transport);
    }
    await transport.handleRequest(request, response);
  };
}

if (serving !== "stdio") {
  const listener = createServer(httpHandler()).listen(0, "127.0.0.1", () => console.log(listener.address().port));
} else if (sdk === "sdk2") {
  mcp.serveStdio(build);
} else {
  await build().connect(new mcp.StdioServerTransport());
}
