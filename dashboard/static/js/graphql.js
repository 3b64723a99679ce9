// Sends requests, authenticated by the project's session cookie. None waits for ever.

import { graphqlPath } from "./paths.js";

export const TIMEOUT_MS = 30_000;

/** Returns a response and its text. The error for a lost answer has `isUnanswered`: the request may have had its effect. */
export async function fetchText(url, options = {}, timeout = TIMEOUT_MS) {
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(), timeout);
  try {
    const response = await fetch(url, { ...options, signal: controller.signal });
    return { response, text: await response.text() };
  } catch {
    throw unanswered(controller.signal.aborted ? "The server has not answered in time." : "The server cannot be reached.");
  } finally {
    clearTimeout(timer);
  }
}

/** Returns the value of the operation's one field. An error has the `extensions` that the server gave it. */
export async function request(query, variables, timeout) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ query, variables }) };
  const { response, text } = await fetchText(graphqlPath, options, timeout);
  if (!response.headers.get("Content-Type")?.includes("json")) throw unanswered(`The server answered ${response.status}.`);
  const { data, errors: [problem] = [], error } = JSON.parse(text);
  if (problem?.extensions?.code === "UNAUTHENTICATED") throw new Error("You are signed out.");
  if (problem) throw Object.assign(new Error(problem.message), problem.extensions);
  if (!response.ok) throw new Error(error ?? `The server answered ${response.status}.`);
  return Object.values(data)[0];
}

const unanswered = (message) => Object.assign(new Error(message), { isUnanswered: true });
