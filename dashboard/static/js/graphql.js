// Sends queries and mutations, authenticated by the session cookie.

import { graphqlPath } from "./paths.js";

export async function request(query, variables = {}) {
  const response = await fetch(graphqlPath, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ query, variables }),
  }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  const result = await response.json().catch(() => ({}));
  const problem = result.errors?.[0];
  if (problem?.extensions?.code === "UNAUTHENTICATED") throw new Error("You are signed out.");
  if (problem || !response.ok) throw new Error(problem?.message ?? result.error ?? `The server answered ${response.status}.`);
  return result.data;
}
