/** Tells from a tool call's response whether the call failed. */

import { definition } from "./definition";
import { asText, dig, isObject, parse, stringify } from "./json";

/** `data` is a result's `structuredContent` or an error's `data`, and `code` a JSON-RPC error's code. */
export interface Failure {
  text: string;
  data?: unknown;
  code?: unknown;
}

/** A call of one of the host's tools that has ended. */
export interface ToolCall {
  name: string;
  arguments: unknown;
  seconds: number;
}

const { failures: rules } = definition;

export function toolCall(params: unknown, seconds: number): ToolCall {
  const name = (asText(dig(params, "name")) ?? "").slice(0, definition.limits.label_length);
  return { name, arguments: dig(params, "arguments"), seconds };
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
