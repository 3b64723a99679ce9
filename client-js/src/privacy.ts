/** Removes credentials and the home folder's name from a report, before it reaches the spool. */

import redactionRules from "../../client/backchannel_client/redaction.json";
import { definition, escapePattern } from "./definition";
import { homeFolder } from "./folders";
import { isObject, type JsonObject } from "./json";
import { redactJson } from "./redaction";

// A placeholder is one word, so that an argument's name in it is never taken for a credential.
const WORD = /\{[\w.[\]*-]+\}|\w+/g;
const { replacement: REDACTED } = redactionRules;

export function scrubReport(report: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(report).map(([name, value]) => [name, scrubField(name, value)]));
}

function scrubField(name: string, value: unknown): unknown {
  // The server stores these as hashes, and redacting them would make distinct ones equal.
  if (definition.fields.unredacted.includes(name)) return value;
  if (name !== "argument_types" || !isObject(value)) return scrub(value);
  // In `{"api_key": "string"}`, the value is no credential.
  return Object.fromEntries(Object.entries(value).map(([argument, type]) => [argument, scrub(type)]));
}

/** Scrub a masked text. Masking may have replaced the word, such as `password`, that marks a credential. */
export function scrubMasked(masked: string, original: string): string {
  if (masked === original) return scrub(masked);
  const removed = new Set(original.match(WORD));
  for (const kept of (redactJson(original) as string).match(WORD) ?? []) removed.delete(kept);
  return scrub(masked).replace(WORD, (word) => (removed.has(word) ? REDACTED : word));
}

/** Return a scrubbed copy of a text or another JSON value. */
export function scrub<Value>(value: Value): Value {
  const [redacted, home] = [redactJson(value), homePattern()];
  return (home ? withoutHome(redacted, home) : redacted) as Value;
}

function withoutHome(value: unknown, home: RegExp): unknown {
  if (typeof value === "string") return value.replace(home, definition.home_folder);
  if (Array.isArray(value)) return value.map((item) => withoutHome(item, home));
  return isObject(value) ? Object.fromEntries(withoutHome(Object.entries(value), home) as [string, unknown][]) : value;
}

/** Match the folder at the start of a path, with either separator, and with the doubled backslashes of quoted text. */
function homePattern(): RegExp | undefined {
  const parts = homeFolder()
    .replace(/[/\\]+$/, "")
    .split(/[/\\]/);
  const path = parts.map(escapePattern).join(String.raw`(?:/|\\{1,4})`);
  // In quoted text, a path may follow an escape such as \n.
  const pattern = String.raw`(?:(?<![\w.~-])|(?<=\\[nrt]))${path}(?![\w-]|\.\w)`;
  return parts.length < 2 ? undefined : new RegExp(pattern, "g");
}
