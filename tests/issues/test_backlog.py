"""Tests of the rule by which grouping and intake take turns."""

import asyncio
from time import monotonic

import pytest

from domain.common.identifiers import new_id
from domain.feedback.intake import NewReport, Submission
from resolvers.issues.grouping.backlog import BEHIND, BURST_SECONDS, FULL_BACKLOG, LONGEST_PAUSE, BacklogRule, Turn

GROUP, WAIT = Turn(may_group=True, intake_pause=0), Turn(may_group=False, intake_pause=0)


def test_intake_goes_first_only_while_it_is_busy_and_the_burst_is_short():
    rule = BacklogRule()
    assert rule.next_turn(BEHIND, 0, intake_is_busy=True) == GROUP
    assert rule.next_turn(5000, 100, intake_is_busy=True) == WAIT
    assert rule.next_turn(5000, 101, intake_is_busy=False) == GROUP
    assert rule.next_turn(5000, 102, intake_is_busy=True) == WAIT
    assert rule.next_turn(FULL_BACKLOG // 2, 100 + BURST_SECONDS, intake_is_busy=True) == (True, LONGEST_PAUSE / 2)
    assert rule.next_turn(FULL_BACKLOG * 50, 110, intake_is_busy=True) == (True, LONGEST_PAUSE)
    # Once grouping has caught up, intake is free again, and goes first in the next burst.
    assert rule.next_turn(BEHIND, 120, intake_is_busy=True) == GROUP
    assert rule.next_turn(5000, 121, intake_is_busy=True) == WAIT


@pytest.mark.parametrize(("offered", "grouped"), [(3000, 1500), (20_000, 1500), (20_000, 5000)])
def test_an_endless_flood_settles_at_the_rate_that_grouping_can_hold(offered, grouped):
    rule, backlog, step = BacklogRule(), 0, 0.1
    for number in range(3000):
        turn = rule.next_turn(backlog, number * step, intake_is_busy=True)
        rate = 1 / (1 / offered + turn.intake_pause)
        backlog = max(0, backlog + step * (rate - grouped * turn.may_group))
    assert rate == pytest.approx(grouped, rel=0.01)
    assert backlog < FULL_BACKLOG


def test_the_writer_tells_of_a_crowd_and_pauses_after_a_commit(project):
    async def work(ctx):
        writer = ctx.services.writer

        def write(count):
            submission = Submission.parse({"category": "observation", "description": "Cache is stale"})
            reports = (NewReport(new_id(), submission, "s", "test", []) for _ in range(count))
            return asyncio.gather(*(writer.write(project.id, report, 100) for report in reports))

        await write(2)
        assert not writer.was_crowded_within(60)
        await write(100)
        assert writer.was_crowded_within(60)
        await writer.finish()

        writer.pauses, began = {project.id: 0.05}, monotonic()
        await write(10)
        await write(1)
        assert monotonic() - began > 0.45

    project.run(work)
