/** JSON that keeps numbers exact and can encode any JavaScript value. */

export type JsonObject = Record<string, unknown>;

const MAX_WRITE_DEPTH = 200;
const LONG_NUMBER = /[\d.]{16}|\d[eE][+-]?\d{3}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/g;

/** A number that a double would round. */
export class ExactNumber {
  constructor(private readonly digits: string) {}

  toString(): string {
    return this.digits;
  }

  /** Serve `JSON.stringify`, which an SDK or a `beforeSend` may call. */
  toJSON(): number {
    return Number(this.digits);
  }
}

/** The value has more levels than allowed, or contains itself. */
export class TooDeep extends Error {}

/** Decode `text`. Return undefined if it is not JSON. */
export function parse(text: string): unknown {
  try {
    const value: unknown = JSON.parse(text);
    return LONG_NUMBER.test(text) ? (parseExactly(text) ?? value) : value;
  } catch {
    return undefined;
  }
}

/** Decode valid JSON if it has numbers that a double would round. Node 20's reviver is not given their digits. */
function parseExactly(text: string): unknown {
  const marker = crypto.randomUUID();
  const isRounded = (token: string) => !token.startsWith('"') && LONG_NUMBER.test(token) && String(+token) !== token;
  const marked = text.replace(STRING_OR_NUMBER, (token) => (isRounded(token) ? `"${marker}${token}"` : token));
  const revive = (_name: string, value: unknown) =>
    typeof value === "string" && value.startsWith(marker) ? new ExactNumber(value.slice(marker.length)) : value;
  return marked.length > text.length ? JSON.parse(marked, revive) : undefined;
}

/** Encode `value` on one line, as text for the types that JSON lacks. */
export function stringify(value: unknown, levels = MAX_WRITE_DEPTH): string {
  if (typeof value === "bigint" || value instanceof ExactNumber) return value.toString();
  const plain = plainValue(value);
  if (typeof plain !== "object" || plain === null) return JSON.stringify(plain);
  if (levels === 0) throw new TooDeep();
  if (Array.isArray(plain)) return `[${Array.from(plain, (item) => stringify(item, levels - 1)).join(",")}]`;
  const members = Object.entries(plain).filter(([, item]) => item !== undefined);
  return `{${members.map(([name, item]) => `${JSON.stringify(name)}:${stringify(item, levels - 1)}`).join(",")}}`;
}

/** Convert the top level of a value to one of JSON's types. */
export function plainValue(value: unknown): unknown {
  if (typeof value === "number") return Number.isFinite(value) ? value : String(value);
  if (typeof value === "function" || typeof value === "symbol") return String(value);
  if (value instanceof Error || value instanceof RegExp) return String(value);
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set) return [...value];
  if (isObject(value) && typeof value.toJSON === "function") return (value as { toJSON(): unknown }).toJSON() ?? null;
  return value ?? null;
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);
}

/** Return the nested member at `path`, or undefined if any step is missing, null or not an object. */
export function dig(value: unknown, ...path: string[]): unknown {
  for (const name of path) value = isObject(value) ? value[name] : undefined;
  return value ?? undefined;
}

/** Return a string or a number as text, and anything else as undefined. */
export function asText(value: unknown): string | undefined {
  const isScalar = typeof value === "string" || typeof value === "number" || typeof value === "bigint";
  return isScalar || value instanceof ExactNumber ? value.toString() : undefined;
}

export function byteLength(text: string): number {
  return new TextEncoder().encode(text).length;
}
