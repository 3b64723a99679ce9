// Handles menus and the buttons that have a `data-action`.

import { showFailure, toast } from "./notices.js";
import { pathTo } from "./paths.js";

const YEAR_SECONDS = 365 * 86_400;

const ACTIONS = {
  help: () => document.getElementById("help").showModal(),
  theme() {
    const root = document.documentElement;
    const current = root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
    root.dataset.theme = current === "dark" ? "light" : "dark";
    remember("theme", root.dataset.theme);
  },
  zone(button) {
    remember("zone", button.ariaPressed === "true" ? "UTC" : Intl.DateTimeFormat().resolvedOptions().timeZone);
    location.reload();
  },
  async copy(button) {
    const text = button.previousElementSibling;
    getSelection().selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(text.textContent);
      toast("Copied");
    } catch {
      showFailure("The browser would not copy the text. It is selected, for you to copy.");
    }
  },
};

// A preference is stored in a cookie, so that the server renders the next page with it.
function remember(name, value) {
  document.cookie = `backchannel_${name}=${value}; path=${pathTo("") || "/"}; max-age=${YEAR_SECONDS}; samesite=lax`;
}

export function handleControls() {
  ignoreSecondClicks();
  document.addEventListener("click", ({ target }) => {
    closeMenus(target.closest("a") ? null : target.closest(".menu"));
    const button = target.closest("[data-action]");
    ACTIONS[button?.dataset.action]?.(button);
  });
}

// The first click on a button or a link may change what lies under the pointer, so the rest of a double click does nothing.
function ignoreSecondClicks() {
  // The first click may have been on the page before.
  let beganOnControl = true;
  const guard = (event) => {
    if (event.detail === 1) {
      beganOnControl = Boolean(event.target.closest("button, a"));
    } else if (event.detail > 1 && beganOnControl) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  for (const type of ["mousedown", "click"]) addEventListener(type, guard, { capture: true });
}

export function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu === except;
}
