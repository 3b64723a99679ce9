// The selected rows, and the bar that acts on them. The selection spans a list's pages, so it is kept here, not in the checkboxes.

import { forceUpdate } from "../live/pausing.js";
import { counted } from "../notices.js";
import { checkboxOf, list, rowOf, rows, selectedRows } from "../rows.js";
import { isReturning, stored } from "../storage.js";
import { announceFailure } from "./changes.js";

// A bulk update rejects an empty filter, so "everything" is written as every status.
const ANY_STATUS = { status: ["NEW", "ACKNOWLEDGED", "RESOLVED", "DISMISSED"] };
// Parameters that leave a list with the same rows.
const SAME_ROWS = ["next", "previous", "page", "sort", "activity"];

// Set by "select all that match": the filter, stream cursor, total and time from when the list was read.
let everything = null;
// The ticked ids or, with `everything`, the unticked.
let marked = new Set();
let anchor = null;

const bar = () => document.getElementById("bulk");
const noteField = () => document.getElementById("shared-note");
const saved = () => stored(sessionStorage, `selection/${list().dataset.kind}`);
const stream = () => JSON.parse(list().dataset.stream ?? "{}");
// A list is identified by its URL. Its filter can't serve for that, because the start of "last 24 hours" keeps moving.
const view = () => location.pathname + JSON.stringify([...new URLSearchParams(location.search)].filter(([name]) => !SAME_ROWS.includes(name)).sort());
const isNewer = (row) => Boolean(everything) && new Date(row.dataset.created) > new Date(everything.readAt);

export const selectedCount = () => (everything ? Math.max(0, everything.total - marked.size) : marked.size);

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
  everything = null;
  marked.clear();
  show();
}

export function toggle(row) {
  if (checkboxOf(row)) select([row], !checkboxOf(row).checked);
}

/**
 * Runs `action` on the selection, and clears the selection if it returns true. An error keeps it, for a retry.
 * The action gets `which`, the arguments that name the selection in a bulk mutation.
 */
export async function withSelection(action) {
  if (bar().ariaBusy) return;
  bar().ariaBusy = "true";
  const which = everything
    ? { filter: { ...ANY_STATUS, ...everything.filter }, upTo: everything.upTo, excludeIds: [...marked] }
    : { ids: [...marked] };
  const isInView = !everything && selectedRows().length === marked.size;
  try {
    if (await action({ which, count: selectedCount(), isInView, note: noteField()?.value.trim() })) {
      clearSelection();
      forceUpdate();
    }
  } catch (error) {
    announceFailure(error);
  } finally {
    bar().ariaBusy = null;
  }
}

function restore(isSameVisit) {
  const earlier = list() && isSameVisit && saved().get()?.view === view() ? saved().get() : {};
  everything = earlier.everything ?? null;
  marked = new Set(earlier.marked);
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
    if (checked === Boolean(everything)) marked.delete(row.dataset.id);
    else marked.add(row.dataset.id);
  }
  if (selectedCount()) show();
  else clearSelection();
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
  // The note belongs to the selection, and ends with it.
  if (!count && noteField()) noteField().value = "";
  if (!list()) return;
  saved().set({ view: view(), everything, marked: [...marked], note: noteField()?.value });

  const selectable = rows().filter((row) => !isNewer(row));
  for (const row of rows()) {
    const disabled = !selectable.includes(row);
    Object.assign(checkboxOf(row), { disabled, checked: !disabled && marked.has(row.dataset.id) !== Boolean(everything) });
  }
  const ticked = selectedRows().length;
  const whole = ticked > 0 && ticked === selectable.length;
  Object.assign(document.getElementById("choose-all"), { checked: whole, indeterminate: ticked && !whole });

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
