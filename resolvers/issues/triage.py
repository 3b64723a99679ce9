"""Update an issue."""

from typing import TypeVar

from backchannel_client.redaction import redact
from db.feedback.events import lock_project
from db.issues.states import apply_events
from domain.access.keys import Scope
from domain.issues.models import Issue, IssueFields, IssueUpdate
from domain.issues.states import Edited
from resolvers.access.members import checked_assignee
from resolvers.context import Context
from resolvers.issues.propagation import apply_pending_changes
from resolvers.issues.read import require_issue, require_issues
from resolvers.operation import Effect, operation

Fields = TypeVar("Fields", bound=IssueFields)


@operation(Scope.TRIAGE, Effect.UPDATES)
async def update_issue(ctx: Context, update: IssueUpdate) -> Issue:
    """Set an issue's status, title, fixing release, public note, assignee or links. What is left out is kept."""
    caller = ctx.require()
    update = with_redacted_texts(ctx, update)
    # A client may send back an assignee that it has read, who need not be a member.
    if update.assignee and update.assignee != (await require_issue(ctx, update.id)).assignee:
        update = await with_checked_assignee(ctx, update)
    async with ctx.db.transaction() as session:
        await lock_project(session, caller.project_id)
        [issue] = await require_issues(session, caller.project_id, [update.id], "id")
        update.check_note(issue)
        await apply_events(session, caller.project_id, {issue.id: Edited(update)}, caller.name)
    await apply_pending_changes(ctx.db, caller.project_id, issue.id)
    return await require_issue(ctx, issue.id)


async def with_checked_assignee(ctx: Context, update: Fields) -> Fields:
    if not update.assignee:
        return update
    return update.model_copy(update={"assignee": await checked_assignee(ctx, update.assignee)})


def with_redacted_texts(ctx: Context, update: Fields) -> Fields:
    if not ctx.services.policy.redact:
        return update
    texts = {name: redact(text) for name in ("title", "public_note") if (text := getattr(update, name))}
    links = {"links": tuple(map(redact, update.links))} if update.links else {}
    return update.model_copy(update={**texts, **links})
