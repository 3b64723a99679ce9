// Deletes the selected reports, and erases a person. Each counts first, asks, and then goes ahead only with that count.

import { refresh } from "../live/refresh.js";
import { confirmed, counted, quoted } from "../notices.js";
import { announce, announceFailure } from "./changes.js";
import { enqueue } from "./queue.js";
import { save } from "./saving.js";
import { withSelection } from "./selection.js";

const DELETE = `mutation($ids: [ID!], $filter: FeedbackFilter, $upTo: String, $excludeIds: [ID!], $dryRun: Boolean! = false, $count: Int) {
  bulkDeleteFeedback(ids: $ids, filter: $filter, upTo: $upTo, excludeIds: $excludeIds, dryRun: $dryRun, expectedCount: $count) { deleted }
}`;
const ERASE = `mutation($userId: String, $text: String, $dryRun: Boolean! = false, $count: Int) {
  eraseData(userId: $userId, text: $text, dryRun: $dryRun, expectedCount: $count) { reports calls messages notes total }
}`;
// An erasure reads the whole project, so it gets the time of a change to this many rows.
const ERASURE_SIZE = 100_000;

export function handleDeleting() {
  document.addEventListener("click", ({ target }) => target.id === "delete-selected" && withSelection(deleteReports));
  document.addEventListener("submit", (event) => {
    if (event.target.id !== "erase") return;
    event.preventDefault();
    const form = event.target;
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    enqueue(() => erase(form));
  });
}

async function deleteReports({ which, count: size }) {
  const { deleted: count } = await save(DELETE, { ...which, dryRun: true }, size);
  if (!(await confirmed(`Delete ${counted(count, "report")} for good? This can’t be undone.`))) return false;
  await save(DELETE, { ...which, count }, size);
  announce(`${counted(count, "report")} deleted`);
  await refresh({ now: true });
  return true;
}

async function erase(form) {
  const { by, value } = Object.fromEntries(new FormData(form));
  try {
    const found = await save(ERASE, { [by]: value, dryRun: true }, ERASURE_SIZE);
    const counts = ["report", "call", "message", "note"].map((noun) => counted(found[`${noun}s`], noun)).join(", ");
    if (!(await confirmed(`Erase ${quoted(value)} for good? This reaches ${counts}.`))) return false;
    await save(ERASE, { [by]: value, count: found.total }, ERASURE_SIZE);
    form.reset();
    announce(`Erased: ${counts}`);
  } catch (error) {
    announceFailure(error, "The erasure");
  } finally {
    form.ariaBusy = null;
  }
}
