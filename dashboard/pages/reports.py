"""Pages for the report list, a single report and a session, and the export download."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from datetime import UTC, datetime
from functools import partial

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from dashboard.comparison import compare
from dashboard.lists.filters import parse_filters, read_filters, show_menu
from dashboard.lists.listing import ROW, read_listing, requested_ids
from dashboard.lists.lookup import open_by_id
from dashboard.page import Page, Section, View
from dashboard.rendering import HEADERS
from domain.common.identifiers import as_uuid
from domain.feedback.breakdown import BreakdownQuery
from domain.feedback.filters import FeedbackFilter
from domain.feedback.listing import FeedbackQuery
from domain.feedback.models import FeedbackId
from domain.transfer.feedback_rows import ExportFormat
from resolvers.access.keys import key_name
from resolvers.calls.timeline import calls_before
from resolvers.context import Context
from resolvers.feedback.breakdown import get_feedback_breakdown
from resolvers.feedback.read import feedback_histories, find_reports, get_feedback
from resolvers.feedback.transfer import export_feedback
from resolvers.issues.read import find_issue, get_groupings
from resolvers.issues.similar import similar_feedback

SECTION = Section("Reports", "/feedback", "report", by_environment=True)


class _Export(FeedbackFilter):
    format: ExportFormat = ExportFormat.NDJSON
    bom: bool = True


async def show_reports(ctx: Context, request: Request) -> View:
    filters = read_filters(request, FeedbackQuery)
    listing = await read_listing(ctx, request, filters.query, filters.query.sort)
    await open_by_id(ctx, request, has_results=bool(listing.page.total))
    key = await key_name(ctx, as_uuid(filters.query.key_id)) if filters.query.key_id else None
    return View("reports.html", {"filters": filters, "listing": listing, "key_name": key})


async def show_rows(ctx: Context, request: Request) -> View:
    reports = await find_reports(ctx, requested_ids(request), ROW)
    return View("rows.html", {"reports": reports, "timeline": "timeline" in request.query_params})


async def show_report(ctx: Context, request: Request) -> View:
    report = await get_feedback(ctx, FeedbackId.parse(request.path_params))
    values = {
        "report": report,
        "key_name": await key_name(ctx, report.key_id) if report.key_id else None,
        "history": (await feedback_histories(ctx, [report.id]))[report.id],
        "comparison": compare(report.observed_value, report.expected_value),
        "issue": await find_issue(ctx, report.issue_id) if report.issue_id else None,
        "grouping": (await get_groupings(ctx, [report.id])).get(report.id),
        "calls": await calls_before(ctx, report),
        "similar": await similar_feedback(ctx, report),
    }
    return View("report.html", values)


async def download(ctx: Context, request: Request) -> Response:
    requested = parse_filters(request, _Export)
    pieces = export_feedback(
        ctx, requested, requested.format, bom=requested.bom and requested.format is ExportFormat.CSV
    )
    header = await anext(pieces)

    async def body() -> AsyncIterator[bytes]:
        async with aclosing(pieces):
            yield header
            async for piece in pieces:
                yield piece

    name = f"{ctx.require().project}-reports-{datetime.now(UTC):%Y-%m-%d}.{requested.format}"
    headers = HEADERS | {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(body(), headers=headers, media_type=requested.format.media_type)


PAGES = [
    Page("/feedback", SECTION, show_reports),
    Page("/feedback/rows", SECTION, show_rows),
    Page("/feedback/menu/{field}", SECTION, partial(show_menu, BreakdownQuery, get_feedback_breakdown)),
    Page("/feedback/export", SECTION, download),
    Page("/feedback/{id}", SECTION, show_report),
]
