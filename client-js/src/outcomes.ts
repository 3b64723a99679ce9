/** Tells from a tool call's response whether the call failed. */

import { definition } from "./definition";
import { asText, dig, isObject, parse, stringify } from "./json";
import { monotonic } from "./runtime";
import type { Raised } from "./stacks";

export type Kind = keyof typeof definition.kinds.severity;

/** `data` is a result's `structuredContent` or an error's `data`, and `code` a JSON-RPC error's code. */
export interface Failure {
  text: string;
  data?: unknown;
  code?: unknown;
  raised?: Raised | undefined;
  /** This is set where the kind is known without reading the text, as when the server exits. */
  kind?: Kind;
}

/**
 * A call of one of the host's tools. With another `method`, it is the reading of a resource or a prompt, whose failures
 * are reported but not counted.
 */
export interface ToolCall {
  method: string;
  name: string;
  arguments: unknown;
  schema?: unknown;
  started: number;
  ended?: number;
}

const { failures: rules } = definition;

export const CALL_TOOL = "tools/call";
export const CALL_METHODS = [CALL_TOOL, ...rules.other_methods];

/** Begin to time a call. */
export function toolCall(method: string, params: unknown): ToolCall {
  const name = (asText(dig(params, "name")) ?? "").slice(0, definition.limits.label_length);
  const given = method === "resources/read" ? { uri: dig(params, "uri") } : dig(params, "arguments");
  return { method, name, arguments: given, schema: undefined, started: monotonic(), ended: undefined };
}

/** What failed, as a report's description names it. */
export function labelOf(call: ToolCall): string {
  return call.method === CALL_TOOL ? call.name : call.method;
}

export function secondsOf(call: ToolCall): number {
  return (call.ended ?? monotonic()) - call.started;
}

export function failureOf(response: unknown): Failure | undefined {
  const error = dig(response, "error");
  const failure = error === undefined ? ofResult(dig(response, "result")) : ofError(error);
  // An x402 server quotes its price as an error, and the client then pays and calls again.
  return failure && ![failure.data, parse(failure.text)].some(isPriceQuote) ? failure : undefined;
}

function ofResult(result: unknown): Failure | undefined {
  if (dig(result, "isError") !== true) return undefined;
  const content = dig(result, "content");
  const texts = Array.isArray(content) ? content.map((block) => dig(block, "text")) : [];
  return { text: texts.filter((text) => typeof text === "string").join("\n"), data: dig(result, "structuredContent") };
}

function ofError(error: unknown): Failure | undefined {
  const code = dig(error, "code");
  // With these codes the server asks the user to open a page, and the client then calls again.
  if (rules.retry_codes.some((retry) => retry === code)) return undefined;
  return { text: asText(dig(error, "message") ?? error) ?? stringify(error), data: dig(error, "data"), code };
}

function isPriceQuote(content: unknown): boolean {
  return isObject(content) && rules.price_quote_members.every((name) => name in content);
}
