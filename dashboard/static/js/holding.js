// While the reader is working in a list, its rows are held in place. They still change, and a button offers the rest.

import { morph } from "./morph.js";
import { counted } from "./notices.js";
import { readDocument, refresh, superviseUpdates } from "./refresh.js";
import { editedRows, list, rowOf, rows, selectedRows } from "./rows.js";

// How long a key or a touch holds the list. A pointer holds it until it leaves.
const ATTENTION_MS = 10_000;
const CHECK_MS = 250;
// More arrivals than this at once are a flood, and lighting them all up would only flicker.
const MOST_HIGHLIGHTED = 8;

let pointing = false;
let attentiveUntil = 0;
let released = false;
let behind = false;
let arrivals = 0;

export function holdWhileInUse() {
  superviseUpdates(takeUpdate);
  // Only a pointer that has moved counts: one that merely rests where a list then appears is aiming at nothing.
  document.addEventListener("pointermove", ({ target, pointerType }) => {
    pointing = pointerType !== "touch" && Boolean(target.closest?.("#list"));
  });
  document.documentElement.addEventListener("pointerleave", () => (pointing = false));
  document.addEventListener("pointerdown", ({ target, pointerType }) => {
    if (rowOf(target) && (pointerType === "touch" || target.matches("select"))) attend();
  });
  document.addEventListener("change", () => pointing && stopAttending());
  document.addEventListener("click", ({ target }) => {
    if (target.id !== "waiting") return;
    release();
    if (isScrolledPast()) list().scrollIntoView();
  });
  setInterval(() => {
    if (!behind || isHeld()) return;
    behind = false;
    refresh({ now: true });
  }, CHECK_MS);
}

export function attend() {
  attentiveUntil = performance.now() + ATTENTION_MS;
}

export function stopAttending() {
  attentiveUntil = 0;
}

export function countArrival({ kind }) {
  if (kind === "ADDED") arrivals += 1;
}

/** Takes the next update whole. */
export function release() {
  released = true;
  refresh({ now: true });
}

function isHeld() {
  if (!list()) return false;
  const inUse = pointing || performance.now() < attentiveUntil || selectedRows().length || editedRows().length;
  return Boolean(inUse) || isScrolledPast();
}

const isScrolledPast = () => list().getBoundingClientRect().top < 0;

async function takeUpdate(fresh, update) {
  const shown = rows();
  const freshRows = rows(fresh);
  const movesNothing = shown.every((row, index) => row.id === freshRows[index]?.id);
  behind = !movesNothing && !released && isHeld();
  released = false;
  if (behind) {
    update({ skip: list() });
    const offer = document.getElementById("waiting");
    offer.textContent = arrivals ? `Show ${counted(arrivals, "new report")}` : "Update the list";
    offer.hidden = false;
    await updateInPlace(shown, fresh);
  } else {
    arrivals = 0;
    takeWhole(fresh, update);
  }
  document.dispatchEvent(new Event("rowschange"));
}

function takeWhole(fresh, update) {
  for (const row of new Set([...editedRows(), ...selectedRows()])) {
    if (!fresh.getElementById(row.id)) fresh.querySelector("#list tbody")?.append(row.cloneNode(true));
  }
  const added = [];
  update({ onAdded: (node) => node.nodeName === "TR" && added.push(node) });
  if (added.length <= MOST_HIGHLIGHTED) for (const row of added) row.dataset.arrived = "";
}

async function updateInPlace(shown, fresh) {
  const departed = shown.filter((row) => !fresh.getElementById(row.id));
  const address = new URL(list().dataset.rows, location.href);
  address.searchParams.set("ids", departed.map((row) => row.dataset.id));
  const others = departed.length ? await readDocument(address) : fresh;
  for (const row of shown) {
    const latest = fresh.getElementById(row.id) ?? others.getElementById(row.id);
    if (latest) morph(row, latest);
    else row.classList.add("gone");
  }
}
