import { useQuery } from "@apollo/client/react";

import { ReportEventsDocument, type ReportEventsSubscription, ReportsDocument, type ReportsQuery } from "./generated";
import { List } from "./List";
import { useEvents } from "./useEvents";

type Edges = ReportsQuery["feedbackList"]["edges"];

/** Only additions and deletions change the list. The cache applies an update to its report by itself. */
function apply(edges: Edges, { kind, feedback, feedbackId }: ReportEventsSubscription["event"]): Edges {
  if (!feedback) return edges.filter(({ node }) => node.id !== feedbackId);
  return kind === "ADDED" ? [{ __typename: "FeedbackEdge", cursor: "", node: feedback }, ...edges] : edges;
}

export function Reports({ onExpired }: { onExpired: () => void }) {
  const { client, data, error, loading, fetchMore } = useQuery(ReportsDocument);
  const list = data?.feedbackList;
  const failure = useEvents(ReportEventsDocument, {
    from: list?.streamCursor,
    paused: loading,
    onExpired,
    onEvent(event) {
      client.cache.updateQuery(
        { query: ReportsDocument },
        (old) => old && { feedbackList: { ...old.feedbackList, edges: apply(old.feedbackList.edges, event) } },
      );
    },
  });

  return (
    <List name="Reports" error={error ?? failure} loading={loading} pageInfo={list?.pageInfo} fetchMore={fetchMore}>
      {list?.edges.map(({ node }) => (
        <li key={node.id}>
          <p>{node.description}</p>
          <small>{[node.status, node.severity, node.toolName].filter(Boolean).join(" · ")}</small>
        </li>
      ))}
    </List>
  );
}
