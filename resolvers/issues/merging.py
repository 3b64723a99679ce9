"""Merge issues and undo merges. The issues change at once, and their reports follow in chunks."""

from collections.abc import Collection
from uuid import UUID

from db.core.session import Session
from db.feedback.events import lock_project, log_state
from db.feedback.read import get_reports
from db.issues import merges
from db.issues.suggestions import move_suggestions, reject_merges
from db.issues.titles import read_renamed
from domain.access.keys import Scope
from domain.common.errors import InvalidInput, Unavailable
from domain.common.identifiers import as_uuid
from domain.common.paging import MAX_PAGE_SIZE
from domain.feedback.models import UNRESOLVED, Status
from domain.issues.merging import IssueMerge, MergedIssue, MergeRule
from domain.issues.models import Issue, IssueId
from domain.issues.titles import title_of
from resolvers.context import Context
from resolvers.issues.read import require_issue, require_issues
from resolvers.issues.returning import finish_unmerges, return_chunk
from resolvers.issues.triage import apply_pending_changes
from resolvers.operation import Effect, operation


@operation(Scope.TRIAGE, Effect.UPDATES)
async def merge_issues(ctx: Context, merge: IssueMerge) -> Issue:
    """Make several issues one, for later reports too, and get the survivor."""
    caller = ctx.require()
    project_id = caller.project_id
    async with ctx.db.transaction() as session:
        await lock_project(session, project_id)
        [target] = await require_issues(session, project_id, [merge.into], "into")
        parts = await require_issues(session, project_id, merge.ids, "ids")
        await begin_merge(session, project_id, parts, target, caller.key.name, keep_open=merge.keep_open)
    await apply_pending_changes(ctx.db, project_id, target.id)
    return await require_issue(ctx, target.id)


async def begin_merge(
    session: Session,
    project_id: int,
    issues: Collection[Issue],
    target: Issue,
    by: str,
    *,
    keep_open: bool = True,
    rule: MergeRule = MergeRule.MERGED,
) -> None:
    """Record a merge under the project lock. After the commit, `apply_pending_changes` moves the reports."""
    parts = {issue.id: issue for issue in issues if issue.id != target.id}
    if not parts:
        return
    if await merges.find_unmerges(session, project_id, parts):
        raise Unavailable("An issue's reports are still returning from an earlier merge. Try again in a moment.")
    log = await log_state(session, project_id)
    await merges.mark_merged(session, project_id, parts.values(), target, rule, log.last_seq, by)
    if keep_open:
        await keep_open_for(session, project_id, target, parts.values(), by)
    await move_suggestions(session, project_id, parts)


async def keep_open_for(session: Session, project_id: int, target: Issue, sources: Collection[Issue], by: str) -> None:
    """Reopen a closed issue that is about to take reports from an open one."""
    still_open = [source for source in sources if source.status in UNRESOLVED]
    if still_open and target.status not in UNRESOLVED:
        status = min((source.status for source in still_open), key=UNRESOLVED.index)
        has_recurred = any(source.last_seen > target.last_seen for source in still_open)
        await merges.reopen(
            session, project_id, target, status, by, regressed=target.status is Status.RESOLVED and has_recurred
        )


@operation(Scope.TRIAGE, Effect.UPDATES)
async def unmerge_issue(ctx: Context, given: IssueId) -> Issue:
    """Bring back an issue that was merged away, by its own id, with its title, note, status and reports."""
    caller = ctx.require()
    project_id, issue_id = caller.project_id, as_uuid(given.id)
    await apply_pending_changes(ctx.db, project_id, (await require_issue(ctx, issue_id)).id)
    async with ctx.db.transaction() as session:
        await lock_project(session, project_id)
        [target] = await require_issues(session, project_id, [given.id], "id")
        all_merges = await merges.read_merges(session, project_id, target.id)
        merge = next((each for each in all_merges if each.issue_id == issue_id), None)
        if merge is None:
            raise InvalidInput("This issue has not been merged into another. Give the id that was merged away.", "id")
        await merges.mark_unmerged(session, project_id, merge, all_merges, target.id, caller.key.name)
        await reject_merges(session, project_id, issue_id, {merge.parent_id, target.id})
        # The first reports return in this transaction, so that the issue is never seen empty.
        pattern_ids = await merges.read_pattern_ids(session, project_id, issue_id)
        if not pattern_ids:
            raise InvalidInput("All of this issue's reports have been deleted or split off, so it cannot return.", "id")
        await return_chunk(session, project_id, merge, pattern_ids)
    await finish_unmerges(ctx.db, project_id, [issue_id])
    return await require_issue(ctx, issue_id)


async def renamed_issues(ctx: Context, ids: Collection[UUID]) -> set[UUID]:
    """Return those of the issues whose title the owner wrote, which merging them away would drop."""
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        return await read_renamed(session, project_id, ids)


@operation(Scope.READ)
async def list_merged_issues(ctx: Context, given: IssueId) -> list[MergedIssue]:
    """List the latest 100 issues that were merged into one, newest first."""
    return await list_merged(ctx, (await require_issue(ctx, given.id)).id)


async def list_merged(ctx: Context, issue_id: UUID) -> list[MergedIssue]:
    """Return the issues that were merged into this one, newest first."""
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        found = await merges.read_merges(session, project_id, issue_id, MAX_PAGE_SIZE)
        sources = await get_reports(session, project_id, [each.title_source for each in found if each.title_source])
    titles: dict[UUID | None, str] = {each.id: title_of(each.description, each.problem_summary) for each in sources}
    return [
        MergedIssue(
            id=each.issue_id,
            title=each.title or titles.get(each.title_source),
            rule=each.rule,
            merged_at=each.merged_at,
        )
        for each in found
    ]
