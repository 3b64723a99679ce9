"""The queue of suggested merges, which shows one pair at a time."""

from pydantic import Field
from starlette.requests import Request

from dashboard.environments import chosen_environment
from dashboard.page import Page, View
from dashboard.pages.issues import SECTION
from domain.common.inputs import Input
from domain.common.paging import MAX_PAGE_SIZE
from domain.issues.models import IssueId
from resolvers.context import Context
from resolvers.issues.merging import renamed_issues
from resolvers.issues.read import get_issue_brief
from resolvers.issues.suggestions import read_suggestions
from transport.queries import read_query


class _Position(Input):
    skip: int = Field(0, ge=0)


async def show_suggestions(ctx: Context, request: Request) -> View:
    skipped = read_query(request, _Position).skip
    waiting = (await read_suggestions(ctx, MAX_PAGE_SIZE, chosen_environment()))[skipped:]
    sides = [
        await get_issue_brief(ctx, IssueId(id=str(side.id)))
        for first in waiting[:1]
        for side in (first.issue, first.other)
    ]
    values = {
        "waiting": waiting,
        "sides": sides,
        "skipped": skipped,
        "has_more": skipped + len(waiting) == MAX_PAGE_SIZE,
    }
    if waiting:
        older, newer = sorted((waiting[0].issue, waiting[0].other), key=lambda issue: issue.number)
        # Accepting keeps the older issue, and would drop what the owner has written on the newer.
        needs_choice = bool(newer.public_note or await renamed_issues(ctx, [newer.id]))
        values |= {"older": older, "newer": newer, "needs_choice": needs_choice}
    return View("suggestions.html", values)


PAGES = [Page("/suggestions", SECTION, show_suggestions)]
