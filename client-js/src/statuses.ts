/** Finds the HTTP statuses and error codes in a text. Unlike other numbers, they say what went wrong. */

import { definition } from "./definition";

const PATTERNS = [
  new RegExp(definition.kinds.status_after_word, "dgi"),
  new RegExp(definition.kinds.status_before_word, "dg"),
];

/** Return each status by its offset. */
export function findStatuses(text: string): Map<number, string> {
  const matches = PATTERNS.flatMap((pattern) => [...text.matchAll(pattern)]);
  return new Map(matches.map((found) => [found.indices?.[1]?.[0] ?? 0, found[1] ?? ""]));
}
