import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from pydantic import BaseModel

from db.core.schema_version import known_revisions
from db.feedback.events import log_state
from db.feedback.filters import translate_fields
from db.feedback.pruning import prune_events
from db.feedback.write import INSERTED_COLUMNS, insert_reports, to_record
from db.migrations import migrate, migration_transaction
from db.tables import all_tables
from domain.common.errors import Unavailable
from domain.common.identifiers import new_id
from domain.feedback.events import EVENT_LIFETIME
from domain.feedback.filters import EVERYTHING, FeedbackFilter
from domain.feedback.intake import NewReport, Submission
from domain.feedback.models import Feedback
from domain.feedback.summary import Granularity
from resolvers.feedback.batch_writer import MAX_QUEUED_REPORTS
from resolvers.feedback.intake import submit_feedback
from resolvers.feedback.read import find_reports
from resolvers.feedback.summary import get_feedback_summary, get_feedback_trend
from tests.support.projects import run_as_operator
from tests.support.servers import ROOT, eventually

FIELDS = {"category": "observation", "description": "x"}


async def count_reports(ctx):
    return (await get_feedback_summary(ctx, EVERYTHING)).total


def new_report(**changes):
    return replace(NewReport(new_id(), Submission.parse(FIELDS), "session", "client", []), **changes)


# Alembic cannot compare generated columns, and says so.
@pytest.mark.filterwarnings("ignore:Computed default")
def test_the_migrations_match_the_table_classes(database_url):
    with migration_transaction(database_url) as connection:
        assert compare_metadata(MigrationContext.configure(connection), all_tables()) == []


def test_the_names_of_the_migrations_give_their_order():
    scripts = ScriptDirectory(str(ROOT / "db" / "migrations")).walk_revisions()
    assert known_revisions() == [script.revision for script in scripts]


def test_a_report_that_is_read_equals_a_validated_one(database_url):
    async def read_back(ctx):
        receipts = [await submit_feedback(ctx, FIELDS | more) for more in ({}, {"desk": 1, "observed_value": 0.5})]
        return await find_reports(ctx, [receipt.id for receipt in receipts])

    for report in run_as_operator(database_url, "default", read_back):
        validated = Feedback.model_validate(vars(report))
        assert (report, repr(report), report.model_copy().model_dump()) == (
            validated,
            repr(validated),
            validated.model_dump(),
        )
        # Reports are built by setting Pydantic's slots directly, so this fails if Pydantic adds or changes one.
        assert all(getattr(report, slot) == getattr(validated, slot) for slot in BaseModel.__slots__)


def test_every_field_of_a_new_report_has_a_column():
    columns = {column.name for column in INSERTED_COLUMNS}

    assert to_record(1, new_report()).keys() - columns == {"n", "created_at", "updated_at", "search_terms"}


def test_a_new_filter_field_needs_a_column_or_a_translation():
    class WithColumn(FeedbackFilter):
        resolution_notes: str | None = None

    class WithoutColumn(FeedbackFilter):
        colour: str | None = None

    assert translate_fields(WithColumn).keys() - translate_fields(FeedbackFilter).keys() == {"resolution_notes"}
    with pytest.raises(TypeError, match="colour"):
        translate_fields(WithoutColumn)


def test_a_database_from_a_later_version_is_refused(database_url):
    with psycopg.connect(database_url) as connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")

    with pytest.raises(Unavailable, match="schema 9999"):
        migrate(database_url)


def test_servers_that_start_together_migrate_once_and_make_one_set_of_keys(start_server, new_database):
    url = new_database()
    with ThreadPoolExecutor() as threads:
        servers = list(
            threads.map(
                lambda server: server.wait_until_ready(), [start_server(database_url=url, wait=False) for _ in range(3)]
            )
        )

    assert sum("Admin key" in server.output for server in servers) == 1
    assert servers[0].sql("SELECT count(*) FROM api_keys") == [(2,)]


def test_reports_that_arrive_together_share_a_commit_and_a_bad_one_fails_alone(database_url):
    async def write(ctx):
        reports = [new_report() for _ in range(20)]
        await asyncio.gather(*(ctx.services.writer.write(ctx.caller.project_id, report, 1) for report in reports))
        reports = [new_report(session_id="\x00" if number == 7 else "s") for number in range(20)]
        writes = (ctx.services.writer.write(ctx.caller.project_id, report, 1) for report in reports)
        return await asyncio.gather(*writes, return_exceptions=True), await count_reports(ctx)

    outcomes, total = run_as_operator(database_url, "default", write)

    assert ([number for number, outcome in enumerate(outcomes) if isinstance(outcome, Exception)], total) == ([7], 39)
    with psycopg.connect(database_url) as connection:
        assert connection.execute("SELECT count(DISTINCT xmin::text) FROM events WHERE seq <= 20").fetchone() == (1,)


def test_a_crowd_of_reports_is_stored_in_two_halves(database_url):
    async def write(ctx):
        await asyncio.gather(*(ctx.services.writer.write(ctx.caller.project_id, new_report(), 1) for _ in range(100)))

    run_as_operator(database_url, "default", write)

    with psycopg.connect(database_url) as connection:
        assert connection.execute("SELECT count(*) FROM events GROUP BY xmin::text").fetchall() == [(50,), (50,)]


def test_a_full_queue_refuses_at_once_and_loses_nothing_that_it_took(database_url):
    async def overfill(ctx):
        submissions = (submit_feedback(ctx, FIELDS) for _ in range(MAX_QUEUED_REPORTS + 5))
        outcomes = await asyncio.gather(*submissions, return_exceptions=True)
        await submit_feedback(ctx, FIELDS)
        return sum(isinstance(outcome, Unavailable) for outcome in outcomes), await count_reports(ctx)

    assert run_as_operator(database_url, "default", overfill) == (5, MAX_QUEUED_REPORTS + 1)


def test_the_trend_has_every_bucket(database_url):
    monday = datetime(2026, 2, 23, tzinfo=UTC)

    async def trends(ctx):
        reports = [new_report(created_at=monday + timedelta(hours=hours)) for hours in (-1, 0, 5, 49, 24 * 7)]
        async with ctx.db.session() as session:
            await insert_reports(session, ctx.caller.project_id, [*reports, new_report()], imported=True)

        async def counts(granularity, **bounds):
            points = await get_feedback_trend.perform(ctx, bounds | {"granularity": granularity})
            return points[0].start, [point.count for point in points]

        assert await counts(Granularity.DAY, since=monday, before="2026-02-27") == (monday, [2, 0, 1, 0])
        assert await counts(Granularity.DAY, since="2026-02-23T01:00", before="2026-02-25T00:30") == (monday, [1, 0, 0])
        assert await counts(Granularity.HOUR, since=monday, before="2026-02-23T06:00") == (monday, [1, 0, 0, 0, 0, 1])
        assert await counts(Granularity.WEEK, since="2026-02-24", before="2026-03-03") == (monday, [1, 1])
        return (await counts(Granularity.DAY))[1]

    assert run_as_operator(database_url, "default", trends) == [0] * 29 + [1]


def test_retention_deletes_old_reports_only_when_it_is_set(start_server, new_project):
    server = start_server()
    project = new_project(server)
    old, recent = project.submit(idempotency_key="k"), project.submit()
    server.stop()
    server.sql("UPDATE mcp_feedback SET created_at = now() - interval '31 days' WHERE id = %s", [old])
    server.sql("UPDATE idempotency_keys SET created_at = now() - interval '8 days'")

    server.start()
    eventually(lambda: server.sql("SELECT count(*) FROM idempotency_keys") == [(0,)])
    assert project.get()["total"] == 2

    server.stop()
    server.settings["retention_days"] = 30
    server.start()
    eventually(lambda: [item["id"] for item in project.get()["items"]] == [recent])
    assert project.get("/summary")["total"] == 1


def test_events_are_pruned_only_when_old_and_read(database_url):
    async def prune_in_steps(ctx):
        project_id = ctx.caller.project_id
        for _ in range(5):
            await submit_feedback(ctx, FIELDS)
        pruned = []
        async with ctx.db.session() as session:
            await session.run_sql("UPDATE events SET created_at = now() - interval '8 days' WHERE seq <> 4")
            for step in (
                "SELECT",
                f"INSERT INTO event_readers VALUES ({project_id}, 'grouping', 2)",
                "UPDATE event_readers SET read_through = 5",
            ):
                await session.run_sql(step)
                await prune_events(session, project_id, EVENT_LIFETIME, 1000)
                pruned.append((await log_state(session, project_id)).pruned_through)
        return pruned

    assert run_as_operator(database_url, "default", prune_in_steps) == [0, 2, 3]
