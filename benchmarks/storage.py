"""Measure the disk space that a report and a call take, with their indexes."""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.calls import BATCH, WEEK, bodies, post
from benchmarks.service.reports import submissions
from db.embedded import embedded_postgres
from domain.common.jsontext import dumps
from tests.support.projects import Project
from tests.support.servers import Server, eventually

# The pattern of each part's table names, and what its size is divided by.
PARTS = {
    "The report": ("mcp_feedback|feedback_counts|feedback_hours", "report"),
    "Its search entry": ("feedback_search", "report"),
    "Grouping": ("issue.*|pattern.*|merge_.*", "report"),
    "Its events": ("events", "report"),
    "The call": ("calls", "call"),
    "Hourly rollups": ("call_hours|tool_hours", "rollup row"),
}
SIZE = "SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables WHERE relname ~ %s"
ROLLUP_ROWS = "SELECT (SELECT count(*) FROM call_hours) + (SELECT count(*) FROM tool_hours)"


def sizes(server):
    return {part: server.sql(SIZE, [f"^({tables})$"])[0][0] for part, (tables, _) in PARTS.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=20_000)
    parser.add_argument("--calls", type=int, default=200_000)
    wanted = parser.parse_args()
    reports = [dumps(report) for report in submissions(1, wanted.reports)]
    batches = bodies(1, wanted.calls // BATCH, WEEK)
    with tempfile.TemporaryDirectory() as folder, embedded_postgres(Path(folder)) as url:
        server = Server(Path(folder, "server"), database_url=url).start()
        try:
            project, empty = Project(server), sizes(server)
            with ThreadPoolExecutor(16) as senders:
                list(senders.map(partial(post, project, "/api/feedback"), reports))
                list(senders.map(partial(post, project, "/api/calls"), batches))
            eventually(lambda: not server.sql("SELECT 1 FROM mcp_feedback WHERE issue_id IS NULL LIMIT 1"), 3600, 1)
        finally:
            server.stop()
        written = sizes(server)
        server.sql("VACUUM FULL")
        compacted = sizes(server)
        counts = {"report": len(reports), "call": len(batches) * BATCH, "rollup row": server.sql(ROLLUP_ROWS)[0][0]}
    print(f"A report's JSON has {sum(map(len, reports)) / len(reports):,.0f} bytes on average.")
    for part, (_, unit) in PARTS.items():
        before, after = ((size[part] - empty[part]) / counts[unit] for size in (written, compacted))
        print(f"{part}: {before:,.0f} bytes for each {unit} as written, and {after:,.0f} compacted")


if __name__ == "__main__":
    main()
