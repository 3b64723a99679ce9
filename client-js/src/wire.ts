/** The parts of MCP messages that the channel reads and extends, in every protocol revision. */

import { dig, isObject, type JsonObject } from "./json";

export const HANDSHAKE_METHODS = ["initialize", "server/discover"];
export const METHOD_NOT_FOUND = -32601;

// From revision 2026-07-28 there is no handshake: each request and result carries these in `_meta`.
const ENVELOPE = "io.modelcontextprotocol/";

export function clientName(meta: unknown): unknown {
  return dig(meta, `${ENVELOPE}clientInfo`, "name");
}

export function serverInfo(result: unknown): unknown {
  return dig(result, "_meta", `${ENVELOPE}serverInfo`);
}

export function hasEnvelope(params: unknown): boolean {
  return dig(params, "_meta", `${ENVELOPE}protocolVersion`) !== undefined;
}

/** Build params for our own `tools/list`, in the protocol revision of the client's request. */
export function listingParams(clientParams: unknown, cursor?: unknown): JsonObject {
  const meta = dig(clientParams, "_meta");
  const envelope = Object.entries(isObject(meta) ? meta : {}).filter(([name]) => name.startsWith(ENVELOPE));
  return {
    ...(envelope.length > 0 && { _meta: Object.fromEntries(envelope) }),
    ...(cursor !== undefined && { cursor }),
  };
}

/** Build the `tools/list` result for a host that doesn't implement the method. */
export function emptyListing(params: unknown, server: unknown): JsonObject {
  return withEnvelope({ tools: [], ...(hasEnvelope(params) && { ttlMs: 0, cacheScope: "private" }) }, params, server);
}

/** Add the fields that revision 2026-07-28 requires of a result, if the request used that revision. */
export function withEnvelope(result: JsonObject, params: unknown, server: unknown): JsonObject {
  if (!hasEnvelope(params)) return result;
  const meta = server !== undefined && { _meta: { [`${ENVELOPE}serverInfo`]: server } };
  return { ...result, resultType: "complete", ...meta };
}
