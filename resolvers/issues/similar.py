"""Find earlier reports whose text is similar to a given report's, in its own issue or in others."""

from itertools import zip_longest
from uuid import UUID

from db.core.session import Session
from db.feedback.read import get_reports
from db.issues.members import group_by_pattern, newest_members
from db.issues.observations import read_facts, read_observations
from db.issues.terms import find_sharing_terms
from domain.access.keys import Scope
from domain.common.errors import InvalidInput
from domain.common.paging import MAX_PAGE_SIZE
from domain.feedback.models import Feedback
from domain.issues.grouping.features import Observation
from domain.issues.grouping.similarity import Idf, terms_of
from resolvers.context import Context
from resolvers.runtime.pacing import paced

# A pattern's reports differ in their values, so a few more than were asked for are compared one by one.
_EXTRA_CANDIDATES = 15


async def similar_feedback(
    ctx: Context, report: Feedback, first: int = 5, *, other_issues: bool = False
) -> list[Feedback]:
    """Return the most similar first. `other_issues` returns merge candidates: one report from each other issue."""
    project_id = ctx.require(Scope.READ).project_id
    if first < 0:
        raise InvalidInput("first must be 0 or more.", "first")
    first = min(first, MAX_PAGE_SIZE)
    # A page resolves this for all of its reports at once, so the semaphore leaves connections for intake.
    async with ctx.services.streams.reading, ctx.db.session() as session:
        idf = await ctx.services.idf_cache.get(session, project_id)
        vector = idf.vector(terms_of(Observation(report.description, report.category, report.tool_name)))
        candidates = await _candidates(session, project_id, report, idf, vector, first, other_issues)
        texts = await read_observations(session, project_id, candidates)
        scores = {id: idf.cosine(vector, terms_of(text)) async for id, text in paced(texts.items())}
        best = sorted((id for id in candidates if id in scores), key=lambda id: -scores[id])[:first]
        return sorted(await get_reports(session, project_id, best), key=lambda found: best.index(found.id))


async def _candidates(
    session: Session,
    project_id: int,
    report: Feedback,
    idf: Idf,
    vector: dict[int, float],
    first: int,
    other_issues: bool,
) -> list[UUID]:
    sharing = await find_sharing_terms(session, project_id, vector, report.seq)
    ranked = sorted(sharing, key=lambda pattern_id: -idf.cosine(vector, sharing[pattern_id]))
    if other_issues:
        newest = await newest_members(session, project_id, ranked, 1, before_seq=report.seq)
        ids = [newest[pattern_id][0] for pattern_id in ranked if pattern_id in newest]
        issue_of = {facts.id: facts.issue_id for facts in await read_facts(session, project_id, ids)}
        best_of_issue = {issue_of.get(id): id for id in reversed(ids)}
        return [id for id in ids if id in best_of_issue.values() and issue_of.get(id) != report.issue_id][:first]
    own = await group_by_pattern(session, project_id, [report.id])
    chosen = list(dict.fromkeys([*own, *ranked[:first]]))
    newest = await newest_members(session, project_id, chosen, first + _EXTRA_CANDIDATES, before_seq=report.seq)
    best, *rest = [newest[pattern_id] for pattern_id in chosen if pattern_id in newest] or [[]]
    return [*best, *[id for turn in zip_longest(*rest) for id in turn if id is not None][: first + _EXTRA_CANDIDATES]]
