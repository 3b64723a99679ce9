"""Tools that read and triage issues."""

from functools import partial

from domain.access.keys import Scope
from domain.issues.activity import IssueComment
from domain.issues.bulk import IssueBulkUpdate
from domain.issues.models import MAX_PUBLIC_NOTE, IssueId, IssueQuery, IssueUpdate
from mcp_bridge.tools.base import Effect, Tool
from mcp_bridge.tools.changes import SELECTION_ARGUMENTS
from mcp_bridge.tools.results import (
    MAX_LISTED_TEXT,
    SIZE_NOTE,
    Content,
    WholeOption,
    truncate_items,
    truncate_records,
    within_size,
)
from resolvers.context import Context
from resolvers.issues.activity import comment_on_issue
from resolvers.issues.bulk import bulk_update_issues
from resolvers.issues.details import get_issue_details
from resolvers.issues.read import list_issues_page
from resolvers.issues.triage import update_issue


class GetById(WholeOption, IssueId):
    pass


async def _list(ctx: Context, query: IssueQuery) -> Content:
    return truncate_items(await list_issues_page(ctx, query))


async def _get(ctx: Context, arguments: GetById) -> Content:
    details = await get_issue_details(ctx, arguments.id)
    if arguments.whole:
        return details
    return within_size(partial(truncate_records, details, own_length=MAX_PUBLIC_NOTE), MAX_LISTED_TEXT)


TOOLS = [
    Tool(
        name="list_issues",
        title="List issues",
        description=(
            "List issues, each of which holds the reports of one problem. Start here to see what is wrong: "
            "sort by sessions_desc for what affects the most users. Every filter given must match."
        ),
        scope=Scope.READ,
        input=IssueQuery,
        run=_list,
        effect=Effect.READS,
        untrusted=True,
    ),
    Tool(
        name="get_issue",
        title="Get an issue",
        description=(
            "Get what it takes to start on a fix: an issue's counts, the releases and clients affected, the team's "
            "comments, similar issues, and a few distinct examples. Each has its context, the tool calls before it, "
            "and the difference between its observed and expected values, field by field. "
            f"list_feedback with issue_id has all of its reports. {SIZE_NOTE}"
        ),
        scope=Scope.READ,
        input=GetById,
        run=_get,
        effect=Effect.READS,
        untrusted=True,
    ),
    Tool(
        name="update_issue",
        title="Update an issue",
        description=(
            "Set an issue's status, title, fixing release, public note, assignee or links. What you leave out is kept. "
            "A resolved issue reopens if it is reported again; a dismissed one dismisses its later reports."
        ),
        scope=Scope.TRIAGE,
        input=IssueUpdate,
        run=update_issue,
        effect=Effect.UPDATES,
        untrusted=True,
    ),
    Tool(
        name="bulk_update_issues",
        title="Update many issues",
        description=(
            "Give many issues one status, assignee, fixing release or public note. Choose them by ids or by a filter, "
            "not both. Try a filter in list_issues first, and pass its total as expected_count. "
            "undo_change takes the result's change_id."
        ),
        scope=Scope.TRIAGE,
        input=IssueBulkUpdate,
        arguments=dict.fromkeys([*SELECTION_ARGUMENTS, "status", "assignee", "resolved_in_release", "public_note"]),
        run=bulk_update_issues,
        effect=Effect.UPDATES,
    ),
    Tool(
        name="comment_on_issue",
        title="Comment on an issue",
        description=(
            "Add a comment to an issue, such as the cause that you found or what you tried. "
            "Only the team reads it. For a workaround that reporting agents should see, set update_issue's public_note."
        ),
        scope=Scope.TRIAGE,
        input=IssueComment,
        run=comment_on_issue,
        effect=Effect.ADDS,
        untrusted=True,
    ),
]
