"""Time the upgrade of a database of format 0007 to each later release, and then some searches in it."""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import psycopg

from benchmarks.service.reports import submissions
from db.embedded import embedded_postgres
from db.migrations import migration_transaction, upgrade
from domain.common.identifiers import new_id
from domain.common.jsontext import dumps
from domain.feedback.listing import FeedbackQuery
from resolvers.context import Context
from resolvers.feedback.read import list_feedback
from tests.support.projects import run_as_operator

_TEXTS = ["category", "severity", "session_id", "client_type", "description", "tool_name", "ticker", "release"]
_VALUES = ["observed_value", "expected_value", "context"]
_INDEXES = "SELECT indexname, indexdef FROM pg_indexes WHERE tablename = 'mcp_feedback' AND indexdef !~ 'UNIQUE'"
_FILTERS = [
    {"search": "dividend"},
    {"search": "dividend", "severity": "high"},
    {"search": '"timed out" divid*'},
    {"search": "absent"},
    {"context": {"region": "eu-west"}},
    {"context": {"region": "absent"}},
    {"environment": "production"},
    {"environment": "staging"},
]


def fill(url: str, reports: int) -> None:
    with migration_transaction(url) as migrating:
        upgrade(migrating, "0007")
    columns = ", ".join(["project_id", "id", "seq", "status", "repairs", *_TEXTS, *_VALUES])
    with psycopg.connect(url, autocommit=True) as connection:
        indexes = dict(connection.execute(_INDEXES).fetchall())
        connection.execute(f"DROP INDEX {', '.join(indexes)}")
        with connection.cursor().copy(f"COPY mcp_feedback ({columns}) FROM STDIN") as copy:
            for seq, report in enumerate(submissions(1, reports), 1):
                report.setdefault("context", {})["environment"] = "production" if seq % 1000 else "staging"
                values = [dumps(report[name]).decode() if name in report else None for name in _VALUES]
                copy.write_row([1, new_id(), seq, "new", "{}", *map(report.get, _TEXTS), *values])
        for definition in indexes.values():
            connection.execute(definition)


async def time_filters(ctx: Context, rounds: int) -> None:
    for filter in _FILTERS:
        times = []
        for _ in range(rounds):
            began = time.perf_counter()
            page = await list_feedback(ctx, FeedbackQuery.parse(filter))
            times.append(time.perf_counter() - began)
        print(f"{min(times) * 1000:6.0f} ms for a page and its total of {page.total:,}: {filter}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=1_000_000)
    reports = parser.parse_args().reports
    with tempfile.TemporaryDirectory() as folder, embedded_postgres(Path(folder)) as url:
        fill(url, reports)
        for revision in ("0022", "head"):
            began = time.perf_counter()
            with migration_transaction(url) as migrating:
                upgrade(migrating, revision)
            print(f"Migrated {reports:,} reports to {revision} in {time.perf_counter() - began:.1f} s.")
        with psycopg.connect(url) as connection:
            whole = "SELECT count(*) FROM mcp_feedback JOIN feedback_search ON feedback_id = id"
            assert connection.execute(whole).fetchone() == (reports,)
        run_as_operator(url, "default", partial(time_filters, rounds=3))


if __name__ == "__main__":
    main()
