// Fills a menu that has a `data-source` each time that it is opened.

import { readDocument } from "./live/refresh.js";

const line = (text) => Object.assign(document.createElement("p"), { textContent: text });

export function handleMenus() {
  // The event does not bubble.
  document.addEventListener("toggle", ({ target }) => target.open && fill(target.querySelector("[data-source]")), true);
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
