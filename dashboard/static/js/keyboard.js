// The shortcuts that templates/parts/shortcuts.html lists.

import { closeMenus } from "./controls.js";
import { pageTo } from "./paths.js";
import { pauseList, resumeList } from "./pausing.js";
import { currentRow, rowOf, rows, selectedRows } from "./rows.js";
import { clearSelection, toggle } from "./selection.js";
import { editNote, setStatus, setStatusOfSelection } from "./triage.js";

const KEYS = {
  j: () => step(1),
  k: () => step(-1),
  x: () => currentRow() && toggle(currentRow()),
  a: () => mark("a", "ACKNOWLEDGED"),
  r: () => mark("r", "RESOLVED"),
  d: () => mark("d", "DISMISSED"),
  n: () => (currentRow() ? editNote(currentRow()) : controlFor("n")?.focus()),
  m: answerSuggestion,
  s: answerSuggestion,
  l: answerSuggestion,
  "/": search,
  "?": () => document.getElementById("help").showModal(),
};
const TYPING = "textarea, select, input:not([type=checkbox])";

// True once the user has moved to a row. If that row then leaves the list, shortcuts must not trigger the page's buttons.
let navigatingRows = false;

const controlFor = (key) => document.querySelector(`[data-key="${key}"]`);

export function handleKeyboard() {
  document.addEventListener("keydown", (event) => {
    const { key, target, ctrlKey, metaKey, altKey, isComposing } = event;
    if (isComposing || document.querySelector("dialog[open]")) return;
    if (key === "Escape") {
      escape(target);
    } else if (key === "Enter" && (ctrlKey || metaKey) && target.matches("textarea")) {
      target.form.requestSubmit(target.form.querySelector("button"));
    } else if (key in KEYS && !(ctrlKey || metaKey || altKey) && !target.matches(TYPING)) {
      event.preventDefault();
      KEYS[key](event);
    }
    if (key !== "Escape" && (currentRow() || rowOf(target)) && !target.matches("textarea, #search")) pauseList();
  });
  document.addEventListener("pointerdown", ({ target }) => navigatingRows && makeCurrent(rowOf(target)));
}

function step(by) {
  const all = rows();
  const row = all[all.indexOf(currentRow()) + by] ?? currentRow() ?? all[0];
  if (!row) return;
  makeCurrent(row);
  row.querySelector(".headline").focus({ preventScroll: true });
  row.scrollIntoView({ block: "nearest" });
}

function search() {
  const field = document.getElementById("search");
  if (!field) return location.assign(pageTo("/feedback#search"));
  field.focus();
  field.select();
}

// A key that is held down must not answer the next pair too.
function answerSuggestion({ key, repeat }) {
  if (!repeat) controlFor(key)?.click();
}

function makeCurrent(row) {
  delete currentRow()?.dataset.current;
  navigatingRows = Boolean(row);
  if (row) row.dataset.current = "";
}

function mark(key, status) {
  if (selectedRows().length) setStatusOfSelection(status);
  else if (currentRow()) setStatus(currentRow(), status);
  else if (!navigatingRows) controlFor(key)?.click();
}

// Escape closes one thing at a time. An edited note stays open, so that a stray key press loses no draft.
function escape(target) {
  if (document.querySelector(".menu[open]")) {
    target.closest(".menu")?.querySelector("summary").focus();
    closeMenus();
  } else if (target.matches(TYPING)) {
    if (target.matches("#list textarea") && target.value === target.defaultValue) target.form.reset();
    else target.blur();
  } else {
    clearSelection();
    makeCurrent(null);
    resumeList();
  }
}
