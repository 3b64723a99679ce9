"""A list matches what its filter says, and refuses a filter that it does not have."""

import pytest

from tests.support.mcp import connect

LISTS = {
    "/api/feedback": "list_feedback",
    "/api/feedback/summary": "get_feedback_summary",
    "/api/feedback/breakdown": "get_feedback_breakdown",
    "/api/issues": "list_issues",
    "/api/issues/suggestions": "list_merge_suggestions",
    "/api/changes": "list_changes",
    "/api/calls/health": "get_tool_health",
    "/api/calls/compare": "compare_releases",
    "/api/calls/timeline": "get_session_timeline",
}


def test_every_list_refuses_an_unknown_filter(project):
    with connect(f"{project.server.url}/mcp", project.keys["read"]) as agent:
        for path, tool in LISTS.items():
            for name in ("serverity", "tool", "colour"):
                answer = project.http.get(path, params={name: "high"})
                assert (answer.status_code, answer.json()["field"]) == (400, name), path
                assert f"no filter or option '{name}'" in agent.refusal(tool, **{name: "high"}).text
    assert "Did you mean severity?" in project.http.get("/api/feedback?serverity=high").json()["error"]
    assert "min_severity, category" in project.http.get("/api/feedback?colour=red").json()["error"]


def test_a_list_that_has_no_filters_refuses_one(project):
    for path in ("/api/members", "/api/keys", "/api/alert-rules", "/api/projects"):
        answer = project.http.get(path, params={"project": "shop"})
        assert answer.json()["error"] == "There is no filter or option 'project'. This takes none.", path


def test_issues_are_found_by_a_problem_key(project):
    keyed = project.grouped(project.submit("no such tool", problem_key="unknown", failure_kind="invalid_call"))
    other = project.grouped(project.submit("the price is old"))

    def found(name):
        return [issue["id"] for issue in project.http.get("/api/issues", params={name: "unknown"}).json()["items"]]

    assert (found("problem_key"), found("not.problem_key")) == ([keyed["issue_id"]], [other["issue_id"]])


@pytest.fixture
def matching(project):
    """Returns the descriptions of the reports that a filter matches, on which every interface must agree."""
    with connect(f"{project.server.url}/mcp", project.keys["read"]) as agent:

        def match(in_graphql, **filter):
            page = project.get(**filter)
            found = [report["description"] for report in page["items"]]
            query = f"{{ feedbackList(filter: {{ {in_graphql} }}) {{ nodes {{ description }} }} }}"
            assert [node["description"] for node in project.graphql(query)["feedbackList"]["nodes"]] == found
            assert [report["description"] for report in agent.call("list_feedback", **filter)["items"]] == found
            assert page["total"] == len(found)
            return found[::-1]

        yield match


def test_symptom_and_problem_key(project, matching):
    project.submit("a", problem_symptom="stale", problem_key="k1")
    project.submit("b", problem_symptom="slow", problem_key="k2")
    project.submit("c")

    assert matching("symptom: STALE", symptom="stale") == ["a"]
    assert matching("symptom: [STALE, SLOW]", symptom="stale,slow") == ["a", "b"]
    assert matching('problemKey: "k2"', problem_key="k2") == ["b"]
    assert matching("not: { symptom: STALE }", **{"not": '{"symptom": "stale"}'}) == ["b", "c"]


def test_a_tool_matches_with_a_clients_prefix(project, matching):
    names = ["quote", "mcp__shop__quote", "mcp__my_bank__quote", "requote", "mcp__shop__requote", "mcp__quote", "other"]
    plain, shop, bank, *rest = names
    for name in names:
        project.submit(name, tool_name=name)

    assert matching('toolName: "quote"', tool_name="quote") == [plain, shop, bank]
    assert matching(f'toolName: "{shop}"', tool_name=shop) == [shop]
    assert matching('toolNames: ["quote", "other"]', tool_names="quote,other") == [plain, shop, bank, "other"]
    assert matching(f'toolNames: ["{shop}", "other"]', tool_names=f"{shop},other") == [shop, "other"]
    assert matching(f'toolNames: ["{shop}", "quote"]', tool_names=f"{shop},quote") == [plain, shop, bank]
    assert matching('not: { toolName: "quote" }', **{"not": '{"tool_name": "quote"}'}) == rest


def test_a_breakdown_counts_a_tool_once_whatever_a_client_puts_before_its_name(project):
    for name, key in (("get_quote", "a"), ("mcp__shop__get_quote", "b"), ("mcp__shop__get_quote", "b")):
        project.grouped(project.submit(key, tool_name=name, problem_key=key))
    for path, count in (("feedback", 3), ("issues", 2)):
        buckets = project.http.get(f"/api/{path}/breakdown?by=tool_name").json()["items"]
        assert buckets == [{"value": "get_quote", "count": count}]


def test_the_summary_of_a_search_has_its_oldest_unresolved_match(project):
    _, resolved, oldest, _ = (project.submit(text) for text in ("other", "stale 1", "stale price", "stale volume"))
    project.http.patch(f"/api/feedback/{resolved}", json={"status": "resolved"})
    summary = project.http.get("/api/feedback/summary?search=stale").json()
    assert (summary["total"], summary["oldest_unresolved"]) == (3, project.report(oldest)["created_at"])
