"""The weekly summary."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from domain.weekly import Week
from resolvers.alerts.watching import queue_summaries
from tests.alerts.receivers import add_receiver, add_rule, wait_until_delivered
from tests.calls.samples import calls, send

TIMES = {"mcp_feedback": ["created_at"], "issues": ["first_seen", "last_seen"], "issue_activity": ["created_at"]}


def pass_a_week(project, tables=TIMES):
    for table, columns in tables.items():
        earlier = ", ".join(
            f"{column} = timezone('UTC', timezone('UTC', {column}) - interval '7 days')" for column in columns
        )
        project.server.sql(f"UPDATE {table} SET {earlier} WHERE project_id = %s", [project.id])


def end_week(project):
    """Several workers find at once that the rules' week is over."""
    pass_a_week(project, {"alert_targets": ["summarized_at"]})
    for _ in range(2):
        project.run(lambda ctx: asyncio.gather(*(queue_summaries(ctx.services) for _ in range(3))))
    wait_until_delivered(project)


@pytest.fixture
def busy(project):
    """A project in which something of each kind happened last week, and other things before and since."""

    def report(text, **fields):
        return project.grouped(project.submit(text, tool_name=text.split()[0], **fields))["issue_id"]

    def resolve(issue_id):
        project.http.patch(f"/api/issues/{issue_id}", json={"status": "resolved"}).raise_for_status()

    fixed, back, _ = report("cart is empty"), report("pay is declined"), report("old one")
    pass_a_week(project)
    resolve(fixed)
    resolve(back)
    report("pay is declined")
    report("search is *stale*")
    report("search has a wrong argument", failure_kind="invalid_call")
    for session in "abc":
        report("export to CSV", problem_symptom="unsupported", session_id=session)
    pass_a_week(project)
    report("later one")
    report("export to CSV", problem_symptom="unsupported", session_id="d")

    week = Week.last_whole()
    for start, errors in ((week.previous.start, 0), (week.start, 40)):
        moment = (start + timedelta(days=6)).isoformat()
        send(project, [*calls(100, errors, tool_name="pay", started_at=moment), *calls(100, 2, started_at=moment)])
    return project


def outline(summary):
    counted = {name: summary[name] for name in ("new", "regressed", "resolved")}
    assert all(each["count"] == len(each["issues"]) for each in counted.values())
    parts = {name: [issue["title"] for issue in each["issues"]] for name, each in counted.items()}
    parts["worse"] = [tool["tool_name"] for tool in summary["worse_tools"]]
    for name in ("mistakes", "wishes"):
        parts[name] = [(each["issue"]["title"], each["sessions"]) for each in summary[name]]
    return {name: part for name, part in parts.items() if part}


def test_the_summary_goes_once_to_each_rule_and_can_be_asked_for(busy, new_receiver, mailbox):
    everything, narrow, slack, empty, unwanted = (new_receiver().start() for _ in range(5))
    add_receiver(busy, everything)
    add_receiver(busy, narrow, filter={"tool_name": "search"})
    add_receiver(busy, slack, format="slack")
    add_receiver(busy, empty, filter={"tool_name": "unused"})
    add_receiver(busy, unwanted, types=["issue.new"])
    add_rule(busy, mailbox.url, format="apprise")
    busy.run(lambda ctx: queue_summaries(ctx.services))
    wait_until_delivered(busy)
    assert everything.alerts() == []

    end_week(busy)
    monday = Week.last_whole().start.date()
    [alert], [narrowed], [chat] = everything.alerts(), narrow.alerts(), slack.alerts()
    summary = alert["data"]["summary"]
    assert (alert["type"], summary.pop("url")) == ("summary.weekly", f"{busy.server.url}/p/{busy.name}/?week={monday}")
    assert outline(summary) == {
        "new": ["export to CSV", "search is *stale*"],
        "regressed": ["pay is declined"],
        "resolved": ["cart is empty"],
        "worse": ["pay"],
        "mistakes": [("search has a wrong argument", 1)],
        "wishes": [("export to CSV", 3)],
    }
    assert outline(narrowed["data"]["summary"]).keys() == {"new", "mistakes"}
    assert "pay fails 40.0% of 100 calls, against 0.0% of 100 calls the week before" in chat["text"]
    assert "*stale*" not in chat["text"]
    assert mailbox.subjects() == [f"[{busy.name}] The week from {monday}"]
    assert (empty.alerts(), unwanted.alerts()) == ([], [])

    assert busy.http.get("/api/weekly-summary").json() == summary
    current = busy.http.get("/api/weekly-summary", params={"week": datetime.now(UTC).isoformat()}).json()
    assert outline(current) == {"new": ["later one"], "wishes": [("export to CSV", 1)]}
    assert busy.http.get("/api/weekly-summary?week=0001-01-01").status_code == 400


def test_a_summary_keeps_to_its_environments(project):
    def report(text, environment, **fields):
        sent = project.submit(text, tool_name=text, environment=environment, **fields)
        return project.grouped(sent)["issue_id"]

    report("spreads", "staging")
    back, _ = report("back", "production"), report("back", "staging")
    pass_a_week(project)
    project.http.patch(f"/api/issues/{back}", json={"status": "resolved"}).raise_for_status()
    report("back", "staging")
    report("spreads", "production")
    report("wish", "staging", problem_symptom="unsupported")
    pass_a_week(project)
    week = Week.last_whole()
    for start, errors in ((week.previous.start, 0), (week.start, 40)):
        send(project, calls(100, errors, started_at=(start + timedelta(days=6)).isoformat(), environment="staging"))

    def summary(**filter):
        return outline(project.http.get("/api/weekly-summary", params=filter).json())

    assert summary(environment="production") == summary(**{"not.environment": "staging"}) == {"new": ["spreads"]}
    in_staging = {"new": ["wish"], "regressed": ["back"], "worse": ["get_quote"], "wishes": [("wish", 1)]}
    assert summary(environment="staging") == summary() == in_staging
