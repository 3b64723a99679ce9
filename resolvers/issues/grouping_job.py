"""The background job that follows every project's log, and groups its reports."""

import asyncio
import logging
from time import monotonic, process_time

from db.issues.backlog import projects_behind
from domain.common.errors import Unavailable
from resolvers.access.projects import list_projects
from resolvers.context import Services
from resolvers.issues.grouping import group_batch
from resolvers.issues.triage import settle

logger = logging.getLogger("backchannel")

# A steady trickle is grouped in batches too.
_GATHER_FOR = 0.1
# While intake keeps the process this busy, it comes first: grouping rests for a multiple of the time that it works.
_BUSY_SHARE = 0.55
_REST_PER_WORK = 9
_FIRST_LOOK, _LOOK_EVERY = 0.025, 0.1
_LONGEST_REST = 1.0
_REST_AFTER_FAILURE = 5.0
_SETTLE_EVERY = 30.0


async def group_reports(services: Services) -> None:
    """Projects take turns, a batch each, so that one's backlog delays no other."""
    resting_until: dict[int, float] = {}
    with services.notifications.watch() as waiter:
        while True:
            async with services.db.session() as session:
                behind = await projects_behind(session)
            for project_id in behind:
                if resting_until.get(project_id, 0) <= monotonic():
                    rest = await _take_turn(services, project_id)
                    resting_until[project_id] = monotonic() + rest
            if behind:
                await asyncio.sleep(min(min(map(resting_until.__getitem__, behind)) - monotonic(), _GATHER_FOR))
            else:
                await waiter.wait()


async def settle_issues(services: Services) -> None:
    """Finishes the merges and changes of status that a crash or a dropped request left half done."""
    while True:
        for project in await list_projects(services):
            await settle(services.db, project.id)
        await asyncio.sleep(_SETTLE_EVERY)


async def _take_turn(services: Services, project_id: int) -> float:
    """Returns how long to leave the project alone."""
    began, received = monotonic(), services.writer.received
    try:
        has_more = await group_batch(services.db, project_id)
    except Unavailable:
        return _LONGEST_REST
    except Exception:
        logger.exception("grouping failed, and will be tried again", extra={"project_id": project_id})
        return _REST_AFTER_FAILURE
    if not has_more:
        return _GATHER_FOR
    if services.writer.received != received:
        await _give_way(min((monotonic() - began) * _REST_PER_WORK, _LONGEST_REST))
    return 0.0


async def _give_way(longest: float) -> None:
    """Returns as soon as the process has time to spare. No rate of reports would mean that on every machine."""
    began, cpu_before = monotonic(), process_time()
    await asyncio.sleep(_FIRST_LOOK)
    while (rested := monotonic() - began) < longest and process_time() - cpu_before > _BUSY_SHARE * rested:
        await asyncio.sleep(min(_LOOK_EVERY, longest - rested))
