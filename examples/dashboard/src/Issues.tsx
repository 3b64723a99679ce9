import { useMutation, useQuery } from "@apollo/client/react";

import {
  IssueEventsDocument,
  type IssueEventsSubscription,
  type IssueRowFragment,
  IssuesDocument,
  type IssuesQuery,
  ResolveIssueDocument,
} from "./generated";
import { List } from "./List";
import { useEvents } from "./useEvents";

type Edges = IssuesQuery["issues"]["edges"];

/** An event of any kind can bring an issue in: one that gains a report moves up from the pages not yet loaded. */
function apply(edges: Edges, { issue, issueId }: IssueEventsSubscription["event"]): Edges {
  const others = edges.filter(({ node }) => node.id !== issueId);
  if (!issue) return others;
  return others.length < edges.length ? edges : [{ __typename: "IssueEdge", cursor: "", node: issue }, ...edges];
}

/** A later page may hold an issue that an event has already brought in. */
function newestFirst(edges: Edges): IssueRowFragment[] {
  const distinct = new Map(edges.map(({ node }) => [node.id, node]));
  return [...distinct.values()].sort((a, b) => Date.parse(b.lastSeen) - Date.parse(a.lastSeen));
}

export function Issues({ onExpired }: { onExpired: () => void }) {
  const { client, data, error, loading, fetchMore } = useQuery(IssuesDocument);
  const [resolve, { error: refusal }] = useMutation(ResolveIssueDocument, { errorPolicy: "all" });
  const list = data?.issues;
  const failure = useEvents(IssueEventsDocument, {
    from: list?.streamCursor,
    paused: loading,
    onExpired,
    onEvent(event) {
      client.cache.updateQuery(
        { query: IssuesDocument },
        (old) => old && { issues: { ...old.issues, edges: apply(old.issues.edges, event) } },
      );
    },
  });

  return (
    <List
      name="Issues"
      error={error ?? failure ?? refusal}
      loading={loading}
      pageInfo={list?.pageInfo}
      fetchMore={fetchMore}
    >
      {newestFirst(list?.edges ?? []).map(({ id, title, status, severity, count }) => (
        <li key={id}>
          {status !== "RESOLVED" && <button onClick={() => void resolve({ variables: { id } })}>Resolve</button>}
          <p>{title}</p>
          <small>
            {status} · {severity} · {count} {count === 1 ? "report" : "reports"}
          </small>
        </li>
      ))}
    </List>
  );
}
