// The owner's place in a list. It is a row, or the gap that the row left, and is found again after an update or Back.

import { currentRow, list, rowOf, rows } from "../rows.js";
import { isReturning, stored } from "../storage.js";

// The row's id, and those of the rows above and below it, nearest first.
let place = null;

const saved = () => stored(sessionStorage, `place/${list()?.dataset.kind}`);
const firstIn = (root, ids) => ids.map((id) => root.getElementById(id)).find(Boolean);

export const hasPlace = () => Boolean(place);

/** Whether a newer rendering has the place's row, or one that followed it. */
export const keepsPlace = (fresh) => !place || Boolean(firstIn(fresh, [place.id, ...place.below]));

export function keepPlace() {
  if (isReturning() && saved().get()?.address === location.href) place = saved().get();
  findAgain();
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

/** Moves one row down or up. */
export function step(by) {
  const row = neighbour(by);
  if (!row) return;
  makeCurrent(row);
  row.querySelector(".headline").focus({ preventScroll: true });
  row.scrollIntoView({ block: "nearest" });
}

function neighbour(by) {
  const all = rows();
  if (!place) return all[0];
  if (currentRow()) return all[all.indexOf(currentRow()) + by] ?? currentRow();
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
