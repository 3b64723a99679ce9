from contextlib import suppress

from db.job_health import read_job_health
from domain.access.keys import Scope
from domain.common import time_limits
from domain.common.errors import DiskFull, ReadOnly, Unavailable
from domain.common.policy import VERSION
from domain.diagnostics import Diagnostics, DiagnosticsRequest, RecentFeedback
from domain.feedback.listing import FeedbackQuery
from domain.jobs import Job, JobHealth
from resolvers.context import Context, Services
from resolvers.feedback.read import list_feedback
from resolvers.issues.read import known_issues
from resolvers.operation import operation
from resolvers.runtime.metrics import GROUPING_LAG, SET_ASIDE


async def check_ready(services: Services) -> None:
    await services.db.check_ready()


async def get_job_health(ctx: Context) -> JobHealth:
    project_id = ctx.require(Scope.SUBMIT, Scope.READ).project_id
    async with ctx.db.session() as session:
        return await read_job_health(session, project_id, with_items=ctx.allows(Scope.READ))


async def update_job_metrics(services: Services) -> None:
    """Read the jobs' gauges from the database. During an outage they keep their values."""
    with suppress(Unavailable):
        async with services.db.session(timeout=time_limits.PROBE) as session:
            health = await read_job_health(session, None)
        GROUPING_LAG.set(health.grouping_lag_seconds)
        for job in Job:
            SET_ASIDE.labels(job.value).set(health.set_aside.get(job, 0))


@operation((Scope.SUBMIT, Scope.READ))
async def get_diagnostics(ctx: Context, request: DiagnosticsRequest) -> Diagnostics:
    """Get the service's health and the project's known issues."""
    diagnostics = Diagnostics(version=VERSION, status="degraded", database="ok")
    try:
        await check_ready(ctx.services)
    except DiskFull:
        diagnostics.database = "disk_full"
    except ReadOnly:
        diagnostics.database = "read_only"
    except Unavailable:
        diagnostics.database = "unavailable"
        return diagnostics
    diagnostics.jobs = jobs = await get_job_health(ctx)
    if diagnostics.database == "ok" and not jobs.is_behind and not jobs.set_aside:
        diagnostics.status = "ok"
    if request.include_feedback:
        diagnostics.known_issues = await known_issues(ctx)
    if request.include_feedback and ctx.allows(Scope.READ) and not request.known_issues_only:
        since, severity, status = request.feedback_since, request.feedback_severity, request.feedback_status
        query = FeedbackQuery.parse({"since": since, "min_severity": severity, "status": status})
        recent = await list_feedback(ctx, query)
        diagnostics.recent_feedback = RecentFeedback(items=recent.items, total=recent.total)
    return diagnostics
