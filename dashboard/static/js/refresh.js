// Fetches the current page again and patches the DOM to match. All HTML is rendered by the server.

import { morph } from "./morph.js";
import { showStale, signedOut } from "./notices.js";
import { pathTo } from "./paths.js";

const MIN_PAUSE_MS = 400;
const RETRY_MS = 3000;
// The pause after a fetch is this multiple of its duration, so that a slow page cannot keep the server busy.
const PAUSE_FACTOR = 4;

let pending = false;
let running = false;
let suspended = false;
let skipPause = () => {};
let apply = (fresh, update) => update();

/** Sets the function that applies updates. It gets the new document, and an `update` that takes `morph`'s options. */
export function setUpdateHandler(handler) {
  apply = handler;
}

/** Schedules a refresh; overlapping calls are coalesced. `now` skips the pause, for the user's own actions. */
export function refresh({ now = false } = {}) {
  pending = true;
  if (now) skipPause();
  if (!running) run();
}

export function suspendUpdates(suspend) {
  suspended = suspend;
  if (pending) refresh();
}

export async function readDocument(url) {
  const response = await fetch(url).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.redirected && new URL(response.url).pathname === pathTo("/login")) {
    signedOut();
    throw new Error("You are signed out.");
  }
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) throw new Error(fresh.getElementById("problem")?.textContent ?? `The server answered ${response.status}.`);
  return fresh;
}

async function run() {
  running = true;
  while (pending && !suspended && !document.hidden) {
    pending = false;
    const skipped = new Promise((resolve) => (skipPause = resolve));
    const pause = await readAndShow();
    await Promise.race([skipped, new Promise((resolve) => setTimeout(resolve, pause))]);
  }
  running = false;
}

async function readAndShow() {
  const started = performance.now();
  try {
    const fresh = await readDocument(location.href);
    await apply(fresh, (options) => {
      for (const part of ["title", "h1", "#page"]) morph(document.querySelector(part), fresh.querySelector(part), options);
    });
    showStale(null);
    return Math.max(MIN_PAUSE_MS, PAUSE_FACTOR * (performance.now() - started));
  } catch (error) {
    showStale(error.message);
    pending = true;
    return RETRY_MS;
  }
}

document.addEventListener("visibilitychange", () => pending && refresh());
