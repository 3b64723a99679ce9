"""What the dashboard shows, GraphQL and REST give too."""

from datetime import UTC, datetime

from tests.calls.samples import ago, call, calls, send


def items(project, path, **parameters):
    response = project.http.get(path, params=parameters)
    assert response.status_code == 200, response.text
    return response.json()["items"]


def test_a_release_with_reports_and_no_counted_calls_is_listed(project):
    send(project, calls(2, release="1.1.0"))
    for release, environment in [("1.0.0", "production"), ("1.2.0", "staging"), ("1.1.0", "staging"), (None, None)]:
        project.submit(release=release, environment=environment, tool_name="other")

    def listed(**filter):
        return [(each["name"], each["calls"], each["reports"]) for each in items(project, "/api/releases", **filter)]

    assert listed() == [("1.2.0", 0, 1), ("1.1.0", 2, 1), ("1.0.0", 0, 1)]
    assert listed(environment="staging") == [("1.2.0", 0, 1), ("1.1.0", 0, 1)]
    assert listed(tool_name="other", release="1.1.0") == [("1.1.0", 0, 1)]


def test_releases_and_trends_of_calls(project):
    old = calls(4, errors=1, release="1.9.0", started_at=ago(days=20))
    send(project, [*old, *calls(3, errors=2, release="1.10.0", client_type="cursor"), call("other", release="1.10.0")])
    project.submit(release="1.10.0", tool_name="get_quote")
    project.submit(release="1.10.0")

    releases = "query ($filter: CallFilter) { releases(filter: $filter) { name calls errors reports } }"
    assert project.graphql(releases)["releases"] == [
        {"name": "1.10.0", "calls": 4, "errors": 2, "reports": 2},
        {"name": "1.9.0", "calls": 4, "errors": 1, "reports": 0},
    ]
    assert project.graphql(releases, filter={"since": ago(days=1), "toolName": "get_quote"})["releases"] == [
        {"name": "1.10.0", "calls": 3, "errors": 2, "reports": 1}
    ]
    assert items(project, "/api/releases")[1]["first_seen"][:13] == old[0]["started_at"][:13]

    trend = project.graphql("{ callTrend { start calls errors errorRate } }")["callTrend"]
    assert [point["start"][10:] for point in trend] == ["T00:00:00Z"] * 8
    assert [(point["calls"], point["errorRate"]) for point in trend if point["calls"]] == [(4, 0.5)]
    weeks = items(project, "/api/calls/trend", since=ago(days=30), before=ago(days=2), granularity="week")
    assert {datetime.fromisoformat(point["start"]).weekday() for point in weeks} == {0}
    assert sum(point["calls"] for point in weeks) == 4
    assert items(project, "/api/calls/trend", since=ago(days=-9)) == []

    by_client = project.graphql("{ callBreakdown(by: CLIENT_TYPE) { value calls } }")["callBreakdown"]
    assert by_client == [{"value": "cursor", "calls": 3}, {"value": "unknown", "calls": 1}]


def test_an_issue_and_a_report_have_what_their_pages_show(project):
    send(project, [call("earlier", session_id="s")])
    values = {"observed_value": {"price": 5}, "expected_value": {"price": 6}, "session_id": "s"}
    ids = [project.submit(release=release, **values) for release in ("2.0", "2.0", "1.0")]
    [issue_id] = {project.grouped(id)["issue_id"] for id in ids}

    query = """query ($id: ID!) { issue(id: $id) {
        url regressedIn releases { value count } clients { value count } trend { start count } examples { id }
        feedback(first: 1) { nodes { differences { path kind observed expected } callsBefore { toolName } } }
    } }"""
    issue = project.graphql(query, id=issue_id)["issue"]
    assert issue["url"].endswith(f"/p/{project.name}/issues/{issue_id}")
    assert issue["releases"] == [{"value": "2.0", "count": 2}, {"value": "1.0", "count": 1}]
    assert issue["clients"] == [{"value": "unknown", "count": 3}]
    assert (len(issue["trend"]), sum(point["count"] for point in issue["trend"])) == (30, 3)
    assert issue["trend"][-1]["start"].startswith(f"{datetime.now(UTC):%Y-%m-%d}")
    assert issue["trend"] == items(project, f"/api/issues/{issue_id}/trend")
    assert issue["examples"] == [{"id": ids[-1]}]
    assert issue["regressedIn"] is None
    assert issue["feedback"]["nodes"] == [
        {
            "differences": [{"path": "price", "kind": "CHANGED", "observed": 5, "expected": 6}],
            "callsBefore": [{"toolName": "earlier"}],
        }
    ]

    project.http.patch(f"/api/issues/{issue_id}", json={"status": "resolved"})
    project.grouped(project.submit(release="3.0", **values))
    assert project.graphql(query, id=issue_id)["issue"]["regressedIn"] == "3.0"
    assert [each["status"] for each in items(project, f"/api/feedback/{ids[0]}/history")] == ["resolved"]
    assert project.graphql("{ issueBreakdown(by: RELEASE, first: 1) { count } }") == {"issueBreakdown": [{"count": 1}]}


def test_wishes_are_ranked_by_sessions(project):
    for tool, sessions in [("export", "aab"), ("share", "abc")]:
        for session in sessions:
            project.grouped(project.submit(f"No way to {tool}", "feature_request", tool_name=tool, session_id=session))
    wishes = project.graphql("{ wishes { issue { toolName } sessionCount } }")["wishes"]
    assert [(wish["issue"]["toolName"], wish["sessionCount"]) for wish in wishes] == [("share", 3), ("export", 2)]
    assert [wish["session_count"] for wish in items(project, "/api/wishes", first=1)] == [3]
    assert items(project, "/api/wishes", first=0) == items(project, "/api/wishes", closed=True) == []


def test_diagnostics(project):
    found = project.graphql("{ diagnostics { status database jobs { setAside { job count } } } }")["diagnostics"]
    assert found == {"status": "ok", "database": "ok", "jobs": {"setAside": []}}


def test_keys_and_messages_over_rest(project, server, new_project):
    made = project.http.post("/api/keys", json={"name": "ci", "scopes": ["read"]}).json()
    path, as_new = f"/api/keys/{made['key']['id']}", {"Authorization": f"Bearer {made['secret']}"}
    viewer = project.http.get("/api/viewer", headers=as_new).json()
    assert viewer == {"project": project.name, "scopes": ["read"], "email": None}
    assert project.http.patch(path, json={"daily_alert_limit": 3}).json()["new_issues_today"] == 0
    assert project.http.patch(f"{path}?rate_limit=1", json={}).status_code == 400
    assert project.http.delete(path).status_code == 204
    assert project.http.get("/api/viewer", headers=as_new).status_code == 401

    owner = new_project(server, "visitors")
    left = owner.http.post("/api/visitors/visitors", json={"message": "Hello"}, headers={"Authorization": ""}).json()
    assert items(owner, "/api/messages")[0]["id"] == left["id"]
    assert owner.http.delete(f"/api/messages/{left['id']}").status_code == 204
    assert left["id"] not in [each["id"] for each in items(owner, "/api/messages")]
