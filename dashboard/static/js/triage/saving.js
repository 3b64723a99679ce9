// Sends a mutation, and says so while its answer is late.

import { request, TIMEOUT_MS } from "../graphql.js";
import { outdateRead } from "../live/refresh.js";
import { showSaving } from "../notices.js";

// A quicker answer needs no notice that it is awaited.
const SLOW_MS = 500;
const TIMEOUT_MS_PER_ROW = 5;

/**
 * Sends a mutation of about `size` rows, and returns its result. One that answers false, or finds no row, has failed.
 * Call it only from a task of the queue.
 */
export async function save(query, variables, size = 1) {
  const timer = setTimeout(() => showSaving(true), SLOW_MS);
  try {
    const result = await request(query, variables, TIMEOUT_MS + size * TIMEOUT_MS_PER_ROW);
    const foundNoRow = result?.updated === 0 && !result.conflicts?.length;
    if (result === false || foundNoRow) throw new Error("Nothing was changed: it had already been removed or dealt with.");
    return result;
  } finally {
    clearTimeout(timer);
    showSaving(false);
    outdateRead();
  }
}
