"""Every operation of every interface, and a project on which each of them succeeds."""

import json
from string import Template

import httpx2

from domain.access.keys import Scope
from resolvers.billing.credits import grant_credits
from resolvers.reputation.tools import TOOLS as REPUTATION_TOOLS
from tests.calls.samples import call
from tests.calls.samples import send as send_calls
from tests.graphql_api.clients import SSE, stream_cursor
from tests.issues.helpers import merge, suggest

SECRET = "for-the-owner-only"
BALANCE = 918_273_645_546
ANY_KEY = " ".join(Scope)
EXTRA = {"compareToBaseline": {"category": "trade"}, "analyzeDispute": {"feedbackIndex": 1}}
REPUTATION = {tool.name: {"agentId": 1} | EXTRA.get(tool.name, {}) for tool in REPUTATION_TOOLS}
REPORT = {"category": "observation", "description": "x"}

# Each entry has the scopes that allow an operation, and the operation. `$name` is one of the owner's ids or cursors.
GRAPHQL = [
    (ANY_KEY, "query { viewer { project } }"),
    ("admin", "query { keys { name } }"),
    ("read", 'query { feedback(id: "$report") { description } }'),
    ("read", "query { feedbackList { nodes { description } } }"),
    ("read", 'query { feedbackList(before: "$page") { nodes { description } } }'),
    ("read", 'query { feedbackList(filter: {issueId: "$issue"}) { nodes { description } } }'),
    ("read", "query { feedbackSummary { oldestUnresolved } }"),
    ("read", "query { feedbackTrend { count } }"),
    ("read", "query { feedbackBreakdown(by: RELEASE) { value } }"),
    ("read", "query { toolHealth { toolName } }"),
    ("read", 'query { compareReleases(base: "1", head: "2") { toolName } }'),
    ("read", 'query { sessionTimeline(id: "s") { nodes { call { toolName } } } }'),
    ("read", "subscription { toolHealth { toolName } }"),
    ("read", "query { messages { nodes { message } } }"),
    ("read", 'query { issue(id: "$issue") { title } }'),
    ("read", "query { issues { nodes { title } } }"),
    ("read", 'query { issues(sort: RECENT_SESSIONS_DESC, filter: {not: {release: "0"}}) { nodes { title } } }'),
    ("read", 'query { node(id: "$report") { ... on Feedback { description } } }'),
    ("read", 'query { node(id: "$issue") { ... on Issue { title } } }'),
    ("read", 'query { node(id: "$message") { ... on Message { message } } }'),
    ("read", "query { mergeSuggestions { issue { title } } }"),
    ("read", "query { repository { url } }"),
    ("read", "query { recentChanges { by } }"),
    ("query", "query { billing { balance } }"),
    ("query", "query { usage { tool cost } }"),
    ("admin", "query { ledger { nodes { balance } } }"),
    ("read", 'subscription { feedbackAdded(after: "$stream") { feedback { description } } }'),
    ("read", 'subscription { feedbackChanged(after: "$stream") { feedback { description } } }'),
    ("read", "subscription { feedbackSummary { oldestUnresolved } }"),
    ("read", 'subscription { issueEvents(after: "$stream") { issue { title activity { text } } } }'),
    ("triage", 'mutation { commentOnIssue(id: "$issue", text: "x") { title } }'),
    ("submit", 'mutation { submitFeedback(input: {category: OBSERVATION, description: "x"}) { id } }'),
    ("triage", 'mutation { updateFeedback(id: "$report", status: RESOLVED) { description } }'),
    ("triage", 'mutation { bulkUpdateFeedback(ids: ["$report"], status: RESOLVED) { updated } }'),
    ("triage", 'mutation { bulkUpdateFeedback(filter: {status: NEW}, upTo: "$latest", status: RESOLVED) { updated } }'),
    ("triage", 'mutation { updateIssue(id: "$issue", status: DISMISSED) { title } }'),
    ("triage", 'mutation { bulkUpdateIssues(ids: ["$issue"], assignee: "x") { updated } }'),
    ("triage", 'mutation { bulkUpdateIssues(filter: {status: NEW}, upTo: "$latest", assignee: "x") { updated } }'),
    ("triage", 'mutation { mergeIssues(into: "$issue", ids: ["$other_issue"]) { title } }'),
    ("triage", 'mutation { splitIssue(feedbackIds: ["$report"]) { title } }'),
    ("triage", 'mutation { unmergeIssue(id: "$merged_issue") { title } }'),
    ("triage", 'mutation { acceptMergeSuggestion(id: "$issue", other: "$other_issue") { title } }'),
    ("triage", 'mutation { rejectMergeSuggestion(id: "$issue", other: "$other_issue") }'),
    ("triage", 'mutation { undoChange(id: "$change") { restored } }'),
    ("admin", 'mutation { createKey(name: "x", scopes: [ADMIN]) { secret } }'),
    ("admin", 'mutation { updateKey(id: "$key", rateLimit: 5) { name } }'),
    ("admin", 'mutation { revokeKey(id: "$key") }'),
    ("admin", "mutation { buyCredits(amount: 5000000) { url } }"),
    ("admin", "mutation { subscribeByCard { url } }"),
    ("admin", "mutation { cancelSubscription }"),
    ("admin", "mutation { cancelSubscription }"),
    ("admin", 'mutation { deleteMessage(id: "$message") }'),
    ("admin", 'mutation { setRepository(url: "https://github.com/acme/shop") { url } }'),
    ("admin", 'mutation { deleteFeedback(id: "$report") }'),
    *(
        (
            "query",
            f"query {{ {name}({', '.join(f'{n}: {json.dumps(v)}' for n, v in given.items())}) {{ __typename }} }}",
        )
        for name, given in REPUTATION.items()
    ),
]
REST = [
    *(
        (scopes, (method, prefix + path, body))
        for prefix in ("/api/feedback", "/api/v1/feedback")
        for scopes, method, path, body in [
            ("submit", "POST", "", REPORT),
            ("submit", "POST", "/batch", {"reports": [REPORT]}),
            ("read", "GET", "", None),
            ("read", "GET", "/summary", None),
            ("read", "GET", "/breakdown?by=release", None),
            ("read", "GET", "/$report", None),
            ("triage", "PATCH", "/$report", {"status": "resolved"}),
            ("triage", "PATCH", "/bulk", {"ids": ["$report"], "status": "resolved"}),
            ("admin", "DELETE", "/$report", None),
        ]
    ),
    *(
        (scopes, (method, prefix + path, body))
        for prefix in ("/api/issues", "/api/v1/issues")
        for scopes, method, path, body in [
            *(("read", "GET", path, None) for path in ("", "/suggestions", "/$issue")),
            *(("read", "GET", f"/$issue/{part}", None) for part in ("brief", "activity", "similar", "merged")),
            ("triage", "PATCH", "/$issue", {"status": "dismissed"}),
            ("triage", "PATCH", "/bulk", {"ids": ["$issue"], "assignee": "x"}),
            ("triage", "POST", "/$issue/comments", {"text": "x"}),
            ("triage", "POST", "/merge", {"into": "$issue", "ids": ["$other_issue"]}),
            ("triage", "POST", "/$merged_issue/unmerge", None),
            ("triage", "POST", "/split", {"feedback_ids": ["$report"]}),
            ("triage", "POST", "/suggestions/accept", {"id": "$issue", "other": "$other_issue"}),
            ("triage", "POST", "/suggestions/reject", {"id": "$issue", "other": "$other_issue"}),
        ]
    ),
    *(("read", ("GET", f"{prefix}/changes", None)) for prefix in ("/api", "/api/v1")),
    *(("triage", ("POST", f"{prefix}/changes/$change/undo", None)) for prefix in ("/api", "/api/v1")),
    ("submit", ("POST", "/api/calls", {"calls": []})),
    ("read", ("GET", "/api/calls/health", None)),
    ("read", ("GET", "/api/calls/compare?base=1&head=2", None)),
    ("read", ("GET", "/api/calls/timeline?id=s", None)),
    ("submit", ("POST", "/v1/traces", {})),
    ("submit read", ("GET", "/api/diagnostics?include_feedback=true", None)),
    *(("query", ("POST", f"/api/v1/query/{name}", given)) for name, given in REPUTATION.items()),
]
MCP = [
    ("submit", ("/mcp", "submit_feedback", REPORT)),
    ("submit read", ("/mcp", "get_diagnostics", {"include_feedback": True})),
    ("read", ("/mcp", "list_feedback", {"issue_id": "$issue"})),
    ("read", ("/mcp", "get_feedback", {"id": "$report"})),
    ("read", ("/mcp", "get_feedback_summary", {})),
    ("read", ("/mcp", "get_feedback_breakdown", {"by": "release"})),
    ("read", ("/mcp", "get_tool_health", {})),
    ("read", ("/mcp", "compare_releases", {"base": "1", "head": "2"})),
    ("read", ("/mcp", "get_session_timeline", {"id": "s"})),
    ("read", ("/mcp", "list_messages", {})),
    ("read", ("/mcp", "list_issues", {})),
    ("read", ("/mcp", "get_issue", {"id": "$issue"})),
    ("triage", ("/mcp", "update_feedback", {"id": "$report", "status": "resolved"})),
    ("triage", ("/mcp", "bulk_update_feedback", {"ids": ["$report"], "status": "resolved"})),
    ("triage", ("/mcp", "update_issue", {"id": "$issue", "status": "dismissed"})),
    ("triage", ("/mcp", "bulk_update_issues", {"ids": ["$issue"], "assignee": "x"})),
    ("triage", ("/mcp", "comment_on_issue", {"id": "$issue", "text": "x"})),
    ("read", ("/mcp", "list_merge_suggestions", {})),
    ("triage", ("/mcp", "reject_merge_suggestion", {"id": "$issue", "other": "$other_issue"})),
    ("triage", ("/mcp", "merge_issues", {"into": "$issue", "ids": ["$other_issue"]})),
    ("triage", ("/mcp", "unmerge_issue", {"id": "$merged_issue"})),
    ("triage", ("/mcp", "split_issue", {"feedback_ids": ["$report"]})),
    ("read", ("/mcp", "list_changes", {})),
    ("triage", ("/mcp", "undo_change", {"id": "$change"})),
    ("admin", ("/mcp", "delete_feedback", {"id": "$report"})),
    *(("query", ("/mcp/reputation", name, given)) for name, given in REPUTATION.items()),
]


def over_graphql(client, query):
    if not query.startswith("subscription"):
        return client.post("/graphql", json={"query": query}).text
    with client.stream("POST", "/graphql", json={"query": query}, headers={"Accept": SSE}, timeout=2) as response:
        try:
            return next(line for line in response.iter_lines() if "{" in line)
        except httpx2.ReadTimeout:
            return "an open stream with no events"


def over_rest(client, operation):
    method, path, body = operation
    return client.request(method, path, json=body).text


def over_mcp(client, operation):
    path, name, arguments = operation
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    return client.post(path, json=message, headers={"Accept": "application/json, text/event-stream"}).text


INTERFACES = {"graphql": (over_graphql, GRAPHQL), "rest": (over_rest, REST), "mcp": (over_mcp, MCP)}


def with_ids(operation, project):
    return json.loads(Template(json.dumps(operation)).substitute(project.ids))


def populate(project):
    """Give the project one of everything, and put the secret in all that could leak."""
    stream = stream_cursor(project)
    reports = [project.submit(SECRET, tool_name=tool) for tool in ("a", "a", "b", "c")]
    issue, _, other_issue, merged_issue = (project.grouped(id)["issue_id"] for id in reports)
    merge(project, issue, merged_issue)
    suggest(project, (issue, other_issue, 0.5))
    send_calls(project, [call(SECRET, release="1", session_id="s")])
    [(message,)] = project.server.sql(
        "INSERT INTO messages (project_id, id, message) VALUES (%s, gen_random_uuid(), %s) RETURNING id",
        [project.id, SECRET],
    )
    made = project.graphql(
        f"""mutation ($issue: ID!) {{
            createKey(name: "{SECRET}", scopes: [READ]) {{ key {{ id }} }}
            updateIssue(id: $issue, publicNote: "{SECRET}") {{ id }}
            commentOnIssue(id: $issue, text: "{SECRET}") {{ id }}
        }}""",
        issue=issue,
    )
    project.run(lambda ctx: grant_credits(ctx.services, project.name, BALANCE))
    page = project.graphql("{ feedbackList { pageInfo { endCursor } } }")["feedbackList"]["pageInfo"]["endCursor"]
    project.ids = {"report": reports[0], "issue": issue, "other_issue": other_issue, "message": message}
    project.ids |= {"key": made["createKey"]["key"]["id"], "merged_issue": merged_issue, "page": page, "stream": stream}
    change = project.http.patch("/api/feedback/bulk", json={"ids": reports, "resolution_notes": SECRET}).json()
    project.ids |= {"change": change["change_id"], "latest": stream_cursor(project)}
    project.private_values = [SECRET, str(BALANCE), project.name, project.report(reports[0])["created_at"]]
    return project
