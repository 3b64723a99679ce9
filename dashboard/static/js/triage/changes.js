// Sends every mutation, and tells the owner that it is pending, done or failed. A change that is done offers Undo.

import { request, TIMEOUT_MS } from "../graphql.js";
import { refresh } from "../live/refresh.js";
import { showFailure, showSaving, toast } from "../notices.js";
import { stored } from "../storage.js";

const UNDO_CHANGE = "mutation($id: ID!) { undoChange(id: $id) { restored skipped } }";
// A quicker answer needs no notice that it is awaited.
const SLOW_MS = 500;
const TIMEOUT_MS_PER_ROW = 5;

const carried = stored(sessionStorage, "notice");
const overdue = new Set();

export function handleChanges() {
  addEventListener("beforeunload", (event) => overdue.size && event.preventDefault());
  if (carried.get()) announce(...carried.get());
  carried.set(null);
}

/** Sends a mutation of about `size` rows, and returns its result. One that answers false, or finds no row, has failed. */
export async function save(query, variables, size = 1) {
  const timer = setTimeout(() => showSaving(overdue.add(timer).size), SLOW_MS);
  try {
    const result = await request(query, variables, TIMEOUT_MS + size * TIMEOUT_MS_PER_ROW);
    if (result === false || result?.updated === 0) throw new Error("Nothing was changed: it had already been removed or dealt with.");
    return result;
  } finally {
    clearTimeout(timer);
    overdue.delete(timer);
    showSaving(overdue.size);
  }
}

/** Returns the steps that undo a bulk mutation's result, or as much of it as an error says was done. */
export const undoOf = ({ changeId, updated }) => (changeId ? [[UNDO_CHANGE, { id: changeId }, updated]] : []);

/** Says what has changed. Each of `steps` is the arguments of a `save` that undoes it. */
export function announce(text, steps = []) {
  toast(text, undoer(text, steps));
}

export function announceOnNextPage(text, steps) {
  carried.set([text, steps ?? []]);
}

/** Shows why a change failed, and what is now stored. Returns the notice. */
export function announceFailure(error, subject = "The change") {
  refresh({ now: true });
  const text = error.isUnanswered ? `${subject} may not have been saved. ${error.message}` : error.message;
  return showFailure(text, undoer("the part that was done", undoOf(error)));
}

function undoer(text, steps) {
  return steps.length ? () => undo(text, steps) : undefined;
}

async function undo(text, steps) {
  let skipped = 0;
  for (const [index, step] of steps.entries()) {
    try {
      skipped += (await save(...step))?.skipped ?? 0;
    } catch (error) {
      showFailure(`The undo did not finish. ${error.message}`, undoer(text, steps.slice(index)));
      return refresh({ now: true });
    }
  }
  if (skipped) showFailure(`Undo left ${skipped.toLocaleString("en")} alone, which had been changed since.`);
  else toast(`Undone: ${text}`);
  refresh({ now: true });
}
