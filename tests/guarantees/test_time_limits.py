"""No request waits for ever on the database."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from sqlalchemy import text

from domain.common.errors import Unavailable
from tests.support.servers import eventually

LIMITS = "SELECT ARRAY[current_setting('statement_timeout'), current_setting('lock_timeout')]"


def test_every_kind_of_connection_has_the_time_limits(project):
    async def check(ctx):
        async with ctx.db.transaction(no_timeout=True) as session:
            assert await session.fetch_values(LIMITS) == [["0", "0"]]
        # Both at once, so that one of them is the connection whose limits were lifted.
        async with ctx.db.session() as single, ctx.db.transaction() as several, ctx.db.session() as session:
            limits = [*await single.fetch_values(LIMITS), *await several.fetch_values(LIMITS)]
            assert [*limits, await session.scalar(text(LIMITS))] == [["15s", "5s"]] * 3
        with pytest.raises(Unavailable, match="took too long"):
            await outlast_a_short_limit(ctx)

    async def outlast_a_short_limit(ctx):
        async with ctx.db.transaction() as session:
            await session.run_sql("SET LOCAL statement_timeout = '10ms'")
            await session.run_sql("SELECT pg_sleep(5)")

    project.run(check)


def test_a_held_lock_gives_503_and_stops_no_other_project(project, new_project):
    other, report = new_project(project.server), project.submit()
    project.grouped(report)

    with ThreadPoolExecutor() as threads, psycopg.connect(project.database_url) as blocker:
        blocker.execute("SELECT FROM event_heads WHERE project_id = %s FOR UPDATE", [project.id])
        update = threads.submit(project.http.patch, f"/api/feedback/{report}", json={"status": "resolved"})
        eventually(lambda: project.server.blocked_by(blocker))
        assert other.report(other.submit())["status"] == "new"
        assert (update.result().status_code, update.result().json()["code"]) == (503, "UNAVAILABLE")

    assert "holds a lock" in update.result().text
    assert "gave up waiting for a lock" in project.server.log
    assert project.report(report)["status"] == "new"
    assert project.http.patch(f"/api/feedback/{report}", json={"status": "resolved"}).is_success
