// The selected rows, and the bar that acts on them. The selection spans a list's pages, so it is kept here, not in the checkboxes.

import { forceUpdate } from "../live/pausing.js";
import { counted } from "../notices.js";
import { checkboxOf, list, rowOf, rows, selectedRows, statusOf } from "../rows.js";
import { isReturning, stored } from "../storage.js";
import { announceFailure } from "./changes.js";
import { enqueue } from "./queue.js";

// A bulk update rejects an empty filter, so "everything" is written as every status.
const ANY_STATUS = { status: ["NEW", "ACKNOWLEDGED", "RESOLVED", "DISMISSED"] };
// Parameters that leave a list with the same rows.
const SAME_ROWS = ["next", "previous", "page", "sort", "activity"];

// Set by "select all that match": the filter, stream cursor, total and time from when the list was read.
let everything = null;
// The ticked ids or, with `everything`, the unticked.
let marked = new Set();
let anchor = null;
// Each row's status when it was ticked, or as the owner has set it since.
let seen = {};

const bar = () => document.getElementById("bulk");
const chooseAll = () => document.getElementById("choose-all");
const noteField = () => document.getElementById("shared-note");
const saved = () => stored(sessionStorage, `selection/${list().dataset.kind}`);
const stream = () => JSON.parse(list().dataset.stream ?? "{}");
// A list is identified by its URL. Its filter can't serve for that, because the start of "last 24 hours" keeps moving.
const view = () => location.pathname + JSON.stringify([...new URLSearchParams(location.search)].filter(([name]) => !SAME_ROWS.includes(name)).sort());
const isNewer = (row) => Boolean(everything) && new Date(row.dataset.created) > new Date(everything.readAt);

export const selectedCount = () => (everything ? Math.max(0, everything.total - marked.size) : marked.size);

export const seenStatus = (id) => seen[id];

export function noteOwnStatus(ids, status) {
  for (const id of ids) seen[id] = status;
  show();
}

export function handleSelection() {
  if (!bar()) return;
  restore(isReturning() || document.referrer.split("?")[0] === location.origin + location.pathname);
  addEventListener("pageshow", ({ persisted }) => persisted && restore(true));
  document.addEventListener("click", ({ target, shiftKey }) => {
    if (target.id === "choose-all") select(rows(), target.checked);
    else if (target.matches("#list .choice input")) choose(rowOf(target), shiftKey);
    else if (target.id === "everything") selectEverything();
    else if (target.closest("#deselect")) clearSelection();
  });
  document.addEventListener("rowschange", () => select(rows().filter((row) => row.matches(".gone")), false));
  noteField()?.addEventListener("input", show);
}

export function clearSelection() {
  if (noteField()) noteField().value = "";
  untickAll();
}

function untickAll() {
  everything = null;
  marked = new Set();
  show();
}

export function toggle(row) {
  if (checkboxOf(row)) select([row], !checkboxOf(row).checked);
}

/**
 * Takes the selection, and queues `action` for it. It is put back if the action fails or returns false, as for Cancel.
 * The action gets `which`, the arguments that name the selection in a bulk mutation, and the `ticked` rows of this page.
 */
export function withSelection(action) {
  if (!selectedCount()) return;
  const [taken, ticked] = [{ everything, marked, note: noteField()?.value }, selectedRows()];
  const which = everything
    ? { filter: { ...ANY_STATUS, ...everything.filter }, upTo: everything.upTo, excludeIds: [...marked] }
    : { ids: [...marked] };
  const selection = { which, ticked, count: selectedCount(), isInView: !everything && ticked.length === marked.size, note: taken.note?.trim() };
  clearSelection();
  for (const row of ticked) row.ariaBusy = "true";
  enqueue(async () => {
    let isDone;
    try {
      isDone = await action(selection);
    } catch (error) {
      announceFailure(error);
    }
    for (const row of ticked) row.ariaBusy = null;
    if (isDone) forceUpdate();
    else putBack(taken);
    return isDone;
  });
}

// What the owner has selected or typed meanwhile comes first.
function putBack(taken) {
  if (!selectedCount()) ({ everything, marked } = taken);
  if (noteField()) noteField().value ||= taken.note;
  show();
}

function restore(isSameVisit) {
  const earlier = list() && isSameVisit && saved().get()?.view === view() ? saved().get() : {};
  everything = earlier.everything ?? null;
  marked = new Set(earlier.marked);
  seen = earlier.seen ?? {};
  if (noteField()) noteField().value = earlier.note ?? "";
  show();
}

function choose(row, extending) {
  const all = rows();
  const ends = [all.indexOf(extending && all.includes(anchor) ? anchor : row), all.indexOf(row)];
  select(all.slice(Math.min(...ends), Math.max(...ends) + 1), checkboxOf(row).checked);
  anchor = row;
}

function select(some, checked) {
  for (const row of some.filter((each) => !isNewer(each))) {
    if (!marked.has(row.dataset.id)) seen[row.dataset.id] = statusOf(row);
    if (checked === Boolean(everything)) marked.delete(row.dataset.id);
    else marked.add(row.dataset.id);
  }
  if (selectedCount()) show();
  else untickAll();
}

function selectEverything() {
  const { total, readAt } = list().dataset;
  everything = { filter: stream().filter, upTo: stream().after, total: Number(total), readAt };
  marked.clear();
  show();
}

function show() {
  if (!bar()) return;
  const count = selectedCount();
  bar().hidden = !count;
  // An update may have taken the list away, or only its checkboxes if another tab has signed in to read.
  if (!chooseAll()) return;
  saved().set({ view: view(), everything, marked: [...marked], seen, note: noteField()?.value });

  const selectable = rows().filter((row) => !isNewer(row));
  for (const row of rows()) {
    const disabled = !selectable.includes(row);
    Object.assign(checkboxOf(row), { disabled, checked: !disabled && marked.has(row.dataset.id) !== Boolean(everything) });
  }
  const ticked = selectedRows().length;
  const whole = ticked > 0 && ticked === selectable.length;
  Object.assign(chooseAll(), { checked: whole, indeterminate: ticked && !whole });

  const { kind, total } = list().dataset;
  const all = everything && !marked.size ? "All " : "";
  const elsewhere = !all && count > ticked ? `, ${(count - ticked).toLocaleString("en")} not on this page` : "";
  document.getElementById("selected").textContent = `${all}${counted(count, kind)} selected${elsewhere}`;
  const offer = document.getElementById("everything");
  offer.hidden = Boolean(everything) || !whole || !(Number(total) > count);
  offer.textContent = `Select all ${Number(total).toLocaleString("en")} that match`;
  bar().querySelector("#merge")?.toggleAttribute("hidden", Boolean(everything) || count < 2);
  bar().querySelector("#split")?.toggleAttribute("hidden", Boolean(everything));
}
