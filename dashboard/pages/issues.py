"""Pages for the issue list and a single issue."""

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeVar
from uuid import UUID

from starlette.requests import Request

from dashboard.comparison import compare
from dashboard.environments import chosen_environment
from dashboard.formats import day
from dashboard.lists.filters import read_filters, show_menu
from dashboard.lists.listing import PAGE_SIZE, read_listing, read_stream, requested_ids
from dashboard.lists.lookup import open_by_id
from dashboard.page import Page, Redirect, Section, View
from domain.common.errors import NotFound
from domain.common.paging import MAX_PAGE_SIZE
from domain.feedback.breakdown import Bucket
from domain.feedback.filters import FeedbackFilter, FeedbackSort
from domain.feedback.models import UNRESOLVED
from domain.feedback.triage import CHUNK_SIZE
from domain.issues.activity import ActivityQuery
from domain.issues.breakdown import IssueBreakdownQuery
from domain.issues.grouping.score import tools_differ
from domain.issues.models import Issue, IssueBrief, IssueFilter, IssueId, IssueQuery
from resolvers.access.members import member_addresses
from resolvers.context import Context
from resolvers.issues.activity import list_activity
from resolvers.issues.merging import list_merged, preview_survivors, renamed_issues
from resolvers.issues.read import (
    find_issues,
    get_issue_breakdown,
    get_issue_brief,
    issue_trends,
    list_issues,
    regressing_release,
    reports_in_environment,
)
from resolvers.issues.repository import filled_with, get_repository
from resolvers.issues.similar import similar_issues
from resolvers.issues.suggestions import count_suggestions

SECTION = Section("Issues", "/issues", "issue", by_environment=True)

_SPARKLINE_DAYS = 14
_MERGE_CANDIDATES = 4
_RELEASES = 8
_ACTIVITY_ENTRIES = 30

FilterT = TypeVar("FilterT", bound=IssueFilter)


async def with_sparklines(ctx: Context, issues: Sequence[Issue]) -> list[tuple[Issue, list[int], int]]:
    """Add each issue's reports on its last days, and the number of its reports in the chosen environment."""
    ids = [issue.id for issue in issues]
    trends, here = await issue_trends(ctx, ids, _SPARKLINE_DAYS), await _count_here(ctx, issues)
    return [(issue, [point.count for point in trends[issue.id]], here[issue.id]) for issue in issues]


async def _count_here(ctx: Context, issues: Sequence[Issue]) -> dict[UUID, int]:
    if environment := chosen_environment():
        return await reports_in_environment(ctx, [issue.id for issue in issues], environment)
    return {issue.id: issue.count for issue in issues}


def _unresolved_by_default(filter: FilterT) -> FilterT:
    return filter.model_copy(update={"status": filter.status or UNRESOLVED})


async def _count_listed(ctx: Context, query: IssueBreakdownQuery) -> list[Bucket]:
    return await get_issue_breakdown(ctx, _unresolved_by_default(query))


async def show_issues(ctx: Context, request: Request) -> View:
    filters = read_filters(request, IssueQuery, per_page=str(PAGE_SIZE))
    query = _unresolved_by_default(filters.query)
    stream = await read_stream(ctx, query)
    page = await list_issues(ctx, query)
    await open_by_id(ctx, request, has_results=bool(page.total))
    values = {
        "filters": filters,
        "query": query,
        "page": page,
        "stream": stream,
        "issues": await with_sparklines(ctx, page.items),
        "members": await member_addresses(ctx),
        "suggested": await count_suggestions(ctx, MAX_PAGE_SIZE, query.environment),
        "most_suggested": MAX_PAGE_SIZE,
    }
    return View("issues.html", values)


async def show_rows(ctx: Context, request: Request) -> View:
    found = await find_issues(ctx, requested_ids(request))
    unmerged = [issue for asked_for, issue in found.items() if issue.id == asked_for]
    return View("rows.html", {"issues": await with_sparklines(ctx, unmerged)})


async def show_merge(ctx: Context, request: Request) -> View:
    """Ask which issue survives. The first is the one that the request prefers, or else the largest."""
    ids = requested_ids(request)
    found = await find_issues(ctx, ids)
    if any(id not in found or found[id].id != id for id in ids):
        raise NotFound("One of these issues has been merged or deleted meanwhile. Nothing was changed.")
    issues = sorted(found.values(), key=lambda issue: (str(issue.id) != request.query_params.get("into"), -issue.count))
    previews = await preview_survivors(ctx, issues, issues)
    return View("merge.html", {"issues": issues, "previews": previews, "renamed": await renamed_issues(ctx, ids)})


async def show_issue(ctx: Context, request: Request) -> View:
    issue = await get_issue_brief(ctx, IssueId.parse(request.path_params))
    if str(issue.id) != request.path_params["id"]:
        raise Redirect(f"/issues/{issue.id}")
    trend = (await issue_trends(ctx, [issue.id]))[issue.id]
    filter = FeedbackFilter(issue_id=str(issue.id), environment=chosen_environment())
    total = (await _count_here(ctx, [issue]))[issue.id]
    values = {
        "issue": issue,
        # Only a large issue gets an event when its reports have followed, which is what takes the notice away.
        "is_updating": issue.reports_following and issue.count > CHUNK_SIZE,
        "days": [{"label": day(point.start), "value": point.count} for point in trend],
        "comparisons": [(each, compare(each.observed_value, each.expected_value)) for each in issue.examples[:1]],
        "candidates": await _merge_candidates(ctx, issue),
        "merged": await list_merged(ctx, issue.id),
        "listing": await read_listing(ctx, request, filter, FeedbackSort.CREATED_AT_DESC, total=total),
    }
    return View("issue.html", values | await _releases(ctx, issue) | await _teamwork(ctx, request, issue))


async def _releases(ctx: Context, issue: IssueBrief) -> dict[str, Any]:
    """Choose the commonest releases, after the one in which the issue came back, which may have a single report."""
    regressing = await regressing_release(ctx, issue)
    first = [regressing] if regressing else []
    others = [each for each in issue.releases if not regressing or each.release != regressing.release]
    return {"releases": [*first, *others][:_RELEASES], "regressing": regressing}


async def _teamwork(ctx: Context, request: Request, issue: IssueBrief) -> dict[str, Any]:
    query = ActivityQuery.parse({"last": _ACTIVITY_ENTRIES + 1, "before": request.query_params.get("activity")})
    entries = await list_activity(ctx, issue.id, query)
    repository = await get_repository(ctx)
    return {
        "activity": entries[-_ACTIVITY_ENTRIES:],
        "has_earlier_activity": len(entries) > _ACTIVITY_ENTRIES,
        "members": await member_addresses(ctx),
        "repository": repository,
        "new_issue_url": repository and filled_with(ctx, repository, issue),
    }


async def _merge_candidates(ctx: Context, issue: IssueBrief) -> list[Issue]:
    nearest = await similar_issues(ctx, issue, _MERGE_CANDIDATES)
    # The nearest match may still be unrelated. An issue of another tool is seldom the same problem.
    return [other for other in nearest if not tools_differ(issue.tool_name or "", other.tool_name or "")]


PAGES = [
    Page("/issues", SECTION, show_issues),
    Page("/issues/rows", SECTION, show_rows),
    Page("/issues/merge", SECTION, show_merge),
    Page("/issues/menu/{field}", SECTION, partial(show_menu, IssueBreakdownQuery, _count_listed)),
    Page("/issues/{id}", SECTION, show_issue),
]
