// Reads the page again and shows what changed. Everything is rendered by the server, in one place.

import { morph } from "./morph.js";
import { showStale, signedOut } from "./notices.js";

const LEAST_PAUSE_MS = 400;
const RETRY_MS = 3000;
// The pause after a read is this many times the read's length, so a slow page never keeps the server busy.
const REST = 4;

let wanted = false;
let running = false;
let suspended = false;
let hurry = () => {};
let apply = (fresh, update) => update();

/** Lets a list decide how much to take. It is given the fresh document, and a function of `morph`'s options. */
export function superviseUpdates(supervisor) {
  apply = supervisor;
}

/** Any number of calls come to one read at a time. After the reader's own action, `now` skips the pause. */
export function refresh({ now = false } = {}) {
  wanted = true;
  if (now) hurry();
  if (!running) run();
}

export function suspendUpdates(suspend) {
  suspended = suspend;
  if (wanted) refresh();
}

export async function readDocument(url) {
  const response = await fetch(url).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.redirected && new URL(response.url).pathname === "/login") {
    signedOut();
    throw new Error("You are signed out.");
  }
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) throw new Error(fresh.getElementById("problem")?.textContent ?? `The server answered ${response.status}.`);
  return fresh;
}

async function run() {
  running = true;
  while (wanted && !suspended && !document.hidden) {
    wanted = false;
    const hurried = new Promise((resolve) => (hurry = resolve));
    const pause = await readAndShow();
    await Promise.race([hurried, new Promise((resolve) => setTimeout(resolve, pause))]);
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
    return Math.max(LEAST_PAUSE_MS, REST * (performance.now() - started));
  } catch (error) {
    showStale(error.message);
    wanted = true;
    return RETRY_MS;
  }
}

document.addEventListener("visibilitychange", () => wanted && refresh());
