/** Describes a failed call as a report, with the call's own arguments masked. */

import { definition, format } from "./definition";
import { asText, type JsonObject, parse, stringify, TooDeep } from "./json";
import { classify, isUnknownTool } from "./kinds";
import { Masker, replace } from "./masking";
import { CALL_TOOL, type Failure, type Kind, labelOf, secondsOf, type ToolCall } from "./outcomes";
import { scrub, scrubMasked } from "./privacy";
import { redactJson } from "./redaction";
import { jsonTypes, Schema, UNNAMED } from "./schemas";
import * as stacks from "./stacks";

const { failures: rules, kinds } = definition;
const QUOTED_INPUT = new RegExp(rules.quoted_input.pattern, "gm");

export type FailureReport = JsonObject & {
  description: string;
  failure_kind: Kind;
  context: JsonObject;
  problem_key?: string;
  stack?: stacks.Frame[];
};

/** An early cancellation is a change of mind. A late one is a time-out. */
export function ofCancellation(call: ToolCall): Failure | undefined {
  const seconds = secondsOf(call);
  if (seconds < rules.cancelled.after_seconds) return undefined;
  return { text: format(rules.cancelled.error, { seconds: seconds.toFixed() }), kind: "timeout" };
}

export function unmaskedDescription(call: ToolCall, failure: Failure): string {
  return description(call, failure, errorText(call, failure), true);
}

/** Return the fields of `POST /api/feedback`. None of them has an argument's value. */
export function describe(call: ToolCall, given: Failure): FailureReport {
  const [schema, masker] = [new Schema(call.schema), new Masker(call.arguments, call.schema)];
  let text = errorText(call, given).replace(QUOTED_INPUT, rules.quoted_input.replacement);
  // A credential that was cut in two would no longer be recognized.
  if (text.length > rules.read_length) text = truncate(scrub(text), rules.read_length, text.length);
  // Our own words for a time-out or an exit quote nothing.
  const spans = given.kind ? [] : masker.find(text);
  const masked = replace(text, spans);
  // The masked text is read, since an argument may itself hold a stack trace.
  const failure = { ...given, raised: given.raised ?? stacks.parse(masked) };
  // One word of a longer value may be there by chance, so it must not pass off a fault as the caller's mistake.
  const quoted = spans.filter((span) => span.role !== "name" && span.role !== "word").map((span) => span.path);
  const misfit = schema.misfit(call.arguments);
  const isUnknown = call.method === CALL_TOOL && isUnknownTool(call.name, text);
  const evidence = { text, masked, quotesArgument: quoted.length > 0, fitsSchema: misfit === undefined };
  const kind = isUnknown ? "invalid_call" : classify(call, failure, evidence);
  const error = truncate(scrubMasked(masked, text), rules.error_length, failure.text.length);
  const context: JsonObject = { automatic: true };
  const report: FailureReport = {
    category: "tool_error",
    description: description(call, failure, error, kind === "crash"),
    failure_kind: kind,
    severity: kinds.severity[kind],
    context,
    ...(kind === "timeout" && rules.cancelled.fields),
  };
  if ([CALL_TOOL, "prompts/get"].includes(call.method))
    report.argument_types = schema.safeTypes(jsonTypes(call.arguments));
  if (isUnknown) {
    Object.assign(context, { requested_tool: call.name, tried_names: [call.name] });
    const { fields, description: template } = rules.unknown_tool;
    return { ...report, ...fields, description: format(template, { tool: call.name }) };
  }
  if (call.method === CALL_TOOL) report.tool_name = call.name;
  else if (call.name) context.prompt = call.name;
  if (failure.data !== undefined) report.observed_value = bounded(failure.data, masker);
  if (kinds.outcome[kind] === "mistake") {
    const named = masked.match(/[\w-]+/g)?.find((word) => schema.names.includes(word));
    const argument = (kind === "invalid_call" ? [misfit, ...quoted, named] : quoted).find(
      (one) => one && one !== UNNAMED,
    );
    const tried = schema.triedNames(call.arguments);
    Object.assign(context, argument && { argument }, tried.length > 0 && { tried_names: tried });
  } else if (failure.raised) {
    report.stack = failure.raised.frames;
    if (failure.raised.type) context.exception_type = failure.raised.type;
  }
  return report;
}

function errorText(call: ToolCall, failure: Failure): string {
  const [whole, prefix] = [failure.text.trim(), format(rules.sdk_prefix, { tool: call.name })];
  const text = whole.startsWith(prefix) ? whole.slice(prefix.length) : whole;
  return text || (failure.data === undefined ? "" : stringify(boundedDepth(failure.data)));
}

function description(call: ToolCall, { raised, code }: Failure, error: string, withType: boolean): string {
  if (withType && raised && !error.includes(raised.type) && (raised.cause !== "deliberate" || !error)) {
    error = error ? `${raised.type}: ${error}` : raised.type;
  }
  const [message, number] = [error || rules.no_text, asText(code)];
  const whole = number ? format(rules.protocol_error, { message, code: number }) : message;
  return format(rules.description, { tool: labelOf(call), error: whole });
}

/** Truncate or replace a value that would push the report over a limit. */
export function bounded(given: unknown, masker?: Masker): unknown {
  let value = boundedDepth(given);
  const { length } = stringify(value);
  if (length > rules.read_length) value = truncate(stringify(scrub(value)), rules.read_length, length);
  value = scrub(masker ? masker.maskJson(redactJson(value)) : value);
  const text = typeof value === "string" ? value : stringify(value);
  return text.length <= rules.value_length ? value : truncate(text, rules.value_length, length);
}

function boundedDepth(value: unknown): unknown {
  try {
    return parse(stringify(value, definition.limits.value_depth - 1));
  } catch (error) {
    if (error instanceof TooDeep) return rules.too_deep;
    throw error;
  }
}

/** Cut out the middle, since a stack trace names its exception at one end or the other. */
function truncate(text: string, maxLength: number, wholeLength: number): string {
  if (text.length <= maxLength) return text;
  const head = Math.floor(maxLength * rules.head_share);
  const cut = format(rules.cut, { length: Math.max(wholeLength, text.length) });
  return text.slice(0, head) + cut + text.slice(head - maxLength);
}
