/** Automatic reports of failed tool calls. */

import { definition, escapePattern, format } from "./definition";
import { asText, isObject, type JsonObject, parse, stringify, TooDeep } from "./json";
import type { Failure, ToolCall } from "./outcomes";
import { scrub } from "./privacy";
import type { Draft } from "./reports";
import { monotonic } from "./runtime";

export type Ignore = string | RegExp | readonly (string | RegExp)[];

const { failures: rules } = definition;
const BAD_ARGUMENTS = new RegExp(rules.bad_arguments.pattern, "i");
const QUOTED_INPUT = new RegExp(rules.quoted_input.pattern, "gm");

/** Recognize an SDK's answer to a name that it doesn't have. A listing would miss tools that are hidden from it. */
export function isUnknownTool(call: ToolCall, failure: Failure): boolean {
  return new RegExp(format(rules.unknown_tool.pattern, { tool: escapePattern(call.name) }), "i").test(failure.text);
}

/** Limits how often each distinct failure is reported. */
export class RepeatLimiter {
  private readonly windows = new Map<string, { ends: number; reported: number; skipped: number }>();

  /** Return how many repeats were skipped since the last report, or undefined if this one is to be skipped too. */
  admit(fingerprint: string): number | undefined {
    const window = this.windows.get(fingerprint) ?? { ends: 0, reported: 0, skipped: 0 };
    this.windows.delete(fingerprint);
    this.windows.set(fingerprint, window);
    if (this.windows.size > rules.fingerprints) this.windows.delete(this.windows.keys().next().value ?? "");
    if (monotonic() >= window.ends) Object.assign(window, { ends: monotonic() + 60, reported: 0 });
    if (window.reported >= rules.repeats_per_minute) {
      window.skipped += 1;
      return undefined;
    }
    const { skipped } = window;
    Object.assign(window, { reported: window.reported + 1, skipped: 0 });
    return skipped;
  }
}

export class FailureReporter {
  private readonly ignored: (string | RegExp)[];

  constructor(
    private readonly repeats: RepeatLimiter,
    private readonly includeArguments: boolean,
    ignore: Ignore,
  ) {
    this.ignored = [ignore].flat();
    for (const entry of this.ignored as unknown[]) {
      if (entry === "") throw new TypeError("ignore cannot take an empty text, which is found in every error.");
      if (typeof entry !== "string" && !(entry instanceof RegExp)) {
        throw new TypeError(`ignore takes texts and regular expressions, not ${stringify(entry)}.`);
      }
    }
  }

  failed(call: ToolCall, failure: Failure): Draft | undefined {
    const tool = call.name;
    const data = failure.data === undefined ? undefined : bounded(failure.data);
    const [text, prefix] = [failure.text.trim(), format(rules.sdk_prefix, { tool })];
    let error = text.startsWith(prefix) ? text.slice(prefix.length) : text;
    error ||= data === undefined ? rules.no_text : stringify(data);
    const code = asText(failure.code);
    if (code) error = format(rules.protocol_error, { message: error, code });
    if (isUnknownTool(call, failure)) {
      const { fields, description, context_name: name } = rules.unknown_tool;
      const named = { tool_name: undefined, description: format(description, { tool }) };
      return this.report(call, error, { observed_value: data, ...fields, ...named }, { [name]: tool });
    }
    const agentsFault = failure.code === rules.bad_arguments.code || BAD_ARGUMENTS.test(error);
    return this.report(call, error, { observed_value: data, ...(agentsFault && rules.bad_arguments.fields) });
  }

  /** An early cancellation is a change of mind. A late one is a time-out. */
  cancelled(call: ToolCall): Draft | undefined {
    const { after_seconds: afterSeconds, error, fields } = rules.cancelled;
    if (call.seconds < afterSeconds) return undefined;
    return this.report(call, format(error, { seconds: call.seconds.toFixed() }), fields);
  }

  private report(call: ToolCall, whole: string, fields: JsonObject, details: JsonObject = {}): Draft | undefined {
    const describe = (error: string) => format(rules.description, { tool: call.name, error });
    const searched = describe(whole);
    const isFound = (entry: string | RegExp) =>
      typeof entry === "string" ? searched.includes(entry) : searched.search(entry) >= 0;
    if (this.ignored.some(isFound)) return undefined;
    const unquoted = this.includeArguments ? whole : whole.replace(QUOTED_INPUT, rules.quoted_input.replacement);
    // A credential that was cut in two would no longer be recognized.
    const error = truncate(scrub(unquoted), rules.error_length);
    // Ids, counts and times differ between repeats of one failure.
    const pattern = error.replace(/\w+/g, (word) => (/\d/.test(word) ? "0" : word));
    const skipped = this.repeats.admit(asText(fields.problem_key) ?? describe(pattern));
    if (skipped === undefined) return undefined;
    const context = {
      automatic: true,
      ...details,
      ...(skipped > 0 && { skipped_repeats: skipped }),
      ...(this.includeArguments && isObject(call.arguments) && { arguments: bounded(call.arguments) }),
    };
    return { category: "tool_error", tool_name: call.name, description: describe(error), ...fields, context };
  }
}

/** Truncate or replace a value that would push the report over a limit. */
function bounded(given: unknown): unknown {
  try {
    const value = scrub(parse(stringify(given, definition.limits.value_depth - 1)));
    const text = stringify(value);
    return text.length <= rules.value_length ? value : truncate(text, rules.value_length);
  } catch (error) {
    if (error instanceof TooDeep) return rules.too_deep;
    throw error;
  }
}

/** Cut out the middle, since a stack trace names its exception at one end or the other. */
function truncate(text: string, maxLength: number): string {
  if (text.length <= maxLength) return text;
  const head = Math.floor(maxLength * rules.head_share);
  return text.slice(0, head) + format(rules.cut, { length: text.length }) + text.slice(head - maxLength);
}
