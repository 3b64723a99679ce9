from collections.abc import Collection

from pydantic import BaseModel

from db.issues.read import get_issues
from db.issues.wishes import rank_wishes
from domain.access.keys import Scope
from domain.common.paging import NumberedPage, PageNumber
from domain.feedback.models import Status
from domain.issues.models import Issue
from resolvers.context import Context


class Wish(BaseModel):
    issue: Issue
    # Only the sessions whose reports have the symptom `unsupported`.
    sessions: int


async def list_wishes(ctx: Context, statuses: Collection[Status], page: PageNumber) -> NumberedPage[Wish]:
    """Return the issues that hold wishes, those that most sessions asked for first."""
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        ranked = await rank_wishes(session, project_id, statuses, page.per_page, page.offset)
        issues = await get_issues(session, project_id, [issue_id for issue_id, _, _ in ranked])
    wishes = [Wish(issue=issues[issue_id], sessions=count) for issue_id, count, _ in ranked if issue_id in issues]
    return NumberedPage[Wish].of(wishes, ranked[0][2] if ranked else 0, page)
