"""Reports of format 0007 get their search entries, at a start and in a restore."""

import psycopg
import pytest

from db.backup.dump import write_backup
from db.migrations import migration_transaction, upgrade
from domain.feedback.filters import FeedbackFilter
from resolvers.feedback.summary import get_feedback_summary
from tests.support.projects import run_as_operator
from tests.support.servers import run_command

REPORTS = 1200
FILL = f"""
    INSERT INTO mcp_feedback (
        project_id, id, seq, category, severity, status, session_id, client_type, description, context, repairs,
        tool_name
    )
    SELECT 1, gen_random_uuid(), n, 'tool_error', 'low', 'new', 's', 'c' || n,
        repeat('filler ', CASE n WHEN 7 THEN 14000 ELSE 0 END) || 'Cotação n' || n || ' ReadTimeoutError',
        jsonb_build_object('n', n, 'huge', 1e400), '{{}}', 'tool' || n
    FROM generate_series(1, {REPORTS}) AS n
"""
ROWS = "SELECT id, seq, description, context::text, created_at FROM mcp_feedback ORDER BY seq"


@pytest.mark.parametrize("by_restore", [False, True])
def test_released_reports_are_indexed_whole_with_progress(new_database, tmp_path, by_restore):
    with migration_transaction(url := new_database()) as migrating:
        upgrade(migrating, "0007")
    with psycopg.connect(url) as connection:
        before = connection.execute(FILL).execute(ROWS).fetchall()
    command = ["database", "migrate"]
    if by_restore:
        with (tmp_path / "backup").open("wb") as file:
            write_backup(url, file)
        url, command = new_database(), ["restore", tmp_path / "backup"]

    shown = run_command(*command, database_url=url).stderr

    assert all(f"Upgrading 1,200 reports, step {step} of 3" in shown for step in (1, 2, 3))
    with psycopg.connect(url) as connection:
        assert connection.execute(ROWS).fetchall() == before
    filters = [{"search": "cotacao timeout"}, {"search": '"filler cotacao n7"'}, {"context": {"n": 9, "huge": 10**400}}]
    filters.append({"search": "match:broad tool1200 c1200"})

    async def count(ctx):
        return [(await get_feedback_summary(ctx, FeedbackFilter.parse(each))).total for each in filters]

    assert run_as_operator(url, "default", count) == [REPORTS, 1, 1, 1]
