"""The summary of a week, which the overview shows and an alert sends."""

from collections import defaultdict
from functools import partial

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
from domain.weekly import TOP, Environments, RankedIssue, Week, WeeklySummary, WeekQuery, add_up, worse_tools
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
    environments, rest = Environments.split_from(filter)
    issues = await matching(session, project_id, rest)
    count = partial(weekly.count_issues, session, project_id)
    return WeeklySummary(
        week=week.start.date(),
        new=await count(issues & weekly.was_new(project_id, week, environments)),
        regressed=await count(issues & weekly.has_regressed(project_id, week, environments)),
        resolved=await count(issues & weekly.was_resolved(project_id, week) & weekly.is_in(project_id, environments)),
        worse_tools=worse_tools(*[await _calls(session, project_id, each, filter) for each in (week.previous, week)]),
        mistakes=await _most_reported(session, project_id, week, filter, failure_kind=MISTAKES),
        wishes=await _most_reported(session, project_id, week, filter, symptom=Symptom.UNSUPPORTED),
    )


def _during(week: Week, filter: IssueFilter) -> dict[str, object]:
    return {name: getattr(filter, name) for name in _SOURCE} | {"since": week.start, "before": week.end}


async def _calls(session: Session, project_id: int, week: Week, filter: IssueFilter) -> dict[str, Totals]:
    during, by_tool = CallFilter.parse(_during(week, filter)), defaultdict[str, list[Totals]](list)
    sums = await sum_calls(session, project_id, during, Label.TOOL_NAME, Label.ENVIRONMENT)
    for (tool, environment), totals in sums.items():
        if tool != OVERFLOW and covers_tool(filter, environment or None, tool, filter.release):
            by_tool[tool].append(totals)
    return {tool: add_up(parts) for tool, parts in by_tool.items()}


async def _most_reported(
    session: Session, project_id: int, week: Week, filter: IssueFilter, **kind: object
) -> list[RankedIssue]:
    environments, rest = Environments.split_from(filter)
    excluded = [{"environment": name} for name in environments.excluded]
    reports = FeedbackFilter.parse(_during(week, filter) | kind | {"not": excluded})
    sessions = await count_sessions(session, project_id, reports, _RANKED if filter.narrowed_by else TOP)
    wanted = set(await matching_ids(session, project_id, rest, sessions))
    top = [id for id in sessions if id in wanted][:TOP]
    issues = await get_issues(session, project_id, top)
    return [RankedIssue(issue=issues[id], sessions=sessions[id]) for id in top if id in issues]
