// Changes statuses and reports' notes. The subject is a row, the selection, or the `#subject` of a page.

import { refresh } from "../live/refresh.js";
import { confirmed, counted, quoted, showFailure } from "../notices.js";
import { list, rowOf } from "../rows.js";
import { announce, announceFailure, save, undoOf } from "./changes.js";
import { isEdited, markSaved, restoreDraft, saveOverBase } from "./drafts.js";
import { withSelection } from "./selection.js";

const VARIABLES = "$ids: [ID!], $upTo: String, $excludeIds: [ID!], $expectedCount: Int, $dryRun: Boolean, $status: Status";
const ARGUMENTS = `ids: $ids, filter: $filter, upTo: $upTo, excludeIds: $excludeIds, expectedCount: $expectedCount,
  dryRun: $dryRun, status: $status`;
const UPDATE = {
  report: `mutation(${VARIABLES}, $filter: FeedbackFilter, $notes: String, $expected: String) {
    result: bulkUpdateFeedback(${ARGUMENTS}, resolutionNotes: $notes, expectedNotes: $expected) {
      updated notFound notesReplaced changeId
    }
  }`,
  issue: `mutation(${VARIABLES}, $filter: IssueFilter, $assignee: String) {
    result: bulkUpdateIssues(${ARGUMENTS}, assignee: $assignee) { updated notFound changeId }
  }`,
};

// Each subject's latest change. The next waits for it, so that they are stored in the order in which they were made.
const latest = new WeakMap();

const subjectOf = (control) => rowOf(control) ?? document.getElementById("subject");
const noteOf = (subject) => document.getElementById(`notes-${subject.dataset.id}`);

export function handleStatuses() {
  document.addEventListener("change", ({ target }) => {
    if (target.matches("#list select")) change(rowOf(target), target.value);
    else if (target.id === "bulk-assignee") assignSelection(target);
  });
  document.addEventListener("click", ({ target }) => {
    if (target.matches("#bulk [data-status]")) changeSelection(target.dataset.status);
    else if (target.matches("#subject [data-status]:not([aria-disabled])")) change(subjectOf(target), target.dataset.status);
    else if (target.closest("[data-action=note]")) editNote(rowOf(target));
  });
  document.addEventListener("submit", (event) => {
    if (!event.target.matches("[data-note]")) return;
    event.preventDefault();
    change(subjectOf(event.target));
  });
  document.addEventListener("reset", ({ target }) => {
    const row = rowOf(target);
    if (!row) return;
    if (target.contains(document.activeElement)) row.querySelector(".headline").focus({ preventScroll: true });
    delete row.dataset.editing;
  });
}

export function editNote(row) {
  const field = noteOf(row);
  if (!field) return;
  restoreDraft(field);
  row.dataset.editing = "";
  field.focus();
  field.selectionStart = field.value.length;
}

/** Stores the subject's status, if one is given, together with the note that has been typed for it. */
export function change(subject, status) {
  latest.set(subject, Promise.resolve(latest.get(subject)).then(() => store(subject, status)));
}

async function store(subject, status) {
  const { id, name = subject.querySelector(".headline").textContent } = subject.dataset;
  const [picker, field] = [subject.querySelector("select"), noteOf(subject)];
  const notes = field && isEdited(field) ? field.value : undefined;
  if (!status && notes === undefined) return field.form.reset();
  const query = UPDATE[subject.closest("[data-kind]").dataset.kind];
  const send = (expected) => save(query, { ids: [id], status, notes, expected });
  const waiting = notes === undefined ? [subject] : [subject, field.form];
  for (const each of waiting) each.ariaBusy = "true";
  try {
    // The server resolves a merged issue's id to the issue that absorbed it, so this would change the wrong one.
    if (subject.matches(".gone")) throw new Error(`${quoted(name)} is no longer there.`);
    const result = await (notes === undefined ? send() : saveOverBase(field, send));
    if (result === null) return;
    if (notes !== undefined) markSaved(field.form, [field], { notes });
    if (status) for (const option of picker?.options ?? []) option.defaultSelected = option.value === status;
    const withNote = notes === undefined ? "" : ", with your note";
    announce(status ? `${quoted(name)} ${marked(status)}${withNote}` : `Note saved on ${quoted(name)}`, undoOf(result));
    refresh({ now: true });
  } catch (error) {
    announceFailure(error, `The change to ${quoted(name)}`);
  } finally {
    for (const each of waiting) each.ariaBusy = null;
    if (picker) picker.value = picker.querySelector("[selected]").value;
  }
}

export function changeSelection(status) {
  return storeSelection({ status }, marked(status), (subjects) => `Mark ${subjects} as ${status.toLowerCase()}?`);
}

async function assignSelection(picker) {
  const { value } = picker;
  picker.value = "";
  await storeSelection({ assignee: value === "nobody" ? null : value }, `assigned to ${value}`, (subjects) => `Assign ${subjects} to ${value}?`);
}

/** `done` says what has happened to the rows, and `ask` makes the question that may come first. */
function storeSelection(fields, done, ask) {
  const { kind } = list().dataset;
  return withSelection(async (selection) => {
    const result = await storeAsConfirmed(kind, fields, ask, selection);
    if (!result) return false;
    announce(`${counted(result.updated, kind)} ${done}`, undoOf(result));
    if (result.notFound.length) showFailure(`${counted(result.notFound.length, kind)} had been deleted.`);
    return true;
  });
}

/** Asks before changing rows that are out of sight, or replacing notes. If the count then changes, it asks again. */
async function storeAsConfirmed(kind, fields, ask, { which, count, isInView, note }) {
  const send = (guard) => save(UPDATE[kind], { ...which, ...fields, notes: note || undefined, ...guard }, count);
  if (isInView && !note) return send();
  for (;;) {
    const { updated, notesReplaced } = await send({ dryRun: true });
    const question = [
      updated !== count && `The selection has changed from ${counted(count, kind)} to ${updated.toLocaleString("en")}.`,
      ask(`${which.filter && !which.excludeIds.length ? "all " : ""}${counted(updated, kind)}`),
      notesReplaced && `Your note replaces ${counted(notesReplaced, "other note")}.`,
    ];
    if ((!isInView || notesReplaced) && !(await confirmed(question.filter(Boolean).join(" ")))) return null;
    try {
      return await send({ expectedCount: updated });
    } catch (error) {
      if (error.field !== "expectedCount") throw error;
    }
  }
}

const marked = (status) => `marked as ${status.toLowerCase()}`;
