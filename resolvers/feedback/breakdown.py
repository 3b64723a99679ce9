from db.feedback.breakdown import count_by
from domain.access.keys import Scope
from domain.feedback.breakdown import BreakdownQuery, Bucket
from resolvers.context import Context
from resolvers.operation import operation


@operation(Scope.READ)
async def get_feedback_breakdown(ctx: Context, query: BreakdownQuery) -> list[Bucket]:
    """Count the matching reports by tool, release, client or another field, largest first."""
    async with ctx.db.session() as session:
        return await count_by(session, ctx.project_id, query.by, query, query.first)
