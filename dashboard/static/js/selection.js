// Row selection and the bulk action bar.

import { counted } from "./notices.js";
import { checkboxOf, list, rowOf, rows, selectedRows } from "./rows.js";

// Set by "select all that match": the filter, stream cursor and total from when the list was read.
let everything = null;
let anchor = null;

export function handleSelection() {
  document.addEventListener("click", ({ target, shiftKey }) => {
    if (target.id === "choose-all") select(rows(), target.checked);
    else if (target.matches("#list .choice input")) choose(rowOf(target), shiftKey);
    else if (target.id === "everything") selectEverything();
    else if (target.closest("#deselect")) clearSelection();
  });
  document.addEventListener("rowschange", show);
}

export const selection = () => ({ chosen: selectedRows(), everything });

export const clearSelection = () => select(rows(), false);

export function toggle(row) {
  if (checkboxOf(row)) select([row], !checkboxOf(row).checked);
}

function choose(row, extending) {
  const all = rows();
  const ends = [all.indexOf(extending && all.includes(anchor) ? anchor : row), all.indexOf(row)];
  select(all.slice(Math.min(...ends), Math.max(...ends) + 1), checkboxOf(row).checked);
  anchor = row;
}

function select(some, checked) {
  for (const checkbox of some.map(checkboxOf)) if (checkbox) checkbox.checked = checked;
  everything = null;
  show();
}

function selectEverything() {
  select(rows(), true);
  const { filter, after } = JSON.parse(list().dataset.stream);
  everything = { filter, upTo: after, total: Number(list().dataset.total) };
  show();
}

function show() {
  const bar = document.getElementById("bulk");
  if (!bar) return;
  const count = selectedRows().length;
  bar.hidden = !count;
  if (!list()) return;
  const whole = count === rows().length;
  Object.assign(document.getElementById("choose-all"), { checked: count && whole, indeterminate: count && !whole });

  const { kind, total } = list().dataset;
  document.getElementById("selected").textContent = everything
    ? `All ${counted(everything.total, kind)} selected`
    : `${counted(count, kind)} selected`;
  const offer = document.getElementById("everything");
  offer.hidden = Boolean(everything) || !whole || !(Number(total) > count);
  offer.textContent = `Select all ${Number(total).toLocaleString("en")} that match`;
  bar.querySelector("#merge")?.toggleAttribute("hidden", count < 2);
  bar.querySelector("#split")?.toggleAttribute("hidden", Boolean(everything));
}
