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

/** What an SDK's transport passes along with a message. */
export interface TransportExtra {
  authInfo?: { clientId: string; extra?: Record<string, unknown> };
  [name: string]: unknown;
}

/** The source of one call. */
export interface Origin {
  clientName?: unknown;
  serverVersion?: unknown;
  /** The `_meta` of the call's params. */
  meta?: unknown;
  http?: HttpSource | undefined;
  extra?: TransportExtra | undefined;
  userId?: string;
}

const TRACEPARENT = new RegExp(definition.traceparent_pattern);

let session: string | undefined;

export function processSession(): string {
  return (session ??= crypto.randomUUID());
}

export function originFields(origin: Origin, release: unknown, secret: string): Record<string, string> {
  const given = {
    session_id: sessionId(origin, secret),
    client_type: clientOf(origin),
    release: asText(release),
    trace_id: traceparentOf(origin)?.[1],
  };
  const fields: Record<string, string> = {};
  for (const [name, value] of Object.entries(given)) {
    if (value) fields[name] = value.slice(0, definition.limits.label_length);
  }
  return fields;
}

/** Return the ids by which the server knows a failure that also arrives as a span. */
export function traceOf(origin: Origin, withSpan: boolean): Record<string, string | undefined> {
  const found = traceparentOf(origin);
  return found ? { trace_id: found[1], ...(withSpan && { parent_span_id: found[2] }) } : {};
}

/** Return what tells an HTTP session from the process's others: its name, or a stateless client's traits. */
export function sessionKey(origin: Origin): string {
  // The SDKs do not pass on the peer's address, so only headers tell stateless clients apart.
  const traits = () => [clientOf(origin), ...definition.session_headers.map((name) => origin.http?.header(name))];
  return namedSession(origin) ?? traits().join("\n");
}

function namedSession({ http }: Origin): string | undefined {
  return http?.header("x-session-id") || http?.header("mcp-session-id") || http?.sessionId || undefined;
}

function sessionId(origin: Origin, secret: string): string {
  const named = namedSession(origin);
  if (named || !origin.http || !nodeCrypto) return named ?? processSession();
  // A stateless request has no session, so derive one from the client and the hour. The HMAC hides the headers.
  const visit = `${sessionKey(origin)}\n${Math.floor(Date.now() / 3_600_000)}`;
  return `auto-${nodeCrypto.createHmac("sha256", secret).update(visit).digest("hex").slice(0, 24)}`;
}

function clientOf({ http, clientName }: Origin): string | undefined {
  return http?.header("x-client-type") || asText(clientName);
}

function traceparentOf({ meta, http }: Origin): RegExpExecArray | undefined {
  const read = (given: unknown) => (typeof given === "string" ? TRACEPARENT.exec(given) : undefined);
  return read(dig(meta, "traceparent")) ?? read(http?.header("traceparent")) ?? undefined;
}
