"""Pages for the issue list and a single issue."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from starlette.requests import Request

from dashboard.comparison import compare
from dashboard.formats import day
from dashboard.listing import PAGE_SIZE, read_listing, read_stream, requested_ids
from dashboard.page import Page, Redirect, Section, View
from domain.common.errors import NotFound
from domain.common.paging import MAX_PAGE_SIZE
from domain.feedback.filters import FeedbackFilter, FeedbackSort
from domain.feedback.models import UNRESOLVED
from domain.issues.grouping.score import tools_differ
from domain.issues.models import Issue, IssueBrief, IssueQuery
from resolvers.context import Context
from resolvers.issues.merging import list_merged, renamed_issues
from resolvers.issues.read import daily_counts, find_issues, get_issue_brief, list_issues_page
from resolvers.issues.similar import similar_issues
from resolvers.issues.suggestions import count_suggestions
from transport.queries import read_query

SECTION = Section("Issues", "/issues", "issue")

_CHART_DAYS = 30
_MERGE_CANDIDATES = 4


async def with_sparklines(ctx: Context, issues: Sequence[Issue]) -> list[tuple[Issue, list[int]]]:
    counts = await daily_counts(ctx, [issue.id for issue in issues])
    return [(issue, counts[issue.id]) for issue in issues]


async def show_issues(ctx: Context, request: Request) -> View:
    given = read_query(request, IssueQuery)
    query = given.model_copy(update={"status": given.status or UNRESOLVED, "per_page": PAGE_SIZE})
    stream = await read_stream(ctx, query)
    page = await list_issues_page(ctx, query)
    values = {
        "query": query,
        "page": page,
        "stream": stream,
        "issues": await with_sparklines(ctx, page.items),
        "suggested": await count_suggestions(ctx, MAX_PAGE_SIZE),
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
    return View("merge.html", {"issues": issues, "renamed": await renamed_issues(ctx, ids)})


async def show_issue(ctx: Context, request: Request) -> View:
    issue = await get_issue_brief(ctx, request.path_params["id"])
    if str(issue.id) != request.path_params["id"]:
        raise Redirect(f"/issues/{issue.id}")
    counts = (await daily_counts(ctx, [issue.id], _CHART_DAYS))[issue.id]
    first_day = datetime.now(UTC) - timedelta(days=_CHART_DAYS - 1)
    filter = FeedbackFilter(issue_id=str(issue.id))
    values = {
        "issue": issue,
        "days": [{"label": day(first_day + timedelta(days=n)), "value": count} for n, count in enumerate(counts)],
        "comparisons": [(each, compare(each.observed_value, each.expected_value)) for each in issue.examples[:1]],
        "candidates": await _merge_candidates(ctx, issue),
        "merged": await list_merged(ctx, issue.id),
        "listing": await read_listing(ctx, request, filter, FeedbackSort.CREATED_AT_DESC, total=issue.count),
    }
    return View("issue.html", values)


async def _merge_candidates(ctx: Context, issue: IssueBrief) -> list[Issue]:
    nearest = await similar_issues(ctx, issue, _MERGE_CANDIDATES)
    # The nearest match may still be unrelated. An issue of another tool is seldom the same problem.
    return [other for other in nearest if not tools_differ(issue.tool_name or "", other.tool_name or "")]


PAGES = [
    Page("/issues", SECTION, show_issues),
    Page("/issues/rows", SECTION, show_rows),
    Page("/issues/merge", SECTION, show_merge),
    Page("/issues/{id}", SECTION, show_issue),
]
