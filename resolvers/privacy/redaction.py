"""Apply today's rules for credentials and personal data to what a project has already stored."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from typing import NamedTuple
from uuid import UUID

from backchannel_client.redaction import redact
from db.core.database import Database
from db.core.session import Session
from db.feedback.events import lock_project, log_state
from db.feedback.read import get_reports
from db.issues.backlog import claim_backlog
from db.issues.counts import add_to_counts, subtract_from_counts
from db.issues.members import clear_features
from db.issues.observations import ReportFacts, read_facts
from db.privacy.columns import TEXT_TABLES
from db.privacy.texts import Prefilter, rewrite_reports
from domain.access.keys import Scope
from domain.feedback.filters import EVERYTHING
from domain.feedback.redaction import redacted_report
from domain.privacy.scrubbing import Privacy
from resolvers.context import Context
from resolvers.feedback.triage import matching_chunks
from resolvers.privacy.texts import ROWS_PER_COMMIT, Edit, apply_edits, changed_texts, pages_of

_GROUPING_WAIT = 0.05


class RedactionStep(NamedTuple):
    kind: str
    read: int
    changed: int


async def redact_stored(ctx: Context, *, dry_run: bool) -> AsyncGenerator[RedactionStep]:
    """Read without the project's lock, and take it only to rewrite a few rows at a time."""
    db, project_id = ctx.db, ctx.require(Scope.ADMIN).project_id
    privacy = ctx.require().privacy
    async with db.session() as session:
        last_seq = (await log_state(session, project_id)).last_seq
    async for ids in matching_chunks(db, project_id, EVERYTHING, last_seq):
        async with db.session() as session:
            reports = await get_reports(session, project_id, ids)
        found = [report.id for report in reports if redacted_report(report, privacy)]
        for start in () if dry_run else range(0, len(found), ROWS_PER_COMMIT):
            while not await _redact_reports(db, project_id, found[start : start + ROWS_PER_COMMIT], privacy):
                await asyncio.sleep(_GROUPING_WAIT)
        yield RedactionStep("reports", len(ids), len(found))
    for table in TEXT_TABLES:
        async for rows in pages_of(db, project_id, table, Prefilter()):
            edits: list[Edit] = []
            for row in rows:
                texts = changed_texts(row, table.sent, lambda text: privacy.scrub(redact(text)))
                if texts := texts | changed_texts(row, table.written, redact):
                    edits.append((row, texts))
            if not dry_run:
                await apply_edits(db, project_id, table, edits)
            yield RedactionStep(table.label, len(rows), len(edits))


async def _redact_reports(db: Database, project_id: int, ids: Sequence[UUID], privacy: Privacy) -> bool:
    """Return False while a batch is being grouped, since it could store what it has read of these reports."""
    async with db.transaction() as session:
        if await claim_backlog(session, project_id) is None:
            return False
        await lock_project(session, project_id)
        before = await read_facts(session, project_id, ids)
        stored = await get_reports(session, project_id, ids)
        if reports := list(filter(None, (redacted_report(report, privacy) for report in stored))):
            await rewrite_reports(session, project_id, reports)
            await clear_features(session, project_id, ids)
            await _recount(session, project_id, before)
    return True


async def _recount(session: Session, project_id: int, before: Sequence[ReportFacts]) -> None:
    """Count the reports anew, which renews their issues' titles, sessions and releases. Adding first empties none."""
    after: dict[UUID, list[ReportFacts]] = {}
    for report in await read_facts(session, project_id, [report.id for report in before]):
        if report.issue_id is not None:
            after.setdefault(report.issue_id, []).append(report)
    if after:
        await add_to_counts(session, project_id, after, {})
        await subtract_from_counts(session, project_id, before)
