/** Adds the fields that the owner's options and the session give to each report and counted call, and queues it. */

import type { CallSender } from "./counting";
import { definition } from "./definition";
import { asText } from "./json";
import { errorText, warnings } from "./log";
import type { Outbox } from "./outbox";
import type { ToolCall } from "./outcomes";
import * as reports from "./reports";
import { setting } from "./runtime";
import { type Origin, originFields, traceOf, type TransportExtra } from "./sessions";

export interface StamperOptions {
  /** Defaults to the MCP server's version. */
  release?: string | undefined;
  /** Such as `production`. Defaults to `BACKCHANNEL_ENVIRONMENT`. */
  environment?: string | undefined;
  /**
   * A text, or a function that returns a call's user, given what the transport passed along with the call, such as
   * `authInfo`. The server stores only a keyed hash.
   */
  userId?: string | ((extra: TransportExtra) => string | number | null | undefined) | undefined;
  /** Called with each report. It returns the report to send, or null to drop it, and cannot be async. */
  beforeSend?: ((report: reports.Report) => reports.Report | null | undefined) | undefined;
  /** Send the tool, time, duration and outcome of every call, but never its arguments or result. */
  countCalls?: boolean | undefined;
}

export class Stamper {
  private readonly calls: CallSender | undefined;
  private readonly environment: string;

  constructor(
    private readonly outbox: Outbox,
    private readonly options: StamperOptions,
  ) {
    for (const name of ["beforeSend", "userId"] as const) {
      if (options[name]?.constructor.name === "AsyncFunction") {
        throw new TypeError(`${name} must be a plain function, not an async one.`);
      }
    }
    this.environment = label(options.environment || setting("BACKCHANNEL_ENVIRONMENT"));
    if (options.countCalls && outbox.service.hasKey) this.calls = outbox.startCounting();
  }

  get countsCalls(): boolean {
    return this.calls !== undefined;
  }

  count(call: ToolCall, outcome: string, origin: Origin): void {
    this.calls?.count(call, outcome, this.fields(origin));
  }

  /** Read the user's id now, for a call that will end after its request. */
  pinned(origin: Origin): Origin {
    return { ...origin, userId: this.userOf(origin) };
  }

  /** Add when and where the report was made. */
  stamped(report: reports.Draft, origin: Origin): reports.Draft {
    const context = { ...report.context, ...traceOf(origin, "failure_kind" in report) };
    return { ...report, ...this.fields(origin), trace_id: undefined, timestamp: reports.timestamp(), context };
  }

  /** Spool the report, unless `beforeSend` drops it. Return false if this share of the spool is full. */
  send(report: reports.Draft, share = 1): boolean {
    const edited = this.edited(reports.complete(report));
    return !edited || this.outbox.reports.send(reports.encode(edited), share);
  }

  private fields(origin: Origin): Record<string, string> {
    this.outbox.lastServerVersion = origin.serverVersion ?? this.outbox.lastServerVersion;
    const fields = originFields(origin, this.options.release || this.outbox.lastServerVersion, this.outbox.service.key);
    const user = this.userOf(origin);
    if (user) fields.user_id = user;
    if (this.environment) fields.environment = this.environment;
    return fields;
  }

  private userOf(origin: Origin): string {
    const { userId } = this.options;
    try {
      return origin.userId ?? label(typeof userId === "function" ? userId(origin.extra ?? {}) : userId);
    } catch (error) {
      warnings.warn("userId", `Backchannel leaves out the user, since userId failed (${errorText(error)}).`);
      return "";
    }
  }

  private edited(report: reports.Report): reports.Report | undefined {
    const { beforeSend } = this.options;
    if (!beforeSend) return report;
    try {
      const edited = beforeSend(report);
      return edited ? reports.complete(reports.normalize(edited)) : undefined;
    } catch (error) {
      // The function may be there to remove something private, so the unedited report must not go.
      warnings.warn("beforeSend", `Backchannel dropped a report, since beforeSend failed (${errorText(error)}).`);
      return undefined;
    }
  }
}

function label(value: unknown): string {
  return asText(value)?.slice(0, definition.limits.label_length) ?? "";
}
