// Toasts, error notices, confirmation dialogs and the connection indicator.

import { currentPage, pathTo } from "./paths.js";

const TOAST_MS = 3500;
const UNDO_MS = 20_000;
const MAX_TOASTS = 3;
const STATES = { live: "Live", reconnecting: "Reconnecting", ended: "Signed out" };

const toasts = () => document.getElementById("toasts");
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

/** Shows a notice for a while, or for longer and with a button if there is an `undo` function. */
export function toast(text, undo) {
  const shown = addToast(text, undo);
  for (const earlier of [...toasts().querySelectorAll(".toast:not(.failure, #saving)")].slice(0, -MAX_TOASTS)) earlier.remove();
  if (undo) addClose(shown);
  const expire = () => (shown.matches(":hover, :focus-within") ? setTimeout(expire, TOAST_MS) : shown.remove());
  setTimeout(expire, undo ? UNDO_MS : TOAST_MS);
}

/** Shows an error until the user closes it, and returns its element. */
export function showFailure(text, undo) {
  for (const earlier of toasts().querySelectorAll(".failure")) if (earlier.firstChild.textContent === text) earlier.remove();
  const shown = addToast(text, undo);
  shown.classList.add("failure");
  shown.role = "alert";
  addClose(shown);
  return shown;
}

export function showSaving(isSaving) {
  document.getElementById("saving")?.remove();
  if (isSaving) addToast("Saving… The server has not answered yet.").id = "saving";
}

/** Presses the newest Undo that is on offer. */
export function undoLatest() {
  [...toasts().querySelectorAll(".undo")].at(-1)?.click();
}

function addToast(text, undo) {
  const shown = toasts().appendChild(element("div", { className: "toast" }));
  shown.append(element("span", { textContent: text }));
  const onclick = () => {
    shown.remove();
    undo();
  };
  if (undo) shown.append(element("button", { className: "undo", textContent: "Undo", title: "Undo (z)", onclick }));
  return shown;
}

function addClose(shown) {
  shown.append(element("button", { className: "quiet", textContent: "×", ariaLabel: "Close", onclick: () => shown.remove() }));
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

/** Asks a question, which is text or an element. */
export function confirmed(question) {
  const dialog = document.getElementById("confirm");
  if (dialog.open) return new Promise((resolve) => dialog.addEventListener("close", () => resolve(confirmed(question)), { once: true }));
  document.getElementById("confirm-question").replaceChildren(question);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}

/** Calls `listener` with the query string when a form that signs out is sent. */
export function onSignOut(listener) {
  document.addEventListener("submit", ({ target }) => {
    const { pathname, search } = new URL(target.getAttribute("action") ?? "", location.href);
    if (pathname === pathTo("/logout")) listener(search);
  });
}

let isSigningOut = false;
onSignOut(() => (isSigningOut = true));
addEventListener("pagehide", () => (isSigningOut = false));

/** Goes to the sign-in page, unless that would interrupt the writing of a note, or the answer to signing out. */
export function signedOut() {
  if (isSigningOut) return;
  if (document.querySelector("[data-unsaved]")) showStale("You are signed out.");
  else location.assign(pathTo(`/login?${new URLSearchParams({ next: currentPage() })}`));
}

export const quoted = (text, most = 60) => `“${text.length > most ? `${text.slice(0, most).toWellFormed()}…` : text}”`;
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
