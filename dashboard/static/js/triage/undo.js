// The tab's history of changes, which outlasts its pages. `z` undoes the latest, and an Undo button its own.
// An entry has a `text`, and either `steps` that undo it or a `refusal` that says why nothing can.
// Steps that would overwrite a later change come with a `check`: a `query`, and the `result` that it must still give.

import { request } from "../graphql.js";
import { refresh } from "../live/refresh.js";
import { showFailure, toast } from "../notices.js";
import { stored } from "../storage.js";
import { enqueue, unfinishedTask } from "./queue.js";
import { save } from "./saving.js";

const UNDO_CHANGE = "mutation($id: ID!) { undoChange(id: $id) { restored skipped } }";
// As long as the server keeps a change.
const LIFETIME_MS = 24 * 3600 * 1000;
const MAX_ENTRIES = 50;

const history = stored(sessionStorage, "changes");
const entries = () => (history.get() ?? []).filter(({ at }) => Date.now() - at < LIFETIME_MS);

export const latestEntry = () => entries().at(-1);

/** Returns the steps that undo a bulk mutation's result. Each is the arguments of a `save`. */
export const undoOf = ({ changeId, changed }) => (changeId && changed ? [[UNDO_CHANGE, { id: changeId }, changed]] : []);

export function handleUndo() {
  document.addEventListener("click", ({ target }) => {
    const { undoEntry, undoChange, changed, text } = target.dataset;
    if (undoEntry) {
      target.closest(".toast").remove();
      enqueue(() => entries().some(({ id }) => id === undoEntry) && undo(entries().find(({ id }) => id === undoEntry)));
    } else if (undoChange) {
      target.ariaBusy = "true";
      const own = () => entries().find(({ steps }) => steps?.length === 1 && steps[0][1].id === undoChange);
      const steps = undoOf({ changeId: undoChange, changed: Number(changed) });
      enqueue(() => undo(own() ?? { text, steps })).then(() => (target.ariaBusy = null));
    }
  });
}

/** Adds an entry, and returns its id. */
export function remember(entry) {
  const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
  history.set([...entries(), { ...entry, id, at: Date.now() }].slice(-MAX_ENTRIES));
  return id;
}

/** Undoes the change that the owner made last, even if it has yet to be saved. */
export function undoLatest() {
  const awaited = unfinishedTask();
  enqueue(async () => {
    if ((await awaited) === false) return false;
    await undo(latestEntry() ?? { refusal: "There is nothing to undo." });
  });
}

async function isUnchanged({ query, result }) {
  return [await request(query)].flat().some((each) => JSON.stringify(each) === JSON.stringify(result));
}

async function undo({ id, text, steps, refusal, check }) {
  history.set(entries().filter((each) => each.id !== id));
  if (refusal) return toast(refusal);
  let [restored, skipped] = [0, 0];
  for (const [index, step] of steps.entries()) {
    try {
      const result = !check || (await isUnchanged(check)) ? await save(...step) : { restored: 0, skipped: 1 };
      restored += result?.restored ?? 1;
      skipped += result?.skipped ?? 0;
    } catch (error) {
      showFailure(`The undo did not finish. ${error.message}`, remember({ text, steps: steps.slice(index), check }));
      refresh({ now: true });
      return;
    }
  }
  toast(restored ? `${skipped ? "Partly undone" : "Undone"}: ${text}` : `Not undone: ${text}`);
  if (skipped) showFailure(`Undo left ${skipped.toLocaleString("en")} alone, which had been changed since.`);
  refresh({ now: true });
}
