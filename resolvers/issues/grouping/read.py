"""Read a batch of ungrouped reports and compute their fingerprints. This takes no lock, so it can run early."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple
from uuid import UUID

from db.core.database import Database
from db.core.session import Session
from db.issues.backlog import EVENTS_SCANNED, Backlog, was_any_report_rewritten
from db.issues.observations import UngroupedReport, read_ungrouped
from domain.issues.grouping.features import Fingerprint, Observation, exact_match_only, fingerprint_of
from resolvers.runtime.pacing import paced

logger = logging.getLogger("backchannel")


class Batch(NamedTuple):
    reports: Sequence[UngroupedReport]
    fingerprints: Sequence[Fingerprint]
    # The last event that the batch covers.
    through: int


class _HeldBatch(NamedTuple):
    batch: Batch
    read_from: Backlog


class ReadAhead:
    """A project's next batch, prepared while Postgres stores the current one and this process would be idle."""

    def __init__(self) -> None:
        self._held: _HeldBatch | None = None

    async def fill(self, db: Database, project_id: int, backlog: Backlog, size: int) -> None:
        """Read the batch. After a failure, the batch is read in its turn and fails there."""
        with suppress(Exception):
            async with db.session() as session:
                batch = await read_batch(session, project_id, backlog, size)
            self._held = _HeldBatch(batch, backlog)

    async def take(self, session: Session, project_id: int, backlog: Backlog) -> Batch | None:
        """Return the batch, once, unless another process has grouped it or a redaction may have changed its text."""
        held, self._held = self._held, None
        if held is None or held.read_from.read_through != backlog.read_through:
            return None
        return None if await was_any_report_rewritten(session, project_id, held.read_from.last_seq) else held.batch

    def discard(self) -> None:
        self._held = None


async def read_batch(session: Session, project_id: int, backlog: Backlog, size: int) -> Batch:
    span_end = min(backlog.last_seq, backlog.read_through + EVENTS_SCANNED)
    return await fingerprinted(*await read_ungrouped(session, project_id, backlog.read_through, span_end, size))


async def fingerprinted(reports: Sequence[UngroupedReport], through: int) -> Batch:
    return Batch(reports, [safe_fingerprint(each.facts.id, each.observation) async for each in paced(reports)], through)


def safe_fingerprint(report_id: UUID, report: Observation) -> Fingerprint:
    """Return the report's fingerprint. If the rules fail on it, return a fingerprint that matches only exact copies."""
    try:
        return fingerprint_of(report)
    except Exception:
        logger.exception("the grouping rules failed on a report", extra={"feedback_id": str(report_id)})
        return fingerprint_of(exact_match_only(report))
