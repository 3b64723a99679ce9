from domain.access.keys import Scope
from domain.common.policy import VERSION
from domain.diagnostics import Diagnostics, DiagnosticsRequest, RecentFeedback
from domain.feedback.listing import FeedbackQuery
from resolvers.context import Context, Services
from resolvers.feedback.read import list_feedback_page
from resolvers.issues.read import known_issues


async def is_ready(services: Services) -> bool:
    return await services.db.is_responding()


async def get_diagnostics(ctx: Context, request: DiagnosticsRequest) -> Diagnostics:
    ctx.require(Scope.SUBMIT, Scope.READ)
    if not await is_ready(ctx.services):
        return Diagnostics(version=VERSION, status="degraded", database="unavailable")
    diagnostics = Diagnostics(version=VERSION, status="ok", database="ok")
    if request.include_feedback:
        diagnostics.known_issues = await known_issues(ctx)
    if request.include_feedback and ctx.allows(Scope.READ) and not request.known_issues_only:
        since, severity, status = request.feedback_since, request.feedback_severity, request.feedback_status
        query = FeedbackQuery.parse({"since": since, "min_severity": severity, "status": status})
        recent = await list_feedback_page(ctx, query)
        diagnostics.recent_feedback = RecentFeedback(items=recent.items, total=recent.total)
    return diagnostics
