"""Read a batch of ungrouped reports and compute their fingerprints. This takes no lock, so it can run early."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple
from uuid import UUID

from db.core.database import Database
from db.core.session import Session
from db.issues.backlog import EVENTS_SCANNED, Backlog
from db.issues.observations import UngroupedReport, read_ungrouped
from domain.issues.grouping.features import Fingerprint, Observation, exact_match_only, fingerprint_of
from resolvers.runtime.pacing import paced

logger = logging.getLogger("backchannel")

BATCH_SIZE = 200


class Batch(NamedTuple):
    reports: Sequence[UngroupedReport]
    fingerprints: Sequence[Fingerprint]
    # The last event that the batch covers.
    through: int


class ReadAhead:
    """A project's next batch, prepared while Postgres stores the current one and this process would be idle."""

    def __init__(self) -> None:
        self._by_position: dict[int, Batch] = {}

    async def fill(self, db: Database, project_id: int, backlog: Backlog, size: int) -> int:
        """Return the last event that has been read. After a failure, the batch is read in its turn and fails there."""
        with suppress(Exception):
            async with db.session() as session:
                batch = await read_batch(session, project_id, backlog, size)
            self._by_position = {backlog.read_through: batch}
            return batch.through
        return backlog.read_through

    def take(self) -> dict[int, Batch]:
        """Return the batch, once, under the position that it follows. Another process may have moved on from there."""
        held, self._by_position = self._by_position, {}
        return held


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
