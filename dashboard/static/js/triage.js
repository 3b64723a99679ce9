// Changes to a list's rows: statuses, notes, merges and splits.

import { request } from "./graphql.js";
import { pageTo } from "./paths.js";
import { forceUpdate } from "./pausing.js";
import { confirmed, counted, showFailure, toast } from "./notices.js";
import { refresh } from "./refresh.js";
import { list, rowOf } from "./rows.js";
import { clearSelection, selection } from "./selection.js";

const UPDATE_REPORTS = `mutation($ids: [ID!], $filter: FeedbackFilter, $upTo: String, $status: Status!, $notes: String) {
  result: bulkUpdateFeedback(ids: $ids, filter: $filter, upTo: $upTo, status: $status, resolutionNotes: $notes) {
    updated notFound
  }
}`;
const UPDATE_ISSUE = "mutation($id: ID!, $status: Status) { updateIssue(id: $id, status: $status) { id } }";
const MERGE = "mutation($into: ID!, $ids: [ID!]!) { mergeIssues(into: $into, ids: $ids, keepOpen: true) { id } }";
const SPLIT = "mutation($ids: [ID!]!) { result: splitIssue(feedbackIds: $ids) { id } }";
// A bulk update rejects an empty filter, so "everything" is written as every status.
const ANY_STATUS = { status: ["NEW", "ACKNOWLEDGED", "RESOLVED", "DISMISSED"] };

const idsOf = (rows) => rows.map((row) => row.dataset.id);

export function handleTriage() {
  document.addEventListener("change", ({ target }) => {
    if (target.matches("#list select")) setStatus(rowOf(target), target.value);
  });
  document.addEventListener("click", ({ target }) => {
    if (target.matches("#bulk [data-status]")) setStatusOfSelection(target.dataset.status);
    else if (target.id === "merge") withSelection(merge);
    else if (target.id === "split") withSelection(split);
    else if (target.closest("[data-action=note]")) editNote(rowOf(target));
  });
  document.addEventListener("reset", ({ target }) => {
    const row = rowOf(target);
    if (!row) return;
    if (target.contains(document.activeElement)) row.querySelector(".headline").focus({ preventScroll: true });
    delete row.dataset.editing;
  });
}

export function editNote(row) {
  const field = row.querySelector("textarea");
  if (!field) return;
  row.dataset.editing = "";
  field.focus();
  field.selectionStart = field.value.length;
}

export async function setStatus(row, status) {
  const picker = row.querySelector("select");
  if (!picker) return;
  picker.value = status;
  try {
    await update([row], { status });
    for (const option of picker.options) option.defaultSelected = option.value === status;
  } catch (error) {
    picker.value = picker.querySelector("[selected]").value;
    showFailure(`The status was not changed. ${error.message}`);
  }
  refresh({ now: true });
}

export function setStatusOfSelection(status) {
  return withSelection(async ({ chosen, everything }) => {
    const { kind } = list().dataset;
    const outcome = status.toLowerCase();
    if (everything && !(await confirmed(`Mark all ${counted(everything.total, kind)} as ${outcome}?`))) return false;
    const note = document.getElementById("shared-note");
    const updated = await update(chosen, { status, notes: note?.value.trim() || undefined }, everything);
    if (note) note.value = "";
    toast(`${counted(updated, kind)} marked as ${outcome}`);
    return true;
  });
}

async function update(rows, change, everything) {
  if (list().dataset.kind === "issue") {
    for (const id of idsOf(rows)) await request(UPDATE_ISSUE, { id, status: change.status });
    return rows.length;
  }
  const which = everything ? { filter: { ...ANY_STATUS, ...everything.filter }, upTo: everything.upTo } : { ids: idsOf(rows) };
  const { result } = await request(UPDATE_REPORTS, { ...which, ...change });
  if (result.notFound.length && !result.updated) throw new Error("It has been deleted.");
  if (result.notFound.length) showFailure(`${counted(result.notFound.length, "report")} had been deleted.`);
  return result.updated;
}

async function merge({ chosen }) {
  const [largest, ...others] = chosen.toSorted((one, other) => other.dataset.count - one.dataset.count);
  const title = largest.querySelector(".headline").textContent;
  if (!(await confirmed(`Merge ${counted(others.length, "issue")} into “${title}”?`))) return false;
  await request(MERGE, { into: largest.dataset.id, ids: idsOf(others) });
  toast("Issues merged");
  return true;
}

async function split({ chosen }) {
  if (!(await confirmed(`Move ${counted(chosen.length, "report")} to a new issue?`))) return false;
  const { result } = await request(SPLIT, { ids: idsOf(chosen) });
  location.assign(pageTo(`/issues/${result.id}`));
  return false;
}

/** Runs `action` on the selection, and clears the selection if it returns true. An error keeps it, for a retry. */
async function withSelection(action) {
  const bar = document.getElementById("bulk");
  if (bar.ariaBusy) return;
  bar.ariaBusy = "true";
  try {
    if (await action(selection())) {
      clearSelection();
      forceUpdate();
    }
  } catch (error) {
    showFailure(error.message);
  } finally {
    bar.ariaBusy = null;
  }
}
