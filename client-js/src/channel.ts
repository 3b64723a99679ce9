/** The tools' behaviour, on plain MCP objects. */

import type { CallSender, Outcome } from "./counting";
import { definition, isTrue } from "./definition";
import { FailureReporter, type Ignore, isUnknownTool } from "./failures";
import { isObject, type JsonObject } from "./json";
import { errorText, warnings } from "./log";
import { type Outbox, outboxFor } from "./outbox";
import type { Failure, ToolCall } from "./outcomes";
import * as reports from "./reports";
import { setting } from "./runtime";
import { Service } from "./service";
import { type Origin, originFields } from "./sessions";
import * as tools from "./tools";

export interface Destination {
  /** The Backchannel server. Defaults to `BACKCHANNEL_URL`. */
  url?: string | undefined;
  /** A key with the `submit` scope. Defaults to `BACKCHANNEL_KEY`. */
  key?: string | undefined;
  /** Where reports wait. Defaults to `BACKCHANNEL_SPOOL_DIR`, then to the user's state folder. */
  spoolDir?: string | undefined;
}

export interface Options extends Destination {
  /** Defaults to the MCP server's version. */
  release?: string | undefined;
  /**
   * Your own arguments of `submit_feedback`, in place of `ticker` and `portfolio_name`: for each name, a description or
   * a JSON Schema. Their values land in the report's `context`.
   */
  fields?: tools.Fields | undefined;
  /** Tell agents to ask their user before each report. Defaults to `BACKCHANNEL_ASK_FIRST`. */
  askFirst?: boolean | undefined;
  /** Report failing tool calls. On by default. */
  reportErrors?: boolean | undefined;
  /** Attach a failing call's arguments to its report. */
  includeArguments?: boolean | undefined;
  /** Texts or regular expressions. A failure is not reported if one is found in `TOOL failed: ERROR`. */
  ignore?: Ignore | undefined;
  /** Called with each report. It returns the report to send, or null to drop it, and cannot be async. */
  beforeSend?: ((report: reports.Report) => reports.Report | null | undefined) | undefined;
  /** Send the tool, time, duration and outcome of every call, but never its arguments or result. */
  countCalls?: boolean | undefined;
}

const { results } = definition;

export class Channel {
  private readonly askFirst: boolean;
  private readonly ownTools: ReturnType<typeof tools.definitions>;
  private readonly outbox: Outbox;
  private readonly calls: CallSender | undefined;
  private readonly failures: FailureReporter | undefined;

  constructor(
    private readonly options: Options,
    program?: string,
  ) {
    if (options.beforeSend?.constructor.name === "AsyncFunction") {
      throw new TypeError("beforeSend must be a plain function, not an async one.");
    }
    this.askFirst = options.askFirst ?? isTrue(setting("BACKCHANNEL_ASK_FIRST"));
    this.ownTools = tools.definitions(options.fields, this.askFirst);
    this.outbox = outboxFor(new Service(options.url, options.key), options.spoolDir, program);
    if (options.countCalls && this.outbox.service.hasKey) this.calls = this.outbox.startCounting();
    if (options.reportErrors ?? true) {
      this.failures = new FailureReporter(this.outbox.repeats, options.includeArguments ?? false, options.ignore ?? []);
    }
  }

  instructions(hostInstructions: unknown): string {
    return tools.extendInstructions(hostInstructions, this.askFirst);
  }

  /** Return our tools' definitions, renamed where they clash with the host's. */
  definitions(hostTools: ReadonlySet<string>): JsonObject[] {
    return this.ownTools.map((tool) => ({ ...tool, name: tools.listedName(tool.name, hostTools) }));
  }

  /** Spool an agent's report, and return the result of `submit_feedback`. */
  submit(given: unknown, origin: Origin): JsonObject {
    try {
      const kept = this.send(reports.fromAgent(given, Object.keys(this.options.fields ?? {})), origin);
      if (!kept) return tools.failure(definition.refusals.spool_full);
      return tools.success(this.outbox.reports.keyRejected ? results.key_rejected : results.accepted);
    } catch (error) {
      return tools.failure(errorText(error));
    }
  }

  /** Return the result of `get_diagnostics`. */
  async diagnose(given: unknown): Promise<JsonObject> {
    const { service, reports: sender } = this.outbox;
    const wanted = Object.entries(isObject(given) ? given : {}).some(
      ([name, value]) => reports.squash(name) === "includefeedback" && isTrue(value),
    );
    const response = await service.diagnostics(wanted);
    const answered = response.status === 200 && "version" in response.body;
    if (!answered) sender.recordFailure(response);
    const diagnostics = answered ? response.body : results.diagnostics_unavailable;
    return tools.success({ ...diagnostics, unsent_reports: sender.spool.names().length });
  }

  get hasRelease(): boolean {
    return Boolean(this.options.release);
  }

  /** Whether a call that ends this way is recorded with the server's own version. */
  needsServerVersion(failure: Failure | undefined): boolean {
    return !this.hasRelease && Boolean(this.calls ?? (failure && this.failures));
  }

  /** Count a call of a host's tool, and report it if it failed. */
  callEnded(call: ToolCall, failure: Failure | undefined, origin: Origin): void {
    // Names that agents make up would fill the server's bounded list of tools.
    if (!(failure && isUnknownTool(call, failure))) this.count(call, failure ? "error" : "ok", origin);
    this.sendAutomatic(failure && this.failures?.failed(call, failure), origin);
  }

  callCancelled(call: ToolCall, origin: Origin): void {
    this.count(call, "cancelled", origin);
    this.sendAutomatic(this.failures?.cancelled(call), origin);
  }

  private count(call: ToolCall, outcome: Outcome, origin: Origin): void {
    this.calls?.count(call, outcome, this.originFields(origin));
  }

  private originFields(origin: Origin): Record<string, string> {
    this.outbox.lastServerVersion = origin.serverVersion ?? this.outbox.lastServerVersion;
    const serverVersion = this.options.release || this.outbox.lastServerVersion;
    return originFields({ ...origin, serverVersion }, this.outbox.service.key);
  }

  /** Automatic reports stop early, so that a failing tool cannot crowd out what agents write. */
  private sendAutomatic(report: reports.Draft | undefined, origin: Origin): void {
    if (report) this.send(report, origin, definition.spool.automatic_share);
  }

  /** Spool the report, unless `beforeSend` drops it. Return false if this share of the spool is full. */
  private send(report: reports.Draft, origin: Origin, share = 1): boolean {
    const { trace_id: traceId, ...fields } = this.originFields(origin);
    const context = { ...report.context, ...(traceId && { trace_id: traceId }) };
    const edited = this.edited(reports.complete({ ...report, ...fields, context }));
    return !edited || this.outbox.reports.send(reports.encode(edited), share);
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
