/** The session id, client name, release and trace id that are added to a report or a counted call. */

import { definition } from "./definition";
import { asText, dig } from "./json";
import { nodeCrypto } from "./runtime";

/** The HTTP request that carried a message. */
export interface HttpSource {
  header(name: string): string | undefined;
  /** The session, as the transport knows it. */
  sessionId: string | undefined;
}

/** The source of one tool call. */
export interface Origin {
  clientName: unknown;
  serverVersion: unknown;
  /** The `_meta` of the call's params. */
  meta: unknown;
  http: HttpSource | undefined;
}

const TRACEPARENT = new RegExp(definition.traceparent_pattern);
// The SDKs do not pass on the peer's address, so these headers tell stateless clients apart.
const CLIENT_HEADERS = ["user-agent", "x-forwarded-for", "forwarded", "x-real-ip", "authorization"];

let session: string | undefined;

export function processSession(): string {
  return (session ??= crypto.randomUUID());
}

export function originFields(origin: Origin, secret: string): Record<string, string> {
  const { http } = origin;
  const client = http?.header("x-client-type") || asText(origin.clientName);
  const given = {
    session_id: http ? httpSession(http, client, secret) : processSession(),
    client_type: client,
    release: asText(origin.serverVersion),
    trace_id: traceId(dig(origin.meta, "traceparent")) ?? traceId(http?.header("traceparent")),
  };
  const fields: Record<string, string> = {};
  for (const [name, value] of Object.entries(given)) {
    if (value) fields[name] = value.slice(0, definition.limits.label_length);
  }
  return fields;
}

function traceId(traceparent: unknown): string | undefined {
  return typeof traceparent === "string" ? TRACEPARENT.exec(traceparent)?.[1] : undefined;
}

function httpSession(http: HttpSource, client: string | undefined, secret: string): string {
  const named = http.header("x-session-id") || http.header("mcp-session-id") || http.sessionId;
  if (named || !nodeCrypto) return named || processSession();
  // A stateless request has no session, so derive one from the client and the hour. The HMAC hides the headers.
  const visit = [client, ...CLIENT_HEADERS.map((name) => http.header(name)), Math.floor(Date.now() / 3_600_000)];
  return `auto-${nodeCrypto.createHmac("sha256", secret).update(JSON.stringify(visit)).digest("hex").slice(0, 24)}`;
}
