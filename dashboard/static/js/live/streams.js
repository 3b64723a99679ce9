// Refreshes the page on subscription events. `data-follows` names the subscriptions and their variables.

import { showConnection, showFailure, signedOut } from "../notices.js";
import { environment } from "../paths.js";
import { refresh } from "./refresh.js";
import { Socket } from "./socket.js";

const SUBSCRIPTIONS = {
  reports: `subscription($filter: FeedbackFilter, $after: String) {
    feedbackChanged(filter: $filter, after: $after) { cursor kind }
  }`,
  issues: "subscription { issueEvents { issueId } }",
  health: "subscription($filter: CallFilter) { toolHealth(filter: $filter) { calls reports } }",
  summary: "subscription($filter: FeedbackFilter) { feedbackSummary(filter: $filter) { unresolvedHigh total byStatus { count } } }",
};
// Reconnecting fixes these errors, so only the connection indicator shows them.
const TRANSIENT_ERRORS = new Set([undefined, "UNAVAILABLE", "UNAUTHENTICATED", "RATE_LIMITED", "CURSOR_EXPIRED"]);

export function followStreams(follows, onEvent) {
  // A stream that resumes from a cursor replays missed events. Without a cursor, the page is refreshed on reconnect.
  let gapless = Object.entries(follows).every(([name, { after }]) => after || name === "summary");
  // The protocol doesn't acknowledge subscriptions. The summary is sent last and answers at once, so it confirms them all.
  let subscribing = false;
  const socket = new Socket((state) => {
    subscribing = state === "open";
    if (!subscribing) showConnection(state);
    if (state === "ended") signedOut();
  });
  const { summary: _, ...others } = follows;
  const summary = environment ? { filter: { environment } } : {};

  for (const [name, variables] of Object.entries({ ...others, summary })) {
    socket.subscribe({
      query: SUBSCRIPTIONS[name],
      variables,
      onData(event) {
        if (event.cursor) variables.after = event.cursor;
        if (name === "summary") showUrgent(event.unresolvedHigh);
        if (name === "summary" && subscribing) {
          subscribing = false;
          showConnection("live");
          if (!gapless) refresh();
        }
        if (name in follows) {
          onEvent(event);
          refresh();
        }
      },
      onError(error) {
        const code = error?.extensions?.code;
        if (code === "CURSOR_EXPIRED") {
          delete variables.after;
          gapless = false;
        }
        if (!TRANSIENT_ERRORS.has(code)) showFailure(`Live updates failed. ${error.message}`);
      },
    });
  }
  socket.open();
  addEventListener("pagehide", () => socket.close());
  addEventListener("pageshow", ({ persisted }) => persisted && socket.open());
}

function showUrgent(count) {
  const badge = document.getElementById("urgent");
  if (!badge) return;
  badge.textContent = count.toLocaleString("en", { notation: "compact" });
  badge.hidden = !count;
}
