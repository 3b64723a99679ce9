"""Read issues. The id of a merged issue is accepted everywhere, and means the issue that it was merged into."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Literal
from uuid import UUID

from db.core.session import Session
from db.feedback.read import get_reports
from db.issues import read as queries
from db.issues.breakdown import count_issues_by
from db.issues.listing import read_page
from db.issues.members import read_groupings
from db.issues.merges import read_merge_rules
from db.issues.states import read_open_reports, read_states
from db.issues.tallies import count_by_environment, count_recent_sessions
from domain.access.keys import Scope
from domain.access.sessions import project_path
from domain.common.errors import NotFound
from domain.common.identifiers import as_uuid
from domain.common.paging import NumberedPage, Page, PageRequest
from domain.feedback.breakdown import Bucket
from domain.feedback.differences import differences
from domain.feedback.models import Feedback
from domain.feedback.summary import Granularity, TrendPoint
from domain.issues.breakdown import IssueBreakdownQuery
from domain.issues.cursors import cursor_of_key, key_of_cursor
from domain.issues.models import (
    ClientCount,
    EnvironmentCount,
    Example,
    Grouping,
    Issue,
    IssueBrief,
    IssueFilter,
    IssueId,
    IssueQuery,
    IssueSort,
    KnownIssue,
    ReleaseCount,
)
from domain.issues.states import Verdict, verdict_on
from resolvers.context import Context
from resolvers.operation import operation

_MAX_KNOWN_ISSUES = 50
_MAX_TALLIES = 20
_MAX_EXAMPLES = 3


async def find_issues(ctx: Context, ids: Sequence[UUID]) -> dict[UUID, Issue]:
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        return await queries.get_issues(session, project_id, ids)


async def find_issue(ctx: Context, issue_id: str | UUID) -> Issue | None:
    return next(iter((await find_issues(ctx, [as_uuid(issue_id)])).values()), None)


async def find_oldest_issue(ctx: Context, filter: IssueFilter) -> Issue | None:
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        return await queries.read_oldest(session, project_id, filter)


async def require_issue(ctx: Context, issue_id: str | UUID) -> Issue:
    if issue := await find_issue(ctx, issue_id):
        return issue
    raise no_such_issue("id")


@operation(Scope.READ)
async def get_issue(ctx: Context, given: IssueId) -> Issue:
    """Get one issue. The id of one that was merged away stands for the survivor."""
    return await require_issue(ctx, given.id)


async def require_issues(session: Session, project_id: int, ids: Sequence[str], field: str) -> list[Issue]:
    wanted = set(map(as_uuid, ids))
    found = await queries.get_issues(session, project_id, wanted)
    if len(found) < len(wanted):
        raise no_such_issue(field)
    return list(found.values())


def no_such_issue(field: str) -> NotFound:
    return NotFound("There is no issue with this id.", field)


async def page_issues(
    ctx: Context, filter: IssueFilter, sort: IssueSort, request: PageRequest, *, with_total: bool = False
) -> Page[Issue]:
    project_id = ctx.require(Scope.READ).project_id
    keyset = request.keyset(partial(key_of_cursor, sort, project_id))
    async with ctx.db.session() as session:
        found = await read_page(session, project_id, filter, sort, keyset, with_total=with_total)
    keys = {issue.id: key for issue, key in zip(found.issues, found.keys, strict=True)}
    return Page.of(
        found.issues,
        request,
        lambda issue: cursor_of_key(sort, project_id, keys[issue.id]),
        found.total,
        found.position.cursor(project_id),
    )


@operation(Scope.READ)
async def list_issues(ctx: Context, query: IssueQuery) -> NumberedPage[Issue]:
    """List issues, each of which holds the reports of one problem."""
    async with ctx.db.session() as session:
        found = await read_page(session, ctx.project_id, query, query.sort, query.keyset, with_total=True)
    return NumberedPage[Issue].of(found.issues, found.total or 0, query)


@operation(Scope.READ)
async def get_issue_breakdown(ctx: Context, query: IssueBreakdownQuery) -> list[Bucket]:
    """Count the matching issues by tool, release, environment, client or assignee, largest first."""
    async with ctx.db.session() as session:
        return await count_issues_by(session, ctx.project_id, query)


async def recent_session_counts(ctx: Context, issue_ids: Sequence[UUID]) -> dict[UUID, int]:
    """Return how many sessions have reported each issue lately. An issue with none is left out."""
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        return await count_recent_sessions(session, project_id, issue_ids)


async def reports_in_environment(ctx: Context, issue_ids: Sequence[UUID], environment: str) -> dict[UUID, int]:
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        counts = await count_by_environment(session, project_id, issue_ids)
    return {id: counts[id][environment] for id in issue_ids}


async def issue_trends(ctx: Context, issue_ids: Sequence[UUID], days: int = 30) -> dict[UUID, list[TrendPoint]]:
    """Return each issue's reports on each of the last UTC days, ending with today."""
    project_id, today = ctx.require(Scope.READ).project_id, Granularity.DAY.start_of(datetime.now(UTC))
    starts = [today - timedelta(days=ago) for ago in reversed(range(days))]
    async with ctx.db.session() as session:
        counts = await queries.count_by_day(session, project_id, issue_ids, min(starts, default=today).date())
    return {
        id: [TrendPoint(start=start, count=counts.get((id, start.date()), 0)) for start in starts] for id in issue_ids
    }


@operation(Scope.READ)
async def get_issue_trend(ctx: Context, given: IssueId) -> list[TrendPoint]:
    """Count an issue's reports on each of the last 30 UTC days, ending with today."""
    issue = await get_issue(ctx, given)
    return (await issue_trends(ctx, [issue.id]))[issue.id]


async def commonest_values(
    ctx: Context, issue_id: UUID, kind: Literal["release", "client", "environment"]
) -> list[Bucket]:
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        tallies = await queries.largest_tallies(session, project_id, issue_id, kind, _MAX_TALLIES)
    return [Bucket(value=value, count=count) for value, count in tallies]


async def example_reports(ctx: Context, issue_id: UUID) -> list[Feedback]:
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        chosen = _choose_examples(await queries.read_example_candidates(session, project_id, issue_id))
        return sorted(await get_reports(session, project_id, chosen), key=lambda report: chosen.index(report.id))


def issue_url(ctx: Context, issue_id: UUID) -> str:
    return f"{ctx.services.policy.public_url}{project_path(ctx.require().project)}/issues/{issue_id}"


@operation(Scope.READ)
async def get_issue_brief(ctx: Context, given: IssueId) -> IssueBrief:
    """Get an issue with its releases, clients and environments, and a few distinct examples."""
    issue = await get_issue(ctx, given)
    releases = await commonest_values(ctx, issue.id, "release")
    clients = await commonest_values(ctx, issue.id, "client")
    environments = await commonest_values(ctx, issue.id, "environment")
    return IssueBrief(
        **dict(issue),
        releases=[ReleaseCount(release=each.value, count=each.count) for each in releases],
        clients=[ClientCount(client_type=each.value, count=each.count) for each in clients],
        environments=[EnvironmentCount(environment=each.value, count=each.count) for each in environments],
        examples=[
            Example(**dict(report), differences=differences(report.observed_value, report.expected_value))
            for report in await example_reports(ctx, issue.id)
        ],
    )


async def regressing_release(ctx: Context, issue: Issue) -> ReleaseCount | None:
    """Return the release in which a regressed issue came back, if its report named one."""
    project_id = ctx.require(Scope.READ).project_id
    if not issue.regressed:
        return None
    async with ctx.db.session() as session:
        state = (await read_states(session, project_id, [issue.id])).get(issue.id)
        if not state or not state.closing:
            return None
        reports = await read_open_reports(session, project_id, [issue.id], state.closing.at)
        release = next((each.release for each in reports if verdict_on(state, each) is Verdict.REGRESSION), None)
        if release is None:
            return None
        return ReleaseCount(
            release=release, count=await queries.count_from_release(session, project_id, issue.id, release)
        )


async def get_groupings(ctx: Context, feedback_ids: Sequence[UUID]) -> dict[UUID, Grouping]:
    """Return why each report is in its issue. An ungrouped report is left out."""
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        groupings = await read_groupings(session, project_id, feedback_ids)
        for id, rule in (await read_merge_rules(session, project_id, list(groupings))).items():
            merged = {"rule": rule.value, "explanation": rule.explanation, "matched_feedback_id": None}
            groupings[id] = groupings[id].model_copy(update=merged)
    return groupings


async def known_issues(ctx: Context) -> list[KnownIssue]:
    """Return the issues that have a public note, the most recently seen first."""
    project_id = ctx.require(Scope.SUBMIT, Scope.READ).project_id
    async with ctx.db.session() as session:
        return await queries.read_known(session, project_id, _MAX_KNOWN_ISSUES)


def _choose_examples(samples: list[queries.ExampleCandidate]) -> list[UUID]:
    """Choose examples with different texts, preferring different patterns, a stack and a stated expected value."""
    samples = sorted(samples, key=lambda sample: (not sample.has_stack, not sample.has_expectation))
    chosen: list[queries.ExampleCandidate] = []
    for needs_new_pattern in (True, False):
        for sample in samples:
            is_repeat = any(
                sample.text_digest == other.text_digest or (needs_new_pattern and sample.pattern_id == other.pattern_id)
                for other in chosen
            )
            if not is_repeat and len(chosen) < _MAX_EXAMPLES:
                chosen.append(sample)
    return [sample.id for sample in chosen]
