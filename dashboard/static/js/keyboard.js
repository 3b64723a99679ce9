// The shortcuts that templates/parts/shortcuts.html lists.

import { closeMenus } from "./controls.js";
import { pauseList, resumeList } from "./live/pausing.js";
import { toast } from "./notices.js";
import { addressOf } from "./paths.js";
import { currentRow, rowOf } from "./rows.js";
import { isEdited } from "./triage/drafts.js";
import { hasPlace, isTurningPage, makeCurrent, step } from "./triage/place.js";
import { leaveFor } from "./triage/queue.js";
import { clearSelection, selectedCount, toggle } from "./triage/selection.js";
import { change, changeSelection, editNote } from "./triage/statuses.js";
import { undoLatest } from "./triage/undo.js";

const KEYS = {
  j: () => step(1),
  k: () => step(-1),
  x: () => currentRow() && toggle(currentRow()),
  a: () => mark("a", "ACKNOWLEDGED"),
  r: () => mark("r", "RESOLVED"),
  d: () => mark("d", "DISMISSED"),
  n: () => (currentRow() ? editNote(currentRow()) : controlFor("n")?.focus()),
  m: () => controlFor("m")?.click(),
  s: () => controlFor("s")?.click(),
  l: () => controlFor("l")?.click(),
  z: undoLatest,
  "/": search,
  "?": () => document.getElementById("help").showModal(),
};
// Any other key acts only once when held down, so that it does not also act on the next row or page.
const REPEATING = ["j", "k"];
const TYPING = "textarea, select:not(#list *), input:not([type=checkbox])";
// On a closed <select>, these keys change the option without showing the list, and the change would be saved at once.
const CHOOSING = /^(\S|Arrow.*|Page.*|Home|End)$/;

const controlFor = (key) => document.querySelector(`[data-key="${key}"]`);
const openMenu = () => document.querySelector(".menu[open]");

export function handleKeyboard() {
  document.addEventListener("keydown", (event) => {
    const { key, target, ctrlKey, metaKey, altKey, repeat, isComposing } = event;
    if (isComposing || document.querySelector("dialog[open]")) return;
    const isPlain = !(ctrlKey || metaKey || altKey);
    if (isPlain && target.matches("#list select") && CHOOSING.test(key)) {
      event.preventDefault();
      if (key.startsWith("Arrow")) target.showPicker?.();
    }
    if (key === "Escape") {
      escape(target);
    } else if (key === "Enter" && (ctrlKey || metaKey) && target.matches("textarea")) {
      submitText(target);
    } else if (key in KEYS && isPlain && !target.matches(TYPING) && !openMenu()) {
      event.preventDefault();
      // The key is meant for a row of the next page.
      if (isTurningPage()) return REPEATING.includes(key) || toast(`The page was still loading, so “${key}” did nothing.`);
      if (rowOf(target)) makeCurrent(rowOf(target));
      if (!repeat || REPEATING.includes(key)) KEYS[key]();
    }
    if (key !== "Escape" && (hasPlace() || rowOf(target)) && !target.matches("#search")) pauseList();
  });
}

// A note gives up the focus at once, so that the next keys are shortcuts however long the save takes.
function submitText(field) {
  field.form.requestSubmit(field.form.querySelector("button:not([type=reset], [type=button])"));
  if (!field.matches("[data-stored]")) return;
  if (rowOf(field)) rowOf(field).querySelector(".headline").focus({ preventScroll: true });
  else field.blur();
}

function search() {
  const field = document.getElementById("search");
  if (!field) return leaveFor(addressOf("/feedback#search"));
  field.focus();
  field.select();
}

// After the focused row has left the list, a shortcut meant for it must not press the page's own buttons.
function mark(key, status) {
  if (selectedCount()) changeSelection(status);
  else if (currentRow()?.querySelector("select")) change(currentRow(), status);
  else if (!hasPlace()) controlFor(key)?.click();
}

// Escape closes one thing at a time. An edited note stays open, so that a stray key press loses no draft.
function escape(target) {
  if (openMenu()) {
    target.closest(".menu")?.querySelector("summary").focus();
    closeMenus();
  } else if (target.matches(TYPING)) {
    if (target.matches("#list textarea") && !isEdited(target)) target.form.reset();
    else target.blur();
  } else {
    clearSelection();
    if (rowOf(target)) target.blur();
    makeCurrent(null);
    resumeList();
  }
}
