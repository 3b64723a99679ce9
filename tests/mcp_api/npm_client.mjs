// Reports through npm's MCP SDK, and prints what it saw. With a command after the URL and the key, it uses stdio.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [url, key, command, ...args] = process.argv.slice(2);
const transport = command
  ? new StdioClientTransport({ command, args, env: process.env })
  : new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${key}` } } });

const client = new Client({ name: "outside-client", version: "1" });
const faults = [];
client.onerror = (error) => faults.push(String(error));
await client.connect(transport);

const { tools } = await client.listTools();
const report = { category: "Tool Error", description: "It failed.", observed_value: { status: 500 } };
const receipt = await client.callTool({ name: "submit_feedback", arguments: report });
const stored = await client.callTool({ name: "get_feedback", arguments: { id: receipt.structuredContent.id } });
const refused = await client.callTool({ name: "submit_feedback", arguments: { ...report, category: "bug" } });

console.log(
  JSON.stringify({
    instructions: client.getInstructions(),
    tools: tools.map((tool) => tool.name),
    stored: stored.structuredContent,
    refused: refused.isError && refused.content[0].text,
    faults,
  }),
);
await client.close();
