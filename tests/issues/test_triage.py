import pytest

from tests.issues.helpers import (
    assert_equals_a_recount,
    error_of,
    grouped,
    issue,
    issue_of,
    issues,
    merge,
    rows,
    split,
    store,
    update,
)
from tests.issues.samples import NO_PRICE
from tests.support.servers import eventually


def history(project, report_id):
    query = "query($id: ID!) { feedback(id: $id) { history { by status } } }"
    return [(change["by"], change["status"]) for change in project.graphql(query, id=report_id)["feedback"]["history"]]


def events(project, report_id):
    query = f"SELECT kind FROM events WHERE project_id = %(project)s AND feedback_id = '{report_id}' ORDER BY seq"
    return [kind for (kind,) in rows(project, query)]


def wait_until_followed(project):
    eventually(lambda: not any(each["reports_following"] for each in project.http.get("/api/issues").json()["items"]))


def test_a_status_reaches_every_open_report_and_no_closed_one(project):
    ids = store(project, [{"description": f"Quote {number} is stale"} for number in range(1100)])
    issue_id = issue_of(project, ids[-1])
    project.http.patch(f"/api/feedback/{ids[0]}", json={"status": "dismissed"})

    assert update(project, issue_id, "status: ACKNOWLEDGED")["status"] == "ACKNOWLEDGED"
    wait_until_followed(project)
    update(project, issue_id, "status: RESOLVED")
    wait_until_followed(project)

    assert project.get("/summary")["by_status"] == {"new": 0, "acknowledged": 0, "resolved": 1099, "dismissed": 1}
    assert history(project, ids[-1]) == [("admin", "ACKNOWLEDGED"), ("admin", "RESOLVED")]
    assert events(project, ids[-1]) == ["added", "grouped", "updated", "updated"]


def test_omitted_fields_are_kept_and_blank_ones_cleared(project):
    _, issue_id = grouped(project, "The cache is stale\nand more besides")
    update(project, issue_id, 'title: "Stale cache", publicNote: "Refresh", resolvedInRelease: "1.4.2"')
    kept = update(project, issue_id, "status: ACKNOWLEDGED")
    assert (kept["title"], kept["publicNote"], kept["resolvedInRelease"]) == ("Stale cache", "Refresh", "1.4.2")
    cleared = update(project, issue_id, 'title: "", publicNote: null, resolvedInRelease: ""')
    assert (cleared["title"], cleared["publicNote"], cleared["resolvedInRelease"]) == ("The cache is stale", None, None)


def test_a_report_that_joins_a_dismissed_issue_is_dismissed(project):
    _, issue_id = grouped(project, "Market closed at 16:00")
    update(project, issue_id, "status: DISMISSED")
    later, joined = grouped(project, "Market closed at 13:00")
    assert (joined, project.report(later)["status"]) == (issue_id, "dismissed")
    assert history(project, later) == [("system", "DISMISSED")]
    assert events(project, later) == ["added", "grouped", "updated"]
    assert issue(project, issue_id)["status"] == "DISMISSED"


def test_a_merge_applies_to_old_ids_and_later_reports(project):
    _, a = grouped(project, "Cache 1 is stale", session_id="one", severity="low")
    moved, b = grouped(project, "Login 1 hangs", session_id="one", severity="high")
    _, c = grouped(project, "Disk 1 is full", session_id="two")
    update(project, b, 'publicNote: "Try again"')

    merge(project, b, c)
    merged = merge(project, a, b, a)

    assert (merged["id"], merged["count"], merged["sessionCount"], merged["severity"]) == (a, 3, 2, "HIGH")
    assert merged["publicNote"] == "Try again"
    assert issues(project) == [merged] == [issue(project, c)]
    assert project.get(issue_id=c)["total"] == 3
    assert events(project, moved) == ["added", "grouped", "grouped"]
    assert [grouped(project, text)[1] for text in ("Login 7 hangs", "Disk 9 is full")] == [a, a]
    assert update(project, c, 'title: "All one"')["id"] == a
    assert_equals_a_recount(project)


def test_a_large_merge_into_a_dismissed_issue_dismisses_every_report(project):
    _, survivor = grouped(project, "Noise")
    update(project, survivor, "status: DISMISSED")
    ids = store(project, [{"description": f"Retry {n} began", "session_id": f"s{n % 7}"} for n in range(1100)])
    project.http.post(
        "/api/issues/merge", json={"into": survivor, "ids": [issue_of(project, ids[-1])], "keep_open": False}
    )
    wait_until_followed(project)
    merged = issue(project, survivor)
    assert (merged["count"], merged["sessionCount"]) == (1101, 8)
    assert project.get(status="dismissed")["total"] == 1101
    assert_equals_a_recount(project)


def test_later_reports_follow_a_wording_that_was_split_off(project):
    (first, original), (reworded, same) = (grouped(project, text, **fields) for text, fields in NO_PRICE[:2])
    assert same == original

    new = split(project, first)

    assert (new["title"], new["count"]) == ("Quotes come back without a price", 1)
    assert issue(project, original)["title"] == "Quote price is missing"
    assert [grouped(project, text, **fields)[1] for text, fields in NO_PRICE[:2]] == [new["id"], original]
    assert grouped(project, "price is null", tool_name="get_quote")[1] == new["id"]
    assert issue_of(project, reworded) == original
    assert_equals_a_recount(project)


def test_later_reports_follow_the_value_that_set_split_reports_apart(project):
    def quote(ticker, age):
        return grouped(project, f"{ticker} is {age} minutes stale", ticker=ticker)

    (_, original), (first, _), (second, _), _ = quote("IBM", 5), quote("BHP", 6), quote("BHP", 7), quote("GNP", 8)
    new = split(project, first, second)["id"]
    assert [quote("BHP", 90)[1], quote("IBM", 6)[1], quote("SRG", 7)[1]] == [new, original, original]
    assert_equals_a_recount(project)


def tables_containing(project, text):
    tables = project.server.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    holds = "SELECT count(*) FROM {} t WHERE t::text ILIKE %s OR t::text LIKE %s"
    sought = [f"%{text}%", f"%{text.encode().hex()}%"]
    return {name for (name,) in tables if project.server.sql(holds.format(name), sought)[0][0]}


def test_a_deleted_reports_text_stays_in_no_table(project):
    secret = {"session_id": "zanzibar", "release": "zanzibar", "tool_name": "t", "severity": "high"}
    first, issue_id = grouped(project, "price is null for user zanzibar", **secret)
    second, _ = grouped(project, "price is null for user bo", problem_summary="No price in zanzibar", tool_name="t")
    kept, _ = grouped(project, "price is null for user ann", tool_name="t", severity="low")
    alone, other = grouped(project, "Flights to zanzibar are overbooked", tool_name="zanzibar")
    merge(project, issue_id, other)
    assert tables_containing(project, "zanzibar") == {
        "mcp_feedback",
        "feedback_search",
        "issues",
        "issue_tallies",
        "patterns",
    }

    for report_id in (first, second, alone):
        project.http.delete(f"/api/feedback/{report_id}")

    assert tables_containing(project, "zanzibar") == set()
    left = issue(project, issue_id)
    assert (left["title"], left["count"], left["severity"]) == ("price is null for user ann", 1, "LOW")
    assert_equals_a_recount(project)
    later, joined = grouped(project, "price is null for user cy", tool_name="t")
    assert joined == issue_id

    for report_id in (kept, later):
        project.http.delete(f"/api/feedback/{report_id}")
    for table in ("issues", "issue_tallies", "patterns", "pattern_keys", "pattern_members"):
        assert rows(project, f"SELECT * FROM {table} WHERE project_id = %(project)s") == [], table


def test_the_owners_title_outlives_the_first_report(project):
    first, issue_id = grouped(project, "Cache 1 is stale")
    grouped(project, "Cache 2 is stale")
    update(project, issue_id, 'title: "Mine"')
    project.http.delete(f"/api/feedback/{first}")
    assert issue(project, issue_id)["title"] == "Mine"


@pytest.mark.parametrize(
    ("operation", "scope", "expected"),
    [
        ('updateIssue(id: "nope", status: NEW)', "triage", ("NOT_FOUND", "id")),
        ('updateIssue(id: "{issue}", status: NEW)', "read", ("FORBIDDEN", None)),
        ('updateIssue(id: "{issue}", publicNote: "' + "x" * 2001 + '")', "triage", ("TOO_LARGE", "publicNote")),
        ('mergeIssues(into: "nope", ids: ["{issue}"])', "triage", ("NOT_FOUND", "into")),
        ('mergeIssues(into: "{issue}", ids: ["nope"])', "triage", ("NOT_FOUND", "ids")),
        ('mergeIssues(into: "{issue}", ids: [])', "triage", ("INVALID_INPUT", "ids")),
        ('mergeIssues(into: "{issue}", ids: ["{issue}"])', "read", ("FORBIDDEN", None)),
        ('splitIssue(feedbackIds: ["{report}", "nope"])', "triage", ("NOT_FOUND", "feedbackIds")),
        ('splitIssue(feedbackIds: ["{report}"])', "submit", ("FORBIDDEN", None)),
    ],
    ids=range(9),
)
def test_a_refused_change_changes_nothing(project, operation, scope, expected):
    report_id, issue_id = grouped(project, "Cache is stale")
    before = issues(project)
    query = f"mutation {{ {operation.format(issue=issue_id, report=report_id)} {{ id }} }}"
    assert error_of(project, query, scope) == expected
    assert issues(project) == before


def test_projects_share_no_issues(project, new_project):
    other = new_project(project.server)
    (_, ours), (theirs_report, theirs) = grouped(project, "Cache is stale"), grouped(other, "Cache is stale")
    assert ours != theirs
    assert issue(project, theirs) is None
    assert (
        error_of(project, f'mutation {{ mergeIssues(into: "{ours}", ids: ["{theirs}"]) {{ id }} }}')[0] == "NOT_FOUND"
    )
    assert error_of(project, f'mutation {{ splitIssue(feedbackIds: ["{theirs_report}"]) {{ id }} }}')[0] == "NOT_FOUND"
    assert other.graphql(f'{{ feedback(id: "{theirs_report}") {{ similar {{ id }} }} }}')["feedback"]["similar"] == []
