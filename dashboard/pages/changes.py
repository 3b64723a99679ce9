"""The page that lists the last day's changes, each with its Undo."""

from starlette.requests import Request

from dashboard.lists.listing import ROW
from dashboard.page import Page, View
from dashboard.pages.issues import SECTION
from domain.changes import MAX_LISTED_CHANGES, ChangeSubject
from resolvers.changes.undo import list_changes
from resolvers.context import Context
from resolvers.feedback.read import find_reports
from resolvers.issues.read import find_issues


async def show_changes(ctx: Context, request: Request) -> View:
    changes = await list_changes(ctx)
    report_ids, issue_ids = (
        [each.example_id for each in changes if each.example_id and each.subject is subject]
        for subject in (ChangeSubject.REPORTS, ChangeSubject.ISSUES)
    )
    names = {report.id: report.description for report in await find_reports(ctx, report_ids, ROW)}
    names |= {id: issue.title for id, issue in (await find_issues(ctx, issue_ids)).items()}
    return View("changes.html", {"changes": changes, "names": names, "most": MAX_LISTED_CHANGES})


PAGES = [Page("/changes", SECTION, show_changes)]
