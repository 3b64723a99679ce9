"""Shared commits: a project's reports that arrive together go into one transaction."""

import asyncio
from collections import deque
from typing import NamedTuple
from uuid import UUID

from db.core.database import Database
from db.feedback.write import insert_reports
from domain.common.errors import Unavailable
from domain.feedback.intake import NewReport
from resolvers.runtime.metrics import COMMIT_SECONDS, QUEUED_REPORTS, REPORTS

MAX_QUEUED_REPORTS = 10_000
MAX_QUEUED_BYTES = 256 * 2**20
_BATCH_REPORTS = 500
_BATCH_BYTES = 4 * 2**20
_COMMIT_WITHIN = 7.0


class _Waiting(NamedTuple):
    report: NewReport
    size: int
    stored_as: asyncio.Future[UUID]


class BatchWriter:
    """There is no timer. A lone report goes at once, and those that arrive during its commit form the next batch."""

    def __init__(self, db: Database) -> None:
        self.received = 0
        self._db = db
        self._queues: dict[int, deque[_Waiting]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._queued_reports = 0
        self._queued_bytes = 0

    async def write(self, project_id: int, report: NewReport, size: int) -> UUID:
        """Returns after the commit, with the report's id or that of the first one with its idempotency key."""
        if self._queued_reports >= MAX_QUEUED_REPORTS or self._queued_bytes >= MAX_QUEUED_BYTES:
            raise Unavailable("Too many reports are waiting to be stored. Try again shortly.")
        if project_id not in self._queues:
            self._queues[project_id] = deque()
            self._tasks.add(task := asyncio.create_task(self._empty_queue(project_id)))
            task.add_done_callback(self._tasks.discard)
        waiting = _Waiting(report, size, asyncio.get_running_loop().create_future())
        self._queues[project_id].append(waiting)
        self.received += 1
        self._queued_reports += 1
        self._queued_bytes += size
        return await waiting.stored_as

    async def finish(self) -> None:
        """Commits all that has been taken, also for senders who are no longer waiting."""
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def _empty_queue(self, project_id: int) -> None:
        queue = self._queues[project_id]
        while queue:
            QUEUED_REPORTS.set(self._queued_reports)
            batch = _take_batch(queue)
            try:
                await self._commit(project_id, batch)
            except Unavailable as outage:
                # Those behind would each wait out the same time limit.
                batch.extend(queue)
                queue.clear()
                for waiting in batch:
                    _settle(waiting, Unavailable(outage.message, outage.retry_after))
            self._queued_reports -= len(batch)
            self._queued_bytes -= sum(waiting.size for waiting in batch)
        del self._queues[project_id]
        QUEUED_REPORTS.set(self._queued_reports)

    async def _commit(self, project_id: int, batch: list[_Waiting]) -> None:
        try:
            with COMMIT_SECONDS.time():
                async with self._db.session(timeout=_COMMIT_WITHIN) as session:
                    repeats = dict(await insert_reports(session, project_id, [waiting.report for waiting in batch]))
        except Unavailable:
            raise
        except Exception as error:
            if len(batch) == 1:
                return _settle(batch[0], error)
            # Halving finds the row at fault, which then fails alone.
            await self._commit(project_id, batch[: len(batch) // 2])
            await self._commit(project_id, batch[len(batch) // 2 :])
        else:
            REPORTS.inc(len(batch) - len(repeats))
            for position, waiting in enumerate(batch):
                _settle(waiting, repeats.get(position, waiting.report.id))


def _take_batch(queue: deque[_Waiting]) -> list[_Waiting]:
    """A second report with the same idempotency key waits for the next batch, where it finds the first committed."""
    batch: list[_Waiting] = []
    deferred: list[_Waiting] = []
    keys: set[str] = set()
    size = 0
    while queue and len(batch) < _BATCH_REPORTS and size < _BATCH_BYTES:
        waiting = queue.popleft()
        key = waiting.report.submission.idempotency_key
        if key in keys:
            deferred.append(waiting)
            continue
        if key is not None:
            keys.add(key)
        batch.append(waiting)
        size += waiting.size
    queue.extendleft(reversed(deferred))
    return batch


def _settle(waiting: _Waiting, outcome: UUID | Exception) -> None:
    if waiting.stored_as.done():
        return
    if isinstance(outcome, Exception):
        waiting.stored_as.set_exception(outcome)
    else:
        waiting.stored_as.set_result(outcome)
