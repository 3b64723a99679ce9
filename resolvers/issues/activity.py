"""Comments on issues, and the list of who changed what."""

from collections.abc import Collection
from uuid import UUID

from backchannel_client.redaction import redact
from db.feedback.events import lock_project
from db.issues.activity import add_comment, read_activity, record_changes, remove_comment
from domain.access.keys import Scope
from domain.issues.activity import (
    ActivityEntry,
    ActivityKind,
    ActivityQuery,
    CommentId,
    IssueActivityQuery,
    IssueChange,
    IssueComment,
)
from domain.issues.models import Issue
from resolvers.context import Context
from resolvers.issues.read import get_issue, require_issues
from resolvers.operation import Effect, operation


@operation(Scope.TRIAGE, Effect.ADDS)
async def comment_on_issue(ctx: Context, comment: IssueComment) -> Issue:
    """Add a comment to an issue. Only the team reads it, and reporting agents never do."""
    caller = ctx.require()
    text = redact(comment.text) if ctx.services.policy.redact else comment.text
    async with ctx.db.transaction() as session:
        await lock_project(session, caller.project_id)
        [issue] = await require_issues(session, caller.project_id, [comment.id], "id")
        await add_comment(session, caller.project_id, issue.id, text, caller)
    return issue


@operation(Scope.TRIAGE, Effect.DELETES, "deleted")
async def delete_comment(ctx: Context, comment: CommentId) -> bool:
    """Delete a comment for good: your own, or with `admin` anyone's. The answer is false if there was none."""
    caller = ctx.require()
    async with ctx.db.transaction() as session:
        await lock_project(session, caller.project_id)
        if not (removed := await remove_comment(session, caller.project_id, comment.id)):
            return False
        issue_id, author_key_id = removed
        if author_key_id != caller.key.id:
            # The error rolls the deletion back.
            ctx.require(Scope.ADMIN)
        [issue] = await require_issues(session, caller.project_id, [str(issue_id)], "id")
        await record_changes(session, caller.project_id, [IssueChange(issue.id)])
    return True


@operation(Scope.READ)
async def list_issue_activity(ctx: Context, query: IssueActivityQuery) -> list[ActivityEntry]:
    """List an issue's latest comments and changes, with those of the issues merged into it, oldest first."""
    return await list_activity(ctx, (await get_issue(ctx, query)).id, query)


async def list_activity(
    ctx: Context, issue_id: UUID, query: ActivityQuery, kinds: Collection[ActivityKind] = ()
) -> list[ActivityEntry]:
    """Return the latest entries of these kinds, or of all kinds, oldest first."""
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        return await read_activity(session, project_id, issue_id, query, kinds)
