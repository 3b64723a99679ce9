// Prints each new report as a line of JSON, and misses none across restarts and outages. Needs Node 22.
//
//   npm install graphql-ws
//   BACKCHANNEL_URL=http://127.0.0.1:8400 BACKCHANNEL_KEY=READ_KEY node examples/subscriber.mjs cursor.txt
//
// The cursor is saved after a report is handled, so a crash between the two repeats that one report.

import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { createClient } from "graphql-ws";

const NOW = "{ feedbackList(first: 1) { streamCursor } }";
const REPORTS = `
  subscription ($after: String) {
    feedbackAdded(after: $after) { cursor feedback { id category severity toolName description } }
  }`;
const KEY_REFUSED = 4403;
const TRANSIENT_ERRORS = ["UNAVAILABLE", "RATE_LIMITED", "INTERNAL"];

const server = process.env.BACKCHANNEL_URL ?? "http://127.0.0.1:8400";
const cursorFile = process.argv[2] ?? "cursor.txt";

const client = createClient({
  url: `${server.replace(/^http/, "ws").replace(/\/$/, "")}/graphql`,
  connectionParams: { Authorization: `Bearer ${process.env.BACKCHANNEL_KEY}` },
  // The library's own retry would subscribe again with the cursor that we started from.
  retryAttempts: 0,
});

function handle(report) {
  console.log(JSON.stringify(report));
}

async function* results(query, variables) {
  for await (const { data, errors } of client.iterate({ query, variables })) {
    if (errors) throw errors;
    yield data;
  }
}

function save(cursor) {
  writeFileSync(`${cursorFile}.partial`, cursor);
  renameSync(`${cursorFile}.partial`, cursorFile);
}

async function follow() {
  if (!existsSync(cursorFile)) {
    // Mark the starting point, so that an outage before the first report leaves no gap either.
    for await (const { feedbackList } of results(NOW)) save(feedbackList.streamCursor);
  }
  for await (const { feedbackAdded } of results(REPORTS, { after: readFileSync(cursorFile, "utf8") })) {
    // A report that has been deleted since is null.
    if (feedbackAdded.feedback) handle(feedbackAdded.feedback);
    save(feedbackAdded.cursor);
  }
}

function stop(reason) {
  console.error(reason);
  process.exit(1);
}

for (;;) {
  try {
    await follow();
  } catch (failure) {
    if (failure.code === KEY_REFUSED) stop("BACKCHANNEL_KEY was refused.");
    const [error] = Array.isArray(failure) ? failure : [];
    // After CURSOR_EXPIRED, catch up with feedbackList and start again from its streamCursor.
    if (error && !TRANSIENT_ERRORS.includes(error.extensions?.code)) stop(`${error.extensions?.code}: ${error.message}`);
    console.error(`Reconnecting: ${(error ?? failure).message ?? failure.code}`);
  }
  await sleep(1000);
}
