"""Groups one batch of a project's reports. The thinking is done first, and only the result under the project's lock."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from db.alerts.outbox import queue_alerts
from db.core.database import Database
from db.core.session import Session
from db.feedback.events import lock_project
from db.issues import patterns
from db.issues.backlog import claim_backlog, mark_read, prefer_indexes
from db.issues.observations import Arrival, Facts, read_arrivals, read_observations
from db.issues.patterns import Study
from db.issues.write import ReportsChanged, join_issues
from domain.issues.grouping.assignment import Pattern, Placement, Sorter
from domain.issues.grouping.features import Observation, Shape, opaque, shape_of
from domain.issues.grouping.matching import Rule
from domain.issues.grouping.similarity import terms_of
from resolvers.runtime.pacing import paced

logger = logging.getLogger("backchannel")

BATCH_SIZE = 200
_EVENTS_SCANNED = 5000


class _Sorted(NamedTuple):
    placements: list[Placement]
    new_patterns: dict[Pattern, Study]


async def group_batch(db: Database, project_id: int) -> bool:
    """True when more is waiting. Any number of processes may try; one at a time does the work."""
    try:
        async with db.transaction() as session:
            await prefer_indexes(session)
            backlog = await claim_backlog(session, project_id)
            if backlog is None:
                return False
            if await _read_patterns_again(session, project_id):
                return True
            span_end = min(backlog.last_seq, backlog.read_through + _EVENTS_SCANNED)
            arrivals, through = await read_arrivals(session, project_id, backlog.read_through, span_end, BATCH_SIZE)
            if arrivals:
                await _group(session, project_id, arrivals, through)
            else:
                await mark_read(session, project_id, through)
            return through < backlog.last_seq
    except ReportsChanged:
        return True


def safe_shape(report_id: UUID, report: Observation) -> Shape:
    """A report on which the rules fail still gets an issue, with its exact copies, and holds up no other."""
    try:
        return shape_of(report)
    except Exception:
        logger.exception("the grouping rules failed on a report", extra={"feedback_id": str(report_id)})
        return shape_of(opaque(report))


async def _group(session: Session, project_id: int, arrivals: Sequence[Arrival], through: int) -> None:
    placements, new_patterns = await _sort(session, project_id, arrivals)
    placed = list(zip(arrivals, placements, strict=True))
    if new_patterns:
        await patterns.add_patterns(session, project_id, new_patterns)
    await patterns.add_members(session, project_id, ((it.facts.id, it.facts.seq, at) for it, at in placed))

    joining = defaultdict[UUID, list[Facts]](list)
    for arrival, placement in placed:
        joining[placement.pattern.issue_id].append(arrival.facts)
    founders = {at.pattern.issue_id: arrival.observation for arrival, at in placed if at.rule is Rule.FIRST}
    imported = {arrival.facts.id for arrival in arrivals if arrival.imported}
    relied_on = {at.matched for at in placements if at.matched and at.matched not in new_patterns}

    log = await lock_project(session, project_id)
    if relied_on and not await patterns.are_unchanged(session, project_id, relied_on):
        raise ReportsChanged
    activity = await join_issues(session, project_id, joining, founders, imported)
    await queue_alerts(session, project_id, activity)
    # With nothing else in between, there is no need to come back for the events that this batch wrote.
    await mark_read(session, project_id, None if log.last_seq == through else through)


async def _sort(session: Session, project_id: int, arrivals: Sequence[Arrival]) -> _Sorted:
    shaped = [(each.facts, safe_shape(each.facts.id, each.observation)) async for each in paced(arrivals)]
    sorter = Sorter(await patterns.find_by_key(session, project_id, {shape.key for _, shape in shaped}))

    studies: dict[int, Study] = {}
    async for facts, shape in paced(shaped):
        if not sorter.knows(shape) and shape.key not in studies:
            studies[shape.key] = _study(facts.id, shape)
    if studies:
        lookups = [study.lookup for study in studies.values()]
        sorter.post(await patterns.find_posted(session, project_id, {key for it in lookups for key in it.keys}))
        if wanted := {id async for lookup in paced(lookups) for id in sorter.shortlist(lookup)}:
            async for pattern, reading in paced(await patterns.read_candidates(session, project_id, wanted)):
                sorter.offer(pattern, reading)

    result = _Sorted([], {})
    async for facts, shape in paced(shaped):
        if study := studies.pop(shape.key, None):
            placement = sorter.place_new(facts.seq, shape, study.reading, study.lookup)
            result.new_patterns[placement.pattern] = study
        else:
            placement = sorter.place_known(shape)
        result.placements.append(placement)
    return result


def _study(report_id: UUID, shape: Shape) -> Study:
    try:
        reading, terms = shape.reading(), terms_of(shape.observation)
    except Exception:
        logger.exception("the grouping rules failed on a report", extra={"feedback_id": str(report_id)})
        reading, terms = shape_of(opaque(shape.observation)).reading(), {}
    return Study(report_id, shape.key, reading, reading.lookup(), terms)


async def _read_patterns_again(session: Session, project_id: int) -> bool:
    """Brings patterns up to date after a deletion, a split or a change of rules. False when none needed it."""
    sources = await patterns.find_unread(session, project_id, BATCH_SIZE)
    if not sources:
        return False
    reports = await read_observations(session, project_id, list(sources.values()))
    studies = {
        pattern_id: _study(source, safe_shape(source, reports[source]))
        async for pattern_id, source in paced(sources.items())
        if source in reports
    }
    await lock_project(session, project_id)
    await patterns.replace_readings(session, project_id, studies)
    return True
