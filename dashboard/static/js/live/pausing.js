// Pauses a list while the user works in it: rows update in place but don't move, and a button applies the full update.

import { counted } from "../notices.js";
import { editedRows, list, rowOf, rows, selectedRows } from "../rows.js";
import { keepsPlace } from "../triage/place.js";
import { morph } from "./morph.js";
import { readDocument, refresh, setUpdateHandler } from "./refresh.js";

// How long a key press or touch pauses the list. A mouse pointer pauses it until it leaves.
const PAUSE_MS = 10_000;
const CHECK_MS = 250;
// With more new rows than this, highlighting them would only flicker.
const MAX_HIGHLIGHTED = 8;

let pointing = false;
let pausedUntil = 0;
let forced = false;
let hasDeferredUpdate = false;
let arrivals = 0;
// Whether new reports would push the owner's place off the page.
let wouldLosePlace = false;

export function pauseWhileInUse() {
  setUpdateHandler(applyUpdate);
  // Only a pointer that has moved counts, not one that happens to rest where a list appears.
  document.addEventListener("pointermove", ({ target, pointerType }) => {
    pointing = pointerType !== "touch" && Boolean(target.closest?.("#list"));
  });
  document.documentElement.addEventListener("pointerleave", () => (pointing = false));
  document.addEventListener("pointerdown", ({ target, pointerType }) => {
    if (rowOf(target) && (pointerType === "touch" || target.matches("select"))) pauseList();
  });
  document.addEventListener("change", () => pointing && resumeList());
  document.addEventListener("click", ({ target }) => {
    if (target.id !== "waiting") return;
    forceUpdate();
    if (isScrolledPast()) list().scrollIntoView();
  });
  setInterval(() => {
    if (!hasDeferredUpdate || isPaused()) return;
    hasDeferredUpdate = false;
    refresh({ now: true });
  }, CHECK_MS);
}

export function pauseList() {
  pausedUntil = performance.now() + PAUSE_MS;
}

export function resumeList() {
  pausedUntil = 0;
  wouldLosePlace = false;
}

export function countArrival({ kind }) {
  if (kind === "ADDED") arrivals += 1;
}

/** Applies the next update in full, even if the list is paused. */
export function forceUpdate() {
  forced = true;
  return refresh({ now: true });
}

function isPaused() {
  if (!list()) return false;
  const inUse = pointing || wouldLosePlace || performance.now() < pausedUntil || selectedRows().length || editedRows().length;
  return Boolean(inUse) || isScrolledPast();
}

const rowsChanged = () => document.dispatchEvent(new Event("rowschange"));
const isScrolledPast = () => list().getBoundingClientRect().top < 0;

async function applyUpdate(fresh, update) {
  const shown = rows();
  const freshRows = rows(fresh);
  const movesNothing = shown.every((row, index) => row.id === freshRows[index]?.id);
  wouldLosePlace = arrivals > 0 && !keepsPlace(fresh);
  hasDeferredUpdate = !movesNothing && !forced && isPaused();
  forced = false;
  if (hasDeferredUpdate) {
    update({ skip: list() });
    const offer = document.getElementById("waiting");
    offer.textContent = arrivals ? `Show ${counted(arrivals, "new report")}` : "Update the list";
    offer.hidden = false;
    await updateInPlace(shown, fresh);
    rowsChanged();
  } else {
    arrivals = 0;
    await applyInFull(fresh, update);
  }
}

// A row whose note is being written stays, even if it has left the list.
async function applyInFull(fresh, update) {
  const kept = editedRows().filter((row) => !fresh.getElementById(row.id));
  const table = fresh.querySelector("#list table");
  if (table && kept.length) {
    table.hidden = false;
    table.tBodies[0].append(...kept.map((row) => row.cloneNode(true)));
  }
  const added = [];
  update({ onAdded: (node) => node.nodeName === "TR" && added.push(node) });
  if (added.length <= MAX_HIGHLIGHTED) for (const row of added) row.dataset.arrived = "";
  rowsChanged();
  if (table) await updateDeparted(kept);
}

async function updateInPlace(shown, fresh) {
  const departed = shown.filter((row) => !fresh.getElementById(row.id));
  for (const row of shown) if (!departed.includes(row)) morph(row, fresh.getElementById(row.id));
  await updateDeparted(departed);
}

async function updateDeparted(departed) {
  if (!departed.length) return;
  const address = new URL(list().dataset.rows, location.href);
  address.searchParams.set("ids", departed.map((row) => row.dataset.id));
  const others = await readDocument(address);
  for (const row of departed) {
    const latest = others.getElementById(row.id);
    if (latest) morph(row, latest);
    else row.classList.add("gone");
  }
}
