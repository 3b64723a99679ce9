/** Removes credentials from text and JSON values. This is a port of the Python client's redaction.py. */

import rules from "../../client/backchannel_client/redaction.json";
import { asText, isObject, type JsonObject } from "./json";

const REDACTED = rules.replacement;
const HINTS = rules.text.flatMap((rule) => rule.hints);
// The rules look at no more of a name than this.
const NAME_ENDING = 32;
const PARTS = new Map([
  ...Object.entries(rules.parts),
  ...Object.entries(rules.words).map(([name, words]) => [name, inEitherCase(words)] as const),
]);

const compiled = new Map<string, RegExp>();

function inEitherCase(words: string): string {
  return words.replace(/[a-z]/g, (letter) => `[${letter}${letter.toUpperCase()}]`);
}

function expand(pattern: string): string {
  return pattern.replace(/\{([a-zA-Z]+)\}/g, (_placeholder, name: string) => expand(PARTS.get(name) ?? ""));
}

function compile(pattern: string): RegExp {
  let expression = compiled.get(pattern);
  if (!expression) compiled.set(pattern, (expression = new RegExp(expand(pattern), "g")));
  return expression;
}

function contains(text: string, pattern: string): boolean {
  return text.search(compile(pattern)) >= 0;
}

export function redact(text: string): string {
  const lowered = text.toLowerCase();
  for (const { hints, pattern } of rules.text) {
    if (hints.some((hint) => lowered.includes(hint))) {
      text = text.replace(compile(pattern), (found, kept?: string) => (kept === undefined ? found : kept + REDACTED));
    }
  }
  return text;
}

/** Judge a whole value by its form and by the name beside it. */
function isCredential(name: string, value: string): boolean {
  const ending = name.slice(-NAME_ENDING);
  const lowered = ending.toLowerCase();
  if (!HINTS.some((hint) => lowered.includes(hint)) || contains(ending, rules.publicName)) return false;
  return rules.members.some((rule) => contains(ending, rule.name) && contains(value, `^(?:${rule.value})`));
}

/** Return a copy of a JSON value without credentials. The items of an array are judged by the array's name. */
export function redactJson(value: unknown, name = ""): unknown {
  if (typeof value === "string") return isCredential(name, value) ? REDACTED : redact(value);
  if (Array.isArray(value)) return value.map((item) => redactJson(item, name));
  if (isObject(value)) return redactMembers(value);
  const digits = asText(value) ?? "";
  return /^-?\d+$/.test(digits) && isCredential(name, digits) ? REDACTED : value;
}

function redactMembers(value: JsonObject): JsonObject {
  // Environment variables are often listed as {"name": ..., "value": ...}.
  const label = value.name ?? value.key;
  const members = new Map<string, unknown>();
  for (const [given, member] of Object.entries(value)) {
    let key = redact(given);
    // Two keys can become one, and both values must survive.
    while (members.has(key)) key = `${key} (${members.size + 1})`;
    members.set(key, redactJson(member, given === "value" && typeof label === "string" ? label : given));
  }
  return Object.fromEntries(members);
}
