/** Undoes the escapes in which an error may quote a value: JSON's, Python's, C's, a URL's and HTML's. */

import { definition } from "./definition";

const { masking: rules } = definition;
const ESCAPE = new RegExp(rules.escape, "g");
const NAMED: Record<string, string> = rules.named_escapes;

/** A text, and for each of its characters and its end, the offset in the text that it was decoded from. */
export interface Decoding {
  text: string;
  offsets: number[];
}

export function decoded(text: string): string {
  for (let level = 0; level < rules.decodings; level++) {
    text = text.replace(ESCAPE, (...escape: string[]) => character(escape));
  }
  return text;
}

/**
 * Yield the text as written, then with one more level of escapes undone each time. No level can be skipped: a backslash
 * may start an escape, or be part of a Windows path.
 */
export function* decodings(text: string): Generator<Decoding> {
  let offsets = Array.from({ length: text.length + 1 }, (_, index) => index);
  yield { text, offsets };
  for (let level = 0; level < rules.decodings; level++) {
    const moved: number[][] = [];
    let [result, position] = ["", 0];
    for (const escape of text.matchAll(ESCAPE)) {
      const replacement = character(escape);
      result += text.slice(position, escape.index) + replacement;
      moved.push(
        offsets.slice(position, escape.index),
        Array<number>(replacement.length).fill(offsets[escape.index] ?? 0),
      );
      position = escape.index + escape[0].length;
    }
    if (!moved.length) return;
    [text, offsets] = [result + text.slice(position), [...moved, offsets.slice(position)].flat()];
    yield { text, offsets };
  }
}

function character([whole = "", hexBytes, octalBytes, utf16, hexadecimal, decimal]: (string | undefined)[]): string {
  const bytes = (hexBytes ?? octalBytes)?.match(/[0-9a-f]+/gi)?.map((digits) => parseInt(digits, hexBytes ? 16 : 8));
  if (bytes) {
    try {
      return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(Uint8Array.from(bytes));
    } catch {
      // In Python's `ascii()`, \xe9 is a code point and not a byte.
      return String.fromCharCode(...bytes);
    }
  }
  if (utf16)
    return String.fromCharCode(
      ...utf16
        .split("\\u")
        .slice(1)
        .map((digits) => parseInt(digits, 16)),
    );
  if (hexadecimal ?? decimal) return String.fromCodePoint(hexadecimal ? parseInt(hexadecimal, 16) : Number(decimal));
  return NAMED[whole] ?? whole;
}
