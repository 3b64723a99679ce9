"""REST routes that change, merge and split issues."""

from pydantic import BaseModel, Field
from starlette.requests import Request

from domain.access.keys import Scope
from domain.changes import BulkResult
from domain.issues.activity import Comment, IssueComment
from domain.issues.bulk import IssueBulkUpdate
from domain.issues.merging import IssueMerge, IssuePair, IssueSplit
from domain.issues.models import Issue, IssueFields, IssueId, IssueUpdate
from resolvers.context import Context
from resolvers.issues.activity import comment_on_issue
from resolvers.issues.bulk import bulk_update_issues
from resolvers.issues.merging import merge_issues, unmerge_issue
from resolvers.issues.splitting import split_issue
from resolvers.issues.suggestions import accept_suggestion, reject_suggestion
from resolvers.issues.triage import update_issue
from rest.changes import read_bulk_change
from rest.operations import operation, under_both_prefixes
from transport.bodies import read_json


class Rejection(BaseModel):
    rejected: bool = Field(description="False if the pair was already rejected, or is now one issue.")


async def _body_with_id(request: Request) -> object:
    """Return the body with the path's id, in place of any that the body has."""
    body = await read_json(request)
    if not isinstance(body, dict):
        return body
    return {name: value for name, value in body.items() if not IssueId.field_named(name)} | request.path_params


@operation("PATCH", "/{id}", "update_issue", "Triage an issue", Scope.TRIAGE, body=IssueFields, result=Issue)
async def _update(ctx: Context, request: Request) -> Issue:
    return await update_issue(ctx, IssueUpdate.parse(await _body_with_id(request)))


@operation(
    "PATCH", "/bulk", "bulk_update_issues", "Triage many issues", Scope.TRIAGE, body=IssueBulkUpdate, result=BulkResult
)
async def _bulk_update(ctx: Context, request: Request) -> BulkResult:
    return await bulk_update_issues(ctx, await read_bulk_change(request, IssueBulkUpdate))


@operation(
    "POST", "/{id}/comments", "comment_on_issue", "Comment on an issue", Scope.TRIAGE, body=Comment, result=Issue
)
async def _comment(ctx: Context, request: Request) -> Issue:
    return await comment_on_issue(ctx, IssueComment.parse(await _body_with_id(request)))


@operation("POST", "/merge", "merge_issues", "Merge issues", Scope.TRIAGE, body=IssueMerge, result=Issue)
async def _merge(ctx: Context, request: Request) -> Issue:
    return await merge_issues(ctx, IssueMerge.parse(await read_json(request)))


@operation("POST", "/{id}/unmerge", "unmerge_issue", "Bring back a merged issue", Scope.TRIAGE, result=Issue)
async def _unmerge(ctx: Context, request: Request) -> Issue:
    return await unmerge_issue(ctx, IssueId.parse(request.path_params))


@operation("POST", "/split", "split_issue", "Move reports to a new issue", Scope.TRIAGE, body=IssueSplit, result=Issue)
async def _split(ctx: Context, request: Request) -> Issue:
    return await split_issue(ctx, IssueSplit.parse(await read_json(request)))


@operation(
    "POST",
    "/suggestions/accept",
    "accept_merge_suggestion",
    "Accept a suggested merge",
    Scope.TRIAGE,
    body=IssuePair,
    result=Issue,
)
async def _accept(ctx: Context, request: Request) -> Issue:
    return await accept_suggestion(ctx, IssuePair.parse(await read_json(request)))


@operation(
    "POST",
    "/suggestions/reject",
    "reject_merge_suggestion",
    "Reject a suggested merge",
    Scope.TRIAGE,
    body=IssuePair,
    result=Rejection,
)
async def _reject(ctx: Context, request: Request) -> Rejection:
    return Rejection(rejected=await reject_suggestion(ctx, IssuePair.parse(await read_json(request))))


OPERATIONS = under_both_prefixes("issues", _merge, _split, _accept, _reject, _update, _bulk_update, _comment, _unmerge)
