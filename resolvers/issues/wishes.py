from db.issues.read import get_issues
from db.issues.wishes import rank_wishes
from domain.access.keys import Scope
from domain.common.paging import NumberedPage, PageNumber
from domain.feedback.models import UNRESOLVED, Status
from domain.issues.wishes import Wish, WishFilter, WishQuery
from resolvers.context import Context
from resolvers.operation import operation


@operation(Scope.READ)
async def list_wishes(ctx: Context, query: WishQuery) -> list[Wish]:
    """List what agents asked for and the server does not offer, most sessions first."""
    return (await page_wishes(ctx, query, PageNumber(per_page=query.first))).items[: query.first]


async def page_wishes(ctx: Context, filter: WishFilter, page: PageNumber) -> NumberedPage[Wish]:
    project_id = ctx.require(Scope.READ).project_id
    statuses = [status for status in Status if (status in UNRESOLVED) != filter.closed]
    async with ctx.db.session() as session:
        ranked = await rank_wishes(session, project_id, statuses, filter.environment, page.per_page, page.offset)
        issues = await get_issues(session, project_id, [issue_id for issue_id, _, _ in ranked])
    wishes = [Wish(issue=issues[id], session_count=count) for id, count, _ in ranked if id in issues]
    return NumberedPage[Wish].of(wishes, ranked[0][2] if ranked else 0, page)
