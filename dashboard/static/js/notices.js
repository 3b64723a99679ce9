// Notices, confirmation dialogs and the connection indicator. Notices stand in the dock: the latest one, and errors until they are closed.

import { currentPage, pageTo, pathTo } from "./paths.js";
import { stored } from "./storage.js";

const TOAST_MS = 6000;
const STATES = { live: "Live", reconnecting: "Reconnecting", ended: "Signed out" };

const toasts = () => document.getElementById("toasts");
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
// The notice that is showing, which the next page shows too.
const showing = stored(sessionStorage, "notice");

let expiry;
let failures = 0;

export const failuresSoFar = () => failures;

export function handleNotices() {
  const restore = () => {
    const [text, entry] = showing.get() ?? [];
    if (text) toast(text, entry);
    else closeToast();
    // Only an Undo follows the owner further than one page.
    if (!entry) showing.set(null);
  };
  restore();
  addEventListener("pageshow", ({ persisted }) => persisted && restore());
}

/** Replaces the latest notice. With the id of an `entry` of the undo history, it offers Undo and stays until it is closed. */
export function toast(text, entry = null) {
  closeToast();
  const shown = newToast(text, entry, closeToast);
  shown.id = "latest";
  if (entry) shown.lastChild.before(element("a", { className: "link", href: pageTo("/changes"), textContent: "All changes" }));
  else expiry = setTimeout(closeToast, TOAST_MS);
  toasts().append(shown);
  showing.set([text, entry]);
}

function closeToast() {
  clearTimeout(expiry);
  document.getElementById("latest")?.remove();
  showing.set(null);
}

/** Shows an error until the user closes it, and returns its element. It hides earlier errors until then. */
export function showFailure(text, entry = null) {
  failures += 1;
  for (const earlier of toasts().querySelectorAll(".failure")) if (earlier.firstChild.textContent === text) earlier.remove();
  const shown = newToast(text, entry, () => shown.remove());
  shown.classList.add("failure");
  shown.role = "alert";
  toasts().prepend(shown);
  return shown;
}

/** While this shows, it hides the latest notice, whose Undo is not for the change that is being saved. */
export function showSaving(isSaving) {
  document.getElementById("saving")?.remove();
  if (isSaving) toasts().append(Object.assign(newToast("Saving… The server has not answered yet."), { id: "saving" }));
}

function newToast(text, entry, close) {
  const shown = element("div", { className: "toast" });
  shown.append(element("span", { textContent: text }));
  if (entry) shown.appendChild(element("button", { textContent: "Undo", title: "Undo (z)" })).dataset.undoEntry = entry;
  if (close) shown.append(element("button", { className: "quiet", textContent: "×", ariaLabel: "Close", onclick: close }));
  return shown;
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

/** Asks a question, which is made of texts and elements. */
export function confirmed(...question) {
  const dialog = document.getElementById("confirm");
  if (dialog.open) return new Promise((resolve) => dialog.addEventListener("close", () => resolve(confirmed(...question)), { once: true }));
  document.getElementById("confirm-question").replaceChildren(...question);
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
