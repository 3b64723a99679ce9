/** Joins the channel to a server of either official SDK, at the `Transport` interface that both publish. */

import { Channel, type Options } from "./channel";
import { watchExceptions } from "./exceptions";
import { asText, dig } from "./json";
import { Relay } from "./relay";
import type { HttpSource, TransportExtra } from "./sessions";

/** An `McpServer` or a low-level `Server`, of `@modelcontextprotocol/sdk` 1 or `@modelcontextprotocol/server` 2. */
export interface Host {
  connect(transport: never): Promise<void>;
}

interface LowLevelServer {
  readonly transport?: Transport;
  connect(transport: Transport, ...rest: unknown[]): Promise<void>;
  getClientCapabilities(): unknown;
  getClientVersion(): unknown;
}

interface Transport {
  readonly sessionId?: string;
  start(): Promise<void>;
  send(message: unknown, options?: unknown): Promise<void>;
  onmessage?: (message: unknown, extra?: TransportExtra) => void;
  onclose?: () => void;
}

const instrumented = new WeakSet<LowLevelServer>();

/**
 * Add `submit_feedback`, `get_diagnostics` and their instructions to a server, report its failing tool calls, and
 * return it. Tools may be registered before or after.
 */
export function instrument<Server extends Host>(server: Server, options: Options = {}): Server {
  const lowLevel = [dig(server, "server"), server].find(isLowLevelServer);
  if (!lowLevel) throw new TypeError("Backchannel instruments an McpServer or a Server of the official MCP SDK.");
  if (instrumented.has(lowLevel)) return server;
  const channel = new Channel(options);
  instrumented.add(lowLevel);
  let relay = lowLevel.transport && intercept(lowLevel, lowLevel.transport, channel);
  watchExceptions(server, lowLevel, (id, thrown) => relay?.noteException(id, thrown));
  const connect = lowLevel.connect.bind(lowLevel);
  lowLevel.connect = (transport, ...rest) => {
    // The server sets the transport's callbacks and then starts it. The SDK knows some transports by their identity,
    // so it must get this object, and not a wrapper.
    const start = transport.start.bind(transport);
    transport.start = () => {
      transport.start = start;
      relay = intercept(lowLevel, transport, channel);
      return start();
    };
    return connect(transport, ...rest);
  };
  return server;
}

function isLowLevelServer(candidate: unknown): candidate is LowLevelServer {
  const methods = ["connect", "getClientCapabilities", "getClientVersion"];
  return methods.every((name) => typeof dig(candidate, name) === "function");
}

function intercept(server: LowLevelServer, transport: Transport, channel: Channel): Relay {
  const { onmessage, onclose } = transport;
  const send = transport.send.bind(transport);
  const knownClient = () => ({ capabilities: server.getClientCapabilities(), clientInfo: server.getClientVersion() });
  const relay = new Relay(channel, send, { knownClient });
  transport.onmessage = (message, extra) => {
    const toServer = (passed: unknown) => onmessage?.call(transport, passed, extra);
    relay.fromClient({ message, http: httpSource(extra, transport), extra, toServer });
  };
  transport.send = (message, options) => {
    const outgoing = relay.fromServer(message);
    if (outgoing instanceof Promise) return outgoing.then((ready) => send(ready, options));
    return outgoing === undefined ? Promise.resolve() : send(outgoing, options);
  };
  transport.onclose = () => {
    relay.close();
    onclose?.call(transport);
  };
  return relay;
}

/** Read what a transport passes along with a message: SDK 2 a `Request`, and SDK 1 a record of its headers. */
function httpSource(extra: unknown, { sessionId }: Transport): HttpSource | undefined {
  const headers = dig(extra, "request", "headers") ?? dig(extra, "requestInfo", "headers");
  if (headers === undefined) return undefined;
  const isRecord = typeof dig(headers, "get") !== "function";
  return { sessionId, header: (name) => asText(isRecord ? dig(headers, name) : (headers as Headers).get(name)) };
}
