/**
 * Validates and encodes a report. Delivery is deferred, so common mistakes are caught while the caller is present.
 * Untidy input is read as the server reads it.
 */

import { definition, format } from "./definition";
import { asText, byteLength, isObject, type JsonObject, parse, plainValue, stringify, TooDeep } from "./json";
import { scrubReport } from "./privacy";
import { uniqueMicroseconds } from "./runtime";

/** A report as `POST /api/feedback` takes it. */
export interface Report {
  category: string;
  description: string;
  severity?: string;
  tool_name?: string;
  context: Record<string, unknown>;
  [field: string]: unknown;
}

/** A report that has not been validated. */
export type Draft = JsonObject & { context: JsonObject };

const { fields, limits, refusals } = definition;
const { properties } = definition.tools.submit_feedback.inputSchema;
const FIELD_NAMES = new Map([...fields.labels, ...fields.values, ...fields.others].map((name) => [squash(name), name]));
const IGNORED_FROM_AGENTS = [...fields.ignored_from_agents, ...fields.ignored_always].map(squash);
const CATEGORY_ALIASES = new Map(Object.entries(definition.category_aliases).map(([name, to]) => [squash(name), to]));
const VERBATIM = ["description", ...fields.values];

/** The server would reject this report. The message has the server's format, `CODE: TEXT`. */
export class InvalidReport extends Error {
  constructor(refusal: keyof typeof refusals, details: Record<string, string | number> = {}) {
    super(format(refusals[refusal], details));
  }
}

/** Make `tool_name`, `toolName` and `Tool Name` equal. */
export function squash(name: string): string {
  return name.replace(/[\s_-]+/g, "").toLowerCase();
}

/** Read the arguments of `submit_feedback`, without those that are not an agent's to set. */
export function fromAgent(given: unknown, ownFields: string[]): Draft {
  const allowed = Object.entries(isObject(given) ? given : {}).filter(([name, value]) =>
    ownFields.includes(name) ? !isBlank(value) : !IGNORED_FROM_AGENTS.includes(squash(name)),
  );
  const report = normalize(Object.fromEntries(allowed), ownFields);
  for (const name of fields.values) report[name] = decodeIfJson(report[name]);
  return report;
}

/** Put the standard fields under their snake_case names, and everything else in `context`. */
export function normalize(given: JsonObject, ownFields: string[] = []): Draft {
  const report = new Map<string, unknown>();
  const others: [string, unknown][] = [];
  for (const [spelling, value] of Object.entries(given)) {
    const isOwn = ownFields.includes(spelling) && !fields.offered_on_request.includes(spelling);
    const name = isOwn ? undefined : FIELD_NAMES.get(squash(spelling));
    if (name !== undefined && isBlank(report.get(name))) report.set(name, value);
    else if (name === undefined || !(isBlank(value) || value === report.get(name))) others.push([spelling, value]);
  }
  const kept = [...report].filter(([name, value]) => (VERBATIM.includes(name) ? value != null : !isBlank(value)));
  return { ...Object.fromEntries(kept), context: mergeContext(report.get("context"), others) };
}

function mergeContext(given: unknown, others: [string, unknown][]): JsonObject {
  const decoded = isBlank(given) ? {} : plainValue(decodeIfJson(given));
  const context = new Map(Object.entries(isObject(decoded) ? decoded : { context: decoded }));
  for (const [spelling, value] of others) {
    let name = spelling;
    while (context.has(name) && context.get(name) !== value) name += "_";
    context.set(name, value);
  }
  return Object.fromEntries(context);
}

/** Return a valid copy in JSON's types, with the timestamp and idempotency key that every retry will share. */
export function complete(report: Draft): Report {
  return parse(validated({ timestamp: timestamp(), idempotency_key: crypto.randomUUID(), ...report })) as Report;
}

export function timestamp(): string {
  const now = uniqueMicroseconds();
  return new Date(now / 1000).toISOString().replace("Z", `${String(now).slice(-3)}Z`);
}

/** Build the request body, without credentials. */
export function encode(report: Report): string {
  return validated(scrubReport(report));
}

function validated(given: JsonObject): string {
  const body: JsonObject = { ...given, ...CATEGORY_ALIASES.get(squash(asText(given.category) ?? "")) };
  body.category = choice("category", body.category);
  if (body.severity !== undefined) body.severity = choice("severity", body.severity);
  body.description = text("description", body.description ?? "", limits.description_length);
  if (!body.description) throw new InvalidReport("no_description");
  for (const name of fields.labels) {
    if (body[name] !== undefined) body[name] = text(name, body[name], limits.label_length);
  }
  for (const name of [...fields.values, "context"]) json(name, body[name], limits.value_bytes, limits.value_depth);
  return json("the report", body, limits.body_bytes, limits.value_depth + 1);
}

function isBlank(value: unknown): boolean {
  return value == null || (typeof value === "string" && ["", "null"].includes(value.trim()));
}

/** Decode an object or array, since some clients turn every argument into a string. */
function decodeIfJson(value: unknown): unknown {
  const decoded = typeof value === "string" ? parse(value) : undefined;
  return isObject(decoded) || Array.isArray(decoded) ? decoded : value;
}

function choice(name: "category" | "severity", value: unknown): string {
  const choices = properties[name].enum;
  const chosen = choices.find((option) => typeof value === "string" && squash(value) === squash(option));
  if (!chosen) throw new InvalidReport("choice", { name, choices: choices.join(", ") });
  return chosen;
}

function text(name: string, value: unknown, limit: number): string {
  const trimmed = asText(value instanceof Error ? String(value) : value)?.trim();
  if (trimmed === undefined) throw new InvalidReport("not_text", { name });
  // The server counts code points, each of which is one or two units here.
  if (trimmed.length > limit && Array.from(trimmed.slice(0, 2 * limit + 1)).length > limit) {
    throw new InvalidReport("too_long", { name, limit });
  }
  return trimmed;
}

function json(name: string, value: unknown, maxBytes: number, levels: number): string {
  let encoded: string;
  try {
    encoded = stringify(value, levels);
  } catch (error) {
    if (error instanceof TooDeep) throw new InvalidReport("too_deep", { name, limit: levels });
    throw new InvalidReport("not_json", { name, cause: String(error) });
  }
  if (byteLength(encoded) > maxBytes) throw new InvalidReport("too_large", { name, limit: String(maxBytes / 1024) });
  return encoded;
}
