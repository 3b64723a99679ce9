// Changes statuses and reports' notes. The subject is a row, the selection, or the `#subject` of a page.

import { refresh } from "../live/refresh.js";
import { confirmed, counted, quoted, showFailure } from "../notices.js";
import { list, rowOf, statusOf } from "../rows.js";
import { announce, announceFailure, announceUnchanged } from "./changes.js";
import { isEdited, markDraftSaved, markSaved, readDraft, restoreDraft, saveOverBase } from "./drafts.js";
import { enqueue } from "./queue.js";
import { save } from "./saving.js";
import { noteOwnStatus, seenStatus, withSelection } from "./selection.js";
import { undoOf } from "./undo.js";

const VARIABLES = `$ids: [ID!], $upTo: String, $excludeIds: [ID!], $expectedCount: Int, $expectedStatuses: [Status!],
  $dryRun: Boolean, $status: Status`;
const ARGUMENTS = `ids: $ids, filter: $filter, upTo: $upTo, excludeIds: $excludeIds, expectedCount: $expectedCount,
  expectedStatuses: $expectedStatuses, dryRun: $dryRun, status: $status`;
const RESULT = "{ updated changed conflicts notFound notesReplaced changeId }";
const UPDATE = {
  report: `mutation(${VARIABLES}, $filter: FeedbackFilter, $notes: String, $expected: String) {
    bulkUpdateFeedback(${ARGUMENTS}, resolutionNotes: $notes, expectedNotes: $expected) ${RESULT}
  }`,
  issue: `mutation(${VARIABLES}, $filter: IssueFilter, $assignee: String) {
    bulkUpdateIssues(${ARGUMENTS}, assignee: $assignee) ${RESULT}
  }`,
};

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
  // These are read now, as the owner sees them. A live update may put another issue in the subject's place.
  const { id, name = subject.querySelector(".headline").textContent } = subject.dataset;
  const [{ kind }, field] = [subject.closest("[data-kind]").dataset, noteOf(subject)];
  const typed = field && isEdited(field) ? field.value : undefined;
  if (!status && typed === undefined) return field.form.reset();
  const busy = typed === undefined ? [subject] : [subject, field.form];
  const showBusy = (state) => busy.forEach((each) => (each.ariaBusy = state));
  showBusy("true");
  enqueue(async () => {
    showBusy("true");
    try {
      // The server resolves a merged issue's id to the issue that absorbed it, so this would change the wrong one.
      if (subject.matches(".gone")) throw new Error(`${quoted(name)} is no longer there.`);
      // A change that was ahead of this one may have saved the note.
      return await store({ kind, id, name, field }, status, typed !== undefined && isEdited(field) ? typed : undefined);
    } catch (error) {
      announceFailure(error, `The change to ${quoted(name)}`);
    } finally {
      showBusy(null);
      for (const picker of subject.querySelectorAll("select")) picker.value = statusOf(subject);
    }
  });
}

async function store({ kind, id, name, field }, status, notes) {
  if (!status && notes === undefined) return;
  const send = (expected) => save(UPDATE[kind], { ids: [id], status, notes, expected });
  const result = await (notes === undefined ? send() : saveOverBase(field, send));
  if (result === null) return false;
  if (notes !== undefined) markSaved(field.form, [field], { notes });
  if (status) markStatusSaved([id], status);
  const withNote = notes === undefined ? "" : ", with your note";
  if (!result.changed) announceUnchanged(`${quoted(name)} ${status ? `was already ${marked(status)}` : "already had that note"}`, id);
  else announce(status ? `${quoted(name)} ${marked(status)}${withNote}` : `Note saved on ${quoted(name)}`, undoOf(result), id);
  refresh({ now: true });
}

function markStatusSaved(ids, status) {
  for (const id of ids) {
    for (const option of document.querySelectorAll(`#row-${id} .picker option`)) option.defaultSelected = option.value === status;
  }
  noteOwnStatus(ids, status);
}

export function changeSelection(status) {
  storeSelection({ status }, marked(status), (subjects) => `Mark ${subjects} as ${status.toLowerCase()}?`);
}

function assignSelection(picker) {
  const { value } = picker;
  picker.value = "";
  storeSelection({ assignee: value === "nobody" ? null : value }, `assigned to ${value}`, (subjects) => `Assign ${subjects} to ${value}?`);
}

/** `done` says what has happened to the rows, and `ask` makes the question that may come first. */
function storeSelection(fields, done, ask) {
  const { kind } = list().dataset;
  withSelection(async (selection) => {
    const result = await storeAsConfirmed(kind, fields, ask, selection);
    if (!result) return false;
    const { updated, conflicts, notFound } = result;
    const chosen = selection.which.ids ?? selection.ticked.map((row) => row.dataset.id);
    const reached = chosen.filter((id) => !conflicts.includes(id) && !notFound.includes(id));
    if (fields.status) markStatusSaved(reached, fields.status);
    const notes = await storeDrafts(reached, selection.note);
    const [steps, subject] = [[...notes.steps, ...undoOf(result)], chosen.join()];
    const withNotes = notes.steps.length ? `, with ${counted(notes.steps.length, "typed note")}` : "";
    if (steps.length) announce(`${counted(updated, kind)} ${done}${withNotes}`, steps, subject);
    else announceUnchanged(updated ? `${counted(updated, kind)} had already been ${done}` : "Nothing was changed", subject);
    const problems = [
      conflicts.length && `Left alone: ${counted(conflicts.length, kind)} whose status changed after you selected ${conflicts.length > 1 ? "them" : "it"}.`,
      notFound.length && `${counted(notFound.length, kind)} had been deleted.`,
      notes.errors.length && `${counted(notes.errors.length, "typed note")} could not be saved, and the draft is kept. ${notes.errors[0].message}`,
    ].filter(Boolean);
    if (problems.length) showFailure(problems.join(" "));
    return true;
  });
}

/** Saves the note that was typed in each of these rows. It takes the place of the `shared` note that they have just got. */
async function storeDrafts(ids, shared) {
  const [steps, errors] = [[], []];
  for (const id of ids) {
    const draft = readDraft(`notes-${id}`);
    if (!draft) continue;
    try {
      // The server may have redacted the shared note, so that can't serve as the expected one.
      steps.push(...undoOf(await save(UPDATE.report, { ids: [id], notes: draft.text, expected: shared ? undefined : draft.base })));
      markDraftSaved(`notes-${id}`, draft.text);
    } catch (error) {
      errors.push(error);
    }
  }
  return { steps, errors };
}

/** Asks before changing rows that are out of sight, or replacing notes. If either count then changes, it asks again. */
async function storeAsConfirmed(kind, fields, ask, { which, count, isInView, note }) {
  const expectedStatuses = fields.status && which.ids?.map(seenStatus);
  const send = (guard) => save(UPDATE[kind], { ...which, ...fields, expectedStatuses, notes: note || undefined, ...guard }, count);
  if (isInView && !note) return send();
  for (;;) {
    const { updated, notesReplaced } = await send({ dryRun: true });
    const question = [
      updated !== count && `The selection has changed from ${counted(count, kind)} to ${updated.toLocaleString("en")}.`,
      ask(`${which.filter && !which.excludeIds.length ? "all " : ""}${counted(updated, kind)}`),
      notesReplaced && `Your note replaces ${counted(notesReplaced, "other note")}.`,
    ];
    if (updated && (!isInView || notesReplaced)) {
      if (!(await confirmed(question.filter(Boolean).join(" ")))) return null;
      if (note && (await send({ dryRun: true })).notesReplaced > notesReplaced) continue;
    }
    try {
      return await send({ expectedCount: updated });
    } catch (error) {
      if (error.field !== "expectedCount") throw error;
    }
  }
}

const marked = (status) => `marked as ${status.toLowerCase()}`;
