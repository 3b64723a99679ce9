// Fetches the current page again and patches the DOM to match. All HTML is rendered by the server.

import { fetchText } from "../graphql.js";
import { showStale, signedOut } from "../notices.js";
import { pathTo } from "../paths.js";
import { morph } from "./morph.js";

const MIN_PAUSE_MS = 400;
// One stalled fetch, or one that the computer slept through, must not stop updates for minutes.
const MAX_PAUSE_MS = 10_000;
const RETRY_MS = 3000;
// The pause after a fetch is this multiple of its duration, so that a slow page cannot keep the server busy.
const PAUSE_FACTOR = 4;

let pending = false;
let running = false;
let suspended = false;
let isOutdated = false;
let skipPause = () => {};
let nextRead = Promise.withResolvers();
let apply = (fresh, update) => update();

/** Sets the function that applies updates. It gets the new document, and an `update` that takes `morph`'s options. */
export function setUpdateHandler(handler) {
  apply = handler;
}

/** Schedules a refresh, and returns its promise. Overlapping calls are coalesced. `now` skips the pause, for the user's own actions. */
export function refresh({ now = false } = {}) {
  const { promise } = nextRead;
  pending = true;
  if (now) skipPause();
  if (!running) run();
  return promise;
}

/** Call this after a change. A read that is under way may lack the change, and would seem to revert it. */
export function outdateRead() {
  isOutdated = true;
}

export function suspendUpdates(suspend) {
  suspended = suspend;
  if (pending) refresh();
}

export async function readDocument(url) {
  const { response, text } = await fetchText(url);
  if (response.redirected && new URL(response.url).pathname === pathTo("/login")) {
    signedOut();
    throw new Error("You are signed out.");
  }
  const fresh = new DOMParser().parseFromString(text, "text/html");
  if (!response.ok) throw new Error(fresh.getElementById("problem")?.textContent ?? `The server answered ${response.status}.`);
  return Object.assign(fresh, { redirectedTo: response.redirected && response.url });
}

async function run() {
  running = true;
  while (pending && !suspended && !document.hidden) {
    pending = false;
    const skipped = new Promise((resolve) => (skipPause = resolve));
    const { resolve: finished } = nextRead;
    nextRead = Promise.withResolvers();
    const pause = await readAndShow();
    finished();
    await Promise.race([skipped, new Promise((resolve) => setTimeout(resolve, pause))]);
  }
  running = false;
}

async function readAndShow() {
  const started = performance.now();
  isOutdated = false;
  try {
    const fresh = await readDocument(location.href);
    if (isOutdated) return suspended ? 0 : readAndShow();
    await apply(fresh, (options) => {
      // A page of a list that has been emptied leads to another, and so does an issue that has been merged away.
      if (fresh.redirectedTo && !options?.skip) history.replaceState(null, "", fresh.redirectedTo);
      const focused = document.activeElement;
      for (const part of ["title", "h1", "#page"]) morph(document.querySelector(part), fresh.querySelector(part), options);
      document.dispatchEvent(new CustomEvent("pagechange", { detail: { focused } }));
    });
    showStale(null);
    return Math.min(MAX_PAUSE_MS, Math.max(MIN_PAUSE_MS, PAUSE_FACTOR * (performance.now() - started)));
  } catch (error) {
    showStale(error.message);
    pending = true;
    return RETRY_MS;
  }
}

document.addEventListener("visibilitychange", () => pending && refresh());
