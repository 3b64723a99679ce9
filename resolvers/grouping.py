"""Groups one batch of a project's reports. The thinking is done first, and only the result under the project's lock."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from db import patterns
from db.alerts import queue_alerts
from db.connecting import Connection
from db.database import Database
from db.events import lock_project
from db.grouping import claim_backlog, mark_read, prefer_indexes
from db.issue_writes import ReportsChanged, join_issues
from db.observations import Arrival, Facts, read_arrivals, read_observations
from db.patterns import Study
from domain.grouping.likeness import terms_of
from domain.grouping.matching import Rule
from domain.grouping.readings import Observation, Shape, opaque, shape_of
from domain.grouping.sorting import Pattern, Placement, Sorter
from resolvers.pacing import paced

logger = logging.getLogger("backchannel")

BATCH_SIZE = 200
_EVENTS_SCANNED = 5000


class _Sorted(NamedTuple):
    placements: list[Placement]
    new_patterns: dict[Pattern, Study]


async def group_batch(db: Database, project_id: int) -> bool:
    """True when more is waiting. Any number of processes may try; one at a time does the work."""
    try:
        async with db.transaction() as connection:
            await prefer_indexes(connection)
            backlog = await claim_backlog(connection, project_id)
            if backlog is None:
                return False
            if await _read_patterns_again(connection, project_id):
                return True
            span_end = min(backlog.last_seq, backlog.read_through + _EVENTS_SCANNED)
            arrivals, through = await read_arrivals(connection, project_id, backlog.read_through, span_end, BATCH_SIZE)
            if arrivals:
                await _group(connection, project_id, arrivals, through)
            else:
                await mark_read(connection, project_id, through)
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


async def _group(connection: Connection, project_id: int, arrivals: Sequence[Arrival], through: int) -> None:
    placements, new_patterns = await _sort(connection, project_id, arrivals)
    placed = list(zip(arrivals, placements, strict=True))
    if new_patterns:
        await patterns.add_patterns(connection, project_id, new_patterns)
    await patterns.add_members(connection, project_id, ((it.facts.id, it.facts.seq, at) for it, at in placed))

    joining = defaultdict[UUID, list[Facts]](list)
    for arrival, placement in placed:
        joining[placement.pattern.issue_id].append(arrival.facts)
    founders = {at.pattern.issue_id: arrival.observation for arrival, at in placed if at.rule is Rule.FIRST}
    imported = {arrival.facts.id for arrival in arrivals if arrival.imported}
    relied_on = {at.matched for at in placements if at.matched and at.matched not in new_patterns}

    log = await lock_project(connection, project_id)
    if relied_on and not await patterns.are_unchanged(connection, project_id, relied_on):
        raise ReportsChanged
    activity = await join_issues(connection, project_id, joining, founders, imported)
    await queue_alerts(connection, project_id, activity)
    # With nothing else in between, there is no need to come back for the events that this batch wrote.
    await mark_read(connection, project_id, None if log.last_seq == through else through)


async def _sort(connection: Connection, project_id: int, arrivals: Sequence[Arrival]) -> _Sorted:
    shaped = [(each.facts, safe_shape(each.facts.id, each.observation)) async for each in paced(arrivals)]
    sorter = Sorter(await patterns.find_by_key(connection, project_id, {shape.key for _, shape in shaped}))

    studies: dict[int, Study] = {}
    async for facts, shape in paced(shaped):
        if not sorter.knows(shape) and shape.key not in studies:
            studies[shape.key] = _study(facts.id, shape)
    if studies:
        lookups = [study.lookup for study in studies.values()]
        sorter.post(await patterns.find_posted(connection, project_id, {key for it in lookups for key in it.keys}))
        if wanted := {id async for lookup in paced(lookups) for id in sorter.shortlist(lookup)}:
            async for pattern, reading in paced(await patterns.read_candidates(connection, project_id, wanted)):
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


async def _read_patterns_again(connection: Connection, project_id: int) -> bool:
    """Brings patterns up to date after a deletion, a split or a change of rules. False when none needed it."""
    sources = await patterns.find_unread(connection, project_id, BATCH_SIZE)
    if not sources:
        return False
    reports = await read_observations(connection, project_id, list(sources.values()))
    studies = {
        pattern_id: _study(source, safe_shape(source, reports[source]))
        async for pattern_id, source in paced(sources.items())
        if source in reports
    }
    await lock_project(connection, project_id)
    await patterns.replace_readings(connection, project_id, studies)
    return True
