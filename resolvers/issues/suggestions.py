"""List, accept and reject the merges that grouping has suggested."""

from uuid import UUID

from db.core.session import Session
from db.feedback.events import lock_project
from db.issues.read import get_issues
from db.issues.suggestions import read_waiting, reject_merges
from domain.access.keys import Scope
from domain.common.errors import NotFound
from domain.common.identifiers import as_uuid
from domain.common.paging import Limit
from domain.feedback.models import UNRESOLVED
from domain.issues.merging import IssuePair, MergeSuggestion
from domain.issues.models import Issue
from resolvers.context import Context
from resolvers.issues.merging import begin_merge
from resolvers.issues.propagation import apply_pending_changes
from resolvers.issues.read import require_issue, require_issues
from resolvers.operation import Effect, operation


@operation(Scope.READ)
async def list_merge_suggestions(ctx: Context, query: Limit) -> list[MergeSuggestion]:
    """List pairs of issues that may be one problem, best first."""
    return await read_suggestions(ctx, query.first, None)


async def read_suggestions(ctx: Context, limit: int, environment: str | None) -> list[MergeSuggestion]:
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        pairs = await read_waiting(session, project_id, limit, environment=environment)
        issues = await get_issues(session, project_id, {id for pair in pairs for id in (pair.issue_id, pair.other_id)})
    suggestions = []
    for *ids, score in pairs:
        # One may have been merged away or deleted between the two statements.
        if all(id in issues and issues[id].id == id for id in ids):
            issue, other = sorted((issues[id] for id in ids), key=lambda each: each.status not in UNRESOLVED)
            suggestions.append(MergeSuggestion(issue=issue, other=other, score=score))
    return suggestions


async def count_suggestions(ctx: Context, at_most: int, environment: str | None) -> int:
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        return len(await read_waiting(session, project_id, at_most, environment=environment))


@operation(Scope.TRIAGE, Effect.UPDATES)
async def accept_merge_suggestion(ctx: Context, pair: IssuePair) -> Issue:
    """Merge a suggested pair into the older issue. It is NOT_FOUND if the pair is no longer suggested."""
    caller = ctx.require()
    project_id = caller.project_id
    async with ctx.db.transaction() as session:
        await lock_project(session, project_id)
        waiting = await find_waiting(session, project_id, as_uuid(pair.id), as_uuid(pair.other))
        if waiting is None:
            raise NotFound("These issues are not suggested for a merge, or no longer are.", "id")
        newer, older = waiting
        await begin_merge(session, project_id, [newer], older, caller.name)
    await apply_pending_changes(ctx.db, project_id, older.id)
    return await require_issue(ctx, older.id)


@operation(Scope.TRIAGE, Effect.UPDATES, "rejected")
async def reject_merge_suggestion(ctx: Context, pair: IssuePair) -> bool:
    """Keep a pair from ever being suggested. The answer is false if it was already rejected, or merged."""
    project_id = ctx.project_id
    async with ctx.db.transaction() as session:
        await lock_project(session, project_id)
        [issue] = await require_issues(session, project_id, [pair.id], "id")
        [other] = await require_issues(session, project_id, [pair.other], "other")
        return await reject_merges(session, project_id, issue.id, {other.id} - {issue.id})


async def find_waiting(session: Session, project_id: int, one: UUID, other: UUID) -> tuple[Issue, Issue] | None:
    """Return the newer issue and the older, if exactly these two await an answer."""
    issues = await get_issues(session, project_id, [one, other])
    if {issue.id for issue in issues.values()} != {one, other} or one == other:
        return None
    older, newer = sorted(issues.values(), key=lambda issue: issue.number)
    waiting = await read_waiting(session, project_id, None, newer.id)
    return (newer, older) if any(pair.other_id == older.id for pair in waiting) else None
