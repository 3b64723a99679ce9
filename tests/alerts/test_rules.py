"""Setting rules, and which alerts each one gets."""

import json

import psycopg
import pytest

from db.migrations import migrate, migration_transaction, upgrade
from resolvers.alerts.releases import check_releases
from resolvers.alerts.rules import list_alert_rules
from tests.alerts.receivers import add_receiver, rules_of, send_test, try_rule, wait_until_delivered
from tests.calls.samples import calls, send
from tests.support.projects import run_as_operator

SET = """mutation ($url: String, $types: [AlertType!], $filter: IssueFilter) {
    setAlertRule(name: "pager", url: $url, types: $types, filter: $filter) { id types filter secret }
}"""


def test_setting_a_rule_twice_changes_nothing_and_an_omitted_field_is_kept(project, receiver):
    def stored():
        return project.server.sql("SELECT xmin::text, * FROM alert_targets WHERE project_id = %s", [project.id])

    project.http.headers.update(project.auth("instance"))
    filter = {"minSeverity": "HIGH", "since": "2026-01-01T00:00:00Z", "not": [{"toolName": "ping"}]}
    made = project.graphql(SET, url=receiver.url, types=["ISSUE_REGRESSED", "ISSUE_NEW"], filter=filter)
    before = stored()
    assert project.graphql(SET, url=receiver.url, types=["ISSUE_NEW", "ISSUE_REGRESSED"], filter=filter) == made
    assert stored() == before

    rule = made["setAlertRule"]
    assert rule["filter"] == {"min_severity": "high", "since": "2026-01-01T00:00:00Z", "not": [{"tool_name": "ping"}]}
    assert project.graphql(SET, types=None)["setAlertRule"] == rule | {"types": None, "secret": None}
    assert project.graphql(SET, filter=None)["setAlertRule"]["filter"] == {}
    delete = 'mutation { deleteAlertRule(name: "pager") }'
    assert [project.graphql(delete)["deleteAlertRule"] for _ in range(2)] == [True, False]


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"url": None}, "url"),
        ({"url": "http://[oops/secret-path"}, "url"),
        ({"url": "nothing://secret-path", "format": "apprise"}, "url"),
        ({"types": ["digest"]}, "types"),
        ({"filter": {"tool": "x"}}, "tool"),
        ({"filter": {"not": {"user_id": "secret-path"}}}, "filter"),
        ({"filters": {"tool_name": "x"}}, "filters"),
    ],
)
def test_a_bad_setting_is_named_and_nothing_is_stored(project, receiver, settings, field):
    answer = try_rule(project, "instance", **{"url": receiver.url} | settings)
    assert (answer.status_code, answer.json()["field"], rules_of(project)) == (400, field, [])
    assert "secret-path" not in answer.text


def test_each_rule_gets_the_types_and_the_issues_that_it_asks_for(project, new_receiver):
    wanted = [
        ({"filter": {"tool_name": "pay"}}, ["card declined", "card declined"]),
        ({"filter": {"not": {"tool_name": "pay"}}}, ["index is stale"]),
        ({"filter": {"search": "stale", "client_type": "cursor"}}, ["index is stale"]),
        ({"types": ["issue.regressed"]}, ["card declined"]),
        ({"types": ["release.worse"]}, []),
    ]
    receivers = [new_receiver().start() for _ in wanted]
    for receiver, (settings, _) in zip(receivers, wanted, strict=True):
        add_receiver(project, receiver, **settings)

    declined = project.grouped(project.submit("card declined", tool_name="mcp__shop__pay"))
    project.grouped(project.submit("index is stale", tool_name="search"))
    wait_until_delivered(project)
    assert receivers[2].titles() == []
    project.http.patch(f"/api/issues/{declined['issue_id']}", json={"status": "resolved"}).raise_for_status()
    for _ in range(2):
        project.submit("card declined", tool_name="pay")
        project.submit("index is stale", tool_name="search", client_type="cursor")
        wait_until_delivered(project)
    assert [receiver.titles() for receiver in receivers] == [titles for _, titles in wanted]


def test_a_filter_chooses_the_tools_of_a_worse_release(project, new_receiver):
    wanted = [
        ({"tool_name": "pay", "min_severity": "high"}, [["pay"]]),
        ({"not": [{"tool_names": ["pay"]}, {"tool_name": "search", "severity": "low"}]}, [["search"]]),
        ({"release": "1.1"}, [["pay", "search"]]),
        ({"release": "1.0"}, []),
    ]
    receivers = [new_receiver().start() for _ in wanted]
    for receiver, (filter, _) in zip(receivers, wanted, strict=True):
        add_receiver(project, receiver, filter=filter)
    for release, errors in (("1.0", 0), ("1.1", 60)):
        send(
            project,
            [each for tool in ("pay", "search") for each in calls(100, errors, tool_name=tool, release=release)],
        )
    project.run(lambda ctx: check_releases(ctx.services, project.id))
    wait_until_delivered(project)
    named = [[[tool["tool_name"] for tool in one["data"]["tools"]] for one in each.alerts()] for each in receivers]
    assert named == [tools for _, tools in wanted]


def test_a_rule_shows_its_last_delivery_and_its_last_failure(project, receiver):
    receiver.failures_left = 1
    name = add_receiver(project, receiver.start()).name
    assert send_test(project, name) == {"delivered": False, "error": "it answered HTTP 500"}
    assert [(rule["last_delivered_at"], rule["last_error"]) for rule in rules_of(project)] == [
        (None, "it answered HTTP 500")
    ]
    project.submit()
    wait_until_delivered(project)
    assert [(bool(rule["last_delivered_at"]), rule["last_error"]) for rule in rules_of(project)] == [(True, None)]


def test_a_script_of_commands_can_be_run_twice(project, receiver):
    def add(*options):
        return project.server.command("alert", "add", receiver.url, *options, "--project", project.name).stdout

    named = "--name", "pager", "--type", "issue.new", "--type", "release.worse", "--tool-name", "pay"
    script = [(), ("--filter", '{"assignee": "ann"}'), named]
    assert [add(*options) for options in script] == [add(*options) for options in script]
    assert [(rule["name"], rule["types"], rule["filter"]) for rule in rules_of(project)] == [
        ("webhook-1", None, {}),
        ("webhook-2", None, {"assignee": "ann"}),
        ("pager", ["issue.new", "release.worse"], {"tool_name": "pay"}),
    ]
    add("--name", "pager")
    assert (rules_of(project)[2]["types"], rules_of(project)[2]["filter"]) == (None, {})


def test_released_targets_become_rules(databases, new_database):
    with migration_transaction(url := new_database()) as migrating:
        upgrade(migrating, "0022")
    with psycopg.connect(url) as connection:
        for format, severity in (("webhook", "low"), ("slack", "high"), ("webhook", "medium")):
            connection.execute(
                """INSERT INTO alert_targets (project_id, id, url, format, min_severity, secret, created_at)
                VALUES (1, gen_random_uuid(), 'http://127.0.0.1/x', %s, %s, 'whsec_AAAA', clock_timestamp())""",
                [format, severity],
            )
    databases.shard_unmigrated(url)
    migrate(url)
    rules = run_as_operator(url, "default", list_alert_rules)
    assert [(rule.name, json.dumps(rule.filter), rule.types, rule.privileged) for rule in rules] == [
        ("webhook-1", "{}", None, True),
        ("slack-1", '{"min_severity": "high"}', None, True),
        ("webhook-2", '{"min_severity": "medium"}', None, True),
    ]
