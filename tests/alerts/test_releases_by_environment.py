"""Calls are counted, and releases compared, within one environment."""

from tests.alerts.receivers import add_receiver
from tests.alerts.test_release_alerts import check_three_times_at_once
from tests.calls.samples import ago, calls, send

COMPARE = """query($environment: String) {
    compareReleases(base: "1.0", head: "1.1", environment: $environment) {
        environment verdict comparable head { calls reports }
    }
}"""


def compared(project, environment=None):
    [tool] = project.graphql(COMPARE, environment=environment)["compareReleases"]
    return tool["environment"], tool["verdict"], tool["head"]


def test_a_flaky_environment_does_not_condemn_the_release_that_it_runs_first(project, receiver):
    add_receiver(project, receiver.start())
    send(project, calls(900, 9, release="1.0", environment="production", started_at=ago(days=2)))
    send(project, calls(100, 40, release="1.0", environment="staging", started_at=ago(days=9)))
    send(project, calls(300, 120, release="1.1", environment="staging"))
    assert compared(project) == ("staging", "NO_CLEAR_CHANGE", {"calls": 300, "reports": 0})
    assert compared(project, "production") == ("production", "NO_CLEAR_CHANGE", None)
    check_three_times_at_once(project)
    assert receiver.alerts() == []

    query = "query($f: CallFilter) { releases(filter: $f) { name } toolHealth(filter: $f) { calls } }"
    assert project.graphql(query, f={"environment": "production"}) == {
        "releases": [{"name": "1.0"}],
        "toolHealth": [{"calls": 900}],
    }


def test_a_release_alerts_in_each_environment_where_it_is_worse(project, receiver):
    add_receiver(project, receiver.start())
    for environment in ("production", "staging", None):
        send(project, calls(400, 4, release="1.0", environment=environment, started_at=ago(days=40)))
        send(project, calls(400, 4, release="1.0", environment=environment, started_at=ago(days=2)))
    # The release is new to production, however long staging has had it.
    send(project, calls(1, release="1.1", environment="staging", started_at=ago(days=12)))
    for count, environment in ((300, "production"), (200, "staging"), (500, None)):
        send(project, calls(count, 100, release="1.1", environment=environment))
        project.submit(tool_name="get_quote", release="1.1", environment=environment)
    check_three_times_at_once(project)
    worse = [alert["data"] for alert in receiver.alerts() if alert["type"] == "release.worse"]
    assert sorted(each["tools"][0]["head"]["calls"] for each in worse) == [300, 500]
    assert compared(project) == (None, "WORSE", {"calls": 500, "reports": 1})
    assert compared(project, "staging") == ("staging", "WORSE", {"calls": 201, "reports": 1})
