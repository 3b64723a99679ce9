"""Group one batch of a project's reports. Matching is done first, and the project lock is taken only to write."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from db.alerts.issues import queue_alerts
from db.core.database import Database
from db.core.session import Session
from db.feedback.events import lock_project_except_log
from db.issues import patterns
from db.issues.backlog import claim_backlog, mark_read
from db.issues.members import newest_members
from db.issues.observations import ReportFacts, UngroupedReport, read_observations
from db.issues.patterns import IndexedPattern
from db.issues.suggestions import suggest_merges
from db.issues.titles import SAMPLED_FROM_EACH_END, derive_titles
from db.issues.write import ConcurrentChange, join_issues
from domain.feedback.triage import CHUNK_SIZE
from domain.issues.grouping.assignment import Assigner, Placement
from domain.issues.grouping.features import Fingerprint, exact_match_only, fingerprint_of
from domain.issues.grouping.matching import Pattern, Rule
from domain.issues.grouping.similarity import terms_of
from domain.issues.models import IssueGrowth
from resolvers.issues.grouping.merging import merge_untouched
from resolvers.issues.grouping.read import Batch, ReadAhead, read_batch, safe_fingerprint
from resolvers.issues.propagation import apply_pending_changes
from resolvers.runtime.pacing import paced

logger = logging.getLogger("backchannel")

# One pattern of earlier rules may hold reports that now have different fingerprints. A refresh indexes the
# fingerprints of this many of its reports, so that repeats of each still find the issue.
_REPORTS_REFRESHED = 12
PATTERNS_PER_REFRESH = 200


async def group_batch(db: Database, project_id: int, size: int = CHUNK_SIZE, ahead: ReadAhead | None = None) -> bool:
    """Group a batch and return whether reports are still unread. Only one process at a time groups a project."""
    next_batch: asyncio.Task[None] | None = None
    survivors: set[UUID] = set()
    try:
        async with db.transaction() as session:
            backlog = await claim_backlog(session, project_id)
            if backlog is None:
                return False
            if await refresh_outdated_patterns(session, project_id):
                return True
            prepared = await ahead.take(session, project_id, backlog) if ahead else None
            batch = prepared or await read_batch(session, project_id, backlog, size)
            if ahead and backlog.last_seq - batch.through >= size:
                rest = backlog._replace(read_through=batch.through)
                next_batch = asyncio.create_task(ahead.fill(db, project_id, rest, size))
            if batch.reports:
                survivors = await group_and_store(session, project_id, batch)
            else:
                await mark_read(session, project_id, batch.through)
        for issue_id in survivors:
            await apply_pending_changes(db, project_id, issue_id)
        if next_batch:
            await next_batch
        return batch.through < backlog.last_seq
    except ConcurrentChange:
        return True
    finally:
        if next_batch:
            next_batch.cancel()


async def group_and_store(session: Session, project_id: int, batch: Batch) -> set[UUID]:
    """Return the issues that others were merged into. Their reports are moved after the commit."""
    reports, _, through = batch
    placements, new_patterns = await _assign(session, project_id, batch)
    placed = list(zip(reports, placements, strict=True))
    if new_patterns:
        await patterns.add_patterns(session, project_id, new_patterns)
    await patterns.add_members(session, project_id, ((each.facts.id, each.facts.seq, to) for each, to in placed))

    joining = defaultdict[UUID, list[ReportFacts]](list)
    for report, placement in placed:
        joining[placement.pattern.issue_id].append(report.facts)
    first_reports = {to.pattern.issue_id: report.observation for report, to in placed if to.rule is Rule.FIRST}
    imported = {report.facts.id for report in reports if report.imported}
    matched = {to.matched for to in placements if to.matched and to.matched not in new_patterns}

    await lock_project_except_log(session, project_id)
    if matched and not await patterns.are_unchanged(session, project_id, matched):
        raise ConcurrentChange
    activity = await join_issues(session, project_id, joining, first_reports, imported)
    near = (
        (to.pattern.issue_id, other, score)
        for to in placements
        for other, score in (to.merges or to.suggestions).items()
    )
    await suggest_merges(session, project_id, near)
    await derive_titles(session, project_id, _issues_to_retitle(placed, activity), replace_owners=False)
    await queue_alerts(session, project_id, activity)
    merges = [(to.pattern.issue_id, other) for to in placements for other in to.merges]
    survivors = await merge_untouched(session, project_id, merges)
    await mark_read(session, project_id, through)
    return survivors


def _issues_to_retitle(
    placed: Sequence[tuple[UngroupedReport, Placement]], activity: Sequence[IssueGrowth]
) -> set[UUID]:
    """Return the issues that gained a new summary, or enough repeats to change which summary is the most typical."""
    due = {
        each.issue.id
        for each in activity
        if (count := each.issue.count) > 2
        and (count <= SAMPLED_FROM_EACH_END or count.bit_length() > (count - each.added).bit_length())
    }
    return {
        to.pattern.issue_id
        for report, to in placed
        if report.observation.problem_summary
        and not report.observation.problem_key
        and (to.matched not in (None, to.pattern) or to.pattern.issue_id in due)
    }


async def _assign(
    session: Session, project_id: int, batch: Batch
) -> tuple[list[Placement], dict[Pattern, IndexedPattern]]:
    fingerprinted = [(report.facts, each) for report, each in zip(batch.reports, batch.fingerprints, strict=True)]
    assigner = Assigner(await patterns.find_by_key(session, project_id, {each.key for each in batch.fingerprints}))

    extracted: dict[int, IndexedPattern] = {}
    async for facts, fingerprint in paced(fingerprinted):
        if not assigner.knows(fingerprint) and fingerprint.key not in extracted:
            extracted[fingerprint.key] = _index(facts.id, fingerprint)
    wanted = assigner.ambiguous_patterns()
    if extracted:
        lookups = [indexed.lookup for indexed in extracted.values()]
        keys = {key for each in lookups for key in each.keys}
        assigner.add_postings(await patterns.find_by_lookup_keys(session, project_id, keys))
        wanted |= {id async for lookup in paced(lookups) for id in assigner.shortlist(lookup)}
    if wanted:
        async for pattern, features in paced(await patterns.read_candidates(session, project_id, wanted)):
            assigner.add_candidate(pattern, features)

    placements, new_patterns = [], {}
    async for facts, fingerprint in paced(fingerprinted):
        if indexed := extracted.pop(fingerprint.key, None):
            placement = assigner.place_new(facts.seq, fingerprint, indexed.features, indexed.lookup)
            new_patterns[placement.pattern] = indexed
        else:
            placement = assigner.place_known(fingerprint)
        placements.append(placement)
    return placements, new_patterns


def _index(report_id: UUID, fingerprint: Fingerprint) -> IndexedPattern:
    try:
        features, terms = fingerprint.features(), terms_of(fingerprint.observation)
        lookup = fingerprint.lookup_keys(features)
    except Exception:
        logger.exception("the grouping rules failed on a report", extra={"feedback_id": str(report_id)})
        stand_in = fingerprint_of(exact_match_only(fingerprint.observation))
        features, terms = stand_in.features(), {}
        lookup = stand_in.lookup_keys(features)
    return IndexedPattern(report_id, fingerprint.key, features, lookup, terms)


async def refresh_outdated_patterns(session: Session, project_id: int, only: Sequence[int] | None = None) -> bool:
    """Extract features again after a deletion, a split or a change of rules. Return whether any pattern needed it."""
    sources = await patterns.find_outdated(session, project_id, PATTERNS_PER_REFRESH, only)
    if not sources:
        return False
    members = await newest_members(session, project_id, sources, _REPORTS_REFRESHED)
    reports = await read_observations(session, project_id, [id for ids in members.values() for id in ids])
    fingerprints = {id: safe_fingerprint(id, report) async for id, report in paced(reports.items())}
    extracted = {}
    async for pattern_id, ids in paced(members.items()):
        if found := [id for id in ids if id in fingerprints]:
            indexed = _index(found[0], fingerprints[found[0]])
            extracted[pattern_id] = indexed._replace(other_keys={fingerprints[id].key for id in found} - {indexed.key})
    await lock_project_except_log(session, project_id)
    await patterns.replace_features(session, project_id, extracted)
    return True
