"""Failure isolation for background jobs: an item that fails is set aside, and the job goes on.

A job passes its work through `process_batch` or `process_item`, which skip a set-aside item until its retry is due.
A job that polls for its next few items should leave such items out with `may_be_tried`, or they could fill each poll.
A job that follows a cursor never comes to the item again, so it must ask `due_items` for its retries.
"""

import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from db import set_aside
from db.core.database import Database, short_time_limits
from domain.common.errors import TimedOut, Unavailable
from domain.jobs import Job

logger = logging.getLogger("backchannel")

Id = TypeVar("Id")

_RETRIES_PER_POLL = 100


async def process_batch(
    db: Database, job: Job, project_id: int, ids: Sequence[Id], work: Callable[[Sequence[Id]], Awaitable[object]]
) -> list[Id]:
    """Call `work` with the ids, and return those that are set aside. It must be atomic, or safe to repeat.

    A batch that fails is narrowed until the item fails alone. An outage is raised, and sets nothing aside.
    """

    async def attempt(part: Sequence[Id]) -> list[Id]:
        try:
            with short_time_limits():
                await work(part)
            return []
        except Exception as error:
            if is_outage(error):
                raise
            if len(part) == 1:
                await _set_aside(db, job, project_id, str(part[0]), error)
                return list(part)
            # After a time-out, try each item alone. Halving the batch would wait for the time limit at every level.
            size = 1 if isinstance(error, TimedOut) else (len(part) + 1) // 2
        return [id for start in range(0, len(part), size) for id in await attempt(part[start : start + size])]

    async with db.session() as session:
        is_due = await set_aside.find_among(session, project_id, job, map(str, ids))
    fresh = [id for id in ids if str(id) not in is_due]
    failed = await attempt(fresh) if fresh else []
    for id in (id for id in ids if str(id) in is_due):
        if is_due[str(id)] and not await attempt([id]):
            async with db.session() as session:
                await set_aside.record_success(session, project_id, job, str(id))
        else:
            failed.append(id)
    return failed


async def process_item(
    db: Database, job: Job, project_id: int, id: object, work: Callable[[], Awaitable[object]]
) -> bool:
    """Do the work of one item, and return False if it is set aside."""
    return not await process_batch(db, job, project_id, [id], lambda _: work())


async def due_items(db: Database, job: Job) -> list[tuple[int, str]]:
    """Return the project and the id of set-aside items that are due for a retry."""
    async with db.session() as session:
        return await set_aside.find_due(session, job, _RETRIES_PER_POLL)


async def forget_obsolete_items(db: Database) -> None:
    """Delete the records of items that are gone, or no longer wait for their job. Diagnostics already hide them."""
    async with db.session() as session:
        await set_aside.delete_obsolete(session)


def is_outage(error: Exception) -> bool:
    return isinstance(error, Unavailable) and not isinstance(error, TimedOut)


async def _set_aside(db: Database, job: Job, project_id: int, id: str, error: Exception) -> None:
    # An error's message can quote the item, so only its type is stored. SQLAlchemy wraps the driver's in `orig`.
    cause = type(getattr(error, "orig", error)).__name__
    async with db.session() as session:
        await set_aside.record_failure(session, project_id, job, id, cause)
    details = {"job": job.value, "project_id": project_id, "item_id": id}
    logger.error("a background job set an item aside", exc_info=error, extra=details)
