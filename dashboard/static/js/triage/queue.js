// Runs the owner's changes one at a time, in the order in which they were made. Undo and leaving the page wait their turn.

import { failuresSoFar } from "../notices.js";

let last = Promise.resolve();
let waiting = 0;
let destination = null;

export function handleLeaving() {
  addEventListener("beforeunload", (event) => waiting && event.preventDefault());
  addEventListener("pageshow", () => (destination = null));
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href]:not([target])");
    if (!waiting || !link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    leaveFor(link.href);
  });
}

/** Adds a task to the queue, and returns its result. A task returns false if the owner cancels it. */
export function enqueue(task) {
  waiting += 1;
  last = last
    .then(task)
    .catch(reportError)
    .finally(() => (waiting -= 1));
  return last;
}

/** Returns the promise of the latest task, unless it has finished. */
export const unfinishedTask = () => (waiting ? last : null);

/** Opens a page once the queue is empty. If a change fails first, it stays here and returns false, so that the owner sees why. */
export async function leaveFor(url) {
  const failures = failuresSoFar();
  destination = url;
  while (waiting) await last;
  if (destination !== url || failuresSoFar() > failures) return false;
  location.assign(url);
  return true;
}
