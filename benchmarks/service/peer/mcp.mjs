// A plain MCP server on npm's SDK that stores each report with one insert, on the port in the first argument.
// It is set up for speed: one open session, JSON answers in place of event streams, and a prepared statement.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import pg from "pg";
import { z } from "zod";

const TEXTS = ["category", "severity", "description", "tool_name", "ticker", "portfolio_name", "release", "session_id", "client_type"];
const VALUES = ["observed_value", "expected_value", "context"];
const COLUMNS = [...TEXTS, ...VALUES];
const INSERT = `INSERT INTO peer.reports (project_id, ${COLUMNS})
  VALUES (${Number(process.env.PROJECT_ID)}, ${COLUMNS.map((_, index) => `$${index + 1}`)}) RETURNING id`;

// This turns off the table's trigger, which only PostGraphile's subscribers need.
const pool = new pg.Pool({ max: Number(process.env.POOL_SIZE), options: "-c session_replication_role=replica" });
const server = new McpServer({ name: "peer", version: "1" });
const inputSchema = Object.fromEntries(COLUMNS.map((name) => [name, (TEXTS.includes(name) ? z.string() : z.any()).optional()]));

server.registerTool("submit_feedback", { inputSchema }, async (given) => {
  const report = { context: {}, ...given };
  const { rows } = await pool.query({ name: "insert", text: INSERT, values: COLUMNS.map((name) => report[name]) });
  const receipt = { accepted: true, feedback_id: rows[0].id };
  return { content: [{ type: "text", text: JSON.stringify(receipt) }], structuredContent: receipt };
});

const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, enableJsonResponse: true });
await server.connect(transport);
createServer(async (request, response) => transport.handleRequest(request, response, await json(request))).listen({
  port: Number(process.argv[2]),
  host: "127.0.0.1",
  backlog: 4096,
});
