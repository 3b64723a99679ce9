"""Find the reports and the issues whose text is most like a given one's."""

from itertools import zip_longest
from uuid import UUID

from db.core.session import Session
from db.feedback.read import get_reports
from db.issues.members import group_by_pattern, newest_members
from db.issues.observations import read_observations
from db.issues.read import get_issues
from db.issues.terms import find_earlier_patterns, find_other_issues, read_issue_terms
from domain.access.keys import Scope
from domain.common.errors import InvalidInput
from domain.common.paging import MAX_PAGE_SIZE
from domain.feedback.listing import SimilarFeedbackQuery
from domain.feedback.models import Feedback
from domain.issues.grouping.features import Observation
from domain.issues.grouping.similarity import Idf, Vector, cosine, terms_of
from domain.issues.merging import SimilarIssuesQuery
from domain.issues.models import Issue
from resolvers.context import Context
from resolvers.feedback.read import get_feedback
from resolvers.issues.read import get_issue
from resolvers.operation import operation
from resolvers.runtime.pacing import paced

# A pattern's reports differ in their values, so a few more than were asked for are compared one by one.
_EXTRA_CANDIDATES = 15


@operation(Scope.READ)
async def list_similar_feedback(ctx: Context, query: SimilarFeedbackQuery) -> list[Feedback]:
    """List the earlier reports most like one, best first, from any issue."""
    return await similar_feedback(ctx, await get_feedback(ctx, query), query.first)


async def similar_feedback(ctx: Context, report: Feedback, first: int = 5) -> list[Feedback]:
    """Return earlier reports, the most similar first."""
    project_id, first = ctx.require(Scope.READ).project_id, _checked(first)
    # A page resolves this for all of its reports at once, so the semaphore leaves connections for intake.
    async with ctx.services.streams.reading(project_id), ctx.db.session() as session:
        idf = await ctx.services.idf_cache.get(session, project_id)
        vector = idf.vector(terms_of(Observation.of(dict(report))))
        candidates = await _earlier_reports(session, project_id, report, idf, vector, first)
        texts = await read_observations(session, project_id, candidates)
        scores = {id: cosine(vector, idf.vector(terms_of(text))) async for id, text in paced(texts.items())}
        best = sorted((id for id in candidates if id in scores), key=lambda id: -scores[id])[:first]
        return sorted(await get_reports(session, project_id, best), key=lambda found: best.index(found.id))


@operation(Scope.READ)
async def list_similar_issues(ctx: Context, query: SimilarIssuesQuery) -> list[Issue]:
    """List the issues most like one, earlier or later, best first."""
    return await similar_issues(ctx, await get_issue(ctx, query), query.first)


async def similar_issues(ctx: Context, issue: Issue, first: int = 5) -> list[Issue]:
    """Return other issues, earlier and later, ranked by the closest pair of their patterns."""
    project_id, first = ctx.require(Scope.READ).project_id, _checked(first)
    async with ctx.services.streams.reading(project_id), ctx.db.session() as session:
        idf = await ctx.services.idf_cache.get(session, project_id)
        ours = list(map(idf.vector, await read_issue_terms(session, project_id, issue.id)))
        scores: dict[UUID, float] = {}
        async for other_id, terms in paced(await find_other_issues(session, project_id, ours, issue.id)):
            vector = idf.vector(terms)
            scores[other_id] = max(scores.get(other_id, 0), *(cosine(vector, own) for own in ours))
        best = sorted(scores, key=lambda id: -scores[id])[:first]
        found = await get_issues(session, project_id, best)
    return [found[id] for id in best if id in found and found[id].id == id]


def _checked(first: int) -> int:
    if first < 0:
        raise InvalidInput("first must be 0 or more.", "first")
    return min(first, MAX_PAGE_SIZE)


async def _earlier_reports(
    session: Session, project_id: int, report: Feedback, idf: Idf, vector: Vector, first: int
) -> list[UUID]:
    sharing = await find_earlier_patterns(session, project_id, vector, report.seq)
    ranked = sorted(sharing, key=lambda pattern_id: -cosine(vector, idf.vector(sharing[pattern_id])))
    own = await group_by_pattern(session, project_id, [report.id])
    chosen = list(dict.fromkeys([*own, *ranked[:first]]))
    newest = await newest_members(session, project_id, chosen, first + _EXTRA_CANDIDATES, before_seq=report.seq)
    best, *rest = [newest[pattern_id] for pattern_id in chosen if pattern_id in newest] or [[]]
    return [*best, *[id for turn in zip_longest(*rest) for id in turn if id is not None][: first + _EXTRA_CANDIDATES]]
