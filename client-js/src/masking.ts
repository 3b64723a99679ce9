/**
 * Replaces what an error quotes of a call's arguments with their paths: `No ref '{branch}'`.
 *
 * Texts are compared as sequences of words, in any letter case and with escapes undone. So a value is found however it
 * is quoted or spaced, and so is a part of it, such as a path's folder or a query's table.
 */

import { definition } from "./definition";
import { decoded, decodings } from "./escapes";
import { asText, isObject, stringify, TooDeep } from "./json";
import { childPath, Schema, UNNAMED } from "./schemas";
import { findStatuses } from "./statuses";

const { masking: rules } = definition;
const WORD = new RegExp(rules.word, "g");
const SHORT = new RegExp(rules.short);
const ELLIPSIS = new RegExp(rules.ellipsis, "g");
const LITERAL = new RegExp(rules.literal, "g");
const EXCERPTS = rules.excerpts.map((pattern) => new RegExp(pattern, "gm"));

/** The role decides what must stand around a value for it to count. A choice of the schema is never replaced. */
type Role = "value" | "container" | "path_part" | "word" | "name" | "choice";

export interface Span {
  start: number;
  end: number;
  path: string;
  role: Role;
}

interface Value {
  text: string;
  /** The text's words in upper case, joined by spaces. */
  key: string;
  path: string;
  role: Role;
}

interface Word {
  key: string;
  start: number;
  end: number;
}

function keyOf(text: string): string {
  return (text.match(WORD) ?? []).join(" ").normalize().toUpperCase();
}

function wordsOf(text: string): Word[] {
  return [...text.matchAll(WORD)].map(({ 0: word, index }) => ({
    key: keyOf(word),
    start: index,
    end: index + word.length,
  }));
}

function joined(words: Word[]): string {
  return words.map((word) => word.key).join(" ");
}

export class Masker {
  private readonly publicTexts: Set<string>;
  private readonly publicKeys: Set<string>;
  private readonly seen = new Set<string>();
  private readonly byFirstWord = new Map<string, Value[]>();
  private readonly unreadContainers: [value: unknown, path: string][] = [];
  /** Parts of values are looked up in one text, since a substring search is far faster than a loop. */
  private allKeys = "";
  private readonly keyOffsets: [offset: number, path: string][] = [];
  private readonly vocabulary: Set<string>;

  constructor(given: unknown, schema?: unknown) {
    const root = new Schema(schema);
    this.publicTexts = root.publicTexts();
    this.publicKeys = new Set([...this.publicTexts, ...definition.arguments.types].map(keyOf));
    this.collect(given, root);
    this.vocabulary = new Set(this.allKeys.split(" "));
  }

  private collect(given: unknown, root: Schema): void {
    // There is no schema below a key that may be data. The path then stays that of the last safe name.
    const queue: [unknown, string, Schema | undefined, number][] = [[given, "", root, 0]];
    for (const [value, path, schema, depth] of queue) {
      const text = asText(value);
      if (text !== undefined) {
        this.addScalar(text, typeof value === "string", path || UNNAMED);
      } else if (Array.isArray(value)) {
        for (const item of value) queue.push([item, schema ? `${path}[]` : path, schema?.child(), depth + 1]);
      } else if (isObject(value)) {
        for (const [name, member] of Object.entries(value)) {
          if (schema?.isSafeName(name)) queue.push([member, childPath(path, name), schema.child(name), depth + 1]);
          else for (const part of [member, name]) queue.push([part, path || UNNAMED, undefined, depth + 1]);
          if (schema?.isTriedName(name)) this.add(name, UNNAMED, "name");
        }
      }
      const isContainer = Array.isArray(value) || isObject(value);
      if (isContainer && depth <= rules.container_depth) this.unreadContainers.push([value, path || UNNAMED]);
    }
  }

  /** Add the lists and objects as wholes. That is slow for large arguments, and few errors have a bracket. */
  private addContainers(): void {
    for (const [value, path] of this.unreadContainers.splice(0)) {
      try {
        const written = stringify(value);
        if (written.length > definition.failures.read_length) continue;
        for (const text of [written, written.replaceAll("null", "None")]) this.add(decoded(text), path, "container");
      } catch (error) {
        if (!(error instanceof TooDeep)) throw error;
      }
    }
  }

  private addScalar(text: string, isString: boolean, path: string): void {
    if (this.publicTexts.has(text)) {
      this.add(text, path, "choice");
      return;
    }
    for (const spelling of new Set([text, isString ? decoded(text) : text.replace(/(?<=\d)(?=(?:\d{3})+$)/g, ",")])) {
      this.add(spelling, path, "value");
      const parts = spelling.length <= rules.path_length && !spelling.includes("\n") ? spelling.split(/[/\\]/) : [];
      if (parts.length > 1) for (const part of parts) this.add(part, path, "path_part");
      // What a query, a command or a JSON text has in quotes is a value of its own.
      for (const literal of spelling.slice(0, definition.failures.read_length).match(LITERAL) ?? []) {
        const key = keyOf(literal);
        if (!key || SHORT.test(key) || this.publicTexts.has(literal)) continue;
        this.add(literal, path, key.includes(" ") ? "value" : "word");
      }
    }
  }

  private add(text: string, path: string, role: Role): void {
    if (this.seen.has(role + text)) return;
    this.seen.add(role + text);
    const key = keyOf(text);
    if (!key && role !== "value") return;
    const [first = ""] = key.split(" ", 1);
    if (!this.byFirstWord.has(first)) this.byFirstWord.set(first, []);
    this.byFirstWord.get(first)?.push({ text, key, path, role });
    if (role !== "value") return;
    this.keyOffsets.push([this.allKeys.length, path]);
    this.allKeys += `\0 ${key} `;
  }

  mask(text: string): string {
    return replace(text, this.find(text));
  }

  /** Mask a JSON value's texts, numbers and keys. Its depth must be bounded. */
  maskJson(value: unknown): unknown {
    if (Array.isArray(value)) return value.map((item) => this.maskJson(item));
    if (isObject(value)) {
      return Object.fromEntries(
        Object.entries(value).map(([name, member]) => [this.mask(name), this.maskJson(member)]),
      );
    }
    const text = asText(value);
    const masked = text === undefined ? text : this.mask(text);
    return masked === text ? value : masked;
  }

  /** Return where the text quotes an argument, in order and without overlaps. */
  find(original: string): Span[] {
    const spans = [...(this.byFirstWord.size ? decodings(original) : [])].flatMap(({ text, offsets }) => {
      if (/[[{]/.test(text)) this.addContainers();
      const words = wordsOf(text);
      const found = [...this.wholeValues(text, words), ...this.runs(words), ...this.excerpts(text)];
      return found.map((span) => ({ ...span, start: offsets[span.start] ?? 0, end: offsets[span.end] ?? 0 }));
    });
    return merged(original, spans);
  }

  private *wholeValues(text: string, words: Word[]): Generator<Span> {
    const [statuses, present, key] = [findStatuses(text), new Set(words.map((word) => word.key)), `${joined(words)} `];
    let offset = 0;
    for (const [index, word] of words.entries()) {
      for (const value of this.byFirstWord.get(word.key) ?? []) {
        if (!key.startsWith(value.key, offset) || key[offset + value.key.length] !== " ") continue;
        const last = words[index + value.key.split(" ").length - 1] ?? word;
        const span = withPunctuation(text, word.start, last.end, value);
        const isStatus = statuses.has(word.start) && value.key.length <= 3;
        if (!isStatus && standsAsArgument(text, span, value, present)) yield span;
      }
      offset += word.key.length + 1;
    }
    // These have no words, such as an empty text or `../..`.
    for (const { text: marks, path, role } of this.byFirstWord.get("") ?? []) {
      for (let start = text.indexOf(marks); start >= 0 && start < text.length;) {
        const span = { start, end: start + marks.length, path, role };
        if (marks.trim().length >= 3 || isQuoted(text, span)) yield span;
        start = text.indexOf(marks, start + (marks.length || 1));
      }
    }
  }

  /** Find several words in a row from a value, which an error has cut short or taken one line of. */
  private *runs(words: Word[]): Generator<Span> {
    for (let first = 0; first + rules.run_words <= words.length; first++) {
      const run = words.slice(first, first + rules.run_words);
      const isPossible = run.every((word) => this.vocabulary.has(word.key));
      const position = isPossible ? this.allKeys.indexOf(` ${joined(run)} `) : -1;
      if (position < 0) continue;
      let next = position + joined(run).length + 2;
      for (let word; (word = words[first + run.length]) && this.allKeys.startsWith(`${word.key} `, next);) {
        run.push(word);
        next += word.key.length + 1;
      }
      yield { start: run[0]?.start ?? 0, end: run.at(-1)?.end ?? 0, path: this.pathAt(position), role: "value" };
      first += run.length - 1;
    }
  }

  /** Find a shorter part of a value that is set apart: in quotes, as an identifier, or after the last colon. */
  private *excerpts(original: string): Generator<Span> {
    // An ellipsis ends an excerpt as a quote does.
    const text = original.replace(ELLIPSIS, (dots) => "'".repeat(dots.length));
    for (const { 0: excerpt, index: start } of EXCERPTS.flatMap((pattern) => [...text.matchAll(pattern)])) {
      const [key, end] = [keyOf(excerpt), start + excerpt.length];
      if (!key || SHORT.test(key) || this.publicKeys.has(key)) continue;
      // What was cut short may end in the middle of a word.
      const isCut = text[start - 1] !== original[start - 1] || text[end] !== original[end];
      const wholeWords = key.split(" ").slice(isCut ? 1 : 0, -1);
      if (!wholeWords.every((word) => this.vocabulary.has(word))) continue;
      const position = this.allKeys.indexOf(isCut || key.length >= rules.fragment_length ? key : ` ${key} `);
      if (position >= 0) yield { start, end, path: this.pathAt(position), role: "value" };
    }
  }

  private pathAt(position: number): string {
    return this.keyOffsets.findLast(([offset]) => offset <= position)?.[1] ?? UNNAMED;
  }
}

export function replace(text: string, spans: Span[]): string {
  let [result, position] = ["", 0];
  for (const { start, end, path } of spans.filter((span) => span.role !== "choice")) {
    result += `${text.slice(position, start)}{${path}}`;
    position = end;
  }
  return result + text.slice(position);
}

function isOneOf(characters: string, character: string | undefined): boolean {
  return character !== undefined && characters.includes(character);
}

function isQuoted(text: string, { start, end }: Span): boolean {
  return isOneOf(rules.quotes, text[start - 1]) && isOneOf(rules.quotes, text[end]);
}

/** Tell a quoted argument from a word or number that the message would have had anyway. */
function standsAsArgument(text: string, span: Span, value: Value, wordsOfText: Set<string>): boolean {
  const [isShort, before, after] = [SHORT.test(value.key), text[span.start - 1], text[span.end]];
  if (value.role === "path_part") return !isShort && (isOneOf("/\\", before) || isOneOf("/\\", after));
  // In another letter case, or as a label such as `Error:`, it is more likely the message's own word.
  if (value.role === "word") return text.slice(span.start, span.end) === value.text && after !== ":";
  if (value.role === "container") return isOneOf("[{", text[span.start]);
  if (isQuoted(text, span) || (value.role === "name" && before === "\n" && after === "\n")) return true;
  if (value.role !== "value" || !isShort) return value.role === "value";
  const name = keyOf((value.path.split(".").at(-1) ?? "").replace(/(?<=[a-z])(?=[A-Z])/g, " ")).split(" ");
  const isNamed =
    rules.identifier_words.includes(name.at(-1) ?? "") || name.some((word) => word.length > 1 && wordsOfText.has(word));
  return isNamed && text.slice(span.start, span.end) === value.text;
}

/** Widen a match of the value's words by the punctuation that the value begins and ends with. */
function withPunctuation(text: string, start: number, end: number, { text: written, path, role }: Value): Span {
  const words = wordsOf(written);
  const [lead, trail] = [
    written.slice(0, words[0]?.start).split("").reverse(),
    written.slice(words.at(-1)?.end).split(""),
  ];
  // Each language writes a list or an object with quotes and spaces of its own.
  const skipped = role === "container" ? "'\" \n" : "";
  return { start: reach(text, start - 1, -1, lead, skipped) + 1, end: reach(text, end, 1, trail, skipped), path, role };
}

/** Step through the text for as long as it has these marks, and return the first position that doesn't. */
function reach(text: string, position: number, step: number, marks: string[], skipped: string): number {
  for (const mark of marks.filter((one) => !skipped.includes(one))) {
    let ahead = position;
    while (isOneOf(skipped, text[ahead])) ahead += step;
    if (text[ahead] !== mark) break;
    position = ahead + step;
  }
  return position;
}

/** Join the spans that overlap, or are parts of one path. The longest of them names the whole. */
function merged(text: string, spans: Span[]): Span[] {
  const demotion = ({ role }: Span) => (role === "choice" ? 2 : role === "word" ? 1 : 0);
  const weight = (span: Span) => span.end - span.start - demotion(span) * (text.length + 1);
  const groups: { start: number; end: number; longest: Span; last: Span }[] = [];
  for (const span of spans.sort((first, second) => first.start - second.start)) {
    const group = groups.at(-1);
    const continuesPath = group?.last.path === span.path && /^[/\\.]*$/.test(text.slice(group.end, span.start));
    if (group && (span.start < group.end || continuesPath)) {
      const longest = weight(span) > weight(group.longest) ? span : group.longest;
      Object.assign(group, { end: Math.max(group.end, span.end), longest, last: span });
    } else {
      groups.push({ start: span.start, end: span.end, longest: span, last: span });
    }
  }
  return groups.map(({ start, end, longest }) => ({ ...longest, start, end }));
}
