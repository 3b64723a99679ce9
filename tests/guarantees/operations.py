"""Every operation of every interface, and a project on which each of them succeeds."""

import json
from enum import Enum
from string import Template
from urllib.parse import urlencode
from uuid import uuid4

import httpx2
from graphql import get_named_type
from pydantic.alias_generators import to_camel

from backchannel.settings import Settings
from db.access.members import add_member
from domain.access.keys import Scope
from domain.access.people import Role
from domain.alerts.models import AlertType
from domain.feedback.breakdown import Dimension
from domain.feedback.models import Status
from domain.reputation.samples import FIRST_SAMPLE_AGENT
from mcp_bridge.endpoints import endpoints
from resolvers.billing.credits import grant_credits
from resolvers.reputation.tools import TOOLS as REPUTATION_TOOLS
from rest import reputation
from rest.routes import ENDPOINTS
from schema.common.internals import core_schema, strawberry_field
from schema.root import SCHEMA
from tests.alerts.receivers import add_rule
from tests.calls.samples import call
from tests.calls.samples import send as send_calls
from tests.graphql_api.clients import SSE, stream_cursor
from tests.issues.helpers import merge, suggest

SECRET = "for-the-owner-only"
BALANCE = 918_273_645_546
POLICY = Settings().policy()
REPORT = {"category": "observation", "description": "x"}
ISSUE, PAIR = {"id": "$issue"}, {"id": "$issue", "other": "$other_issue"}

# What a declared operation is called with, if it needs anything. `$name` is one of the owner's ids or cursors.
ARGUMENTS = {
    **{tool.name: {"agent_id": FIRST_SAMPLE_AGENT} for tool in REPUTATION_TOOLS},
    "compareToBaseline": {"agent_id": FIRST_SAMPLE_AGENT, "category": "trade"},
    "analyzeDispute": {"agent_id": FIRST_SAMPLE_AGENT, "feedback_index": 1},
    "get_diagnostics": {"include_feedback": True},
    "list_feedback": {"issue_id": "$issue"},
    "get_feedback": {"id": "$report"},
    "get_feedback_breakdown": {"by": Dimension.RELEASE},
    "update_feedback": {"id": "$report", "status": Status.RESOLVED},
    "bulk_update_feedback": {"ids": ["$report"], "status": Status.RESOLVED},
    "delete_feedback": {"id": "$report"},
    "get_feedback_history": {"id": "$report"},
    "list_similar_feedback": {"id": "$report"},
    "get_issue_breakdown": {"by": Dimension.RELEASE},
    "get_call_breakdown": {"by": Dimension.RELEASE},
    "get_agent_overview": {"agent_id": FIRST_SAMPLE_AGENT},
    "bulk_delete_feedback": {"ids": ["$report"]},
    "delete_comment": {"id": "0"},
    "erase_data": {"text": SECRET},
    "update_project": {"retention_days": 9000},
    "get_issue": ISSUE,
    "get_issue_trend": ISSUE,
    "get_issue_brief": ISSUE,
    "get_issue_details": ISSUE,
    "list_issue_activity": ISSUE,
    "list_similar_issues": ISSUE,
    "list_merged_issues": ISSUE,
    "update_issue": ISSUE | {"status": Status.DISMISSED},
    "bulk_update_issues": {"ids": ["$issue"], "assignee": "$member@example.org"},
    "comment_on_issue": ISSUE | {"text": "x"},
    "preview_merge": {"into": "$issue", "ids": ["$other_issue"]},
    "merge_issues": {"into": "$issue", "ids": ["$other_issue"]},
    "unmerge_issue": {"id": "$merged_issue"},
    "split_issue": {"feedback_ids": ["$report"]},
    "accept_merge_suggestion": PAIR,
    "reject_merge_suggestion": PAIR,
    "set_repository": {"url": "https://github.com/acme/shop"},
    "undo_change": {"id": "$change"},
    "compare_releases": {"base": "1", "head": "1"},
    "get_session_timeline": {"id": "s"},
    "delete_message": {"id": "$message"},
    "create_key": {"name": "x", "scopes": [Scope.ADMIN]},
    "recognize_keys": {"digests": ["0123456789abcdef"]},
    "update_key": {"id": "$key", "rate_limit": 5},
    "revoke_key": {"id": "$key"},
    "keep_key": {"id": "$key"},
    "invite_member": {"email": "new@example.org", "role": Role.ADMIN},
    "update_member": {"email": "$member@example.org", "role": Role.VIEWER},
    "remove_member": {"email": "$member@example.org"},
    "reset_person": {"email": "$member@example.org"},
    "remove_person": {"email": "$member@example.org"},
    "create_project": {"name": "1"},
    "rename_project": {"name": "1", "to": "1"},
    "delete_project": {"name": "1", "confirm": "1"},
    "set_alert_rule": {"name": "$rule", "types": [AlertType.RELEASE_WORSE]},
    "delete_alert_rule": {"name": "$rule"},
    "test_alert_rule": {"name": "$rule"},
    "buy_credits": {"amount": 5_000_000},
}


def arguments_of(operation):
    given = ARGUMENTS.get(operation.name, {})
    # A request that is refused as invalid would show nothing about access.
    operation.input.parse(given)
    return given


def literal(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{to_camel(name)}: {literal(each)}" for name, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    return value.name if isinstance(value, Enum) else json.dumps(value)


def plain_fields(kind):
    """Select all that can be read from a result without a further query."""
    fields = getattr(get_named_type(kind), "fields", {})
    plain = [
        f"{name} {plain_fields(each.type)}" for name, each in fields.items() if not strawberry_field(each).is_async
    ]
    return f"{{ {' '.join(plain)} }}" if plain else ""


def derived_fields():
    for root in (core_schema(SCHEMA).query_type, core_schema(SCHEMA).mutation_type):
        for name, field in root.fields.items():
            if operation := strawberry_field(field).metadata.get("operation"):
                arguments = f"({literal(given)[1:-1]})" if (given := arguments_of(operation)) else ""
                yield operation, f"{root.name.lower()} {{ {name}{arguments} {plain_fields(field.type)} }}"


def derived_routes():
    for endpoint in [*ENDPOINTS, *reputation.endpoints(POLICY)]:
        if operation := endpoint.operation:
            path = endpoint.path.format(**(given := arguments_of(operation)))
            rest = {name: value for name, value in given.items() if f"{{{name}}}" not in endpoint.path}
            query = f"?{urlencode(rest, safe='$')}" if endpoint.query else ""
            yield operation, (endpoint.method, path + query, rest if endpoint.body else None)


def derived_tools():
    for endpoint in endpoints(POLICY):
        for tool in endpoint.tools:
            if tool.operation:
                yield tool.operation, (endpoint.path, tool.name, arguments_of(tool.operation))


def with_scopes(derived):
    return [(" ".join(operation.scopes), request) for operation, request in derived]


# Each entry has the scopes that allow a request, and the request. Those that are listed here are written by hand.
GRAPHQL = [
    ("read", 'query { feedback(id: "$report") { description } }'),
    ("read", "query { feedbackList { nodes { description } } }"),
    ("read", 'query { feedbackList(before: "$page") { nodes { description } } }'),
    ("read", 'query { feedbackList(filter: {issueId: "$issue"}) { nodes { description } } }'),
    ("read", "query { messages { nodes { message } } }"),
    ("read", "query { issues { nodes { title } } }"),
    ("read", 'query { issues(sort: RECENT_SESSIONS_DESC, filter: {not: {release: "0"}}) { nodes { title } } }'),
    ("read", 'query { node(id: "$report") { ... on Feedback { description } } }'),
    ("read", 'query { node(id: "$issue") { ... on Issue { title } } }'),
    ("read", 'query { node(id: "$message") { ... on Message { message } } }'),
    ("read", "subscription { toolHealth { toolName } }"),
    ("read", 'subscription { feedbackAdded(after: "$stream") { feedback { description } } }'),
    ("read", 'subscription { feedbackChanged(after: "$stream") { feedback { description } } }'),
    ("read", "subscription { feedbackSummary { oldestUnresolved } }"),
    ("read", 'subscription { issueEvents(after: "$stream") { issue { title activity { text } } } }'),
    ("submit", 'mutation { submitFeedback(input: {category: OBSERVATION, description: "x"}) { id } }'),
    ("triage", 'mutation { bulkUpdateFeedback(filter: {status: NEW}, upTo: "$latest", status: RESOLVED) { updated } }'),
    ("triage", 'mutation { bulkUpdateIssues(filter: {status: NEW}, upTo: "$latest", status: RESOLVED) { updated } }'),
    *with_scopes(derived_fields()),
]
REST = [
    *(("submit", ("POST", f"{prefix}/feedback", REPORT)) for prefix in ("/api", "/api/v1")),
    *(("submit", ("POST", f"{prefix}/feedback/batch", {"reports": [REPORT]})) for prefix in ("/api", "/api/v1")),
    ("submit", ("POST", "/api/calls", {"calls": []})),
    ("submit", ("POST", "/v1/traces", {})),
    *with_scopes(derived_routes()),
]
MCP = [("submit", ("/mcp", "submit_feedback", REPORT)), *with_scopes(derived_tools())]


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


async def _add_member(ctx, email):
    async with ctx.db.transaction() as session:
        await add_member(session, ctx.project_id, email, Role.TRIAGER, SECRET)


def populate(project):
    """Give the project one of everything, and put the secret in all that could leak."""
    stream = stream_cursor(project)
    # The keys make new issues each time, for the benchmark, which calls this again and again.
    unique = uuid4().hex
    reports = [project.submit(SECRET, tool_name=tool, problem_key=tool + unique) for tool in ("a", "a", "b", "c")]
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
    project.ids["member"] = member = uuid4().hex
    project.server.sql(
        "INSERT INTO people (id, email) VALUES (gen_random_uuid(), %s)", [email := f"{member}@example.org"]
    )
    project.run(lambda ctx: _add_member(ctx, email))
    add_rule(
        project, f"{project.server.url}/nowhere", name="rule", types=["issue.escalated"], filter={"search": SECRET}
    )
    project.ids |= {"rule": "rule"}
    project.private_values = [SECRET, str(BALANCE), project.name, project.report(reports[0])["created_at"]]
    return project
