"""The background jobs that reopen a dismissed issue when its date comes, or when it spikes."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from uuid import UUID

from db.alerts.issues import queue_alerts
from db.core.database import Database
from db.feedback.events import lock_project
from db.issues.escalation import find_active, find_expired, find_spiking
from db.issues.read import get_issues
from db.issues.states import apply_events
from domain.alerts.models import SpikeRule
from domain.issues.models import IssueGrowth
from domain.issues.states import Spiked, TimePassed
from domain.jobs import Job
from resolvers.context import Services
from resolvers.issues.propagation import apply_pending_changes
from resolvers.runtime.set_aside import process_batch

Reopen = Callable[[Database, int, Sequence[UUID]], Awaitable[None]]


async def end_dismissals(services: Services) -> None:
    async with services.db.session() as session:
        expired = await find_expired(session)
    await _for_each_project(services.db, expired, _reopen_expired)


async def escalate_spikes(services: Services) -> None:
    async with services.db.session() as session:
        active = await find_active(session, SpikeRule())
    await _for_each_project(services.db, active, _reopen_spiking)


async def _for_each_project(db: Database, issues: Iterable[tuple[int, UUID]], reopen: Reopen) -> None:
    by_project = defaultdict[int, list[UUID]](list)
    for project_id, issue_id in issues:
        by_project[project_id].append(issue_id)
    for project_id, ids in by_project.items():
        await process_batch(db, Job.ESCALATION, project_id, ids, partial(reopen, db, project_id))
        await apply_pending_changes(db, project_id, *ids)


async def _reopen_expired(db: Database, project_id: int, ids: Sequence[UUID]) -> None:
    async with db.transaction() as session:
        await lock_project(session, project_id)
        await apply_events(session, project_id, dict.fromkeys(ids, TimePassed()))


async def _reopen_spiking(db: Database, project_id: int, ids: Sequence[UUID]) -> None:
    async with db.session() as session:
        spiking = await find_spiking(session, project_id, ids, SpikeRule())
    if not spiking:
        return
    async with db.transaction() as session:
        await lock_project(session, project_id)
        changes = await apply_events(
            session, project_id, {id: Spiked(spike.after_seq) for id, spike in spiking.items()}
        )
        issues = await get_issues(session, project_id, [change.issue_id for change in changes])
        growth = [
            IssueGrowth(
                issue,
                has_escalated=True,
                environments=tuple(spiking[id].environments),
                reopened_in=spiking[id].commonest,
            )
            for id, issue in issues.items()
        ]
        await queue_alerts(session, project_id, growth)
