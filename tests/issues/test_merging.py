import pytest

from db.issues import merges
from domain.issues.models import IssueId
from resolvers.issues import merging
from tests.issues.helpers import (
    ISSUE,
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
    suggest,
    suggestions,
    update,
)
from tests.support.mcp import connect
from tests.support.servers import eventually

TEXTS = ["Cache 1 is stale", "Login 1 hangs", "Disk 1 is full", "Export 1 lost its header"]


def begin(project, count):
    """Return the ids of unrelated issues, oldest first."""
    reports = [{"description": text, "tool_name": f"tool{n}"} for n, text in enumerate(TEXTS[:count])]
    return [issue_of(project, id) for id in store(project, reports)]


def repeat(project, number):
    return grouped(project, TEXTS[number].replace("1", "77"), tool_name=f"tool{number}")


def unmerge(project, issue_id):
    return project.graphql(f'mutation {{ unmergeIssue(id: "{issue_id}") {{ {ISSUE} }} }}')["unmergeIssue"]


def answer(project, verb, one, other):
    selection = "{ id status }" if verb == "accept" else ""
    [result] = project.graphql(
        f'mutation {{ {verb}MergeSuggestion(id: "{one}", other: "{other}") {selection} }}'
    ).values()
    return result


def rule(project, report_id):
    return project.graphql(f'{{ feedback(id: "{report_id}") {{ grouping {{ rule }} }} }}')["feedback"]["grouping"][
        "rule"
    ]


def test_suggestions_come_best_first_and_leave_when_an_issue_closes(project):
    a, b, c, d = begin(project, 4)
    update(project, a, "status: DISMISSED")
    suggest(project, (b, c, 0.4), (c, b, 0.5), (d, c, 0.7), (b, a, 0.9), (a, a, 1))
    assert suggestions(project) == [(b, a, 0.9), (d, c, 0.7), (c, b, 0.5)]

    update(project, d, "status: RESOLVED")
    assert suggestions(project) == [(b, a, 0.9), (c, b, 0.5)]
    update(project, b, "status: DISMISSED")
    assert suggestions(project) == []


def test_an_accepted_suggestion_stays_open_and_cannot_be_accepted_once_it_has_changed(project):
    a, b, c = begin(project, 3)
    update(project, a, "status: DISMISSED")
    suggest(project, (b, a, 0.9), (c, b, 0.5))

    assert answer(project, "accept", a, b) == {"id": a, "status": "NEW"}

    assert project.get(issue_id=a, status="new")["total"] == 1
    assert (
        error_of(project, f'mutation {{ acceptMergeSuggestion(id: "{c}", other: "{b}") {{ id }} }}')[0] == "NOT_FOUND"
    )
    assert suggestions(project) == [(c, a, 0.5)]


def test_a_rejected_pair_never_returns(project):
    a, b, c, d = begin(project, 4)
    suggest(project, (b, a, 0.9), (d, c, 0.8), (c, a, 0.7))
    assert [answer(project, "reject", a, b), answer(project, "reject", b, a)] == [True, False]
    suggest(project, (b, a, 1))
    assert suggestions(project) == [(d, c, 0.8), (c, a, 0.7)]

    merge(project, c, a)
    merge(project, d, b)
    assert suggestions(project) == []

    unmerge(project, a)
    suggest(project, (a, d, 1))
    assert suggestions(project) == [(d, c, 0.8), (c, a, 0.7)]

    new = split(project, repeat(project, 2)[0])["id"]
    suggest(project, (new, c, 1))
    assert suggestions(project) == [(d, c, 0.8), (c, a, 0.7)]


def test_undoing_a_suggested_merge_brings_back_every_suggestion_as_it_was(project):
    a, b, c, d = begin(project, 4)
    suggest(project, (b, a, 0.9), (c, b, 0.8), (d, b, 0.7), (d, a, 0.2))
    before = suggestions(project)
    answer(project, "accept", a, b)
    assert suggestions(project) == [(c, a, 0.8), (d, a, 0.2)]
    unmerge(project, b)
    assert suggestions(project) == before


@pytest.mark.parametrize(("release", "regressed"), [("1.0.0", False), ("2.0.0", True)])
def test_a_merge_is_a_regression_only_if_a_report_would_have_been_one(project, release, regressed):
    [a] = begin(project, 1)
    fixed = update(project, a, 'status: RESOLVED, resolvedInRelease: "2.0.0"')
    _, b = grouped(project, TEXTS[1], release=release)
    assert [merge(project, a, b)[name] for name in ("status", "regressed")] == ["NEW", regressed]
    unmerge(project, b)
    assert issue(project, a) == fixed


@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
def test_a_survivor_inherits_the_others_fields_and_gives_back_all_but_what_the_owner_has_changed(project, order):
    ids = a, b, c = begin(project, 3)
    for id, fields in zip(ids, ["", 'publicNote: "Retry"', 'assignee: "cy"'], strict=True):
        links = f'links: ["https://example.com/{id}"]'
        update(project, id, f'status: RESOLVED, resolvedInRelease: "{ids.index(id) + 1}.0", {links} {fields}')

    def fields_of(id):
        found = project.http.get(f"/api/issues/{id}").json()
        return (
            found["resolved_in_release"],
            found["assignee"],
            found["public_note"],
            [link[-36:] for link in found["links"]],
        )

    merge(project, a, b)
    merge(project, a, c)
    assert fields_of(a) == ("3.0", "cy", "Retry", [a, b, c])
    update(project, a, 'publicNote: "Mine"')
    unmerge(project, ids[order[0]])
    assert fields_of(a) == (("3.0", "cy", "Mine", [a, c]) if order[0] == 1 else ("2.0", None, "Mine", [a, b]))
    unmerge(project, ids[order[1]])
    assert list(map(fields_of, ids)) == [
        ("1.0", None, "Mine", [a]),
        ("2.0", None, "Retry", [b]),
        ("3.0", "cy", None, [c]),
    ]


def test_splitting_off_all_the_reports_of_a_merged_issue_brings_it_back(project):
    a, b, c = begin(project, 3)
    repeat(project, 1)
    update(project, b, 'title: "Mine"')
    theirs, before = [report["id"] for report in project.get(issue_id=b)["items"]], issue(project, b)
    merge(project, a, b, c)
    assert split(project, *theirs) == issue(project, b) == before
    assert issue(project, c)["count"] == 2
    assert_equals_a_recount(project)


def test_an_unmerge_brings_back_both_issues_as_they_were(project):
    a, b = begin(project, 2)
    report, _ = repeat(project, 1)
    update(project, a, "status: DISMISSED")
    update(project, b, 'status: ACKNOWLEDGED, title: "Mine", publicNote: "Retry", resolvedInRelease: "2"')
    before = issues(project)
    merged = project.http.post("/api/issues/merge", json={"into": a, "ids": [b], "keep_open": False}).json()
    assert merged["public_note"] == "Retry"
    assert (project.report(report)["status"], rule(project, report)) == ("dismissed", "merged")
    listed = project.graphql(f'{{ issue(id: "{a}") {{ merged {{ id title rule }} }} }}')["issue"]["merged"]
    assert listed == [{"id": b, "title": "Mine", "rule": "merged"}]

    assert unmerge(project, b) in before

    assert issues(project) == before
    assert (project.report(report)["status"], rule(project, report)) == ("acknowledged", "same_template")
    assert [repeat(project, number)[1] for number in (0, 1)] == [a, b]
    assert error_of(project, f'mutation {{ unmergeIssue(id: "{b}") {{ id }} }}') == ("INVALID_INPUT", "id")
    assert_equals_a_recount(project)


@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
def test_a_chain_of_merges_is_undone_in_either_order(project, order):
    ids = a, b, c = begin(project, 3)
    update(project, c, 'publicNote: "Free some space"')
    before = issues(project)
    merge(project, b, c)
    merge(project, a, b)

    assert unmerge(project, ids[order[0]])["count"] == (2 if order[0] == 1 else 1)
    unmerge(project, ids[order[1]])

    assert issues(project) == before
    assert_equals_a_recount(project)


def test_reports_that_came_during_a_merge_return_with_their_issue(project):
    [a] = begin(project, 1)
    problem = {
        "tool_name": "get_quote",
        "problem_summary": "Price is null",
        "problem_symptom": "missing",
        "problem_subject": "price",
    }
    _, b = grouped(project, "price is null", **problem)
    merge(project, a, b)
    later = [grouped(project, text, **problem) for text in ("price is null", "The price came back empty")]
    assert {issue_id for _, issue_id in later} == {a}

    assert unmerge(project, b)["count"] == 3
    assert_equals_a_recount(project)


def test_an_issue_with_no_report_left_cannot_return(project):
    [a], (report, b) = begin(project, 1), repeat(project, 1)
    merge(project, a, b)
    project.http.delete(f"/api/feedback/{report}")
    assert error_of(project, f'mutation {{ unmergeIssue(id: "{b}") {{ id }} }}') == ("INVALID_INPUT", "id")
    assert issue(project, b)["id"] == a


def test_an_interrupted_unmerge_is_finished(project, monkeypatch):
    a, b = begin(project, 2)
    first = project.get(issue_id=b)["items"][0]["id"]
    later = [repeat(project, 1)[0] for _ in range(4)]
    merge(project, a, b)

    async def crash(*_):
        raise InterruptedError

    monkeypatch.setattr(merges, "CHUNK_SIZE", 2)
    monkeypatch.setattr(merging, "apply_pending_changes", crash)
    with pytest.raises(InterruptedError):
        project.run(lambda ctx: merging.unmerge_issue(ctx, IssueId(id=b)))
    # Retention may empty the issue before the rest have returned.
    for report in (first, later[0]):
        project.http.delete(f"/api/feedback/{report}")

    eventually(lambda: not project.http.get(f"/api/issues/{b}").json()["reports_following"])

    assert [issue_of(project, id) for id in later[1:]] == [b] * 3
    assert issue(project, b)["title"] == "Login 77 hangs"
    assert rows(project, "SELECT * FROM issue_merges WHERE project_id = %(project)s") == []
    assert_equals_a_recount(project)


def test_a_merge_can_stay_open(project):
    a, b = begin(project, 2)
    update(project, a, "status: RESOLVED")
    update(project, b, "status: ACKNOWLEDGED")
    merged = project.graphql(f'mutation {{ mergeIssues(into: "{a}", ids: ["{b}"], keepOpen: true) {{ status }} }}')
    assert merged["mergeIssues"]["status"] == "ACKNOWLEDGED"
    assert sorted(report["status"] for report in project.get()["items"]) == ["acknowledged", "resolved"]


def test_a_split_takes_a_filter_of_more_than_one_chunk(project):
    def quote(number, ticker):
        return {"description": f"{ticker} is {number} minutes stale", "ticker": ticker}

    ids = store(project, [quote(n, "BHP" if n % 100 else "IBM") for n in range(1100)])
    original = issue_of(project, ids[-1])

    new = project.graphql(f'mutation {{ splitIssue(filter: {{issueId: "{original}", ticker: "BHP"}}) {{ id count }} }}')

    assert (new["splitIssue"]["count"], issue(project, original)["count"]) == (1089, 11)
    later = [grouped(project, **quote(5000, ticker))[1] for ticker in ("BHP", "IBM")]
    assert later == [new["splitIssue"]["id"], original]
    assert len(rows(project, "SELECT id FROM patterns WHERE project_id = %(project)s")) == 2
    assert_equals_a_recount(project)


def test_a_split_that_takes_every_report_keeps_the_issue(project):
    (first, a), (second, b), (third, _) = repeat(project, 0), repeat(project, 1), repeat(project, 1)
    before = update(project, a, 'publicNote: "Refresh"')
    assert split(project, first) == before

    assert [split(project, first, second)[name] for name in ("id", "count", "publicNote")] == [a, 2, "Refresh"]
    assert split(project, first, second, third)["count"] == 3
    assert issue(project, b)["id"] == a
    assert_equals_a_recount(project)


@pytest.mark.parametrize("arguments", ['filter: {ticker: " "}', 'filter: {ticker: "none"}', "feedbackIds: null"])
def test_a_split_of_nothing_or_of_everything_by_mistake_is_refused(project, arguments):
    begin(project, 2)
    assert error_of(project, f"mutation {{ splitIssue({arguments}) {{ id }} }}")[0] == "INVALID_INPUT"


def test_a_coding_agent_clears_the_queue_over_mcp(project):
    a, b, c = begin(project, 3)
    update(project, a, "status: DISMISSED")
    suggest(project, (b, a, 0.9), (c, b, 0.5))
    with connect(f"{project.server.url}/mcp", project.keys["triage"]) as agent:
        best = agent.call("list_merge_suggestions")["items"][0]
        assert (best["issue"]["title"], best["other"]["id"], best["score"]) == (TEXTS[1], a, 0.9)
        assert agent.call("reject_merge_suggestion", id=c, other=b) == {"rejected": True}
        assert agent.call("merge_issues", into=a, ids=[b])["status"] == "new"
        assert agent.call("list_merge_suggestions")["items"] == []
        assert [each["title"] for each in agent.call("get_issue", id=a)["merged"]] == [TEXTS[1]]
        assert agent.call("unmerge_issue", id=b)["title"] == TEXTS[1]
        assert agent.refusal("split_issue", filter={"tool": "tool1", "status": "new"}).code == "INVALID_INPUT"
        assert agent.call("split_issue", filter='{"tool_name": "tool1"}')["id"] == b


def test_a_preview_is_the_survivor_that_the_merge_then_gives(project):
    a, b, c = begin(project, 3)
    update(project, a, "status: DISMISSED")
    update(project, b, 'publicNote: "Older", assignee: "Ann"')
    update(project, c, 'publicNote: "Newer", links: ["https://example.org/1"]')

    preview = project.http.get("/api/issues/merge", params={"into": a, "ids": f"{b},{c}"}).json()

    assert (preview["status"], preview["count"], preview["public_note"]) == ("new", 3, "Newer")
    assert len(issues(project)) == 3
    merged = project.http.post("/api/issues/merge", json={"into": a, "ids": [b, c]}).json()
    assert preview == {name: merged[name] for name in preview}
