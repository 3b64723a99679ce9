/** Inspects one connection's messages for the library or the gateway, to add our tools and observe the host's. */

import type { Channel } from "./channel";
import { definition } from "./definition";
import { asText, dig, isObject, type JsonObject } from "./json";
import { readsAsCrash } from "./kinds";
import { Listing } from "./listing";
import { errorText, guarded, warnings } from "./log";
import { CALL_METHODS, CALL_TOOL, type Failure, failureOf, type ToolCall, toolCall } from "./outcomes";
import { backgroundTimer, monotonic } from "./runtime";
import type { HttpSource, Origin, TransportExtra } from "./sessions";
import { ofException, type Raised } from "./stacks";
import { TASK_METHODS, TASK_NOTIFICATIONS, taskIn } from "./tasks";
import * as tools from "./tools";
import * as wire from "./wire";

/** A message from the client, with the means to pass it, or a request of ours, to the server. */
export interface Incoming {
  message: unknown;
  http?: HttpSource;
  extra?: TransportExtra;
  toServer(message: unknown): void;
}

/** What the library or the gateway can find out, and the other cannot. */
interface Hooks {
  /** Returns what the server already holds about its client, as params of `initialize`. */
  knownClient?: () => JsonObject;
  /** Returns the exception that the server has logged during a call. */
  loggedException?: (call: ToolCall) => Promise<Raised | undefined>;
}

interface Request {
  id: unknown;
  method: string;
  params: unknown;
  source: Incoming;
  call?: ToolCall | undefined;
  raised?: Raised | undefined;
  /** The result goes here, and not to the client, when the relay itself made the request. */
  resolve?: (result: unknown) => void;
}

const TRACKED_METHODS = [...CALL_METHODS, "tools/list", ...wire.HANDSHAKE_METHODS, ...TASK_METHODS];

export class Relay {
  hasAnswered = false;
  private readonly pending = new Map<string, Request>();
  private readonly answering = new Set<Promise<unknown>>();
  private dispatching: Request | undefined;
  private clientName: unknown;
  private serverInfo: unknown;
  /** This is undefined until a handshake has been seen. */
  private offersTools: boolean | undefined;
  /** The pages that the client has read, or that we have asked for. */
  private listing: Listing | undefined;

  constructor(
    private readonly channel: Channel,
    private readonly toClient: (message: JsonObject) => Promise<void>,
    private readonly hooks: Hooks,
  ) {}

  /** Pass a message to the server, unless it calls one of our tools. */
  fromClient(source: Incoming): void {
    const { id, method, params } = isObject(source.message) ? source.message : ({} as JsonObject);
    if (method === "notifications/cancelled") {
      this.cancel(this.find(dig(params, "requestId")));
    } else if (typeof method === "string" && TRACKED_METHODS.includes(method) && asText(id) !== undefined) {
      const call = CALL_METHODS.includes(method) ? toolCall(method, params) : undefined;
      const request = { id, method, params, source, call };
      if (method === "initialize") this.clientName = dig(params, "clientInfo", "name");
      if (method === CALL_TOOL && tools.candidate(call?.name)) {
        void this.inBackground(this.serveOrForward(request));
        return;
      }
      this.pending.set(keyOf(id), (this.dispatching = request));
    }
    source.toServer(source.message);
    this.dispatching = undefined;
  }

  /** Whether any message from the server could be one that `fromServer` needs to see. */
  get awaitsMessages(): boolean {
    return this.pending.size > 0 || this.channel.recorder.memory.tasks.running.size > 0;
  }

  /** The calls that the server has not answered, and whether it owes the client any answer at all. */
  get unanswered(): { calls: number; any: boolean } {
    const requests = [...this.pending.values()];
    return { calls: requests.filter(({ call }) => call).length, any: requests.length > 0 };
  }

  /**
   * Return what the client should get: this message, another, or undefined for none. The result is a promise only if
   * something must be looked up first, since SDK 2 chooses an HTTP status by whether an error is immediate.
   */
  fromServer(message: unknown): unknown {
    if (!isObject(message)) return message;
    const { tasks } = this.channel.recorder.memory;
    // The server numbers its own requests, so a matching id alone does not make a message a response.
    if ("method" in message) {
      const { method, params } = message;
      if (TASK_NOTIFICATIONS.includes(method as string)) tasks.observe("tasks/get", params, { result: params });
      return message;
    }
    const request = this.find(message.id);
    if (!request) return message;
    this.pending.delete(keyOf(request.id));
    this.hasAnswered = true;
    const { result } = message;
    const fromHandshake = wire.HANDSHAKE_METHODS.includes(request.method) ? dig(result, "serverInfo") : undefined;
    this.serverInfo = wire.serverInfo(result) ?? fromHandshake ?? this.serverInfo;
    if (request.resolve) {
      request.resolve(result);
      return undefined;
    }
    if (request.call) return this.observeCall(request, request.call, message);
    if (request.method === "tools/list") return this.extendListing(request, message);
    if (TASK_METHODS.includes(request.method)) guarded(() => tasks.observe(request.method, request.params, message));
    else if (isObject(result)) return { ...message, result: this.extendHandshake(result) };
    return message;
  }

  /** Keep what a handler threw, for the answer that is about to come. */
  noteException(id: unknown, thrown: unknown): void {
    const request = this.find(id);
    if (request) request.raised ??= guarded(() => ofException(thrown));
  }

  /** End the calls under way: with the failure that `cause` gives each, or else as cancelled by the client. */
  close(cause?: (call: ToolCall) => Failure): void {
    for (const request of this.pending.values()) {
      request.resolve?.(undefined);
      if (!cause) this.cancel(request);
      else if (request.call) this.record(request, request.call, undefined, cause(request.call));
    }
  }

  /** Wait until the answers that we are holding or making have gone out. */
  async settled(): Promise<void> {
    await Promise.all(this.answering);
  }

  origin(request?: Request): Origin {
    const meta = dig(request?.params, "_meta");
    return {
      clientName: (meta && wire.clientName(meta)) ?? this.clientName,
      serverVersion: dig(this.serverInfo, "version"),
      meta,
      http: request?.source.http,
      extra: request?.source.extra,
    };
  }

  /** Find a request by its id. Some servers answer the id `1` as `"1"`, or the reverse. */
  private find(id: unknown): Request | undefined {
    const text = asText(id);
    if (text === undefined) return undefined;
    return this.pending.get(keyOf(id)) ?? this.pending.get(typeof id === "string" ? `#${text}` : keyOf(text));
  }

  /** Stop tracking a cancelled call, so that an error in reply to it is not reported. */
  private cancel(request: Request | undefined): void {
    if (!request?.call) return;
    this.pending.delete(keyOf(request.id));
    this.channel.recorder.cancelled(request.call, this.origin(request));
  }

  private observeCall(request: Request, call: ToolCall, message: JsonObject): unknown {
    const [failure, { http }] = [guarded(() => failureOf(message)), request.source];
    const isTask = taskIn(message.result) !== undefined;
    if (!isTask) call.ended = monotonic();
    if (!failure && !isTask && !this.channel.recorder.records(undefined)) {
      this.record(request, call, message.result, undefined);
      return message;
    }
    const lookUps: (() => Promise<unknown>)[] = [];
    if (request !== this.dispatching && this.channel.recorder.records(isTask ? { text: "" } : failure)) {
      const { loggedException } = this.hooks;
      if (this.serverInfo === undefined && http && !this.channel.hasRelease)
        lookUps.push(() => this.identifyServer(request));
      // Only a failure needs the tool's schema, so a successful call never pays for the look-up.
      const needsSchema = (failure ?? isTask) && call.method === CALL_TOOL && !this.listing;
      if (needsSchema && (this.offersTools ?? http ?? wire.hasEnvelope(request.params)))
        lookUps.push(() => this.fetchListing(request));
      if (failure && loggedException && readsAsCrash(failure.text)) {
        lookUps.push(async () => (request.raised = await loggedException(call)));
      }
    }
    const finish = () => {
      this.record(request, call, message.result, failure && { ...failure, raised: request.raised });
      return message;
    };
    return lookUps.length ? this.inBackground(Promise.all(lookUps.map((lookUp) => lookUp()))).then(finish) : finish();
  }

  private record(request: Request, call: ToolCall, result: unknown, failure: Failure | undefined): void {
    if (call.method === CALL_TOOL) call.schema = this.listing?.schemas.get(call.name);
    this.channel.recorder.answered(call, result, failure, this.origin(request));
  }

  private extendHandshake(result: JsonObject): JsonObject {
    const offered = dig(result, "capabilities", "tools");
    this.offersTools = offered !== undefined;
    const capabilities = { ...(isObject(result.capabilities) && result.capabilities), tools: offered ?? {} };
    return { ...result, capabilities, instructions: this.channel.instructions(result.instructions) };
  }

  /** Append our tools to the last page, when every name that could clash is known. */
  private extendListing(request: Request, message: JsonObject): unknown {
    const unimplemented = dig(message, "error", "code") === wire.METHOD_NOT_FOUND || this.offersTools === false;
    const page = message.result ?? (unimplemented && wire.emptyListing(request.params, this.serverInfo));
    if (!isObject(page) || !Array.isArray(page.tools)) return message;
    const [listed, cursor] = [page.tools as unknown[], dig(request.params, "cursor")];
    if (cursor === undefined) this.listing = new Listing();
    if (this.listing && !this.listing.isComplete && cursor === this.listing.cursor) this.listing.add(page);
    if (page.nextCursor) return message;
    const extend = (listing: Listing) =>
      listing.takesOurTools(page)
        ? response(message.id, { ...page, tools: [...listed, ...this.channel.definitions(listing.schemas)] })
        : message;
    // On stateless HTTP, another server sent the earlier pages.
    return this.listing?.isComplete ? extend(this.listing) : this.fetchListing(request).then(extend);
  }

  private async serveOrForward(request: Request): Promise<void> {
    const { params, source } = request;
    const [name, given] = [dig(params, "name"), dig(params, "arguments")];
    const tool = tools.candidate(name);
    const { schemas } = this.listing?.isComplete ? this.listing : await this.fetchListing(request);
    if (!tool || tools.listedName(tool, schemas) !== name) {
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

  /** Ask the server for its tools, for a client that has not listed them on this connection. */
  private async fetchListing(cause: Request): Promise<Listing> {
    const listing = new Listing();
    const deadline = monotonic() + definition.gateway.list_tools_timeout_seconds;
    for (let pages = 0; this.offersTools !== false && pages < definition.limits.tool_pages; pages++) {
      listing.add(await this.ask(cause, "tools/list", wire.listingParams(cause.params, listing.cursor), deadline));
      if (listing.isComplete) break;
    }
    listing.isComplete = true;
    return (this.listing = listing);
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
    const known = this.hooks.knownClient?.() ?? {};
    const { capabilities = {}, clientInfo = { name: definition.service.user_agent, version: "" } } = known;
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
      this.pending.set(keyOf(id), { id, method, params, source, resolve });
      source.toServer({ jsonrpc: "2.0", id, method, params });
    });
  }

  private inBackground(work: Promise<unknown>): Promise<unknown> {
    const tracked = work
      .catch((error: unknown) => warnings.warn("answer", `Backchannel could not answer a call (${errorText(error)}).`))
      .finally(() => this.answering.delete(tracked));
    this.answering.add(tracked);
    return tracked;
  }
}

function keyOf(id: unknown): string {
  return typeof id === "string" ? `"${id}` : `#${asText(id) ?? ""}`;
}

function response(id: unknown, result: JsonObject): JsonObject {
  return { jsonrpc: "2.0", id, result };
}
