"""Generate the demo's past reports, with fixes and a regression. Each hour seeds its own random generator."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from random import Random
from typing import Any

from db.feedback.write import insert_reports
from domain.common.identifiers import as_uuid
from domain.common.paging import PageRequest
from domain.feedback.filters import EVERYTHING, FeedbackSort
from domain.feedback.intake import NewReport, read_submission
from domain.feedback.repairs import Repairer
from domain.feedback.summary import Granularity
from domain.issues.models import IssueQuery, IssueUpdate
from resolvers.context import Context
from resolvers.demo.problems import PROBLEMS, Details, release_on
from resolvers.feedback.read import page_feedback
from resolvers.issues.grouping.batch import group_batch
from resolvers.issues.read import list_issues
from resolvers.issues.triage import update_issue

HISTORY = timedelta(days=30)

_TRIAGED_BEFORE_START = timedelta(days=2)
HOUR = timedelta(hours=1)
CLIENTS = ("claude-desktop", "claude-desktop", "claude-code", "cursor", "vscode")
_PORTFOLIOS = ("Retirement", "Growth", "Income", "Investment club")


def demo_start(ctx: Context) -> datetime:
    """Return the project's creation time, which is also that of the operator's key."""
    return ctx.require().key.created_at


def generate_report(random: Random, session: int, at: datetime, start: datetime) -> dict[str, Any]:
    """Return the fields that an agent would submit."""
    day = (at - start) / timedelta(days=1)
    current = [problem for problem in PROBLEMS if problem.occurs_on(day)]
    [problem] = random.choices(current, [problem.weight for problem in current])
    details, reporter = Details.draw(random, at), Random(session)
    observed, expected = problem.values(details)
    summary, subject, symptom = problem.named or (None, None, None)
    return {
        "category": problem.category.value,
        "severity": problem.severity.value,
        "description": problem.description.format(**asdict(details)),
        "tool_name": problem.tool,
        "problem_summary": summary,
        "problem_subject": subject,
        "problem_symptom": symptom,
        "ticker": details.ticker if "{ticker}" in problem.description else None,
        "observed_value": observed,
        "expected_value": expected,
        "release": release_on(day),
        "session_id": f"{reporter.getrandbits(48):012x}",
        "client_type": reporter.choice(CLIENTS),
        "portfolio_name": reporter.choice(_PORTFOLIOS),
        "context": {"region": reporter.choice(("eu-west", "us-east", "ap-south"))},
    } | problem.failure(random)


async def seed_reports(ctx: Context) -> None:
    """Generate the reports from the newest stored one up to now."""
    now, start = datetime.now(UTC), demo_start(ctx)
    newest = (await page_feedback(ctx, EVERYTHING, FeedbackSort.CREATED_AT_DESC, PageRequest(first=1))).nodes
    since = max([now - HISTORY, *(report.created_at for report in newest)])
    if since < (triaged := start - _TRIAGED_BEFORE_START):
        await _store(ctx, list(_history(since, triaged, start)))
        await _triage(ctx)
    await _store(ctx, list(_history(max(since, triaged), now, start)))


async def _triage(ctx: Context) -> None:
    """Apply the fictional owner's updates. Later reports reopen the issues that were not really fixed."""
    for problem in PROBLEMS:
        if problem.triage:
            query = IssueQuery(tool_name=problem.tool)
            for issue in (await list_issues(ctx, query)).items:
                if issue.category is problem.category:
                    await update_issue(ctx, IssueUpdate.parse({"id": str(issue.id), **problem.triage}))


async def _store(ctx: Context, reports: list[NewReport]) -> None:
    project_id = ctx.require().project_id
    if reports:
        async with ctx.db.session() as session:
            await insert_reports(session, project_id, reports)
        while await group_batch(ctx.db, project_id):
            pass


def _history(since: datetime, until: datetime, start: datetime) -> Iterator[NewReport]:
    hour = Granularity.HOUR.start_of(since)
    while hour < until:
        for number, (at, fields) in enumerate(sorted(reports_in_hour(hour, start), key=lambda timed: timed[0])):
            if since < at <= until:
                submission = read_submission(fields, Repairer(redacting=False))
                report_id = as_uuid(f"demo {hour.timestamp()} {number}")
                session, client = fields["session_id"], fields["client_type"]
                yield NewReport(report_id, submission, session, client, [], created_at=at)
        hour += HOUR


def traffic_factor(hour: datetime) -> float:
    return (1.4 if 7 <= hour.hour < 21 else 0.5) * (0.6 if hour.weekday() >= 5 else 1)


def reports_in_hour(hour: datetime, start: datetime) -> Iterator[tuple[datetime, dict[str, Any]]]:
    random = Random(hour.timestamp())
    day = (hour - start) / timedelta(days=1)
    total_weight = sum(problem.weight for problem in PROBLEMS if problem.occurs_on(day))
    for _ in range(round(total_weight * traffic_factor(hour) * random.uniform(0.02, 0.12))):
        session, at = random.getrandbits(48), hour + timedelta(seconds=random.uniform(0, 2700))
        for _ in range(random.randint(1, 4)):
            at += timedelta(seconds=random.uniform(8, 200))
            yield at, generate_report(random, session, at, start)
