// Usage: node npm_client.mjs URL 1|2, where the number is the SDK's major version.
// Reports through npm's MCP SDK with its OAuth client, four times at once for each line of input, and prints how that went.
// It prints an authorization URL when the owner is needed. Send the callback URL as the next line.
import { createInterface } from "node:readline";

const modules = { 1: ["sdk/client/auth.js", "sdk/client/index.js", "sdk/client/streamableHttp.js"], 2: ["client"] };
const loaded = await Promise.all(modules[process.argv[3]].map((name) => import(`@modelcontextprotocol/${name}`)));
const { Client, StreamableHTTPClientTransport, UnauthorizedError } = Object.assign({}, ...loaded);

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
  redirectToAuthorization: (url) => void (saved.authorizationUrl = url.href),
  discoveryState: () => saved.discovery,
  saveDiscoveryState: (state) => void (saved.discovery = state),
};

let transport, client;
for await (const line of createInterface({ input: process.stdin })) {
  try {
    if (line) await transport.finishAuth(new URL(line).searchParams.get("code"), new URL(line).searchParams.get("iss"));
    if (line || !client) {
      transport = new StreamableHTTPClientTransport(new URL(process.argv[2]), { authProvider });
      client = new Client({ name: "npm", version: "1" });
      await client.connect(transport);
    }
    const call = { name: "submit_feedback", arguments: { category: "observation", description: "through OAuth" } };
    const results = await Promise.allSettled([1, 2, 3, 4].map(() => client.callTool(call)));
    const failure = results.find(({ reason, value }) => reason || value.isError);
    if (failure) throw failure.reason ?? new Error(failure.value.content[0].text);
    console.log("accepted");
  } catch (error) {
    console.log(error instanceof UnauthorizedError ? saved.authorizationUrl : error.message);
  }
}
await client.close();
