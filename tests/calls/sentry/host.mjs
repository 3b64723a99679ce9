// An MCP server that Sentry traces. The exporter is configured by its environment variables.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";
import * as Sentry from "@sentry/node";
import { z } from "zod";

const processor = new BatchSpanProcessor(new OTLPTraceExporter());
Sentry.init({
  // Sentry traces nothing without a DSN. This one names no project, and the transport sends nothing.
  dsn: "http://none@127.0.0.1/0",
  transport: () => ({ send: async () => ({}), flush: async () => true }),
  defaultIntegrations: false,
  tracesSampleRate: 1,
  openTelemetrySpanProcessors: [processor],
});

const options = { recordInputs: true, recordOutputs: true };
const server = Sentry.wrapMcpServerWithSentry(new McpServer({ name: "shop", version: "3.0.0" }), options);
server.registerTool("buy", { inputSchema: { item: z.string() } }, ({ item }) => {
  if (item === "broken") throw new Error("The till is jammed");
  const isError = item !== "apple";
  return { isError, content: [{ type: "text", text: isError ? `We have no ${item} today` : "Sold" }] };
});

const client = new Client({ name: "shopper", version: "1" });
const [near, far] = InMemoryTransport.createLinkedPair();
await server.connect(far);
await client.connect(near);
for (const item of ["apple", "Harbour quince", "broken", 7]) await client.callTool({ name: "buy", arguments: { item } });
await client.callTool({ name: "haggle", arguments: {} }).catch(() => {});
await processor.forceFlush();
