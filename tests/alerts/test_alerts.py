import asyncio
import re

from standardwebhooks import Webhook

from domain.alerts.models import MAX_MESSAGES_PER_MINUTE
from resolvers.alerts.watching import find_spikes
from resolvers.feedback.intake import submit_feedback
from tests.alerts.receivers import add_receiver, rules_of, wait_until_delivered, wait_until_grouped
from tests.issues.helpers import grouped, issue_of, merge, store
from tests.support.servers import eventually


def submit_all(project, reports):
    project.run(
        lambda ctx: asyncio.gather(*(submit_feedback(ctx, {"category": "sync_delay"} | each) for each in reports))
    )


def test_a_burst_of_reports_makes_one_signed_alert_although_the_receiver_is_down_at_first(project, receiver):
    target = add_receiver(project, receiver)
    submit_all(
        project,
        (
            {
                "description": f"Price of T{number % 97}X is {number} minutes stale (key {number * 7919:x}{number})",
                "ticker": f"T{number % 97}X",
                "tool_name": "get_quote",
                "session_id": f"s{number % 40}",
            }
            for number in range(3000)
        ),
    )
    eventually(lambda: rules_of(project)[0]["last_error"])
    receiver.failures_left = 1
    receiver.start()
    wait_until_delivered(project)
    project.run(lambda ctx: find_spikes(ctx.services))
    wait_until_delivered(project)

    [issue] = project.graphql("{ issues { nodes { id count } } }")["issues"]["nodes"]
    [(headers, body)] = receiver.accepted
    alert = Webhook(target.secret).verify(body, headers)
    assert issue["count"] == 3000
    assert (alert["type"], alert["data"]["project"]) == ("issue.new", project.name)
    assert alert["data"]["issue"]["url"] == f"{project.server.url}/issues/{issue['id']}"
    assert [sent["webhook-id"] for sent, _ in receiver.attempts] == [headers["webhook-id"]] * 2


def test_an_issue_alerts_at_the_minimum_severity_and_again_when_it_regresses(project, receiver):
    add_receiver(project, receiver.start(), filter={"min_severity": "high"})
    first = project.submit("the cache is stale", severity="low")
    wait_until_delivered(project)
    assert receiver.types() == []

    for _ in range(2):
        project.submit("the cache is stale", severity="high")
        wait_until_delivered(project)
    assert receiver.types() == ["issue.new"]

    resolve = "mutation ($id: ID!) { updateIssue(id: $id, status: RESOLVED) { id } }"
    project.graphql(resolve, id=project.report(first)["issue_id"])
    project.submit("the cache is stale")
    wait_until_delivered(project)
    assert receiver.types() == ["issue.new", "issue.regressed"]


def test_imported_reports_do_not_alert(project, receiver, tmp_path):
    add_receiver(project, receiver.start())
    (tmp_path / "old.jsonl").write_text('{"category": "observation", "description": "from long ago"}\n')
    project.server.command("import", tmp_path / "old.jsonl", "--project", project.name)
    project.submit("a live one", tool_name="live")
    wait_until_delivered(project)

    assert [alert["data"]["issue"]["title"] for alert in receiver.alerts()] == ["a live one"]


def test_a_backlog_of_new_issues_is_sent_as_digests_and_none_is_left_out(project, receiver):
    add_receiver(project, receiver.start())
    submit_all(project, ({"description": "it failed", "tool_name": f"tool{number}"} for number in range(100)))
    wait_until_delivered(project)

    alerted_tools = [
        part["issue"]["tool_name"]
        for alert in receiver.alerts()
        for part in alert["data"].get("alerts", [alert["data"]])
    ]
    assert sorted(alerted_tools) == sorted(f"tool{number}" for number in range(100))
    assert len(receiver.accepted) <= MAX_MESSAGES_PER_MINUTE


def test_only_a_real_rise_over_several_sessions_is_a_spike(project, receiver):
    def reports(tool, count, sessions):
        return [{"description": "it failed", "tool_name": tool, "session_id": f"s{n % sessions}"} for n in range(count)]

    submit_all(project, reports("rising", 2, 1) + reports("looping", 2, 1) + reports("steady", 100, 5))
    wait_until_grouped(project)
    project.server.sql(
        "UPDATE mcp_feedback SET created_at = now() - interval '2 hours' WHERE project_id = %s", [project.id]
    )
    project.server.sql(
        "UPDATE issues SET first_seen = now() - interval '121 minutes' WHERE project_id = %s", [project.id]
    )
    submit_all(project, reports("rising", 25, 5) + reports("looping", 25, 1) + reports("steady", 25, 5))
    wait_until_grouped(project)
    add_receiver(project, receiver.start())
    for _ in range(2):
        project.run(lambda ctx: find_spikes(ctx.services))
    eventually(receiver.alerts)
    wait_until_delivered(project)

    assert [(alert["type"], alert["data"]["issue"]["tool_name"]) for alert in receiver.alerts()] == [
        ("issue.spiking", "rising")
    ]


def test_a_burst_that_has_alerted_is_no_spike_of_the_issue_that_it_is_merged_into(project, receiver):
    _, old = grouped(project, "The cache is stale")
    for table, column in (("mcp_feedback", "created_at"), ("issues", "first_seen")):
        project.server.sql(f"UPDATE {table} SET {column} = now() - interval '2h' WHERE project_id = %s", [project.id])
    add_receiver(project, receiver.start())
    burst = store(project, [{"description": "Login hangs", "session_id": f"s{n}"} for n in range(25)])
    new = issue_of(project, burst[-1])
    wait_until_delivered(project)

    merge(project, old, new)
    project.run(lambda ctx: find_spikes(ctx.services))
    wait_until_delivered(project)
    assert receiver.types() == ["issue.new"]


def test_report_text_can_neither_ping_nor_link_in_chat(project, receiver):
    add_receiver(project, receiver.start(), format="slack")
    project.submit(
        "<!channel> @here #general <https://evil.example|pay> [a](b) www.evil.example & more", tool_name="<@U1>"
    )

    [alert] = eventually(receiver.alerts)
    own_link, _, reporters_part = alert["text"].partition("|New issue>")
    assert own_link.startswith(f"[{project.name}] <{project.server.url}/issues/")
    assert not re.search(r"[<>]|[@#.]\w|://|\]\(", reporters_part)
    assert "&lt;!channel&gt; @here #general" in reporters_part.replace("\u200b", "")


def test_the_commands_add_test_list_and_remove_a_target(project, receiver):
    def alert(*arguments):
        return project.server.command("alert", *arguments, "--project", project.name, check=False)

    _, target_id, _, secret = alert("add", receiver.url, "--min-severity", "HIGH").stdout.split()
    assert "could not be reached" in alert("test", target_id).stderr
    receiver.start()
    assert alert("test", target_id).returncode == 0
    [(headers, body)] = receiver.accepted
    assert Webhook(secret).verify(body, headers)["type"] == "test"

    host = f"127.0.0.1:{receiver.server_port}"
    assert alert("list").stdout.splitlines()[1].split() == [
        target_id,
        host,
        "webhook",
        "high",
        "0",
        "webhook-1",
        "all",
        "-",
        "-",
    ]
    assert "url must start with http" in alert("add", "ftp://example.com").stderr
    assert alert("remove", target_id).returncode == 0
    assert rules_of(project) == []


def test_a_keys_new_issues_alert_only_up_to_its_daily_limit(project, receiver):
    def report(scope, problem):
        body = {"category": "tool_error", "description": problem, "tool_name": problem}
        project.http.post("/api/feedback", json=body, headers=project.auth(scope)).raise_for_status()

    def alerted():
        wait_until_delivered(project)
        return {alert["data"]["issue"]["title"] for alert in receiver.alerts()}

    add_receiver(project, receiver.start())
    limit = "mutation ($id: ID!) { updateKey(id: $id, dailyAlertLimit: 2) { id } }"
    project.graphql(limit, id=project.key_ids["submit"])
    for problem in ("one", "one", "two", "three"):
        report("submit", problem)
    assert alerted() == {"one", "two"}

    report("submit", "four")
    report("submit", "three")
    report("admin", "five")
    assert alerted() == {"one", "two", "five"}
    assert project.graphql("{ issues { totalCount } }")["issues"]["totalCount"] == 5
    keys = project.graphql("{ keys { name newIssuesToday } }")["keys"]
    assert [key for key in keys if key["newIssuesToday"] is not None] == [{"name": "submit", "newIssuesToday": 4}]

    project.server.sql("UPDATE api_keys SET counted_on = counted_on - 1 WHERE project_id = %s", [project.id])
    report("submit", "six")
    assert alerted() == {"one", "two", "five", "six"}
