"""A mistake alerts only when agents do not recover from it."""

from resolvers.alerts.watching import find_spikes
from tests.alerts.receivers import add_receiver, wait_until_delivered, wait_until_grouped
from tests.calls.samples import ago, call, send
from tests.issues.helpers import grouped, update


def make(project, tool, sessions, next_outcome=None, *, repeats=1, seconds_ago=300, counted=True):
    """Make one mistake with the tool in each session, and then perhaps call it again."""
    report = {"category": "tool_error", "description": "x", "failure_kind": "rejected_input", "tool_name": tool}
    report |= {"problem_key": tool, "timestamp": ago(seconds=seconds_ago)}
    reports = [report | {"session_id": f"{tool} {session}"} for session in sessions] * repeats
    project.http.post("/api/feedback/batch", json={"reports": reports}).raise_for_status()
    outcomes = {seconds_ago + 1: "mistake", seconds_ago - 1: next_outcome} if counted else {}
    made = [
        call(tool, session_id=f"{tool} {session}", outcome=outcome, started_at=ago(seconds=seconds))
        for session in sessions
        for seconds, outcome in outcomes.items()
        if outcome
    ]
    send(project, made)


def test_only_a_mistake_that_many_sessions_do_not_recover_from_alerts_and_only_once(project, receiver):
    make(project, "fails_again", range(6), "mistake")
    make(project, "gives_up", range(6))
    make(project, "repeats_uncounted", range(6), repeats=3, counted=False)
    make(project, "recovers", range(30), "ok")
    make(project, "mostly_recovers", range(10), "ok")
    make(project, "mostly_recovers", range(10, 16), "mistake")
    make(project, "few", range(4), "mistake", repeats=9)
    make(project, "may_still_retry", range(6), seconds_ago=2)
    make(project, "uncounted", range(30), counted=False)
    wait_until_grouped(project)
    add_receiver(project, receiver.start())
    for _ in range(2):
        project.run(lambda ctx: find_spikes(ctx.services))
        wait_until_delivered(project)

    assert set(receiver.types()) == {"issue.unrecovered"}
    tools = sorted(alert["data"]["issue"]["tool_name"] for alert in receiver.alerts())
    assert tools == ["fails_again", "gives_up", "repeats_uncounted"]


def test_a_mistake_is_neither_new_nor_back_nor_a_spike(project, receiver):
    add_receiver(project, receiver.start())
    _, issue = grouped(project, "x", failure_kind="rejected_input", problem_key="read")
    update(project, issue, "status: RESOLVED")
    project.server.sql("UPDATE issues SET first_seen = now() - interval '1 day' WHERE project_id = %s", [project.id])
    make(project, "read", range(30), counted=False)
    wait_until_grouped(project)
    project.run(lambda ctx: find_spikes(ctx.services))
    wait_until_delivered(project)
    assert receiver.types() == []


def test_an_alert_waits_for_a_graver_report_however_long_that_takes(project, receiver):
    add_receiver(project, receiver.start(), filter={"min_severity": "high"})
    grouped(project, "the cache is stale", severity="low")
    gone, _ = grouped(project, "deleted soon", severity="low")
    project.http.delete(f"/api/feedback/{gone}")
    project.server.sql("UPDATE alerts SET created_at = now() - interval '1 year' WHERE project_id = %s", [project.id])
    project.run(lambda ctx: find_spikes(ctx.services))
    assert project.server.sql("SELECT count(*) FROM alerts WHERE project_id = %s", [project.id]) == [(1,)]

    project.submit("the cache is stale", severity="high")
    wait_until_delivered(project)
    assert receiver.types() == ["issue.new"]
