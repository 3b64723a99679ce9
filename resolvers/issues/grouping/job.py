"""The background job that groups reports."""

import asyncio
import logging
from time import monotonic, process_time
from typing import NamedTuple

from db.issues.backlog import projects_with_backlog
from domain.common.errors import Unavailable
from domain.feedback.triage import CHUNK_SIZE
from resolvers.context import Services
from resolvers.feedback.batch_writer import BatchWriter
from resolvers.issues.grouping.failures import group_batch_or_narrow
from resolvers.issues.grouping.read import BATCH_SIZE, ReadAhead

logger = logging.getLogger("backchannel")

# Waiting this long lets reports form batches. A flood gets a longer wait, since larger batches are cheaper.
_BATCH_DELAY, _FLOOD_BATCH_DELAY = 0.1, 0.15
# Intake has priority. While it uses this share of a core, grouping pauses for a multiple of the time it ran.
_BUSY_CPU_SHARE = 0.7
_PAUSE_FACTOR = 9
_FIRST_CPU_CHECK, _CPU_CHECK_INTERVAL = 0.025, 0.1
_MAX_PAUSE = 1.0
# Grouping pauses for intake only during a short burst. Once a project has been behind for this long, it gets no more
# pauses, and its batches are larger.
_MAX_SECONDS_BEHIND = 4.0
_RETRY_DELAY = 5.0


class _Lag(NamedTuple):
    since: float
    ahead: ReadAhead


async def group_reports(services: Services) -> None:
    """Group one batch of each project in turn, so that one project's backlog delays no other."""
    next_run: dict[int, float] = {}
    lags: dict[int, _Lag] = {}
    with services.notifications.watch() as waiter:
        while True:
            async with services.db.session() as session:
                behind = await projects_with_backlog(session)
            # A project counts as behind until at most one batch is waiting, even if its last batch left nothing unread.
            lags = {id: lag for id, lag in lags.items() if behind.get(id, 0) > BATCH_SIZE}
            for project_id in behind:
                if next_run.get(project_id, 0) <= monotonic():
                    lag = lags.setdefault(project_id, _Lag(monotonic(), ReadAhead()))
                    delay = await _run_batch(services, project_id, lag)
                    next_run[project_id] = monotonic() + delay
            if behind:
                await asyncio.sleep(min(min(map(next_run.__getitem__, behind)) - monotonic(), _BATCH_DELAY))
            else:
                await waiter.wait()


async def _run_batch(services: Services, project_id: int, lag: _Lag) -> float:
    """Group a batch, and return the seconds to wait before the project's next one."""
    began, received = monotonic(), services.writer.received
    is_overdue = began - lag.since > _MAX_SECONDS_BEHIND
    size, ahead = (CHUNK_SIZE, lag.ahead) if is_overdue else (BATCH_SIZE, None)
    try:
        has_more = await group_batch_or_narrow(services.db, project_id, size, ahead)
    except Unavailable:
        return _MAX_PAUSE
    except Exception:
        logger.exception("grouping failed, and will be tried again", extra={"project_id": project_id})
        return _RETRY_DELAY
    if not has_more:
        return _FLOOD_BATCH_DELAY if is_overdue else _BATCH_DELAY
    if services.writer.received != received and not is_overdue:
        await _yield_to_intake(services.writer, min((monotonic() - began) * _PAUSE_FACTOR, _MAX_PAUSE))
    return 0.0


async def _yield_to_intake(writer: BatchWriter, limit: float) -> None:
    """Sleep until both the process and its writer have time to spare. No report rate would suit every machine."""
    began, cpu_before = monotonic(), process_time()
    await asyncio.sleep(_FIRST_CPU_CHECK)
    while (paused := monotonic() - began) < limit:
        if not writer.is_saturated and process_time() - cpu_before <= _BUSY_CPU_SHARE * paused:
            return
        await asyncio.sleep(min(_CPU_CHECK_INTERVAL, limit - paused))
