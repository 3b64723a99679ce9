/** Sends a spool's files to one route of the server, in the background. */

import { definition } from "./definition";
import { errorText, WarnOnce } from "./log";
import { backgroundTimer, monotonic } from "./runtime";
import { NO_KEY, Response, type Service } from "./service";
import { sizeOf, type Spool } from "./spool";

const { sender: constants } = definition;
const FLUSH_POLL_MS = 20;

export class Sender {
  protected readonly route: string = "/api/feedback";
  protected readonly contents: string = "reports";
  protected readonly filesPerRequest: number = constants.batch_reports;
  private readonly warnings = new WarnOnce();
  private readonly failedAttempts = new Map<string, number>();
  private timer: NodeJS.Timeout | undefined;
  private state: "idle" | "sending" | "backing off" = "idle";
  private arrived = false;
  private failures = 0;
  private backoff = constants.first_backoff_seconds;
  private retryAt = 0;
  private rejected: boolean;
  private otherKeys: string[];

  constructor(
    private readonly service: Service,
    readonly spool: Spool,
  ) {
    this.rejected = !service.hasKey || spool.wasRejected;
    this.otherKeys = this.findOtherKeys();
    if (!service.hasKey) this.recordFailure(NO_KEY);
    if (spool.folder) {
      spool.folder.deletePartialFiles();
      this.runAfter(0);
    }
  }

  /** Whether the key is missing, or was rejected when this program last used it. */
  get keyRejected(): boolean {
    return this.rejected;
  }

  /** Spool the body, and send it soon. Return false if it does not fit into this share of the spool. */
  send(body: string, share = 1): boolean {
    const kept = this.spool.add(body, share);
    if (!this.service.hasKey) this.spool.markRejected();
    if (this.state === "idle" && !this.arrived) this.runAfter(0);
    this.arrived = true;
    return kept;
  }

  /** Wait for the files spooled so far. Give up if an attempt fails or `Retry-After` passes the deadline. */
  async flush(deadline: number): Promise<boolean> {
    const { failures } = this;
    const hasTime = () => this.failures === failures && Math.max(this.retryAt, monotonic()) < deadline;
    const step = () => {
      if (monotonic() >= this.retryAt) void this.run();
      return new Promise((resolve) => setTimeout(resolve, FLUSH_POLL_MS));
    };
    while (this.otherKeys.length && hasTime()) await step();
    let pending = this.spool.names();
    while (pending.length && hasTime()) {
      await step();
      const waiting = new Set(this.spool.names());
      pending = pending.filter((name) => waiting.has(name));
    }
    return !pending.length;
  }

  recordFailure(failure: Response): void {
    if (failure.rejectsKey) {
      this.rejected = true;
      this.spool.markRejected();
    }
    this.warnings.warn(
      "outage",
      `Backchannel at ${this.service.url} is not taking ${this.contents} (${failure.reason}). ` +
        `They are kept in ${this.spool.place} until it does.`,
    );
  }

  protected findOtherKeys(): string[] {
    return this.service.hasKey ? this.spool.otherKeys().slice(0, constants.keys_per_request) : [];
  }

  /** Take over what waits under other keys, such as an earlier release's, if the server knows them as ours. */
  private async adoptFromOtherKeys(): Promise<Response | undefined> {
    const response = await this.service.recognizeKeys(this.otherKeys);
    if (constants.outage_statuses.includes(response.status)) return response;
    const known = [response.body.digests].flat();
    for (const digest of this.otherKeys.splice(0)) if (known.includes(digest)) this.spool.adopt(digest);
    return undefined;
  }

  private runAfter(seconds: number): void {
    clearTimeout(this.timer);
    this.timer = backgroundTimer(() => void this.run(), seconds);
  }

  private async run(): Promise<void> {
    if (this.state === "sending") return;
    this.state = "sending";
    const failure = await this.drain().catch((error: unknown) => new Response(0, { error: errorText(error) }));
    this.state = failure ? "backing off" : "idle";
    if (failure) this.backOff(failure);
    else if (this.arrived) this.runAfter(0);
    // Other processes may leave files behind in a shared folder.
    else if (this.spool.folder) this.runAfter(constants.idle_poll_seconds);
  }

  /** Send the files, and return the first failure. Those that failed before go last, to block no others. */
  private async drain(): Promise<Response | undefined> {
    this.arrived = false;
    const unanswered = this.otherKeys.length ? await this.adoptFromOtherKeys() : undefined;
    if (unanswered) return unanswered;
    const names = this.spool.names().sort((first, second) => this.attempts(first) - this.attempts(second));
    for (const batch of this.batches(names)) {
      const failure = await this.deliver(batch);
      if (failure) return failure;
    }
    this.failedAttempts.clear();
    if (names.length) this.warnings.reset("outage");
    return undefined;
  }

  private attempts(name: string): number {
    return this.failedAttempts.get(name) ?? 0;
  }

  /** Read the files in runs that fit a request. A file that has failed goes alone. */
  private *batches(names: string[]): Generator<Map<string, string>> {
    let batch = new Map<string, string>();
    let bytes = 0;
    for (const name of names) {
      bytes += sizeOf(name);
      const isFull = batch.size === this.filesPerRequest || bytes > constants.batch_bytes;
      if (batch.size && (isFull || this.attempts(name))) {
        yield batch;
        batch = new Map();
        bytes = sizeOf(name);
      }
      const body = this.spool.read(name);
      if (body !== undefined) batch.set(name, body);
    }
    yield batch;
  }

  /** What a batch does not get accepted is sent singly. That way one bad report holds back no other. */
  private async deliver(bodies: Map<string, string>): Promise<Response | undefined> {
    if (bodies.size > 1) {
      const response = await this.service.post(constants.batch_path, `{"reports":[${[...bodies.values()].join()}]}`);
      if (response.retryAfter) return response;
      for (const name of response.acceptedAmong([...bodies.keys()])) {
        bodies.delete(name);
        this.finish(name);
      }
    }
    for (const [name, body] of bodies) {
      const response = await this.service.post(this.route, body);
      if (response.rejectsBody) {
        const message = `Backchannel refused some ${this.contents}, now dropped (${response.reason}).`;
        this.warnings.warn(response.reason, message);
      } else if (!response.isReceipt) {
        if (!constants.outage_statuses.includes(response.status)) {
          this.failedAttempts.set(name, this.attempts(name) + 1);
        }
        return response;
      }
      this.finish(name);
    }
    return undefined;
  }

  private finish(name: string): void {
    this.rejected = false;
    this.spool.markAccepted();
    this.spool.remove(name);
    this.backoff = constants.first_backoff_seconds;
  }

  private backOff(failure: Response): void {
    this.recordFailure(failure);
    this.failures += 1;
    this.retryAt = monotonic() + failure.retryAfter;
    this.runAfter(failure.retryAfter + this.backoff * (0.5 + Math.random() / 2));
    this.backoff = Math.min(this.backoff * 2, constants.max_backoff_seconds);
  }
}
