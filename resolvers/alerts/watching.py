"""Background jobs that queue the alerts which no single report causes. Any number of processes may run them."""

import random
from datetime import UTC, datetime
from functools import partial

from db.alerts import issues, outbox, targets
from db.core.session import Session
from db.mistakes import read_outcomes
from domain.alerts.models import AlertType, SpikeRule, Target
from domain.alerts.routing import Cause
from domain.feedback.filters import FeedbackFilter
from domain.jobs import Job
from domain.mistakes import UnrecoveredRule
from domain.weekly import Week
from resolvers.context import Services
from resolvers.runtime.set_aside import process_item

_MISTAKES_PER_CHECK = 10


async def find_spikes(services: Services) -> None:
    async with services.db.session() as session:
        all_targets = await targets.all_targets(session)
    for target in all_targets:
        work = partial(_queue_spikes, services, target)
        await process_item(services.db, Job.SPIKE_DETECTION, target.project_id, target.id, work)


async def _queue_spikes(services: Services, target: Target) -> None:
    async with services.db.transaction() as session:
        if not await targets.lock_target(session, target):
            return
        if target.wants(AlertType.ISSUE_SPIKING):
            spiking = await issues.find_spiking(session, target, SpikeRule())
            await issues.add_issue_alerts(session, target, [Cause(AlertType.ISSUE_SPIKING, *each) for each in spiking])
        if target.wants(AlertType.ISSUE_UNRECOVERED):
            await _queue_unrecovered(session, target, UnrecoveredRule())
        await outbox.prune_alerts(session, target)


async def _queue_unrecovered(session: Session, target: Target, rule: UnrecoveredRule) -> None:
    current = list(await issues.find_current_mistakes(session, target, rule))
    # Chance gives each mistake its turn.
    for issue_id, environment in random.sample(current, min(len(current), _MISTAKES_PER_CHECK)):
        filter = FeedbackFilter.parse({"since": datetime.now(UTC) - rule.window, "environment": environment})
        if rule.is_met((await read_outcomes(session, target.project_id, filter, [issue_id]))[issue_id]):
            await issues.add_issue_alerts(session, target, [Cause(AlertType.ISSUE_UNRECOVERED, issue_id, environment)])


async def queue_summaries(services: Services) -> None:
    """Queue the summary of the week that has just ended. Weeks that passed while no server ran get none."""
    week = Week.last_whole()
    async with services.db.session() as session:
        waiting = await targets.all_targets(session, summarized_before=week.end)
    for target in waiting:
        async with services.db.transaction() as session:
            await targets.queue_summary(session, target, week)
