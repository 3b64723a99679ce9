"""Narrow a batch that grouping failed on to the report or the pattern at fault, and retry those later."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from uuid import UUID

from db.core.database import Database, short_time_limits
from db.core.session import Session
from db.issues.backlog import EVENTS_SCANNED, Backlog, claim_backlog
from db.issues.observations import read_added_ids, read_ungrouped_by_id
from db.issues.patterns import find_outdated
from db.issues.write import ConcurrentChange
from domain.feedback.triage import CHUNK_SIZE
from domain.jobs import Job
from resolvers.context import Services
from resolvers.issues.grouping.batch import (
    PATTERNS_PER_REFRESH,
    group_and_store,
    group_batch,
    refresh_outdated_patterns,
)
from resolvers.issues.grouping.read import ReadAhead, fingerprinted
from resolvers.runtime.set_aside import due_items, is_outage, process_batch

_CLAIM_INTERVAL = 0.1


async def group_batch_or_narrow(db: Database, project_id: int, ahead: ReadAhead) -> bool:
    """Group a batch and return whether more reports are waiting. Reports that fail are set aside."""
    try:
        with short_time_limits():
            return await group_batch(db, project_id, ahead=ahead)
    except Exception as error:
        if is_outage(error):
            raise
        async with db.transaction() as session:
            if (backlog := await claim_backlog(session, project_id)) is None:
                return False
            outdated = list(await find_outdated(session, project_id, PATTERNS_PER_REFRESH))
            after = backlog.read_through
            added = await read_added_ids(session, project_id, after, after + EVENTS_SCANNED, CHUNK_SIZE)
        if not outdated and not added:
            raise
    await _refresh(db, project_id, outdated)
    await _group(db, project_id, added)
    # Wait before the next batch, so that a failure that no item causes is not retried in a busy loop.
    return False


async def retry_grouping(services: Services) -> None:
    for project_id, id in await due_items(services.db, Job.PATTERN_REFRESH):
        await _refresh(services.db, project_id, [int(id)])
    for project_id, id in await due_items(services.db, Job.GROUPING):
        await _group(services.db, project_id, [UUID(id)])


async def _refresh(db: Database, project_id: int, pattern_ids: Sequence[int]) -> None:
    async def work(ids: Sequence[int]) -> None:
        await _with_claim(db, project_id, lambda session, _: refresh_outdated_patterns(session, project_id, ids))

    await process_batch(db, Job.PATTERN_REFRESH, project_id, pattern_ids, work)


async def _group(db: Database, project_id: int, report_ids: Sequence[UUID]) -> None:
    """Group these reports, and move the job's position in the log past no other."""

    async def work(ids: Sequence[UUID]) -> None:
        async def group(session: Session, backlog: Backlog) -> None:
            if reports := await read_ungrouped_by_id(session, project_id, ids):
                await group_and_store(session, project_id, await fingerprinted(reports, backlog.read_through))

        await _with_claim(db, project_id, group)

    await process_batch(db, Job.GROUPING, project_id, report_ids, work)


async def _with_claim(db: Database, project_id: int, work: Callable[[Session, Backlog], Awaitable[object]]) -> None:
    """Wait until no other process is grouping the project, and do the work in one transaction."""
    while True:
        with suppress(ConcurrentChange):
            async with db.transaction() as session:
                if backlog := await claim_backlog(session, project_id):
                    await work(session, backlog)
                    return
        await asyncio.sleep(_CLAIM_INTERVAL)
