"""The summary of a week, which the overview shows and an alert sends."""

from db import weekly
from db.calls.rollups import sum_calls
from db.core.session import Session
from db.issues.read import get_issues, matching, matching_ids
from db.mistakes import count_sessions
from domain.access.keys import Scope
from domain.alerts.routing import covers_tool
from domain.calls.health import CallFilter, Totals
from domain.calls.labels import OVERFLOW, Label
from domain.feedback.filters import FeedbackFilter
from domain.feedback.models import MISTAKES, Symptom
from domain.issues.models import IssueFilter
from domain.weekly import TOP, RankedIssue, Week, WeeklySummary, WeekQuery, worse_tools
from resolvers.context import Context
from resolvers.operation import operation

# These criteria say which reports and calls count, as well as which issues.
_SOURCE = ("environment", "release", "client_type")
# A filter is applied to this many of the week's most reported mistakes or wishes.
_RANKED = 5000


@operation(Scope.READ)
async def get_weekly_summary(ctx: Context, query: WeekQuery) -> WeeklySummary:
    """Get a week's new, regressed and resolved issues, the tools that got worse, and the top mistakes and wishes."""
    async with ctx.db.session() as session:
        week = Week.around(query.week) if query.week else Week.last_whole()
        return await summarize(session, ctx.project_id, week, IssueFilter.parse(query.criteria))


async def summarize(session: Session, project_id: int, week: Week, filter: IssueFilter) -> WeeklySummary:
    issues = await matching(session, project_id, filter)
    return WeeklySummary(
        week=week.start.date(),
        new=await weekly.count_issues(session, project_id, issues & weekly.was_new(week)),
        regressed=await weekly.count_issues(session, project_id, issues & weekly.has_regressed(project_id, week)),
        resolved=await weekly.count_issues(session, project_id, issues & weekly.was_resolved(project_id, week)),
        worse_tools=worse_tools(*[await _calls(session, project_id, each, filter) for each in (week.previous, week)]),
        mistakes=await _most_reported(session, project_id, week, filter, failure_kind=MISTAKES),
        wishes=await _most_reported(session, project_id, week, filter, symptom=Symptom.UNSUPPORTED),
    )


def _during(week: Week, filter: IssueFilter) -> dict[str, object]:
    return {name: filter.criteria[name] for name in _SOURCE if name in filter.criteria} | {
        "since": week.start,
        "before": week.end,
    }


async def _calls(session: Session, project_id: int, week: Week, filter: IssueFilter) -> dict[str, Totals]:
    sums = await sum_calls(session, project_id, CallFilter.parse(_during(week, filter)), Label.TOOL_NAME)
    environment = filter.criteria.get("environment")
    return {
        tool: totals
        for (tool,), totals in sums.items()
        if tool != OVERFLOW and covers_tool(filter, environment, tool, filter.release)
    }


async def _most_reported(
    session: Session, project_id: int, week: Week, filter: IssueFilter, **kind: object
) -> list[RankedIssue]:
    reports = FeedbackFilter.parse(_during(week, filter) | kind)
    sessions = await count_sessions(session, project_id, reports, _RANKED if filter.narrowed_by else TOP)
    wanted = set(await matching_ids(session, project_id, filter, sessions))
    top = [id for id in sessions if id in wanted][:TOP]
    issues = await get_issues(session, project_id, top)
    return [RankedIssue(issue=issues[id], sessions=sessions[id]) for id in top if id in issues]
