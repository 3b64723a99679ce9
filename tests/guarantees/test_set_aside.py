"""A background job sets a failing item aside and goes on. Triggers in the server's own database cause the failures."""

from datetime import timedelta

import httpx2

from resolvers.alerts.watching import find_spikes
from resolvers.runtime.retention import delete_older_than
from tests.alerts.receivers import Receiver, add_rule
from tests.dashboard.test_signin import call, sign_in
from tests.issues.helpers import grouped, issue_of, store
from tests.support.servers import eventually

FAULTS = """
    CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''secret text''; END';
    CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(60); RETURN NEW; END'
"""


def break_rows(server, change, table, condition, fault="fail"):
    server.sql(
        f"CREATE TRIGGER {fault}_{change} BEFORE {change} ON {table} FOR EACH ROW WHEN ({condition}) "
        f"EXECUTE FUNCTION {fault}()"
    )


def diagnostics(project, scope="read"):
    return project.http.get("/api/diagnostics", headers=project.auth(scope)).json()


def set_aside(project):
    return {(item["job"], item["item_id"]) for item in diagnostics(project)["jobs"]["set_aside_items"]}


def test_every_job_sets_a_failing_item_aside_shows_it_and_tries_it_after_a_restart(start_server, new_project):
    server = start_server(metrics_token="token", fork=False)
    server.sql(FAULTS)
    project, other = new_project(server), new_project(server)
    stuck, a = grouped(project, "Cache 1 is stale")
    free, _ = grouped(project, "Cache 2 is stale")
    (unmoved, b), (moved, _) = grouped(project, "Login 1 hangs"), grouped(project, "Login 2 hangs")

    break_rows(server, "UPDATE", "mcp_feedback", f"OLD.ticker = 'BAD' OR OLD.id IN ('{stuck}', '{unmoved}')")
    break_rows(server, "UPDATE", "mcp_feedback", "OLD.ticker = 'SLOW'", "hang")
    tickers = ["OK", "BAD", "OK", "BAD", "SLOW", "OK"]
    ids = store(project, [{"description": "The export is empty", "ticker": ticker} for ticker in tickers])
    good, bad, doomed, slow = [ids[0], ids[2], ids[5]], ids[1], ids[3], ids[4]
    eventually(lambda: diagnostics(project)["jobs"]["grouping_lag_seconds"] > 0)
    assert len({issue_of(project, id) for id in good}) == 1
    grouped(project, "A later report is grouped too")

    project.graphql("mutation($id: ID!) { updateIssue(id: $id, status: RESOLVED) { id } }", id=a)
    assert [project.report(id)["status"] for id in (stuck, free)] == ["new", "resolved"]
    target = issue_of(project, good[0])
    project.graphql("mutation($a: ID!, $b: ID!) { mergeIssues(into: $a, ids: [$b]) { id } }", a=target, b=b)
    assert server.sql("SELECT id::text FROM mcp_feedback WHERE issue_id = %s", [b]) == [(unmoved,)] != [(moved,)]

    kept, expired = (grouped(other, text)[0] for text in ("Kept", "Expired"))
    break_rows(server, "DELETE", "mcp_feedback", f"OLD.id = '{kept}'")
    other.run(lambda ctx: delete_older_than(ctx.services, other.id, timedelta(0)))
    assert [other.http.get(f"/api/feedback/{id}").status_code for id in (kept, expired)] == [200, 404]
    assert set_aside(other) == {("retention", kept)}

    assert ("grouping", doomed) in set_aside(project)
    project.http.delete(f"/api/feedback/{doomed}")
    expected = {("grouping", bad), ("grouping", slow), ("status_propagation", stuck), ("merge", unmoved)}
    assert set_aside(project) == expected
    stranger = diagnostics(project, "submit")
    assert (stranger["status"], stranger["jobs"]["set_aside"]["grouping"]) == ("degraded", 2)
    assert bad not in str(stranger)
    metrics = httpx2.get(f"{server.url}/metrics", headers={"Authorization": "Bearer token"}).text
    assert 'backchannel_set_aside_items{job="grouping"} 2.0' in metrics
    page = call(server.url, "/", sign_in(server.url, project.keys["read"])).text
    for shown in (page, server.command("doctor", check=False).stdout, server.log):
        assert all(id in shown for _, id in expected)
        assert "secret text" not in shown

    server.stop()
    server.sql("DROP FUNCTION fail, hang CASCADE")
    server.start()
    assert issue_of(project, bad) == issue_of(project, slow) == target
    eventually(lambda: diagnostics(project)["status"] == "ok")
    assert project.report(stuck)["status"] == "resolved"
    assert server.sql("SELECT id FROM mcp_feedback WHERE issue_id = %s", [b]) == []


def test_a_failing_alert_or_target_holds_up_no_other(project):
    server, receiver = project.server, Receiver().start()
    try:
        broken, target = add_rule(project, f"{server.url}/nowhere"), add_rule(project, receiver.url).id
        # No release of ours knows this kind of alert. It is the oldest, so it is always the next to be sent.
        insert = """
            INSERT INTO alerts (project_id, id, target_id, kind, due_at, created_at)
            VALUES (%s, gen_random_uuid(), %s, %s, %s, now() - %s::interval) RETURNING id::text
        """
        [(alert,)] = server.sql(insert, [project.id, target, "unknown", "2020-01-01", "0"])
        grouped(project, "Cache is stale", severity="high")
        eventually(receiver.alerts)
        assert set_aside(project) == {("alert_delivery", alert)}

        server.sql(FAULTS)
        for each in (broken.id, target):
            server.sql(insert, [project.id, each, "digest", None, "40 days"])
        break_rows(server, "DELETE", "alerts", f"OLD.target_id = '{broken.id}'")
        project.run(lambda ctx: find_spikes(ctx.services))
        assert ("spike_detection", str(broken.id)) in set_aside(project)
        old = "SELECT target_id FROM alerts WHERE project_id = %s AND created_at < now() - interval '30 days'"
        assert server.sql(old, [project.id]) == [(broken.id,)]
    finally:
        server.sql("DROP FUNCTION IF EXISTS fail, hang CASCADE")
        server.sql("DELETE FROM alert_targets WHERE project_id = %s", [project.id])
        receiver.shutdown()
        receiver.server_close()
    assert set_aside(project) == set()
