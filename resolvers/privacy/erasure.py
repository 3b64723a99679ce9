"""Erase a person: delete the reports, calls and messages that concern them, and take their name out of other texts."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from uuid import UUID

from db.core.database import Database
from db.feedback.chunks import chunk_ids
from db.feedback.events import lock_project
from db.feedback.read import get_reports
from db.privacy.columns import CALLS, MESSAGES, REPORTS, TEXT_TABLES, TextTable, is_note
from db.privacy.erasures import (
    claim_due_erasures,
    finish_erasures,
    projects_with_due_erasures,
    record_erasure,
    record_erasure_for_all,
)
from db.privacy.texts import Prefilter, TextRow, prefilter_reports, rewrite_reports
from domain.access.keys import Scope
from domain.common.errors import InvalidInput
from domain.feedback.models import Feedback
from domain.privacy.erasure import Erased, Eraser, Erasure, ErasureRequest, prefilter
from resolvers.context import Context, Services
from resolvers.feedback.triage import remove_reports
from resolvers.operation import Effect, operation
from resolvers.privacy.texts import ROWS_PER_COMMIT, Edit, apply_edits, changed_texts, pages_of

# A report stays if only the team's note on it names the person.
_REPORTED = [name for name in REPORTS.texts if name != "resolution_notes"]


@operation(Scope.ADMIN, Effect.DELETES)
async def erase_data(ctx: Context, request: ErasureRequest) -> Erased:
    """Erase a person from this project for good, by user id or by text. A restore does not bring them back."""
    hash_key = ctx.require().privacy.hash_key
    erasure = Erasure.of(request, hash_key)
    eraser = Eraser(hash_key, [erasure])
    pattern = prefilter(request.text, hash_key) if request.text else None
    sweep = _Sweep(ctx.db, ctx.project_id, eraser, Prefilter(pattern, eraser.user_hashes))
    async with ctx.db.until_restore():
        found = await sweep.find()
        if request.expected_count not in (None, found.total):
            message = f"expected_count is {request.expected_count:,}, but the total is {found.total:,}."
            raise InvalidInput(f"{message} Nothing was erased.", "expected_count")
        if not request.dry_run:
            # It is recorded even if nothing was found, since a backup may hold what has been deleted since.
            async with ctx.db.session() as session:
                erasure_id = await record_erasure(session, ctx.project_id, erasure)
            await sweep.erase([erasure_id])
    return found


async def remember_for_all_projects(ctx: Context, request: ErasureRequest) -> None:
    """Have a restore erase the person from every project of an earlier backup, which may hold some that are gone."""
    erasure = Erasure.of(request, ctx.require(Scope.INSTANCE).privacy.hash_key)
    async with ctx.db.session() as session:
        await record_erasure_for_all(session, erasure)


async def resume_erasures(services: Services, *, ignore_leases: bool = False) -> None:
    """Carry out the erasures that were interrupted, or that a restore has undone.

    With `ignore_leases`, all are done on return, even those that another process had taken up.
    """
    db = services.db
    async with db.session() as session:
        project_ids = await projects_with_due_erasures(session, ignore_leases=ignore_leases)
    for project_id in project_ids:
        async with db.until_restore():
            await _resume_in_project(db, project_id, ignore_leases=ignore_leases)


async def _resume_in_project(db: Database, project_id: int, *, ignore_leases: bool) -> None:
    async with db.session() as session:
        claimed = await claim_due_erasures(session, project_id, ignore_leases=ignore_leases)
    by_key: dict[bytes, dict[UUID, Erasure]] = {}
    for id, erasure in claimed.items():
        by_key.setdefault(erasure.hash_key, {})[id] = erasure
    for hash_key, erasures in by_key.items():
        eraser = Eraser(hash_key, erasures.values())
        # The text itself is no longer known, so Postgres can't narrow the search.
        sweep = _Sweep(db, project_id, eraser, Prefilter("" if eraser.has_text else None, eraser.user_hashes))
        await sweep.find()
        await sweep.erase(list(erasures))


class _Sweep:
    """One pass that finds what concerns a person, without any lock, and then the writes."""

    def __init__(self, db: Database, project_id: int, eraser: Eraser, wanted: Prefilter) -> None:
        self._db, self._project_id, self._eraser, self._wanted = db, project_id, eraser, wanted
        # The ids of the reports to delete and of those with a note to change, each in chunks of a bounded size.
        self._doomed: list[list[UUID]] = []
        self._annotated: list[list[UUID]] = []

    async def find(self) -> Erased:
        db, project_id = self._db, self._project_id
        async for ids in self._candidates():
            async with db.session() as session:
                reports = await get_reports(session, project_id, ids)
            await asyncio.to_thread(self._sort_reports, reports)
        found = Erased(reports=sum(map(len, self._doomed)))
        for table in TEXT_TABLES:
            async for rows in pages_of(db, project_id, table, self._wanted):
                edits = await asyncio.to_thread(self._edits, table, rows)
                found.calls += len(edits) if table is CALLS else 0
                found.messages += len(edits) if table is MESSAGES else 0
                found.notes += sum(is_note(table, row, texts or {}) for row, texts in edits)
        return found

    async def erase(self, erasure_ids: Sequence[UUID]) -> None:
        db, project_id = self._db, self._project_id
        for ids in self._doomed:
            await remove_reports(db, project_id, ids)
        for ids in self._annotated:
            async with db.transaction() as session:
                await lock_project(session, project_id)
                reports = await get_reports(session, project_id, ids)
                await rewrite_reports(session, project_id, list(map(self._with_erased_note, reports)))
        # These are read again, because deleting the reports has changed their issues.
        for table in TEXT_TABLES:
            async for rows in pages_of(db, project_id, table, self._wanted):
                await apply_edits(db, project_id, table, await asyncio.to_thread(self._edits, table, rows))
        async with db.session() as session:
            await finish_erasures(session, project_id, erasure_ids)

    async def _candidates(self) -> AsyncIterator[list[UUID]]:
        """Yield the ids of the reports that the prefilter finds, in chunks."""
        after = None
        while True:
            async with self._db.session() as session:
                ids, after = await prefilter_reports(session, self._project_id, self._wanted, after)
                chunks = await chunk_ids(session, self._project_id, ids) if ids else []
            for chunk in chunks:
                yield chunk
            if after is None:
                return

    def _sort_reports(self, reports: Sequence[Feedback]) -> None:
        doomed, annotated = list[UUID](), list[UUID]()
        for report in reports:
            if self._eraser.concerns(vars(report), _REPORTED):
                doomed.append(report.id)
            elif report.resolution_notes and self._with_erased_note(report) != report:
                annotated.append(report.id)
        for chunks, ids in ((self._doomed, doomed), (self._annotated, annotated)):
            chunks += (ids[start : start + ROWS_PER_COMMIT] for start in range(0, len(ids), ROWS_PER_COMMIT))

    def _with_erased_note(self, report: Feedback) -> Feedback:
        return report.model_copy(update=changed_texts(vars(report), ["resolution_notes"], self._eraser.erase))

    def _edits(self, table: TextTable, rows: Sequence[TextRow]) -> list[Edit]:
        if table in (CALLS, MESSAGES):
            return [(row, None) for row in rows if self._eraser.concerns(row, table.texts)]
        return [(row, texts) for row in rows if (texts := changed_texts(row, table.texts, self._eraser.erase))]
