"""REST routes that read issues."""

from pydantic import BaseModel
from starlette.requests import Request

from domain.access.keys import Scope
from domain.common.paging import NumberedPage
from domain.issues.activity import ActivityEntry, ActivityQuery
from domain.issues.merging import MergedIssue, MergeSuggestion, SuggestionQuery
from domain.issues.models import Issue, IssueBrief, IssueQuery
from resolvers.context import Context
from resolvers.issues.activity import list_activity
from resolvers.issues.merging import list_merged
from resolvers.issues.read import get_issue, get_issue_brief, list_issues_page
from resolvers.issues.similar import similar_issues
from resolvers.issues.suggestions import list_suggestions
from rest.operations import operation, under_both_prefixes
from transport.queries import read_query


class Suggestions(BaseModel):
    """Best first."""

    items: list[MergeSuggestion]


class SimilarIssues(BaseModel):
    """Best first."""

    items: list[Issue]


class MergedIssues(BaseModel):
    """Newest first."""

    items: list[MergedIssue]


class Activity(BaseModel):
    """Oldest first. For earlier entries, pass the first one's `id` as `before`."""

    items: list[ActivityEntry]


@operation("GET", "", "list_issues", "List issues", Scope.READ, query=IssueQuery, result=NumberedPage[Issue])
async def _list(ctx: Context, request: Request) -> NumberedPage[Issue]:
    return await list_issues_page(ctx, read_query(request, IssueQuery))


@operation(
    "GET",
    "/suggestions",
    "list_merge_suggestions",
    "List suggested merges",
    Scope.READ,
    query=SuggestionQuery,
    result=Suggestions,
)
async def _suggestions(ctx: Context, request: Request) -> Suggestions:
    return Suggestions(items=await list_suggestions(ctx, read_query(request, SuggestionQuery)))


@operation("GET", "/{id}", "get_issue", "Get an issue", Scope.READ, result=Issue)
async def _get(ctx: Context, request: Request) -> Issue:
    return await get_issue(ctx, request.path_params["id"])


@operation("GET", "/{id}/brief", "get_issue_brief", "Get an issue with examples", Scope.READ, result=IssueBrief)
async def _brief(ctx: Context, request: Request) -> IssueBrief:
    return await get_issue_brief(ctx, request.path_params["id"])


@operation(
    "GET",
    "/{id}/activity",
    "list_issue_activity",
    "List an issue's comments and changes",
    Scope.READ,
    query=ActivityQuery,
    result=Activity,
)
async def _activity(ctx: Context, request: Request) -> Activity:
    issue = await get_issue(ctx, request.path_params["id"])
    return Activity(items=await list_activity(ctx, issue.id, read_query(request, ActivityQuery)))


@operation(
    "GET",
    "/{id}/similar",
    "list_similar_issues",
    "List the issues most like one",
    Scope.READ,
    query=SuggestionQuery,
    result=SimilarIssues,
)
async def _similar(ctx: Context, request: Request) -> SimilarIssues:
    issue = await get_issue(ctx, request.path_params["id"])
    return SimilarIssues(items=await similar_issues(ctx, issue, read_query(request, SuggestionQuery).first))


@operation(
    "GET", "/{id}/merged", "list_merged_issues", "List the issues merged into one", Scope.READ, result=MergedIssues
)
async def _merged(ctx: Context, request: Request) -> MergedIssues:
    issue = await get_issue(ctx, request.path_params["id"])
    return MergedIssues(items=list(await list_merged(ctx, issue.id)))


OPERATIONS = under_both_prefixes("issues", _list, _suggestions, _get, _brief, _activity, _similar, _merged)
