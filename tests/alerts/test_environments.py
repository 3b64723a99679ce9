"""Each alert reaches exactly the rules of its environment."""

from resolvers.alerts.releases import check_releases
from resolvers.alerts.watching import find_spikes
from tests.alerts.receivers import add_receiver, rules_of, wait_until_delivered, wait_until_grouped
from tests.calls.samples import calls, send

SET_RULE = """
mutation ($name: String!, $url: String, $format: AlertFormat, $types: [AlertType!], $filter: IssueFilter) {
    setAlertRule(name: $name, url: $url, format: $format, types: $types, filter: $filter) { id secret }
}"""
NEW_KEY = """mutation ($environment: String!) {
    createKey(name: $environment, scopes: [SUBMIT], environment: $environment) { secret }
}"""


def told(receiver):
    return [(alert["type"], alert["data"]["environment"]) for alert in receiver.alerts()]


def test_two_environments_and_three_rules_set_up_twice(project, new_receiver, mailbox):
    pager, chat = new_receiver().start(), new_receiver().start()
    rules = {
        "pager": {"url": pager.url, "filter": {"environment": "production"}},
        "chat": {"url": chat.url, "format": "SLACK", "filter": {"environment": "staging"}},
        "mail": {
            "url": mailbox.url,
            "format": "APPRISE",
            "types": ["ISSUE_NEW", "RELEASE_WORSE"],
            "filter": {"minSeverity": "HIGH"},
        },
    }

    def set_up():
        made = project.graphql("mutation ($name: String!) { createProject(name: $name) { name } }", name=project.name)
        return made, [project.graphql(SET_RULE, name=name, **settings) for name, settings in rules.items()]

    def report(environment, text, severity):
        body = {"category": "tool_error", "description": text, "tool_name": text.split()[0], "severity": severity}
        sent = project.http.post("/api/feedback", json=body, headers={"Authorization": f"Bearer {keys[environment]}"})
        wait_until_delivered(project)
        return project.report(sent.json()["id"])["issue_id"]

    project.http.headers.update(project.auth("instance"))
    assert set_up() == set_up()
    assert len(rules_of(project)) == 3
    keys = {
        name: project.graphql(NEW_KEY, environment=name)["createKey"]["secret"] for name in ("staging", "production")
    }

    report("staging", "search is slow", "low")
    declined = report("staging", "pay is declined", "high")
    for _ in range(2):
        report("production", "pay is declined", "high")
    project.http.patch(f"/api/issues/{declined}", json={"status": "resolved"}).raise_for_status()
    report("staging", "pay is declined", "high")
    for environment, errors in (("staging", 50), ("production", 0)):
        send(project, calls(100, release="1.0", environment=environment))
        send(project, calls(100, errors, release="1.1", environment=environment))
    project.run(lambda ctx: check_releases(ctx.services, project.id))
    wait_until_delivered(project)

    assert (told(pager), pager.titles()) == ([("issue.new", "production")], ["pay is declined"])
    said = ["New issue> in staging (low", "New issue> in staging (high", "is back> in staging", "is worse in staging"]
    assert [part in alert["text"] for part, alert in zip(said, chat.alerts(), strict=True)] == [True] * 4
    assert "&amp;environment=staging|compare>" in chat.alerts()[-1]["text"]
    assert [subject.removeprefix(f"[{project.name}] ") for subject in mailbox.subjects()] == [
        "New issue in staging: pay is declined",
        "New issue in production: pay is declined",
        "Release 1.1 is worse in staging",
    ]

    # Staging has reopened the issue, and production hears of it once it is back there too.
    for _ in range(2):
        report("production", "pay is declined", "high")
    assert told(pager)[1:] == [("issue.regressed", "production")]
    assert (len(chat.alerts()), len(mailbox.messages)) == (4, 3)


def test_a_spike_is_told_only_in_its_environment(project, new_receiver):
    def report(environment, count):
        each = {"category": "tool_error", "description": "it failed", "environment": environment}
        batch = [each | {"session_id": f"s{number}"} for number in range(count)]
        project.http.post("/api/feedback/batch", json={"reports": batch}).raise_for_status()
        wait_until_grouped(project)

    report("production", 1)
    report("staging", 1)
    project.server.sql("UPDATE issues SET first_seen = now() - interval '2 hours' WHERE project_id = %s", [project.id])
    filters = [{"environment": "production"}, {"not": {"environment": "staging"}}, {"not": {"environment": "other"}}]
    receivers = [new_receiver().start() for _ in filters]
    for receiver, filter in zip(receivers, filters, strict=True):
        add_receiver(project, receiver, filter=filter)
    report("staging", 25)
    for _ in range(2):
        project.run(lambda ctx: find_spikes(ctx.services))
    wait_until_delivered(project)
    assert list(map(told, receivers)) == [[], [], [("issue.spiking", "staging")]]


def test_invented_environments_count_against_a_keys_daily_limit(project, receiver):
    add_receiver(project, receiver.start())
    project.http.patch(f"/api/keys/{project.key_ids['submit']}", json={"daily_alert_limit": 2}).raise_for_status()
    project.grouped(project.submit("it failed"))
    for name in "abcd":
        body = {"category": "observation", "description": "it failed", "environment": name}
        project.http.post("/api/feedback", json=body, headers=project.auth("submit")).raise_for_status()
        wait_until_delivered(project)
    assert told(receiver) == [("issue.new", name) for name in (None, "a", "b")]
