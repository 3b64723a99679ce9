/** Removes credentials and the home folder's name from a report, before it reaches the spool. */

import { definition, escapePattern } from "./definition";
import { homeFolder } from "./folders";
import { isObject, type JsonObject } from "./json";
import { redactJson } from "./redaction";

export function scrubReport(report: JsonObject): JsonObject {
  // The server stores the idempotency key as a hash, and redacting it would make distinct keys equal.
  return Object.fromEntries(
    Object.entries(report).map(([name, value]) => [name, name === "idempotency_key" ? value : scrub(value)]),
  );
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
  const parts = homeFolder().replace(/[/\\]+$/, "").split(/[/\\]/);
  const path = parts.map(escapePattern).join(String.raw`(?:/|\\{1,4})`);
  // In quoted text, a path may follow an escape such as \n.
  const pattern = String.raw`(?:(?<![\w.~-])|(?<=\\[nrt]))${path}(?![\w-]|\.\w)`;
  return parts.length < 2 ? undefined : new RegExp(pattern, "g");
}
