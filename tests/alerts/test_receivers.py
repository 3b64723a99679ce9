"""Delivery keeps to what Slack and the Standard Webhooks specification ask of a sender."""

from itertools import pairwise

from providers.webhooks import DELIVERY_TIMEOUT
from tests.alerts.receivers import Receiver, add_receiver, rules_of, send_test, wait_until_delivered
from tests.support.servers import eventually


def start_issues(project, *tools):
    for tool in tools:
        project.submit("it failed", tool_name=tool)


def test_slack_gets_at_most_one_message_a_second(project, receiver):
    add_receiver(project, receiver.start(), format="slack")
    start_issues(project, "a", "b", "c")
    wait_until_delivered(project)
    assert [later - earlier >= 1 for earlier, later in pairwise(receiver.times)] == [True, True]


def test_retry_after_holds_back_the_targets_other_alerts_too(project, receiver):
    receiver.failures_left, receiver.failure = 1, (429, {"Retry-After": "2"})
    add_receiver(project, receiver.start())
    start_issues(project, "a", "b")
    wait_until_delivered(project)
    assert (receiver.times[1] - receiver.times[0] >= 2, len(receiver.accepted)) == (True, 2)


def test_a_410_stops_delivery_until_a_test_message_gets_through(project, receiver):
    receiver.failures_left, receiver.failure = 1, (410, {})
    gone = add_receiver(project, receiver.start())
    start_issues(project, "a")
    assert "410" in eventually(lambda: rules_of(project)[0]["last_error"])

    # A second target shows when the next alerts have had their turn.
    with Receiver() as other:
        add_receiver(project, other.start(), format="slack")
        start_issues(project, "b", "c")
        try:
            eventually(lambda: len(other.accepted) == 2)
        finally:
            other.shutdown()
    assert len(receiver.attempts) == 1

    assert send_test(project, gone.name)["delivered"]
    wait_until_delivered(project)
    assert receiver.types() == ["test", *["issue.new"] * 3]


def test_a_receiver_has_as_long_to_answer_as_the_specification_recommends():
    assert 15 <= DELIVERY_TIMEOUT <= 30
