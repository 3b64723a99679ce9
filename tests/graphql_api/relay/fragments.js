// The documents of a Relay app. relay-compiler reads this file, and app.mjs runs what it generates.

graphql`
  fragment fragments_issues on Query
  @argumentDefinitions(first: { type: "Int" }, after: { type: "String" }, last: { type: "Int" }, before: { type: "String" })
  @refetchable(queryName: "IssuesQuery") {
    issues(first: $first, after: $after, last: $last, before: $before, sort: COUNT_DESC) @connection(key: "app_issues") {
      streamCursor
      edges { node { id ...fragments_issue } }
    }
  }
`;

graphql`
  fragment fragments_reports on Query
  @argumentDefinitions(first: { type: "Int" }, after: { type: "String" }, last: { type: "Int" }, before: { type: "String" })
  @refetchable(queryName: "ReportsQuery") {
    feedbackList(first: $first, after: $after, last: $last, before: $before) @connection(key: "app_feedbackList") {
      edges { node { id ...fragments_report } }
    }
  }
`;

graphql`
  fragment fragments_issueReports on Issue
  @argumentDefinitions(first: { type: "Int" }, after: { type: "String" }, last: { type: "Int" }, before: { type: "String" })
  @refetchable(queryName: "IssueReportsQuery") {
    feedback(first: $first, after: $after, last: $last, before: $before) @connection(key: "app_feedback") {
      edges { node { id } }
    }
  }
`;

graphql`
  fragment fragments_messages on Query
  @argumentDefinitions(first: { type: "Int" }, after: { type: "String" }, last: { type: "Int" }, before: { type: "String" })
  @refetchable(queryName: "MessagesQuery") {
    messages(first: $first, after: $after, last: $last, before: $before) @connection(key: "app_messages") {
      edges { node { id ...fragments_message } }
    }
  }
`;

graphql`
  fragment fragments_timeline on Query
  @argumentDefinitions(first: { type: "Int" }, after: { type: "String" }, last: { type: "Int" }, before: { type: "String" })
  @refetchable(queryName: "TimelineQuery") {
    sessionTimeline(id: "s", first: $first, after: $after, last: $last, before: $before) @connection(key: "app_sessionTimeline") {
      edges { node { feedback { id } } }
    }
  }
`;

graphql`
  fragment fragments_ledger on Query
  @argumentDefinitions(first: { type: "Int" }, after: { type: "String" }, last: { type: "Int" }, before: { type: "String" })
  @refetchable(queryName: "LedgerQuery") {
    ledger(first: $first, after: $after, last: $last, before: $before) @connection(key: "app_ledger") {
      edges { node { seq } }
    }
  }
`;

graphql`
  fragment fragments_issue on Issue @refetchable(queryName: "IssueQuery") { toolName }
`;

graphql`
  fragment fragments_report on Feedback @refetchable(queryName: "ReportQuery") { description }
`;

graphql`
  fragment fragments_message on Message @refetchable(queryName: "MessageQuery") { message }
`;
