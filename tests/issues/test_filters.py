"""Filters, sorts and pages of issues, through each interface and in streams."""

from base64 import urlsafe_b64encode
from datetime import UTC, datetime, timedelta

import pytest

from db.feedback.write import insert_reports
from domain.common.identifiers import new_id
from domain.feedback.intake import NewReport, Submission
from tests.graphql_api.clients import MODERN, events, first_error, post, subscribe
from tests.issues.helpers import assert_equals_a_recount, issue_of, merge, update
from tests.support.mcp import connect
from tests.support.projects import Project

LIST = """query($filter: IssueFilter, $sort: IssueSort! = LAST_SEEN_DESC, $first: Int, $after: String, $last: Int,
    $before: String
) {
    issues(filter: $filter, sort: $sort, first: $first, after: $after, last: $last, before: $before) {
        edges { cursor node { toolName recentSessionCount } }
        pageInfo { hasNextPage hasPreviousPage startCursor endCursor } totalCount streamCursor
    }
}"""
EVENTS = """subscription($filter: IssueFilter, $after: String) {
    issueEvents(filter: $filter, after: $after) { kind issue { toolName } }
}"""
# Each tool has one issue. A report is its age in days, its session, its client and other fields.
REPORTS = {
    "a": [(30, f"s{n}", "cursor", {"release": "1", "severity": "high"}) for n in range(4)] + [(0, "s0", "zed", {})],
    "b": [(days, "s1", "zed", {"release": "2", "problem_symptom": "slow"}) for days in (3, 2, 1)]
    + [(1, "s2", "zed", {"release": "1"})],
    "c": [(20, "s1", "cursor", {"category": "tool_error", "problem_symptom": "failed", "severity": "low"})] * 2,
    "d": [(10, "s1", "cursor", {"severity": "high"})],
}


def ago(days):
    return datetime.now(UTC) - timedelta(days=days)


def fill(project):
    """Store `REPORTS`, and return each tool's report ids and issue."""
    made = {
        tool: [
            NewReport(
                new_id(),
                Submission.parse(
                    {"category": "observation", "description": tool, "tool_name": tool, "problem_key": tool, **fields}
                ),
                session_id,
                client,
                [],
                created_at=ago(days),
            )
            for days, session_id, client, fields in reports
        ]
        for tool, reports in REPORTS.items()
    }

    async def work(ctx):
        async with ctx.db.session() as session:
            await insert_reports(session, project.id, [report for reports in made.values() for report in reports])

    project.run(work)
    ids = {tool: [report.id for report in reports] for tool, reports in made.items()}
    return ids, {tool: issue_of(project, its_ids[-1]) for tool, its_ids in ids.items()}


@pytest.fixture(scope="module")
def filled(server):
    project = Project(server)
    _, issues = fill(project)
    update(project, issues["a"], 'assignee: "ann"')
    update(project, issues["b"], 'assignee: "bo"')
    project.cursor = page(project)["streamCursor"]
    for tool in "abcd":
        update(project, issues[tool], 'publicNote: "x"')
    yield project
    project.http.close()


def page(project, **variables):
    return project.graphql(LIST, **variables)["issues"]


def tools(found):
    return "".join(edge["node"]["toolName"] for edge in found["edges"])


@pytest.mark.parametrize(
    ("filter", "expected"),
    [
        ({"release": "1"}, "ab"),
        ({"release": "1", "clientType": "cursor"}, "a"),
        ({"category": "TOOL_ERROR"}, "c"),
        ({"symptom": ["SLOW", "FAILED"]}, "bc"),
        ({"severity": ["LOW", "MEDIUM"]}, "bc"),
        ({"assignee": "bo"}, "b"),
        ({"assigned": False}, "cd"),
        ({"toolNames": ["d", "a"]}, "ad"),
        ({"since": 15}, "abd"),
        ({"before": 15}, "ac"),
        ({"since": 25, "before": 5}, "cd"),
        ({"firstSeenSince": 15}, "bd"),
        ({"lastSeenBefore": 15}, "c"),
        ({"not": {"assignee": "ann"}}, "bcd"),
        ({"not": {"release": "1", "minSeverity": "HIGH"}}, "bcd"),
        ({"not": [{"clientType": "zed"}, {"search": "d"}]}, "c"),
    ],
)
def test_a_list_and_a_stream_select_the_same_issues(filled, filter, expected):
    filter = {name: ago(value).isoformat() if type(value) is int else value for name, value in filter.items()}
    found = page(filled, filter=filter)
    assert (sorted(tools(found)), found["totalCount"]) == (list(expected), len(expected))
    with subscribe(filled, MODERN, EVENTS, filter=filter, after=filled.cursor) as results:
        assert [event["issue"]["toolName"] for event in events(results, len(expected))] == list(expected)


def test_a_tools_issues_include_those_first_reported_with_a_clients_prefix(project):
    for tool in ("mcp__shop__quote", "quote", "mcp__shop__requote"):
        project.grouped(project.submit("It timed out", tool_name=tool))

    for filter in ({"toolName": "quote"}, {"toolNames": ["quote"]}, {"toolName": "mcp__shop__quote"}):
        assert tools(page(project, filter=filter)) == "mcp__shop__quote"
    assert tools(page(project, filter={"not": {"toolName": "quote"}})) == "mcp__shop__requote"


@pytest.mark.parametrize(
    ("sort", "expected"),
    [
        ("LAST_SEEN_DESC", "abdc"),
        ("COUNT_DESC", "abcd"),
        ("SEVERITY_DESC", "adbc"),
        ("RECENT_SESSIONS_DESC", "badc"),
    ],
)
def test_each_sort_pages_both_ways(filled, sort, expected):
    first = page(filled, sort=sort, first=3)
    rest = page(filled, sort=sort, first=3, after=first["pageInfo"]["endCursor"])
    last = page(filled, sort=sort, last=3)
    start = page(filled, sort=sort, last=3, before=last["pageInfo"]["startCursor"])
    between = page(filled, sort=sort, after=first["edges"][0]["cursor"], before=rest["edges"][0]["cursor"])

    assert [tools(first) + tools(rest), tools(start) + tools(last)] == [expected] * 2
    assert tools(between) == expected[1:3]
    more = [
        (each["pageInfo"]["hasPreviousPage"], each["pageInfo"]["hasNextPage"]) for each in (first, rest, start, last)
    ]
    assert more == [(False, True), (True, False)] * 2


def test_rest_and_mcp_take_the_same_filters_and_sorts(filled):
    parameters = {"tool_names": "a,b,c", "not.symptom": "failed", "sort": "recent_sessions_desc"}
    over_rest = filled.http.get("/api/v1/issues", params=parameters).json()
    with connect(filled.server.url + "/mcp", filled.keys["read"]) as agent:
        over_mcp = agent.call("list_issues", sort="recent_sessions_desc", release="1", **{"not": {"tool_name": "c"}})
    for found in (over_rest, over_mcp):
        assert ([item["tool_name"] for item in found["items"]], found["total"]) == (["b", "a"], 2)


def test_a_cursor_keeps_its_released_form_and_belongs_to_one_list(filled):
    released = urlsafe_b64encode(f"count_desc:{filled.id}:3:0".encode()).decode()
    assert tools(page(filled, sort="COUNT_DESC", after=released)) == "cd"

    reports = filled.graphql("{ feedbackList(sort: SEVERITY_DESC) { pageInfo { endCursor } } }")["feedbackList"]
    too_large = urlsafe_b64encode(f"last_seen_desc:{filled.id}:{2**62}:0".encode()).decode()
    for sort, cursor in (("SEVERITY_DESC", reports["pageInfo"]["endCursor"]), ("LAST_SEEN_DESC", too_large)):
        assert first_error(post(filled, LIST, sort=sort, before=cursor)) == ("INVALID_INPUT", "before")


def test_an_empty_page_hands_over_to_the_stream(project):
    empty = page(project)
    assert (empty["edges"], empty["totalCount"]) == ([], 0)
    project.submit(tool_name="a")
    with subscribe(project, MODERN, EVENTS, after=empty["streamCursor"]) as results:
        assert events(results, 1) == [{"kind": "CREATED", "issue": {"toolName": "a"}}]


def test_recent_sessions_count_once_through_deletions_and_merges(project):
    def recent():
        assert_equals_a_recount(project)
        return {edge["node"]["toolName"]: edge["node"]["recentSessionCount"] for edge in page(project)["edges"]}

    reports, issues = fill(project)
    assert recent() == {"a": 1, "b": 2, "c": 0, "d": 0}
    for report in (reports["a"][-1], reports["b"][2]):
        project.http.delete(f"/api/feedback/{report}").raise_for_status()
    assert recent() == {"a": 0, "b": 2, "c": 0, "d": 0}
    merge(project, issues["a"], issues["b"], issues["c"])
    assert recent() == {"a": 2, "d": 0}
