import asyncio

from resolvers.alerts.releases import check_releases
from tests.alerts.receivers import add_receiver, wait_until_delivered
from tests.calls.samples import ago, calls, send, unknown_tool
from tests.support.servers import eventually

TOOL = "<!channel> get_quote"


def check_three_times_at_once(project):
    assert all(project.run(lambda ctx: asyncio.gather(*(check_releases(ctx.services, project.id) for _ in range(3)))))
    wait_until_delivered(project)


def test_a_worse_release_alerts_once_for_each_tool_in_each_format(project, receiver):
    for format in ("webhook", "slack"):
        add_receiver(project, receiver, format=format, filter={"min_severity": "high"})
    receiver.start()
    for tool in (TOOL, "search"):
        send(project, calls(500, 10, tool_name=tool, release="1.0", started_at=ago(days=3)))
    # This one was replaced at once, so it is no base.
    send(project, calls(3, tool_name=TOOL, release="1.1"))
    send(project, calls(500, 50, tool_name=TOOL, release="1.2") + calls(500, 12, tool_name="search", release="1.2"))
    eventually(lambda: len(receiver.accepted) == 2, timeout=60)
    send(project, calls(100, 50, tool_name=TOOL, release="1.2"))
    check_three_times_at_once(project)

    webhook, slack = sorted(receiver.alerts(), key=lambda alert: "text" in alert)
    assert (webhook["type"], webhook["data"]["release"]) == ("release.worse", "1.2")
    [tool] = webhook["data"]["tools"]
    assert tool.pop("url") == f"{project.server.url}/p/{project.name}/releases?base=1.0&head=1.2"
    base, head = {"release": "1.0", "calls": 500, "errors": 10}, {"release": "1.2", "calls": 500, "errors": 50}
    assert tool == {"tool_name": TOOL, "base": base, "head": head, "changes": ["more_errors"]}
    assert "&lt;!channel&gt; get_quote fails 10.0% of 500 calls" in slack["text"]

    send(project, calls(300, 200, tool_name="search", release="1.2"))
    check_three_times_at_once(project)
    named = [tool["tool_name"] for alert in receiver.alerts() if "data" in alert for tool in alert["data"]["tools"]]
    assert named == [TOOL, "search"]


def test_a_dropped_tool_and_a_much_slower_one_are_named(project, receiver):
    add_receiver(project, receiver.start(), format="slack")
    project.submit(**unknown_tool("gone"), release="1.1", severity="low", failure_kind="invalid_call")
    send(project, [*calls(50, tool_name="gone", release="1.0"), *calls(50, tool_name="slow", release="1.0")])
    send(project, calls(50, tool_name="slow", release="1.1", duration_ms=3000))
    check_three_times_at_once(project)
    [text] = [alert["text"] for alert in receiver.alerts() if "is worse" in alert["text"]]
    assert "gone is gone, but agents still call it" in text
    assert "slow is much slower than in 1" in text


def test_an_older_version_that_appears_late_or_a_release_long_out_is_no_alert(project, receiver):
    add_receiver(project, receiver.start())
    send(project, calls(300, release="2.0", started_at=ago(days=20)))
    send(project, calls(300, 150, release="2.1", started_at=ago(days=10)))
    send(project, calls(300, 290, release="1.9"))
    check_three_times_at_once(project)
    assert receiver.alerts() == []
