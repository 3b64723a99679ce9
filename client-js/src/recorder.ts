/** Counts and reports the host's calls as they end. */

import { definition } from "./definition";
import * as failures from "./failures";
import { asText, dig, isObject, stringify } from "./json";
import { guarded } from "./log";
import { CALL_TOOL, type Failure, type ToolCall, toolCall } from "./outcomes";
import { fingerprint, RepeatCap, WINDOW_SECONDS } from "./repeats";
import type { Draft } from "./reports";
import { backgroundTimer, monotonic } from "./runtime";
import { jsonTypes, Schema, type Types } from "./schemas";
import { type Origin, sessionKey } from "./sessions";
import type { Stamper } from "./stamper";
import { taskIn, Tasks } from "./tasks";

export type Ignore = string | RegExp | readonly (string | RegExp)[];

export interface RecorderOptions {
  /** Report failing calls. On by default. */
  reportErrors?: boolean | undefined;
  /** Attach a call's arguments to its report, as `context.arguments`. */
  includeArguments?: boolean | undefined;
  /** Texts or regular expressions. A failure is not reported if one is found in `TOOL failed: ERROR`. */
  ignore?: Ignore | undefined;
}

/** What must outlast a server, since a stateless host makes a new one for each request. */
export class CallMemory {
  readonly repeats = new RepeatCap();
  readonly tasks = new Tasks();
  /** For each session and tool: the last call's types, its schema and, if they may be sent, its arguments. */
  readonly lastCalls = new Map<string, { types: Types; schema: unknown; arguments: unknown }>();
  private nextCheck = 0;

  /** Send skipped repeats' counts when their minute is over. Requests within half a minute share a timer. */
  checkLater(): void {
    if (monotonic() < this.nextCheck) return;
    this.nextCheck = monotonic() + WINDOW_SECONDS / 2;
    backgroundTimer(() => this.repeats.sendOverdue(false), WINDOW_SECONDS * 1.5);
  }

  /** Report what has been waiting for a later event: a task's outcome, and a count of skipped repeats. */
  settle(): void {
    this.tasks.settle();
    this.repeats.sendOverdue(true);
  }
}

export class Recorder {
  private readonly reportsErrors: boolean;
  private readonly ignored: (string | RegExp)[];

  constructor(
    private readonly stamper: Stamper,
    readonly memory: CallMemory,
    private readonly options: RecorderOptions,
  ) {
    this.reportsErrors = options.reportErrors ?? true;
    this.ignored = [options.ignore ?? []].flat();
    for (const entry of this.ignored as unknown[]) {
      if (entry === "") throw new TypeError("ignore cannot take an empty text, which is found in every error.");
      if (typeof entry !== "string" && !(entry instanceof RegExp)) {
        throw new TypeError(`ignore takes texts and regular expressions, not ${stringify(entry)}.`);
      }
    }
  }

  /** Whether anything is sent about a call that ends this way. */
  records(failure: Failure | undefined): boolean {
    return this.stamper.countsCalls || (failure !== undefined && this.reportsErrors);
  }

  /** Record a call that the server has answered, unless the answer is only a step on the way. */
  answered(call: ToolCall, result: unknown, failure: Failure | undefined, origin: Origin): void {
    // The client will call again with the input, and that call has the outcome.
    if (!failure && dig(result, "resultType") === "input_required") return;
    const state = failure ? undefined : taskIn(result);
    if (!state) {
      this.record(call, failure, "ok", origin);
      return;
    }
    const pinned = this.stamper.pinned(origin);
    const onEnd = (ending: Failure | undefined) => this.record(call, ending, "ok", pinned);
    this.memory.tasks.start(state, { call, onEnd, onCancel: () => this.cancelled(call, pinned) });
  }

  cancelled(call: ToolCall, origin: Origin): void {
    this.record(call, failures.ofCancellation(call), "cancelled", origin);
  }

  /** Report a wrapped server's end outside any call. `stage` takes the place of a tool's name. */
  serverFailed(stage: string, failure: Failure, origin: Origin): void {
    this.record(toolCall(stage, undefined), failure, "error", origin);
  }

  /** Give an agent's report the arguments of its tool's last call in the session. */
  addLastCall(report: Draft, origin: Origin): void {
    const last = this.memory.lastCalls.get(lastCallKey(asText(report.tool_name)?.trim() ?? "", origin));
    if (!last) return;
    report.argument_types = new Schema(last.schema).safeTypes(last.types);
    if (isObject(last.arguments)) report.context.arguments ??= failures.bounded(last.arguments);
  }

  private record(call: ToolCall, failure: Failure | undefined, otherwise: string, origin: Origin): void {
    call.ended ??= monotonic();
    guarded(() => {
      const report = failure && this.records(failure) ? failures.describe(call, failure) : undefined;
      // Names that agents make up would fill the server's bounded list of tools.
      if (report ? "tool_name" in report : call.method === CALL_TOOL) {
        this.remember(call, origin);
        this.stamper.count(call, report ? definition.kinds.outcome[report.failure_kind] : otherwise, origin);
      }
      if (failure && report && this.reportsErrors && !this.isIgnored(call, failure, report))
        this.report(call, report, origin);
    });
  }

  private remember(call: ToolCall, origin: Origin): void {
    const [{ lastCalls }, key] = [this.memory, lastCallKey(call.name, origin)];
    const given = this.options.includeArguments ? call.arguments : undefined;
    lastCalls.set(key, { types: jsonTypes(call.arguments), schema: call.schema, arguments: given });
    if (lastCalls.size > definition.failures.remembered_calls) lastCalls.delete(lastCalls.keys().next().value ?? "");
  }

  private isIgnored(call: ToolCall, failure: Failure, report: failures.FailureReport): boolean {
    const texts = this.ignored.length ? [failures.unmaskedDescription(call, failure), report.description] : [];
    return texts.some((text) =>
      this.ignored.some((entry) => (typeof entry === "string" ? text.includes(entry) : text.search(entry) >= 0)),
    );
  }

  private report(call: ToolCall, report: failures.FailureReport, origin: Origin): void {
    if (this.options.includeArguments && isObject(call.arguments))
      report.context.arguments = failures.bounded(call.arguments);
    const stamped = this.stamper.stamped(report, origin);
    const send = (skipped: number) => {
      if (skipped) stamped.context.skipped_repeats = skipped;
      // Automatic reports stop early, so that a failing tool cannot crowd out what agents write.
      guarded(() => this.stamper.send(stamped, definition.spool.automatic_share));
    };
    if (!this.memory.repeats.admit(fingerprint(report), send)) this.memory.checkLater();
  }
}

function lastCallKey(tool: string, origin: Origin): string {
  return origin.http ? `${tool}\n${sessionKey(origin)}` : tool;
}
