"""Apply today's redaction rules to what a project has already stored."""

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
from db.redaction import TEXT_TABLES, TextTable, read_texts, replace_texts, rewrite_reports
from domain.access.keys import Scope
from domain.feedback.filters import EVERYTHING
from domain.feedback.redaction import redacted_report
from resolvers.context import Context
from resolvers.feedback.triage import matching_chunks

# Each report is a statement of its own, under the project's lock.
_REPORTS_PER_COMMIT = 100
_GROUPING_WAIT = 0.05


class RedactionStep(NamedTuple):
    kind: str
    read: int
    changed: int


async def redact_stored(ctx: Context, *, dry_run: bool) -> AsyncGenerator[RedactionStep]:
    """Read without the project's lock, and take it only to rewrite a few rows at a time."""
    db, project_id = ctx.db, ctx.require(Scope.ADMIN).project_id
    async with db.session() as session:
        last_seq = (await log_state(session, project_id)).last_seq
    async for ids in matching_chunks(db, project_id, EVERYTHING, last_seq):
        async with db.session() as session:
            found = [report.id for report in await get_reports(session, project_id, ids) if redacted_report(report)]
        for start in () if dry_run else range(0, len(found), _REPORTS_PER_COMMIT):
            while not await _redact_reports(db, project_id, found[start : start + _REPORTS_PER_COMMIT]):
                await asyncio.sleep(_GROUPING_WAIT)
        yield RedactionStep("reports", len(ids), len(found))
    for table in TEXT_TABLES:
        async for step in _redact_table(db, project_id, table, dry_run):
            yield step


async def _redact_reports(db: Database, project_id: int, ids: Sequence[UUID]) -> bool:
    """Return False while a batch is being grouped, since it could store what it has read of these reports."""
    async with db.transaction() as session:
        if await claim_backlog(session, project_id) is None:
            return False
        await lock_project(session, project_id)
        before = await read_facts(session, project_id, ids)
        if reports := list(filter(None, map(redacted_report, await get_reports(session, project_id, ids)))):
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


def _redacted(text: str | list[str]) -> str | list[str]:
    return redact(text) if isinstance(text, str) else list(map(redact, text))


async def _redact_table(
    db: Database, project_id: int, table: TextTable, dry_run: bool
) -> AsyncGenerator[RedactionStep]:
    last = None
    while True:
        async with db.session() as session:
            rows = await read_texts(session, project_id, table, last)
        if not rows:
            return
        changes = [
            (row, texts)
            for row in rows
            if (
                texts := {name: new for name in table.texts if row[name] and (new := _redacted(row[name])) != row[name]}
            )
        ]
        if changes and not dry_run:
            async with db.transaction() as session:
                await lock_project(session, project_id)
                for row, texts in changes:
                    await replace_texts(session, project_id, table, row, texts)
        yield RedactionStep(table.label, len(rows), len(changes))
        last = rows[-1]
