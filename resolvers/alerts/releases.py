"""The background job that alerts when a new release is clearly worse for a tool. Any number of processes may run it."""

from datetime import UTC, datetime
from functools import partial

from db.alerts.releases import queue_release_alert
from db.alerts.targets import all_targets
from db.calls.labels import missed_tools, recent_releases
from db.calls.rollups import sum_calls
from domain.calls.health import CallFilter, Totals
from domain.calls.labels import LIMITS, OVERFLOW, Label
from domain.calls.regressions import BASELINE, MAX_BASES, NEW_FOR, find_regressions
from domain.calls.releases import SeenRelease, newest_first
from domain.common.times import UNIX_EPOCH
from domain.jobs import Job
from resolvers.context import Services
from resolvers.runtime.set_aside import process_item

_MAX_WATCHED = 5


async def watch_releases(services: Services, checked: dict[int, object]) -> None:
    """Check each project that has an alert target, unless its calls are still those that `checked` remembers."""
    async with services.db.session() as session:
        projects = {target.project_id for target in await all_targets(session)}
    for project_id in projects:
        async with services.db.session() as session:
            calls = await sum_calls(session, project_id, CallFilter(), durations=False)
        if calls and calls != checked.get(project_id) and await check_releases(services, project_id):
            checked[project_id] = calls


async def check_releases(services: Services, project_id: int) -> bool:
    """Compare each environment's newest releases with those before them. Return False if one was set aside."""
    async with services.db.session() as session:
        called = await sum_calls(session, project_id, CallFilter(), Label.ENVIRONMENT, durations=False)
    return all([await _check_environment(services, project_id, name) for (name,) in sorted(called) if name != OVERFLOW])


async def _check_environment(services: Services, project_id: int, environment: str) -> bool:
    async with services.db.session() as session:
        releases = newest_first(await recent_releases(session, project_id, LIMITS[Label.RELEASE], environment))
    new = [place for place, each in enumerate(releases[:-1]) if each.first_hour > datetime.now(UTC) - NEW_FOR]
    is_complete = True
    for place in new[:_MAX_WATCHED]:
        head, *bases = releases[place : place + 1 + MAX_BASES]
        work = partial(_check, services, project_id, environment, head, [base.name for base in bases])
        item = f"{head.name} in {environment}" if environment else head.name
        is_complete &= await process_item(services.db, Job.RELEASE_CHECK, project_id, item, work)
    return is_complete


async def _check(services: Services, project_id: int, environment: str, head: SeenRelease, bases: list[str]) -> None:
    totals: dict[str, dict[str, Totals]] = {}
    async with services.db.transaction() as session:
        for release in (head.name, *bases):
            filter = CallFilter(since=head.first_hour - BASELINE, release=release).within(environment)
            sums = await sum_calls(session, project_id, filter, Label.TOOL_NAME)
            totals[release] = {tool: each for (tool,), each in sums.items()}
        absent = {tool for base in bases for tool in totals[base]} - totals[head.name].keys()
        of_head = CallFilter(since=UNIX_EPOCH, release=head.name).within(environment)
        missed = await missed_tools(session, project_id, of_head, absent)
        if regressions := find_regressions(head.name, bases, totals, missed):
            await queue_release_alert(session, project_id, regressions, environment or None)
