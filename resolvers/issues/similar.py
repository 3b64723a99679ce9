"""Earlier reports that read like a given one: the matches that grouping was not sure enough of, and those it was."""

from itertools import zip_longest
from uuid import UUID

from db.core.session import Session
from db.feedback.read import get_reports
from db.issues.backlog import prefer_indexes
from db.issues.members import by_pattern, newest_members
from db.issues.observations import read_facts, read_observations
from db.issues.terms import find_sharing_terms
from domain.access.keys import Scope
from domain.common.errors import InvalidInput
from domain.common.paging import MAX_PAGE_SIZE
from domain.feedback.models import Feedback
from domain.issues.grouping.features import Observation
from domain.issues.grouping.similarity import Rarity, terms_of
from resolvers.context import Context
from resolvers.runtime.pacing import paced

# A pattern's reports differ in their values, so a few more than were asked for are compared one by one.
_SPARE = 15


async def similar_feedback(
    ctx: Context, report: Feedback, first: int = 5, *, other_issues: bool = False
) -> list[Feedback]:
    """Best first. `other_issues` gives candidates for a merge: one report each, of issues other than its own."""
    project_id = ctx.require(Scope.READ).project_id
    if first < 0:
        raise InvalidInput("first must be 0 or more.", "first")
    first = min(first, MAX_PAGE_SIZE)
    # A page of reports asks for all of theirs at once, and must leave connections for intake.
    async with ctx.services.streams.reading, ctx.db.transaction() as session:
        await prefer_indexes(session)
        rarity = await ctx.services.idf_cache.of(session, project_id)
        vector = rarity.vector(terms_of(Observation(report.description, report.category, report.tool_name)))
        pool = await _candidates(session, project_id, report, rarity, vector, first, other_issues)
        texts = await read_observations(session, project_id, pool)
        likeness = {id: rarity.likeness(vector, terms_of(text)) async for id, text in paced(texts.items())}
        best = sorted((id for id in pool if id in likeness), key=lambda id: -likeness[id])[:first]
        return sorted(await get_reports(session, project_id, best), key=lambda found: best.index(found.id))


async def _candidates(
    session: Session,
    project_id: int,
    report: Feedback,
    rarity: Rarity,
    vector: dict[int, float],
    first: int,
    other_issues: bool,
) -> list[UUID]:
    sharing = await find_sharing_terms(session, project_id, vector, report.seq)
    ranked = sorted(sharing, key=lambda pattern_id: -rarity.likeness(vector, sharing[pattern_id]))
    if other_issues:
        newest = await newest_members(session, project_id, ranked, 1, before_seq=report.seq)
        ids = [newest[pattern_id][0] for pattern_id in ranked if pattern_id in newest]
        issue_of = {facts.id: facts.issue_id for facts in await read_facts(session, project_id, ids)}
        best_of_issue = {issue_of.get(id): id for id in reversed(ids)}
        return [id for id in ids if id in best_of_issue.values() and issue_of.get(id) != report.issue_id][:first]
    own = await by_pattern(session, project_id, [report.id])
    chosen = list(dict.fromkeys([*own, *ranked[:first]]))
    newest = await newest_members(session, project_id, chosen, first + _SPARE, before_seq=report.seq)
    best, *rest = [newest[pattern_id] for pattern_id in chosen if pattern_id in newest] or [[]]
    return [*best, *[id for turn in zip_longest(*rest) for id in turn if id is not None][: first + _SPARE]]
