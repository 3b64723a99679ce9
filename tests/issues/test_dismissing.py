"""A dismissed issue comes back when it escalates or when its date comes, unless it was dismissed for ever."""

from datetime import UTC, datetime, timedelta

import pytest

from resolvers.issues.escalation import escalate_spikes
from tests.alerts.conftest import new_receiver, receiver  # noqa: F401
from tests.alerts.receivers import add_receiver, wait_until_delivered
from tests.changes.helpers import bulk, imported, undo
from tests.graphql_api.clients import stream_cursor
from tests.issues.helpers import error_of, grouped, issue_of, store, update
from tests.support.mcp import connect
from tests.support.servers import eventually


def read(project, issue_id, *names):
    found = project.http.get(f"/api/issues/{issue_id}").json()
    return tuple(found[name] for name in names or ["status"])


def repeat(project, count, sessions=None, **fields):
    reports = [
        {"description": f"Cache {n} is stale", "session_id": f"s{n % (sessions or count)}"} for n in range(count)
    ]
    issue_of(project, store(project, [each | {"severity": "low"} | fields for each in reports])[-1])


def dismissed_issue(project, arguments="status: DISMISSED"):
    _, id = grouped(project, "Cache 0 is stale", severity="low")
    update(project, id, arguments)
    return id


def counts(project):
    return {status: count for status, count in project.get("/summary")["by_status"].items() if count}


def look_for_spikes(project):
    project.run(lambda ctx: escalate_spikes(ctx.services))


@pytest.fixture
def alerts(project, receiver):  # noqa: F811
    add_receiver(project, receiver.start())

    def delivered():
        wait_until_delivered(project)
        return receiver.types()

    return delivered


@pytest.mark.parametrize("severity", ["low", "high"])
def test_dismissing_an_issues_only_report_silences_no_later_one(project, alerts, severity):
    report, id = grouped(project, "Cache 0 is stale", severity="low")
    project.http.patch(f"/api/feedback/{report}", json={"status": "dismissed"})
    assert read(project, id) == ("dismissed",)
    repeat(project, 30, severity=severity)
    assert (read(project, id), counts(project)) == (("new",), {"new": 30, "dismissed": 1})
    assert alerts() == ["issue.new", "issue.escalated"]


def test_a_graver_report_brings_a_dismissed_issue_back(project, alerts):
    id = dismissed_issue(project)
    repeat(project, 2)
    cursor = stream_cursor(project)
    repeat(project, 3, severity="medium")

    assert (read(project, id, "status", "regressed"), counts(project)) == (("new", False), {"new": 3, "dismissed": 3})
    assert alerts() == ["issue.new", "issue.escalated"]
    [entry] = project.graphql(f'{{ issue(id: "{id}") {{ activity(last: 1) {{ by kind }} }} }}')["issue"]["activity"]
    assert entry == {"by": "system", "kind": "ESCALATED"}
    assert bulk(project, "issues", filter={"status": "new"}, up_to=cursor, status="dismissed")["updated"] == 0


def test_a_spike_brings_it_back_with_the_spikes_reports_and_only_once(project, alerts):
    id = dismissed_issue(project)
    repeat(project, 25)
    look_for_spikes(project)
    eventually(lambda: counts(project) == {"new": 25, "dismissed": 1})
    assert read(project, id) == ("new",)

    update(project, id, "status: DISMISSED")
    repeat(project, 25)
    look_for_spikes(project)
    assert read(project, id) == ("dismissed",)
    assert alerts() == ["issue.new", "issue.escalated"]


def test_a_spike_needs_no_alert_target_but_several_live_sessions(project):
    id = dismissed_issue(project)
    repeat(project, 25, sessions=2)
    imported(project, [{"description": "Cache 1 is stale", "severity": "low", "session_id": name} for name in "abc"])
    look_for_spikes(project)
    assert read(project, id, "status", "count") == ("dismissed", 29)
    repeat(project, 3)
    look_for_spikes(project)
    assert read(project, id) == ("new",)


@pytest.mark.parametrize("status", ["NEW", "RESOLVED", "DISMISSED"])
def test_reports_that_were_merged_in_are_no_spike_and_set_the_usual_rate(project, alerts, status):
    _, id = grouped(project, "Noise", severity="low")
    update(project, id, "status: DISMISSED")
    repeat(project, 25)
    _, noisy = grouped(project, "Cache 0 is stale", severity="low")
    update(project, noisy, f"status: {status}")
    project.http.post("/api/issues/merge", json={"into": id, "ids": [noisy], "keep_open": False})
    repeat(project, 25)
    look_for_spikes(project)
    assert read(project, id, "status", "count") == ("dismissed", 52)
    assert alerts() == ["issue.new", "issue.new"]

    repeat(project, 150)
    look_for_spikes(project)
    eventually(lambda: counts(project).get("new") == 175)


def test_merged_reports_set_the_usual_rate_even_before_they_have_moved(start_server, new_project):
    project = new_project(start_server())
    id = dismissed_issue(project)
    earlier = store(project, [{"description": "Login hangs", "severity": "low"}] * 25)
    noisy = issue_of(project, earlier[-1])
    set_aside = """
        INSERT INTO set_aside_items (project_id, job, item_id, cause, retry_at)
        SELECT %s, 'merge', unnest(%s::text[]), 'TimedOut', now() + interval '1 hour'
    """
    project.server.sql(set_aside, [project.id, earlier])
    project.http.post("/api/issues/merge", json={"into": id, "ids": [noisy], "keep_open": False})
    repeat(project, 25)
    look_for_spikes(project)
    assert read(project, id, "status", "count", "reports_following") == ("dismissed", 26, True)
    repeat(project, 150)
    look_for_spikes(project)
    assert read(project, id) == ("new",)


def test_an_issue_that_is_dismissed_for_ever_stays_so(project, alerts):
    id = dismissed_issue(project, "dismissForever: true")
    update(project, id, 'assignee: "ann"')
    repeat(project, 30, severity="high")
    look_for_spikes(project)
    assert read(project, id, "status", "dismiss_forever", "dismiss_until") == ("dismissed", True, None)
    assert (counts(project), alerts()) == ({"dismissed": 31}, ["issue.new"])
    update(project, id, "dismissForever: false")
    assert read(project, id, "status", "dismiss_forever") == ("dismissed", False)


def test_an_issue_comes_back_with_its_reports_when_its_date_comes(project):
    _, id = grouped(project, "Cache 0 is stale", severity="low")
    until = datetime.now(UTC) + timedelta(seconds=2)
    answer = project.http.patch(f"/api/issues/{id}", json={"dismiss_until": until.isoformat()}).json()
    assert (answer["status"], datetime.fromisoformat(answer["dismiss_until"])) == ("dismissed", until)
    eventually(lambda: counts(project) == {"new": 1})
    assert datetime.now(UTC) >= until
    assert read(project, id, "status", "dismiss_until") == ("new", None)


def test_a_dismissal_until_a_date_is_undone_and_ends_sooner_for_a_graver_report(project):
    id = dismissed_issue(project, "dismissForever: true")
    with connect(f"{project.server.url}/mcp", project.keys["triage"]) as agent:
        change = agent.call("bulk_update_issues", ids=[id], dismiss_until="2999-01-01")
        assert read(project, id, "dismiss_until", "dismiss_forever") == ("2999-01-01T00:00:00Z", False)
        assert undo(project, change)["restored"] == 1
        assert read(project, id, "dismiss_until", "dismiss_forever") == (None, True)
        agent.call("update_issue", id=id, dismiss_until="2999-01-01")
    repeat(project, 1)
    assert counts(project) == {"dismissed": 2}
    repeat(project, 1, severity="high")
    assert read(project, id, "status", "dismiss_until") == ("new", None)


@pytest.mark.parametrize(
    ("arguments", "field"),
    [
        ('dismissUntil: "2020-01-01"', "dismissUntil"),
        ('dismissUntil: "2999-01-01", dismissForever: true', "dismissUntil"),
        ("status: RESOLVED, dismissForever: true", "dismissForever"),
    ],
)
def test_terms_that_cannot_hold_are_refused(project, arguments, field):
    _, id = grouped(project, "Cache 0 is stale")
    assert error_of(project, f'mutation {{ updateIssue(id: "{id}", {arguments}) {{ id }} }}') == (
        "INVALID_INPUT",
        field,
    )
