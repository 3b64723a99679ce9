"""Make reports follow a change to their issue, in chunks. Several processes may work on one change at once.

The request that made the change begins, and a background job does what is left. The work is written as generators that
yield before each chunk, which is where a request can stop, and where the job turns to another project.
"""

from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import aclosing
from functools import partial
from time import monotonic
from typing import Any
from uuid import UUID

from db.core.database import Database
from db.core.session import Session
from db.feedback.chunks import chunk_ids
from db.feedback.events import lock_project
from db.issues import merges
from db.issues.propagation import (
    PendingIssue,
    find_pending,
    find_unmoved,
    finish_propagations,
    projects_with_pending_changes,
    propagate_statuses,
    read_page,
)
from db.issues.write import move_to_patterns_issues
from domain.feedback.chunks import chunks
from domain.feedback.triage import CHUNK_SIZE
from domain.jobs import Job
from resolvers.context import Services
from resolvers.runtime.set_aside import process_batch

Steps = AsyncGenerator[None]
Write = Callable[[Session, int, Any], Awaitable[None]]

# A request stops after this many seconds. It always does the first few chunks, which is all that a small change has.
_REQUEST_SECONDS, _REQUEST_CHUNKS = 0.4, 2
# The job tries changes that it could not finish again after this many seconds.
_RETRY_DELAY = 30.0


async def apply_pending_changes(db: Database, project_id: int, *ids: UUID) -> None:
    """Make the issues' reports follow for as long as a request may take."""
    deadline, chunks_done = monotonic() + _REQUEST_SECONDS, 0
    async with aclosing(_Follower(db, project_id).steps(ids)) as steps:
        async for _ in steps:
            if chunks_done >= _REQUEST_CHUNKS and monotonic() > deadline:
                return
            chunks_done += 1


async def finish_pending_changes(db: Database, project_id: int, ids: Collection[UUID] | None = None) -> None:
    """Make all the reports of these issues, or of the project, follow."""
    async for _ in _Follower(db, project_id).steps(ids):
        pass


class PropagationJob:
    """Finish what requests and crashes have left, one chunk of each project in turn."""

    def __init__(self) -> None:
        self._running: dict[int, Steps] = {}
        self._begun_at: dict[tuple[int, int], float] = {}

    async def __call__(self, services: Services) -> bool:
        async with services.db.session() as session:
            backlogs = await projects_with_pending_changes(session)
        recently = monotonic() - _RETRY_DELAY
        self._begun_at = {each: at for each, at in self._begun_at.items() if each in backlogs and at > recently}
        for backlog in backlogs - self._begun_at.keys():
            if (project_id := backlog[0]) not in self._running:
                self._begun_at[backlog] = monotonic()
                self._running[project_id] = _Follower(services.db, project_id).steps(None)
        for project_id, steps in list(self._running.items()):
            try:
                await anext(steps)
            except StopAsyncIteration:
                del self._running[project_id]
        return bool(self._running)


class _Follower:
    def __init__(self, db: Database, project_id: int) -> None:
        self._db, self._project_id = db, project_id
        # The issues with a report that has been set aside. Their changes stay pending until its retry succeeds.
        self._stuck: set[UUID] = set()

    async def steps(self, ids: Collection[UUID] | None) -> Steps:
        async with self._db.session() as session:
            pending = await find_pending(session, self._project_id, ids)
        for issues in _batches(pending):
            async with self._db.session() as session:
                returning = await merges.find_unmerges(session, self._project_id, [issue.id for issue in issues])
                parts = await find_unmoved(session, self._project_id, [issue.id for issue in issues])
            # A merged issue's own unfinished change comes first, and the survivor's last, when it has all its reports.
            phases = [
                *map(self._pass_on_statuses, _batches(parts)),
                *map(self._move_in, _batches(parts)),
                *map(self._move_back, returning),
                self._pass_on_statuses(issues),
            ]
            for phase in phases:
                async for _ in phase:
                    yield
            finished = {issue.id: issue for issue in issues if issue.id not in self._stuck}
            await process_batch(self._db, Job.ISSUE_CHANGE, self._project_id, [*finished], partial(self._end, finished))

    def _pass_on_statuses(self, issues: Sequence[PendingIssue]) -> Steps:
        changes = {issue.id: issue.propagation for issue in issues if issue.propagation}
        rewinding = [id for id, change in changes.items() if change.rewind_seq is not None]
        ids = [id for id, change in changes.items() if change.status or change.rewind_seq is not None]
        return self._each_chunk(ids, Job.STATUS_PROPAGATION, propagate_statuses, closed_too=bool(rewinding))

    def _move_in(self, parts: Sequence[PendingIssue]) -> Steps:
        return self._each_chunk([part.id for part in parts], Job.MERGE, move_to_patterns_issues, closed_too=True)

    async def _each_chunk(self, issue_ids: Sequence[UUID], job: Job, write: Write, *, closed_too: bool) -> Steps:
        last = None
        while issue_ids:
            async with self._db.session() as session:
                page = await read_page(session, self._project_id, issue_ids, last, closed_too=closed_too)
            for chunk in chunks(page, lambda report: report.size):
                yield
                failed = await self._process(job, [report.id for report in chunk], write)
                self._stuck.update(report.issue_id for report in chunk if report.id in failed)
            if len(page) < CHUNK_SIZE:
                return
            last = page[-1]

    async def _move_back(self, issue_id: UUID) -> Steps:
        """Move the reports of an unmerged issue out of the survivor. Only their patterns tell them from its own."""
        async with self._db.session() as session:
            pattern_ids = await merges.read_pattern_ids(session, self._project_id, issue_id)
        page: list[merges.Member] = []
        while True:
            async with self._db.session() as session:
                page = await merges.read_members(session, self._project_id, pattern_ids, page[-1] if page else None)
                away = [member.feedback_id for member in page if member.issue_id != issue_id]
                planned = await chunk_ids(session, self._project_id, away)
            for chunk in planned:
                yield
                if await self._process(Job.UNMERGE, chunk, move_to_patterns_issues):
                    self._stuck.add(issue_id)
            if len(page) < CHUNK_SIZE:
                break
        if issue_id not in self._stuck:
            await self._locked(merges.finish_unmerge, issue_id)

    async def _end(self, issues: dict[UUID, PendingIssue], ids: Sequence[UUID]) -> None:
        async with self._db.transaction() as session:
            await lock_project(session, self._project_id)
            moving = await merges.still_receiving(session, self._project_id, ids)
            await finish_propagations(session, self._project_id, [issues[id] for id in ids if id not in moving])

    async def _process(self, job: Job, ids: Sequence[UUID], write: Write) -> list[UUID]:
        return await process_batch(self._db, job, self._project_id, ids, partial(self._locked, write))

    async def _locked(self, write: Write, subject: object) -> None:
        async with self._db.transaction() as session:
            await lock_project(session, self._project_id)
            await write(session, self._project_id, subject)


def _batches(issues: Sequence[PendingIssue]) -> Iterator[list[PendingIssue]]:
    """Group small issues so that one page holds all their reports. A large issue is a batch alone."""
    batch: list[PendingIssue] = []
    reports = 0
    for issue in issues:
        if batch and reports + issue.reports > CHUNK_SIZE:
            yield batch
            batch, reports = [], 0
        batch.append(issue)
        reports += issue.reports
    if batch:
        yield batch
