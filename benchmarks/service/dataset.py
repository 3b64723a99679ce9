"""The benchmark's two databases: a tenth of the reports, and all of them with a copy for the peer."""

import io
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

import psycopg
from psycopg.conninfo import make_conninfo

from benchmarks.service.reports import STATUSES, submissions
from db.migrations import migrate
from domain.common.jsontext import dumps
from domain.transfer.rows import ReadOptions
from resolvers.feedback.transfer import import_feedback
from resolvers.issues.grouping.batch import group_batch
from tests.support.projects import run_as_operator

PROJECT = "bench"
STORED_SEED = 1
COPIES = 10
SPAN = timedelta(days=60)
# The environments of nearly all reports, of one in a thousand, and of the oldest 2%.
COMMON, RARE, RETIRED = "production", "staging", "canary"

_SCRIPTS = Path(__file__).parent


def prepare(postgres: str, reports: int) -> tuple[str, str]:
    """URLs of fresh copies of the small and the large database. Their originals are built once in each Postgres."""
    small, large = f"small_{reports}", f"large_{reports}"
    if not _exists(postgres, large):
        print(f"Importing and grouping {reports // COPIES:,} reports…", flush=True)
        _fill(_create(postgres, small), reports // COPIES)
        print(f"Multiplying them to {reports:,}, for both servers…", flush=True)
        _multiply(_create(postgres, "unfinished", small))
        _run(postgres, f"ALTER DATABASE unfinished RENAME TO {large}")
    return _create(postgres, "small", small), _create(postgres, "large", large)


def history(count: int) -> bytes:
    """A file to import: reports of every status, spread over the time up to now."""
    chance, now = Random(STORED_SEED), datetime.now(UTC) - timedelta(minutes=1)

    def stored(number: int) -> dict[str, object]:
        status, created_at = chance.choices(STATUSES, (4, 2, 3, 1))[0], now - SPAN * (1 - number / count)
        environment = RARE if number % 1000 == 999 else RETIRED if number < count / 50 else COMMON
        return {"status": status, "created_at": created_at, "environment": environment}

    return b"\n".join(dumps(report | stored(n)) for n, report in enumerate(submissions(STORED_SEED, count)))


def _fill(url: str, count: int) -> None:
    async def fill(ctx):
        async for _ in import_feedback(ctx, io.BytesIO(history(count)), ReadOptions()):
            pass
        _run(url, "ANALYZE")
        while await group_batch(ctx.db, ctx.require().project_id):
            pass

    migrate(url)
    run_as_operator(url, PROJECT, fill)
    # Grouping has rewritten every row, and the large table is laid out afresh too.
    _run(url, "CLUSTER mcp_feedback USING mcp_feedback_created", "VACUUM (ANALYZE, FREEZE)")


def _multiply(url: str) -> None:
    with psycopg.connect(url) as connection:
        query = "SELECT indexname, indexdef FROM pg_indexes WHERE indexname ~ %s AND indexdef !~ 'UNIQUE'"
        indexes = dict(connection.execute(query, ["^(mcp_feedback|feedback_search)_"]).fetchall())
        connection.execute(f"DROP INDEX {', '.join(indexes)}")
        connection.execute((_SCRIPTS / "multiply.sql").read_text().replace(":copies", str(COPIES)))
        connection.execute((_SCRIPTS / "peer" / "schema.sql").read_text())
        for definition in indexes.values():
            connection.execute(definition)
            # The peer's table has no sizes or environments, and none of its queries would use their indexes.
            if "public.mcp_feedback" in definition and not re.search("content_bytes|environment", definition):
                connection.execute(_for_peer(definition))
    _run(url, "VACUUM (ANALYZE, FREEZE)")


def _for_peer(index: str) -> str:
    """The same index, on the columns that the peer's conditions compare."""
    index = index.replace("public.mcp_feedback", "peer.reports")
    return re.sub(r"(?:upper|bare_tool_name)\((\w+)\)", r"\1", index).replace("severity_rank", "severity")


def _create(postgres: str, name: str, template: str = "template1") -> str:
    create = f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY file_copy"
    _run(postgres, f"DROP DATABASE IF EXISTS {name} WITH (FORCE)", create)
    return make_conninfo(postgres, dbname=name)


def _exists(postgres: str, name: str) -> bool:
    with psycopg.connect(postgres) as connection:
        return connection.execute("SELECT FROM pg_database WHERE datname = %s", [name]).rowcount == 1


def _run(url: str, *statements: str) -> None:
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement)
