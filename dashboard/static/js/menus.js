// Prepares a menu each time that it is opened: fills it from its `data-source`, or gives its field the focus.

import { readDocument } from "./live/refresh.js";

const line = (text) => Object.assign(document.createElement("p"), { textContent: text });

export function handleMenus() {
  // The event does not bubble.
  document.addEventListener("toggle", ({ target }) => target.matches(".menu[open]") && prepare(target), true);
}

function prepare(menu) {
  fill(menu.querySelector("[data-source]"));
  const first = menu.querySelector(".popover :is(a, button, select, input:not([type=hidden]))");
  // The event comes late, so the owner may have chosen a field already.
  if (!first?.matches("input") || menu.querySelector(".popover:focus-within")) return;
  first.focus();
  first.select();
}

async function fill(popover) {
  if (!popover) return;
  popover.replaceChildren(line("Counting…"));
  try {
    popover.replaceChildren(...(await readDocument(popover.dataset.source)).body.children);
  } catch (error) {
    popover.replaceChildren(line(error.message));
  }
}
