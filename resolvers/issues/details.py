"""Gather what a coding agent needs to work on an issue."""

from domain.access.keys import Scope
from domain.issues.activity import ActivityKind, ActivityQuery
from domain.issues.details import DetailedExample, IssueDetails, SimilarIssue
from domain.issues.models import IssueId
from resolvers.calls.timeline import calls_before
from resolvers.context import Context
from resolvers.feedback.read import find_reports
from resolvers.issues.activity import list_activity
from resolvers.issues.merging import list_merged
from resolvers.issues.read import get_issue_brief
from resolvers.issues.similar import similar_issues
from resolvers.operation import operation


@operation(Scope.READ)
async def get_issue_details(ctx: Context, given: IssueId) -> IssueDetails:
    """Get what it takes to start on a fix: an issue's counts, releases, clients, comments, similar issues and examples.

    Each example has its context, the calls before it, and how its observed and expected values differ.
    """
    brief = await get_issue_brief(ctx, given)
    reports = {report.id: report for report in await find_reports(ctx, [example.id for example in brief.examples])}
    examples = [
        DetailedExample(**dict(report) | dict(example), calls_before=await calls_before(ctx, report))
        for example in brief.examples
        if (report := reports.get(example.id))
    ]
    comments = await list_activity(ctx, brief.id, ActivityQuery(), [ActivityKind.COMMENT])
    return IssueDetails(
        **dict(brief) | {"examples": examples},
        comments=comments[::-1],
        similar=[SimilarIssue(**dict(other)) for other in await similar_issues(ctx, brief)],
        merged=await list_merged(ctx, brief.id),
    )
