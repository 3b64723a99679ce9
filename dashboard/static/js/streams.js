// Keeps the page live. `data-follows` names its subscriptions, each with its variables.

import { showConnection, showFailure, signedOut } from "./notices.js";
import { refresh } from "./refresh.js";
import { Socket } from "./socket.js";

const SUBSCRIPTIONS = {
  reports: `subscription($filter: FeedbackFilter, $after: String) {
    feedbackChanged(filter: $filter, after: $after) { cursor kind }
  }`,
  issues: "subscription { issueChanged { id } }",
  summary: "subscription { feedbackSummary { unresolvedHigh total byStatus { count } } }",
};
// Connecting again mends these, and the indicator shows that meanwhile.
const PASSING = new Set([undefined, "UNAVAILABLE", "UNAUTHENTICATED", "RATE_LIMITED", "CURSOR_EXPIRED"]);

export function followStreams(follows, onEvent) {
  // A stream that resumes from a cursor tells of all that was missed. After any other gap, the page is read again.
  let gapless = Object.entries(follows).every(([name, { after }]) => after || name === "summary");
  // No message says that a subscription has begun. The summary is asked for last and answers at once, so it stands for all.
  let beginning = false;
  const socket = new Socket((state) => {
    beginning = state === "open";
    if (!beginning) showConnection(state);
    if (state === "ended") signedOut();
  });
  const { summary = {}, ...others } = follows;

  for (const [name, variables] of Object.entries({ ...others, summary })) {
    socket.subscribe({
      query: SUBSCRIPTIONS[name],
      variables,
      onData(event) {
        if (event.cursor) variables.after = event.cursor;
        if (name === "summary") showUrgent(event.unresolvedHigh);
        if (name === "summary" && beginning) {
          beginning = false;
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
        if (!PASSING.has(code)) showFailure(`Live updates failed. ${error.message}`);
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
