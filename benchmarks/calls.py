"""Measure how fast calls are taken while reports arrive, and how fast they are summed once ten million are stored.

    python -m benchmarks.calls [--stored N] [--batches N]

It exits with 1 if a figure misses its target.
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from random import Random
from statistics import median

import psutil
from rich.console import Console
from rich.table import Table

from db.embedded import embedded_postgres
from domain.common.jsontext import dumps
from tests.support.projects import Project
from tests.support.servers import Server

BATCH, SENDERS, COPIES, RUNS = 500, 4, 50, 15
TOOLS, CLIENTS, RELEASES = 40, 4, 4
WEEK = 7 * 86400
TARGET_RATE, TARGET_MS = 20_000, 100

FIELDS = "{ toolName calls errors errorRate p50Ms p95Ms reports }"
QUERIES = {
    "toolHealth": f"{{ toolHealth {FIELDS} }}",
    "toolHealth of a release": f'{{ toolHealth(filter: {{release: "1.{RELEASES - 1}"}}) {FIELDS} }}',
    "toolHealth of a client": f'{{ toolHealth(filter: {{clientType: "client0"}}) {FIELDS} }}',
}


def bodies(seed, count, seconds):
    """Encode batches of calls that started at random within the last `seconds`."""
    random, now = Random(seed), time.time()

    def call():
        age, session = random.uniform(0, seconds), random.randrange(2000)
        return {
            "id": f"{random.getrandbits(128):032x}",
            "tool_name": f"tool{random.randrange(TOOLS)}",
            "started_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now - age)),
            "duration_ms": round(random.lognormvariate(4, 1.2), 2),
            "outcome": "error" if random.random() < 0.03 else "ok",
            "session_id": f"session-{int(age // 3600)}-{session}",
            "client_type": f"client{session % CLIENTS}",
            # Two releases are in use at any time.
            "release": f"1.{int((1 - age / WEEK) * (RELEASES - 1)) + random.randrange(2)}",
        }

    return [dumps({"calls": [call() for _ in range(BATCH)]}) for _ in range(count)]


def post(project, path, body):
    """Return the milliseconds that a request takes, on a new connection."""
    with closing(HTTPConnection("127.0.0.1", project.server.port, timeout=60)) as connection:
        started = time.perf_counter()
        connection.request("POST", path, body, project.auth("admin") | {"Content-Type": "application/json"})
        response = connection.getresponse()
        answer = response.read()
        assert response.status < 300, answer
        assert b'"message"' not in answer, answer
        return 1000 * (time.perf_counter() - started)


def cpu_seconds(project):
    """Return the CPU time of the server, and that of its connections in Postgres."""
    backends = project.server.sql("SELECT pid FROM pg_stat_activity WHERE application_name ~ '^backchannel'")
    pids = [project.server.process.pid], [pid for (pid,) in backends]
    return [sum(sum(psutil.Process(pid).cpu_times()[:2]) for pid in group) for group in pids]


def intake(project, batches, name):
    """Post the batches as fast as they are taken, and a report every 50 ms meanwhile."""
    report, waits, before = (
        dumps({"category": "observation", "description": "The quote is stale"}),
        [],
        cpu_seconds(project),
    )
    started = time.perf_counter()
    with ThreadPoolExecutor(SENDERS) as senders:
        sent = [senders.submit(post, project, "/api/calls", body) for body in batches]
        while not sent[-1].done():
            waits.append(post(project, "/api/feedback", report))
            time.sleep(0.05)
    calls = BATCH * len([each.result() for each in sent])
    rate = calls / (time.perf_counter() - started)
    slow = sorted(waits)[int(0.99 * len(waits))]
    yield f"Calls a second, {name}", rate, rate >= TARGET_RATE
    yield "  A report's wait meanwhile, 99th percentile, ms", slow, slow < TARGET_MS
    for process, earlier, later in zip(("the server", "Postgres"), before, cpu_seconds(project), strict=True):
        yield f"  CPU time of {process} for a call, µs", 1e6 * (later - earlier) / calls, None


def multiply(server):
    """Store every call `COPIES` times, under other ids and sessions, and scale the rollups to match."""
    indexes = server.sql(
        "SELECT indexname, indexdef FROM pg_indexes WHERE tablename = 'calls' AND indexname <> 'calls_pkey'"
    )
    same = "project_id, started_at, duration_ms, tool_name, outcome, client_type, release"
    scaled = f"calls = calls * {COPIES}, errors = errors * {COPIES}, durations = durations * {COPIES}"
    server.sql(f"""
        SET maintenance_work_mem = '512MB';
        ALTER TABLE calls DROP CONSTRAINT calls_pkey;
        DROP INDEX {", ".join(name for name, _ in indexes)};
        INSERT INTO calls (id, session_id, {same})
            SELECT md5(id || n), session_id || '-' || n, {same} FROM calls, generate_series(2, {COPIES}) n;
        ALTER TABLE calls ADD PRIMARY KEY (project_id, id);
        {"; ".join(definition for _, definition in indexes)};
        UPDATE call_hours SET {scaled};
        UPDATE tool_hours SET {scaled};
    """)
    server.sql("VACUUM ANALYZE call_hours, tool_hours")
    server.sql("CHECKPOINT")


def measure(project, stored, batches):
    yield from intake(project, bodies(1, batches, 60), "from empty")
    project.server.sql("TRUNCATE calls, call_hours, tool_hours")
    for body in bodies(2, stored // COPIES // BATCH, WEEK - 7200):
        post(project, "/api/calls", body)
    multiply(project.server)
    counted = sum(tool["calls"] for tool in project.graphql(QUERIES["toolHealth"])["toolHealth"])
    yield "Calls stored", counted, project.server.sql("SELECT count(*) FROM calls") == [(counted,)]
    for name, query in QUERIES.items():
        taken = median(post(project, "/graphql", dumps({"query": query})) for _ in range(RUNS))
        yield f"  {name}, median, ms", taken, taken < TARGET_MS
    yield from intake(project, bodies(3, batches, 60), "with those stored")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--stored", type=int, default=10_000_000, help="calls, in multiples of 25,000")
    parser.add_argument("--batches", type=int, default=400, help=f"of {BATCH} calls, in each run of intake")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = Server(folder / "server", database_url=stack.enter_context(embedded_postgres(folder))).start()
        stack.callback(server.stop)
        project = Project(server)
        stack.callback(project.http.close)
        figures = list(measure(project, options.stored, options.batches))
    table = Table("Figure", "Value", "Meets its target")
    for name, value, is_met in figures:
        table.add_row(name, f"{value:,.0f}", {True: "yes", False: "NO", None: ""}[is_met])
    Console(width=120).print(table)
    return 1 if any(is_met is False for _, _, is_met in figures) else 0


if __name__ == "__main__":
    raise SystemExit(main())
