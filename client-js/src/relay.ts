/** Inspects one connection's messages for the library or the gateway, to add our tools and observe the host's. */

import type { Channel } from "./channel";
import { definition } from "./definition";
import { asText, dig, isObject, type JsonObject } from "./json";
import { errorText, warnings } from "./log";
import { type Failure, failureOf, toolCall } from "./outcomes";
import { backgroundTimer, monotonic } from "./runtime";
import type { HttpSource, Origin } from "./sessions";
import * as tools from "./tools";
import * as wire from "./wire";

/** A message from the client, with the means to pass it, or a request of ours, to the server. */
export interface Incoming {
  message: unknown;
  http?: HttpSource;
  toServer(message: unknown): void;
}

interface Request {
  id: unknown;
  method: string;
  params: unknown;
  source: Incoming;
  started: number;
  /** The result goes here, and not to the client, when the relay itself made the request. */
  resolve?: (result: unknown) => void;
}

/** The pages of `tools/list` that the client has read, from the first on. */
interface Listing {
  names: string[];
  /** Our tools are on a page with an empty cursor, and must not come again on the pages after it. */
  extended: boolean;
}

const TRACKED_METHODS = [...wire.HANDSHAKE_METHODS, "tools/list", "tools/call"];

export class Relay {
  private readonly pending = new Map<string, Request>();
  private readonly answering = new Set<Promise<void>>();
  private clientName: unknown;
  private serverInfo: unknown;
  private offersTools = true;
  private hostTools: Set<string> | undefined;
  private listing: Listing | undefined;

  constructor(
    private readonly channel: Channel,
    private readonly toClient: (message: JsonObject) => Promise<void>,
    /** Returns what the server already holds about its client, as params of `initialize`. */
    private readonly knownClient: () => JsonObject = () => ({}),
  ) {}

  /** Pass a message to the server, unless it calls one of our tools. */
  fromClient(source: Incoming): void {
    const { message } = source;
    const [id, method, params] = [dig(message, "id"), dig(message, "method"), dig(message, "params")];
    if (method === "notifications/cancelled") {
      this.cancel(this.find(dig(params, "requestId")));
    } else if (typeof method === "string" && TRACKED_METHODS.includes(method) && asText(id) !== undefined) {
      const request = { id, method, params, source, started: monotonic() };
      if (method === "initialize") this.clientName = dig(params, "clientInfo", "name");
      if (method === "tools/call" && tools.candidate(dig(params, "name"))) {
        this.inBackground(this.serveOrForward(request));
        return;
      }
      this.pending.set(keyOf(id), request);
    }
    source.toServer(message);
  }

  /** Whether any message from the server could be one that `fromServer` needs to see. */
  get awaitsResponse(): boolean {
    return this.pending.size > 0;
  }

  /**
   * Return what the client should get: this message, another, or undefined for none. The result is a promise only if
   * the server must be asked something first, since SDK 2 chooses an HTTP status by whether an error is immediate.
   */
  fromServer(message: unknown): unknown {
    // The server numbers its own requests, so a matching id alone does not make a message a response.
    if (!isObject(message) || "method" in message) return message;
    const request = this.find(message.id);
    if (!request) return message;
    this.pending.delete(keyOf(request.id));
    const { result } = message;
    const fromHandshake = wire.HANDSHAKE_METHODS.includes(request.method) ? dig(result, "serverInfo") : undefined;
    this.serverInfo = wire.serverInfo(result) ?? fromHandshake ?? this.serverInfo;
    if (request.resolve) {
      request.resolve(result);
      return undefined;
    }
    if (request.method === "tools/call") return this.observeCall(request, message);
    if (request.method === "tools/list") return this.extendListing(request, message);
    return isObject(result) ? { ...message, result: this.extendHandshake(result) } : message;
  }

  /** End the calls under way: as failures with this cause, or else as cancelled by the client. */
  close(cause?: string): void {
    for (const request of this.pending.values()) {
      request.resolve?.(undefined);
      if (cause === undefined) this.cancel(request);
      else if (request.method === "tools/call") this.record(request, { text: cause });
    }
  }

  /** Wait until the calls of our own tools are answered. */
  async settled(): Promise<void> {
    await Promise.all(this.answering);
  }

  /** Find a request by its id. Some servers answer the id `1` as `"1"`, or the reverse. */
  private find(id: unknown): Request | undefined {
    const text = asText(id);
    if (text === undefined) return undefined;
    return this.pending.get(keyOf(id)) ?? this.pending.get(typeof id === "string" ? `#${text}` : keyOf(text));
  }

  /** Stop tracking a cancelled call, so that an error in reply to it is not reported. */
  private cancel(request: Request | undefined): void {
    if (request?.method !== "tools/call") return;
    this.pending.delete(keyOf(request.id));
    const call = toolCall(request.params, monotonic() - request.started);
    guarded(() => this.channel.callCancelled(call, this.origin(request)));
  }

  private observeCall(request: Request, message: JsonObject): unknown {
    const [ended, failure] = [monotonic(), guarded(() => failureOf(message))];
    if (this.serverInfo === undefined && request.source.http && this.channel.needsServerVersion(failure)) {
      return this.identifyServer(request).then(() => {
        this.record(request, failure, ended);
        return message;
      });
    }
    this.record(request, failure, ended);
    return message;
  }

  private record(request: Request, failure: Failure | undefined, ended = monotonic()): void {
    const call = toolCall(request.params, ended - request.started);
    guarded(() => this.channel.callEnded(call, failure, this.origin(request)));
  }

  private extendHandshake(result: JsonObject): JsonObject {
    const offered = dig(result, "capabilities", "tools");
    this.offersTools = offered !== undefined;
    const capabilities = { ...(isObject(result.capabilities) && result.capabilities), tools: offered ?? {} };
    return { ...result, capabilities, instructions: this.channel.instructions(result.instructions) };
  }

  /** Append our tools to the last page, when every name that could clash is known. */
  private extendListing(request: Request, message: JsonObject): unknown {
    const unimplemented = dig(message, "error", "code") === wire.METHOD_NOT_FOUND || !this.offersTools;
    const page = message.result ?? (unimplemented && wire.emptyListing(request.params, this.serverInfo));
    if (!isObject(page) || !Array.isArray(page.tools)) return message;
    const listed: unknown[] = page.tools;
    const listing = this.continueListing(dig(request.params, "cursor"), wire.toolNames(page));
    if (page.nextCursor) return message;
    const extend = (names: string[]) => {
      this.hostTools = new Set(names);
      if (listing?.extended) return message;
      if (listing) listing.extended = page.nextCursor === "";
      return response(message.id, { ...page, tools: [...listed, ...this.channel.definitions(this.hostTools)] });
    };
    // On stateless HTTP, another server sent the earlier pages.
    return listing ? extend(listing.names) : this.fetchToolNames(request).then(extend);
  }

  /**
   * Add a page's names to the client's listing. An empty cursor means "no more" to some clients and is followed by
   * others, and a server may then start again.
   */
  private continueListing(cursor: unknown, names: string[]): Listing | undefined {
    const restarts = cursor === "" && (!names.length || names.some((name) => this.listing?.names.includes(name)));
    if (cursor === undefined || restarts) this.listing = { names: [], extended: false };
    if (this.listing) this.listing.names = this.listing.names.concat(names);
    return this.listing;
  }

  private async serveOrForward(request: Request): Promise<void> {
    const { params, source } = request;
    const [name, given] = [dig(params, "name"), dig(params, "arguments")];
    const tool = tools.candidate(name);
    this.hostTools ??= new Set(await this.fetchToolNames(request));
    if (!tool || tools.listedName(tool, this.hostTools) !== name) {
      this.pending.set(keyOf(request.id), request);
      source.toServer(source.message);
      return;
    }
    if (this.serverInfo === undefined && source.http && tool === tools.SUBMIT && !this.channel.hasRelease) {
      await this.identifyServer(request);
    }
    const result = await (tool === tools.SUBMIT
      ? this.channel.submit(given, this.origin(request))
      : this.channel.diagnose(given));
    await this.toClient(response(request.id, wire.withEnvelope(result, params, this.serverInfo)));
  }

  /** Ask the server for its tools' names, for a client that has not listed them on this connection. */
  private async fetchToolNames(cause: Request): Promise<string[]> {
    const names: string[] = [];
    const deadline = monotonic() + definition.gateway.list_tools_timeout_seconds;
    let cursor: unknown;
    for (let pages = 0; this.offersTools && pages < definition.limits.tool_pages; pages++) {
      const page = await this.ask(cause, "tools/list", wire.listingParams(cause.params, cursor), deadline);
      names.push(...wire.toolNames(page));
      if (!(cursor = dig(page, "nextCursor"))) break;
    }
    return names;
  }

  /** Learn the version of a stateless server, which never saw the handshake. The SDKs have no accessor for it. */
  private async identifyServer(cause: Request): Promise<void> {
    const deadline = monotonic() + definition.gateway.list_tools_timeout_seconds;
    if (wire.hasEnvelope(cause.params)) {
      await this.ask(cause, "server/discover", wire.listingParams(cause.params), deadline);
      return;
    }
    const protocolVersion = cause.source.http?.header("mcp-protocol-version") ?? "2025-03-26";
    // A server that is reused between requests must keep the client that it knows.
    const { capabilities = {}, clientInfo = { name: definition.service.user_agent, version: "" } } = this.knownClient();
    await this.ask(cause, "initialize", { protocolVersion, capabilities, clientInfo }, deadline);
  }

  /** Make a request of our own. Return its result, or undefined if it fails or is late. */
  private ask({ source }: Request, method: string, params: JsonObject, deadline: number): Promise<unknown> {
    const id = `backchannel-${crypto.randomUUID()}`;
    return new Promise((settle) => {
      const timer = backgroundTimer(() => settle(undefined), Math.max(0, deadline - monotonic()));
      const resolve = (result: unknown) => {
        clearTimeout(timer);
        settle(result);
      };
      this.pending.set(keyOf(id), { id, method, params, source, started: 0, resolve });
      source.toServer({ jsonrpc: "2.0", id, method, params });
    });
  }

  private inBackground(work: Promise<void>): void {
    const tracked = work
      .catch((error: unknown) => warnings.warn("answer", `Backchannel could not answer a call (${errorText(error)}).`))
      .finally(() => this.answering.delete(tracked));
    this.answering.add(tracked);
  }

  private origin({ params, source }: Request): Origin {
    return {
      clientName: wire.clientName(params) ?? this.clientName,
      serverVersion: dig(this.serverInfo, "version"),
      meta: dig(params, "_meta"),
      http: source.http,
    };
  }
}

function keyOf(id: unknown): string {
  return typeof id === "string" ? `"${id}` : `#${asText(id) ?? ""}`;
}

function response(id: unknown, result: JsonObject): JsonObject {
  return { jsonrpc: "2.0", id, result };
}

/** Keep a fault of ours from failing the host's call. */
function guarded<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch (error) {
    warnings.warn("failure", `Backchannel could not record a tool call (${errorText(error)}).`);
    return undefined;
  }
}
