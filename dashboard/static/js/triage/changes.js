// Tells the owner how a change ended, and records that for Undo. Every ending is recorded, so that `z` never reaches past
// the change that it was meant for.

import { refresh } from "../live/refresh.js";
import { failuresSoFar, showFailure, toast } from "../notices.js";
import { unfinishedTask } from "./queue.js";
import { latestEntry, remember, undoOf } from "./undo.js";

const refusal = (reason) => ({ refusal: `Nothing was undone, because the latest change ${reason}.` });

/** Says what has changed. `steps` undo it, `subject` is any text that identifies what it was made to, and `check` is as in undo.js. */
export function announce(text, steps = [], subject = null, check = null) {
  const id = remember(steps.length ? { text, steps, subject, check } : refusal("has no undo"));
  if (text) toast(text, steps.length ? id : null);
}

/** Says that a change altered nothing. After a mere repeat, `z` still undoes the change that was repeated. */
export function announceUnchanged(text, subject = null) {
  if (!subject || latestEntry()?.subject !== subject) remember({ ...refusal("altered nothing"), subject });
  toast(text);
}

/** Shows why a change failed, and what is now stored. Returns the notice. */
export function announceFailure(error, subject = "The change") {
  refresh({ now: true });
  const text = error.isUnanswered ? `${subject} may not have been saved. ${error.message}` : error.message;
  const steps = undoOf({ changeId: error.changeId, changed: error.updated });
  const id = remember(steps.length ? { text: "the part that was done", steps } : refusal(error.isUnanswered ? "got no answer" : "failed"));
  return showFailure(text, steps.length ? id : null);
}

/** Back and Reload can't wait for the queue. The next page then says so, in place of the notice of an earlier change. */
export function announceInterruptions() {
  let failures = Infinity;
  // The browser may abort the request, and so end its task, before it hides the page.
  addEventListener("beforeunload", () => (failures = unfinishedTask() ? failuresSoFar() : Infinity));
  addEventListener("pagehide", () => {
    if (!unfinishedTask() && failuresSoFar() <= failures) return;
    remember(refusal("got no answer"));
    toast("You left before your last changes were answered. Recent changes lists those that were saved.");
  });
}
