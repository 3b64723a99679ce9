from db.feedback.breakdown import count_by
from domain.access.keys import Scope
from domain.feedback.breakdown import Breakdown, BreakdownQuery
from resolvers.context import Context


async def feedback_breakdown(ctx: Context, query: BreakdownQuery) -> Breakdown:
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        return Breakdown(items=await count_by(session, project_id, query.by, query, query.first))
