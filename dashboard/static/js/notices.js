// Toasts, error notices, confirmation dialogs and the connection indicator.

import { currentPage, pathTo } from "./paths.js";

const TOAST_MS = 3500;
const STATES = { live: "Live", reconnecting: "Reconnecting", ended: "Signed out" };

export function toast(text) {
  const shown = addToast(text);
  setTimeout(() => shown.remove(), TOAST_MS);
}

/** Shows an error until the user closes it, and returns its element. */
export function showFailure(text) {
  const shown = addToast(text);
  shown.classList.add("failure");
  shown.role = "alert";
  const close = Object.assign(document.createElement("button"), { textContent: "Close", onclick: () => shown.remove() });
  shown.append(close);
  return shown;
}

function addToast(text) {
  const toasts = document.getElementById("toasts");
  for (const earlier of [...toasts.children]) {
    if (!earlier.matches(".failure") || earlier.firstChild.nodeValue === text) earlier.remove();
  }
  return toasts.appendChild(Object.assign(document.createElement("div"), { className: "toast", textContent: text }));
}

export function showStale(reason) {
  const banner = document.getElementById("stale");
  const text = reason ? `This page is not up to date. ${reason}` : "";
  if (banner.textContent !== text) banner.textContent = text;
  banner.hidden = !reason;
}

export function showConnection(state) {
  const indicator = document.getElementById("connection");
  indicator.dataset.state = state;
  indicator.textContent = STATES[state];
}

export function confirmed(question) {
  const dialog = document.getElementById("confirm");
  dialog.querySelector("p").textContent = question;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

/** Goes to the sign-in page, unless that would lose a draft. */
export function signedOut() {
  const drafting = [...document.querySelectorAll("textarea")].some((field) => field.value !== field.defaultValue);
  if (drafting) showStale("You are signed out.");
  else location.assign(pathTo(`/login?${new URLSearchParams({ next: currentPage() })}`));
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
