"""Group commit: a project's reports that arrive together are stored in one transaction."""

import asyncio
import math
from collections import deque
from collections.abc import Mapping
from time import monotonic
from typing import NamedTuple
from uuid import UUID

from db.core.database import Database
from db.feedback.write import insert_reports
from domain.common import time_limits
from domain.common.errors import Unavailable
from domain.feedback.chunks import CHUNK_BYTES
from domain.feedback.intake import NewReport
from resolvers.runtime.metrics import COMMIT_SECONDS, QUEUED_REPORTS, REPORTS

MAX_QUEUED_REPORTS = 10_000
MAX_QUEUED_BYTES = 256 * 2**20
_MIN_SPLIT_REPORTS, _MAX_BATCH_REPORTS = 32, 500


class _QueuedReport(NamedTuple):
    report: NewReport
    size: int
    future: asyncio.Future[UUID]


class BatchWriter:
    """Batch without a timer: a single report commits at once, and those that arrive meanwhile form the next batch."""

    def __init__(self, db: Database) -> None:
        # Backpressure from grouping: the seconds to wait after a commit, for each of its reports, by project.
        self.pauses: Mapping[int, float] = {}
        # Reports received since the search index's pending list was last flushed.
        self.not_flushed = 0
        self._db = db
        self._queues: dict[int, deque[_QueuedReport]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._queued_reports = 0
        self._queued_bytes = 0
        self._crowded_at = -math.inf

    def was_crowded_within(self, seconds: float) -> bool:
        """Return whether a crowd of reports has lately had to wait, which means that intake has no time to spare."""
        return monotonic() - self._crowded_at < seconds

    def write(self, project_id: int, report: NewReport, size: int) -> asyncio.Future[UUID]:
        """Queue the report. Its commit resolves the future to its id, or that of the first with its idempotency key."""
        if self._queued_reports >= MAX_QUEUED_REPORTS or self._queued_bytes >= MAX_QUEUED_BYTES:
            raise Unavailable("Too many reports are waiting to be stored. Try again shortly.")
        if project_id not in self._queues:
            self._queues[project_id] = deque()
            self._tasks.add(task := asyncio.create_task(self._drain_queue(project_id)))
            task.add_done_callback(self._tasks.discard)
        queued = _QueuedReport(report, size, asyncio.get_running_loop().create_future())
        self._queues[project_id].append(queued)
        self.not_flushed += 1
        self._queued_reports += 1
        self._queued_bytes += size
        if self._queued_reports >= _MIN_SPLIT_REPORTS:
            self._crowded_at = monotonic()
        return queued.future

    async def finish(self) -> None:
        """Wait until every queued report is committed, including those whose senders have disconnected."""
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def _drain_queue(self, project_id: int) -> None:
        queue = self._queues[project_id]
        batch: list[_QueuedReport] = []
        while queue:
            QUEUED_REPORTS.set(self._queued_reports)
            # Senders that wait for their receipts come back together. With half of them in each batch, Postgres
            # stores one half while this process reads the other's requests.
            half = (len(batch) + len(queue) + 1) // 2
            batch = _take_batch(queue, min(max(half, _MIN_SPLIT_REPORTS), _MAX_BATCH_REPORTS))
            try:
                await self._commit(project_id, batch)
            except Unavailable as outage:
                # Fail the whole queue, or each later batch would wait for the same timeout.
                batch.extend(queue)
                queue.clear()
                for queued in batch:
                    _resolve_future(queued, Unavailable(outage.message, outage.retry_after))
            self._queued_reports -= len(batch)
            self._queued_bytes -= sum(queued.size for queued in batch)
            if pause := self.pauses.get(project_id):
                await asyncio.sleep(pause * len(batch))
        del self._queues[project_id]
        QUEUED_REPORTS.set(self._queued_reports)

    async def _commit(self, project_id: int, batch: list[_QueuedReport]) -> None:
        try:
            with COMMIT_SECONDS.time():
                async with self._db.for_intake().session(timeout=time_limits.INTAKE) as session:
                    repeats = dict(await insert_reports(session, project_id, [queued.report for queued in batch]))
        except Unavailable:
            raise
        except Exception as error:
            if len(batch) == 1:
                return _resolve_future(batch[0], error)
            # Bisect the batch, so that only the faulty report fails.
            await self._commit(project_id, batch[: len(batch) // 2])
            await self._commit(project_id, batch[len(batch) // 2 :])
        else:
            REPORTS.inc(len(batch) - len(repeats))
            for position, queued in enumerate(batch):
                _resolve_future(queued, repeats.get(position, queued.report.id))


def _take_batch(queue: deque[_QueuedReport], limit: int) -> list[_QueuedReport]:
    """Remove the next batch. A repeated idempotency key stays queued until its first report has been committed."""
    batch: list[_QueuedReport] = []
    deferred: list[_QueuedReport] = []
    keys: set[str] = set()
    size = 0
    while queue and len(batch) < limit and size < CHUNK_BYTES:
        queued = queue.popleft()
        key = queued.report.submission.idempotency_key
        if key in keys:
            deferred.append(queued)
            continue
        if key is not None:
            keys.add(key)
        batch.append(queued)
        size += queued.size
    queue.extendleft(reversed(deferred))
    return batch


def _resolve_future(queued: _QueuedReport, outcome: UUID | Exception) -> None:
    if queued.future.done():
        return
    if isinstance(outcome, Exception):
        queued.future.set_exception(outcome)
    else:
        queued.future.set_result(outcome)
