"""Turn agents' mistakes into advice for a server's owner."""

from collections.abc import Mapping

from db import mistakes as queries
from db.calls.labels import recent_releases
from db.calls.rollups import sum_calls
from db.issues.read import get_issues
from domain.access.keys import Scope
from domain.calls.health import Totals
from domain.calls.labels import LIMITS, Label
from domain.calls.releases import SeenRelease, newest_first
from domain.common.tool_names import without_prefix
from domain.feedback.filters import FeedbackFilter
from domain.feedback.models import MISTAKES
from domain.mistakes import MAX_RELEASES, MistakeQuery, ReleaseMistakes, ToolMistake, latest_change, recovery_rate
from resolvers.context import Context
from resolvers.operation import operation


@operation(Scope.READ)
async def list_tool_mistakes(ctx: Context, query: MistakeQuery) -> list[ToolMistake]:
    """List what agents get wrong when they call tools, most sessions first."""
    project_id, most_releases = ctx.project_id, LIMITS[Label.RELEASE]
    filter = FeedbackFilter.parse(query.report_criteria() | {"failure_kind": MISTAKES})
    async with ctx.db.session() as session:
        if not (sessions := await queries.count_sessions(session, project_id, filter, query.first)):
            return []
        ids = list(sessions)
        issues = await get_issues(session, project_id, ids)
        names = await queries.commonest_names(session, project_id, filter, ids)
        outcomes = await queries.read_outcomes(session, project_id, filter, ids)
        tallies = await queries.count_by_release(session, project_id, filter, ids, most_releases)
        calls = await sum_calls(session, project_id, query, Label.TOOL_NAME, Label.RELEASE, durations=False)
        seen = {release.name: release for release in await recent_releases(session, project_id, most_releases)}
    found = []
    for id, issue in ((id, issues[id]) for id in ids if id in issues):
        tool = issue.tool_name and without_prefix(issue.tool_name)
        releases = _releases(tallies[id], _calls_by_release(calls, tool), seen)
        mistake = ToolMistake(
            issue=issue,
            tool_name=tool,
            argument=next((bucket.value for bucket in names[id, "argument"]), None),
            sessions=sessions[id],
            tried_names=names[id, "tried"],
            recovery_rate=recovery_rate(outcomes[id]),
            releases=releases,
            change=latest_change(releases),
        )
        found.append(mistake)
    return found


def _calls_by_release(calls: Mapping[tuple[str, ...], Totals], tool: str | None) -> dict[str, int]:
    counts: dict[str, int] = {}
    for (called, release), totals in calls.items():
        if tool in (None, called):
            counts[release] = counts.get(release, 0) + totals.calls
    return counts


def _releases(
    tallies: Mapping[str, queries.ReleaseTally], calls: Mapping[str, int], seen: Mapping[str, SeenRelease]
) -> list[ReleaseMistakes]:
    """Include the releases that have calls and no mistake, since one of them may have fixed it."""
    reported = {name: SeenRelease(tally.first_seen, tally.first_seen, name) for name, tally in tallies.items()}
    called = {name: seen[name] for name in calls if name in seen}
    return [
        ReleaseMistakes(
            release=name, mistakes=tallies[name].mistakes if name in tallies else 0, calls=calls.get(name, 0)
        )
        for *_, name in newest_first((reported | called).values())[:MAX_RELEASES]
    ]


async def count_unresolved_mistakes(ctx: Context, environment: str | None) -> int:
    """Count the reports of agents' mistakes that are new or acknowledged."""
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        return await queries.count_unresolved(session, project_id, environment)
