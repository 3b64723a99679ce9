"""Tools that merge, unmerge and split issues, and answer suggested merges."""

from domain.access.keys import Scope
from domain.issues.merging import IssueMerge, IssuePair, IssueSplit, SuggestionQuery
from domain.issues.models import IssueId
from mcp_bridge.tools.base import Effect, Tool
from mcp_bridge.tools.results import Content, as_object
from resolvers.context import Context
from resolvers.issues.merging import merge_issues, unmerge_issue
from resolvers.issues.splitting import split_issue
from resolvers.issues.suggestions import list_suggestions, reject_suggestion


async def _list(ctx: Context, query: SuggestionQuery) -> Content:
    return {"items": list(map(as_object, await list_suggestions(ctx, query)))}


async def _reject(ctx: Context, pair: IssuePair) -> Content:
    return {"rejected": await reject_suggestion(ctx, pair)}


TOOLS = [
    Tool(
        name="list_merge_suggestions",
        title="List suggested merges",
        description=(
            "List pairs of issues that may be one problem, best first. Compare them with get_issue, then answer with "
            "merge_issues if one fix would end both, or else with reject_merge_suggestion."
        ),
        scope=Scope.READ,
        input=SuggestionQuery,
        run=_list,
        effect=Effect.READS,
        untrusted=True,
    ),
    Tool(
        name="reject_merge_suggestion",
        title="Reject a suggested merge",
        description=(
            "Say that two issues are different problems, so that the pair is never suggested again. "
            "`rejected` is false if it was already rejected, or merged."
        ),
        scope=Scope.TRIAGE,
        input=IssuePair,
        run=_reject,
        effect=Effect.UPDATES,
    ),
    Tool(
        name="merge_issues",
        title="Merge issues",
        description="Make several issues one, for later reports too, and get the survivor. unmerge_issue undoes it.",
        scope=Scope.TRIAGE,
        input=IssueMerge,
        run=merge_issues,
        effect=Effect.UPDATES,
        untrusted=True,
    ),
    Tool(
        name="unmerge_issue",
        title="Undo a merge",
        description="Bring back an issue that was merged away, with its title, note, status and reports.",
        scope=Scope.TRIAGE,
        input=IssueId,
        arguments={"id": "The id that was merged away. get_issue lists them under `merged`."},
        run=unmerge_issue,
        effect=Effect.UPDATES,
        untrusted=True,
    ),
    Tool(
        name="split_issue",
        title="Split an issue",
        description=(
            "Move reports, and later ones like them, to a new issue. Choose them by ids or by a filter, not both. "
            "Put issue_id in the filter to keep to one issue, and try it in list_feedback first."
        ),
        scope=Scope.TRIAGE,
        input=IssueSplit,
        run=split_issue,
        effect=Effect.UPDATES,
        untrusted=True,
    ),
]
