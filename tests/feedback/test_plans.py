"""Small queries read few rows, even in a large project that is missing from the planner's statistics."""

from functools import partial
from itertools import cycle

import pytest

from db.feedback.events import Selection, read_log
from db.feedback.read import get_reports, read_page, recheck_matches
from db.feedback.write import delete_reports, insert_reports, update_reports
from db.migrations import migrate
from domain.common.identifiers import new_id
from domain.common.paging import Keyset
from domain.feedback.events import EventKind
from domain.feedback.filters import EVERYTHING, FeedbackFilter, FeedbackSort
from domain.feedback.intake import NewReport, Submission
from domain.feedback.models import Status
from domain.feedback.triage import FeedbackUpdate
from tests.support.projects import run_as_operator

REPORTS = 2000
ROWS_READ = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'mcp_feedback'"


async def fill(ctx, statuses=(Status.NEW,)):
    fields = {"category": "observation", "description": "x"}
    submissions = (Submission.parse(fields | {"ticker": f"T{n}", "tool_name": f"t{n}"}) for n in range(REPORTS))
    status = cycle(statuses)
    reports = [NewReport(new_id(), each, f"s{n}", "client", [], next(status)) for n, each in enumerate(submissions)]
    async with ctx.db.session() as session:
        await insert_reports(session, ctx.caller.project_id, reports)
    return [report.id for report in reports]


async def analyze(ctx):
    async with ctx.db.session() as session:
        await session.run_sql("ALTER TABLE mcp_feedback SET (autovacuum_enabled = off); ANALYZE")


@pytest.fixture(scope="module")
def unknown_project(new_database):
    migrate(url := new_database())
    run_as_operator(url, "known", partial(fill, statuses=Status))
    run_as_operator(url, "known", analyze)
    return url, run_as_operator(url, "unknown", fill)


def page(**filter):
    sort = FeedbackSort.CREATED_AT_DESC
    return lambda session, project, _: read_page(
        session, project, FeedbackFilter.parse(filter), sort, Keyset(5), with_total=True
    )


READS = {
    "get": lambda session, project, ids: get_reports(session, project, ids[:3]),
    "recheck": lambda session, project, ids: recheck_matches(session, project, ids[:3], EVERYTHING),
    "update": lambda session, project, ids: update_reports(
        session, project, ids[:3], FeedbackUpdate(status="resolved"), "me"
    ),
    "delete": lambda session, project, ids: delete_reports(session, project, ids[3:6]),
    "log": lambda session, project, _: read_log(
        session, project, 100, [Selection(EVERYTHING, frozenset(EventKind))], 3
    ),
    "page": page(),
    "session": page(session_id="s7"),
    "ticker": page(ticker="t7"),
    "tool": page(tool_name="t7"),
    "tools": page(tool_names="t7,t8"),
    "prefixed tools": page(tool_names="mcp__shop__t7,t8"),
    "symptom": page(symptom="stale"),
    "problem key": page(problem_key="k"),
    "failure kind": page(failure_kind="crash"),
    "not a kind": page(**{"not": {"status": "new", "category": "observation"}}),
    "severity": page(severity="high"),
    "statuses": page(status="acknowledged,dismissed"),
    "severities": page(min_severity="medium", status="dismissed"),
    "category and status": page(category="observation", status="dismissed"),
}


@pytest.mark.parametrize("name", READS)
def test_a_small_query_reads_few_rows(unknown_project, name):
    url, ids = unknown_project

    async def rows_read(ctx):
        async with ctx.db.transaction() as session:
            [before] = await session.fetch_values(ROWS_READ)
            await READS[name](session, ctx.caller.project_id, ids)
            [after] = await session.fetch_values(ROWS_READ)
        return after - before

    assert run_as_operator(url, "unknown", rows_read) < 50
