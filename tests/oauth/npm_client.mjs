// Reports through npm's MCP SDK with its OAuth client, once for each line of input, and prints how that went.
// It prints an authorization URL when the owner is needed. Send the callback URL as the next line.
import { createInterface } from "node:readline";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const redirectUrl = "http://127.0.0.1/callback";
const saved = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "npm", redirect_uris: [redirectUrl] },
  clientInformation: () => saved.client,
  saveClientInformation: (client) => void (saved.client = client),
  tokens: () => saved.tokens,
  saveTokens: (tokens) => void (saved.tokens = tokens),
  codeVerifier: () => saved.verifier,
  saveCodeVerifier: (verifier) => void (saved.verifier = verifier),
  invalidateCredentials: (what) => void delete saved[what],
  redirectToAuthorization: (url) => console.log(url.href),
};

let transport;
for await (const line of createInterface({ input: process.stdin })) {
  if (line) await transport.finishAuth(new URL(line).searchParams.get("code"));
  transport = new StreamableHTTPClientTransport(new URL(process.argv[2]), { authProvider });
  const client = new Client({ name: "npm", version: "1" });
  try {
    await client.connect(transport);
    const report = { category: "observation", description: "through OAuth" };
    const result = await client.callTool({ name: "submit_feedback", arguments: report });
    console.log(result.isError ? result.content[0].text : "accepted");
    await client.close();
  } catch (error) {
    if (!(error instanceof UnauthorizedError)) throw error;
  }
}
