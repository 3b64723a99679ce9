/** The client for the Backchannel server's REST routes. */

import { definition } from "./definition";
import { exchange, type HttpRequest } from "./http";
import { asText, isObject, type JsonObject, parse } from "./json";
import { errorText } from "./log";
import { setting } from "./runtime";

const { service: constants } = definition;

/** The outcome of a request. `status` is 0 if no response came. */
export class Response {
  constructor(
    readonly status: number,
    readonly body: JsonObject,
    readonly retryAfter = 0,
  ) {}

  get reason(): string {
    if (this.status === 404) return `HTTP 404: ${constants.wrong_path}`;
    const text = (asText(this.body.error) || "not an answer from Backchannel").slice(0, 500);
    return this.status ? `HTTP ${this.status}: ${text}` : text;
  }

  /** Whether the body itself is at fault, rather than the key, the address or the server. */
  get rejectsBody(): boolean {
    return this.status === 413 || (this.status === 400 && this.body.code === "INVALID_INPUT");
  }

  /** Whether the key was rejected. Only its text sets a refused Host header's FORBIDDEN apart. */
  get rejectsKey(): boolean {
    const { code } = this.body;
    return (code === "UNAUTHENTICATED" || code === "FORBIDDEN") && !this.reason.includes("ALLOWED_HOSTS");
  }

  /** Whether the body was stored. A wrong address or a captive portal can also answer 200. */
  get isReceipt(): boolean {
    const { accepted } = this.body;
    return this.status >= 200 && this.status < 300 && (accepted === true || typeof accepted === "number");
  }

  /** The names of a batch's reports that this response is a receipt for. */
  acceptedAmong(names: string[]): string[] {
    const { results } = this.body;
    if (!Array.isArray(results) || results.length !== names.length) return [];
    const answers = results.map((result: unknown) => new Response(this.status, isObject(result) ? result : {}));
    return names.filter((_, index) => answers[index]?.isReceipt);
  }
}

export const NO_KEY = new Response(0, { error: "BACKCHANNEL_KEY is not set to a key" });

export class Service {
  readonly url: string;
  readonly key: string;

  /** Take the address and key from the arguments, or else from the environment. */
  constructor(url?: string, key?: string) {
    this.url = (url || setting("BACKCHANNEL_URL")).trim().replace(/\/+$/, "") || constants.default_url;
    this.key = (key || setting("BACKCHANNEL_KEY")).trim();
  }

  get hasKey(): boolean {
    return /^[ -~]+$/.test(this.key);
  }

  post(path: string, body: string): Promise<Response> {
    return this.request(path, { body, timeoutSeconds: constants.submit_timeout_seconds, background: true });
  }

  recognizeKeys(digests: string[]): Promise<Response> {
    const path = `/api/keys/recognize?${digests.map((digest) => `digests=${digest}`).join("&")}`;
    return this.request(path, { body: undefined, timeoutSeconds: constants.submit_timeout_seconds, background: true });
  }

  diagnostics(knownIssues: boolean): Promise<Response> {
    const path = `/api/diagnostics?include_feedback=${String(knownIssues)}&known_issues_only=true`;
    const timeoutSeconds = constants.diagnostics_timeout_seconds;
    return this.request(path, { body: undefined, timeoutSeconds, background: false });
  }

  private async request(path: string, request: Omit<HttpRequest, "url" | "headers">): Promise<Response> {
    if (!this.hasKey) return NO_KEY;
    if (!/^https?:\/\//i.test(this.url)) {
      return new Response(0, { error: "BACKCHANNEL_URL must start with http:// or https://" });
    }
    const headers = {
      Authorization: `Bearer ${this.key}`,
      "Content-Type": "application/json",
      "User-Agent": constants.user_agent,
    };
    try {
      const { status, text, retryAfter } = await exchange({ ...request, url: new URL(this.url + path), headers });
      const content = parse(text);
      return new Response(status, isObject(content) ? content : {}, parseRetryAfter(retryAfter));
    } catch (error) {
      return new Response(0, { error: errorText(error) });
    }
  }
}

/** Convert a `Retry-After` header, in seconds or as a date, to a bounded delay. */
function parseRetryAfter(header: string): number {
  const seconds = Number.isNaN(Number(header)) ? (Date.parse(header) - Date.now()) / 1000 : Number(header);
  return seconds > 0 ? Math.min(seconds, constants.max_retry_after_seconds) : 0;
}
