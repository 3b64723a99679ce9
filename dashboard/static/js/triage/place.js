// The owner's place in a list. It is a row, or the gap that the row left, and is found again after an update or Back.

import { forceUpdate } from "../live/pausing.js";
import { currentRow, list, rowOf, rows } from "../rows.js";
import { isReturning, stored } from "../storage.js";
import { enqueue, leaveFor } from "./queue.js";

// The row's id, and those of the rows above and below it, nearest first.
let place = null;
let isTurning = false;

const saved = () => stored(sessionStorage, `place/${list()?.dataset.kind}`);
// The direction in which the owner stepped off the page before, and the ids of that page's rows.
const arrival = stored(sessionStorage, "arrival");
const firstIn = (root, ids) => ids.map((id) => root.getElementById(id)).find(Boolean);

export const hasPlace = () => Boolean(place);
export const isTurningPage = () => isTurning;

/** Whether a newer rendering has the place's row, or one that followed it. */
export const keepsPlace = (fresh) => !place || Boolean(firstIn(fresh, [place.id, ...place.below]));

export function keepPlace() {
  if (isReturning() && saved().get()?.address === location.href) place = saved().get();
  findAgain();
  if (arrival.get() && rows().length) arrive(arrival.get());
  arrival.set(null);
  addEventListener("pageshow", () => (isTurning = false));
  document.addEventListener("rowschange", findAgain);
  document.addEventListener("focusin", ({ target }) => {
    if (rowOf(target) && (place || target.matches(".headline, :focus-visible"))) makeCurrent(rowOf(target));
  });
  document.addEventListener("pointerdown", ({ target }) => {
    if (place && (rowOf(target) || (target.closest("#page") && !target.closest("#list")))) makeCurrent(rowOf(target));
  });
}

export function makeCurrent(row) {
  delete currentRow()?.dataset.current;
  place = null;
  if (row) {
    row.dataset.current = "";
    const ids = rows().map((each) => each.id);
    const index = ids.indexOf(row.id);
    place = { address: location.href, id: row.id, above: ids.slice(0, index).reverse(), below: ids.slice(index + 1) };
  }
  saved().set(place);
}

/** Moves one row down or up, to the next or the previous page if need be. */
export function step(by) {
  const row = neighbour(by);
  if (row) moveTo(row);
  else if (place && pageLink(by)) turnPage(by);
}

const pageLink = (by) => list()?.querySelector(`.pager [rel=${by > 0 ? "next" : "prev"}]`);

async function turnPage(by) {
  isTurning = true;
  // Rows that have left a numbered page pull others onto it, which the next page would skip.
  if (by > 0 && new URL(pageLink(by).href).searchParams.has("page")) await enqueue(forceUpdate);
  if (neighbour(by)) {
    moveTo(neighbour(by));
  } else if (pageLink(by)) {
    arrival.set({ by, passed: rows().map((row) => row.id) });
    if (await leaveFor(pageLink(by).href)) return;
    arrival.set(null);
  }
  isTurning = false;
}

// Once rows have left the list or joined it, this page may hold some rows of the page before.
function arrive({ by, passed }) {
  const ahead = by > 0 ? rows() : rows().toReversed();
  moveTo(ahead[ahead.findLastIndex((row) => passed.includes(row.id)) + 1] ?? ahead.at(-1));
}

function moveTo(row) {
  makeCurrent(row);
  row.querySelector(".headline").focus({ preventScroll: true });
  row.scrollIntoView({ block: "nearest" });
}

function neighbour(by) {
  const all = rows();
  if (!place) return all[0];
  if (currentRow()) return all[all.indexOf(currentRow()) + by];
  const below = firstIn(document, place.below);
  const gap = below ? all.indexOf(below) : all.indexOf(firstIn(document, place.above)) + 1;
  return all[by > 0 ? gap : gap - 1];
}

function findAgain() {
  const row = place && document.getElementById(place.id);
  if (!row) return;
  makeCurrent(row);
  if (document.activeElement === document.body) row.querySelector(".headline").focus({ preventScroll: true });
}
