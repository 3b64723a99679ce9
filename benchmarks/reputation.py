"""Times the ten reputation tools over HTTP, on a million ratings of which one agent has 100,000.

    python -m benchmarks.reputation [--database-url URL] [--runs N]

It exits with 1 if a median misses its target. A database that is named keeps the ratings for the next run.
"""

import argparse
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from random import Random
from statistics import median

from rich.console import Console
from rich.table import Table

from db.embedded import embedded_postgres
from db.reputation.ingest import store, vacuum
from domain.reputation.ingest.models import Rating, ValidationResponse
from domain.reputation.periods import DAY
from resolvers.reputation.tools import TOOLS
from tests.support.projects import Project
from tests.support.servers import Server

CHAIN, AGENT = 31337, 0
RATINGS, AGENT_RATINGS, AGENTS, CLIENTS = 1_000_000, 100_000, 5000, 20_000
TARGET_MS = {0: 200, 1: 500, 2: 2000, 3: 10_000}
CACHED_TARGET_MS = 10
BATCH = 10_000
TAGS = ["trade"] * 6 + ["swap", "swap", "bridge", "stake", "responseTime", "alive"]


def address(number):
    return f"0x{number:040x}"


# Each call's period takes in all of the agent's ratings, which span 170 days.
CALLS = [
    ("getMyFeedbacks", {}),
    ("getMyFeedbacks", {"offset": 99_000}),
    ("getValidationHistory", {}),
    ("getAgentProfile", {}),
    ("getReputationSummary", {"period": "all"}),
    ("getReputationTrend", {"period": "all"}),
    ("getReputationTrend", {"period": "all", "metric": "clientCount"}),
    ("getClientAnalysis", {"period": "all"}),
    ("compareToBaseline", {"period": "all", "category": "trade"}),
    ("getReputationReport", {"period": "all", "format": "detailed"}),
    ("analyzeDispute", {"feedbackIndex": 3, "clientAddress": address(0)}),
    ("getRootCauseAnalysis", {"period": "90d", "threshold": 0}),
]


def records(now):
    """Yield records in time order, as on a real chain, so that an agent's rows are scattered over the table."""
    random, indexes = Random(1), Counter()
    for number in range(RATINGS):
        agent_id = AGENT if number % (RATINGS // AGENT_RATINGS) == 0 else random.randrange(1, AGENTS)
        # A few clients post thousands, and most a handful.
        client, tag = address(int(CLIENTS * random.random() ** 3)), random.choice(TAGS)
        age = 170 * DAY * (RATINGS - number) // RATINGS
        level = 40 if agent_id == AGENT and tag == "bridge" and age < 60 * DAY else 85 - agent_id % 30
        value = 1 if tag == "alive" else min(max(round(random.gauss(level, 10)), 0), 100)
        indexes[agent_id, client] += 1
        yield Rating(
            agent_id=agent_id,
            client=client,
            feedback_index=indexes[agent_id, client],
            value=value,
            timestamp=now - age,
            tag1=tag,
            tag2=random.choice(("", "defi")),
            file_uri=f"ipfs://{number:046d}",
        )
    for number in range(1000):
        keys = {"contract": address(1), "request_hash": f"0x{number:064x}", "validator": address(2)}
        yield ValidationResponse(agent_id=AGENT, timestamp=now - number * 3600, score=random.randrange(101), **keys)


async def load(ctx):
    pending = records(int(time.time()))
    while batch := list(islice(pending, BATCH)):
        await store(ctx.db, CHAIN, batch)
    await vacuum(ctx.db)


def milliseconds(project, tool, arguments):
    began = time.perf_counter()
    response = project.http.post(f"/api/v1/query/{tool}", json={"agentId": AGENT, "chainId": CHAIN, **arguments})
    elapsed = (time.perf_counter() - began) * 1000
    assert response.status_code == 200, response.text
    assert (response.json()["cachedAt"] is None) == ("forceFresh" in arguments)
    return elapsed


def measure(project, runs):
    """Print the times, and return whether all met their targets."""
    tiers = {tool.name: tool.tier.number for tool in TOOLS}
    table, is_met = Table("Tool", "Arguments", "Target, ms", "Uncached", "Slowest", "Cached", "Met"), True
    for tool, arguments in CALLS:
        fresh = [milliseconds(project, tool, arguments | {"forceFresh": True}) for _ in range(runs)]
        cached = median(milliseconds(project, tool, arguments) for _ in range(10 * runs))
        target = TARGET_MS[tiers[tool]]
        meets = median(fresh) < target and cached < CACHED_TARGET_MS
        is_met &= meets
        shown = " ".join(str(value)[:12] for value in arguments.values())
        figures = [str(target), f"{median(fresh):.0f}", f"{max(fresh):.0f}", f"{cached:.1f}"]
        table.add_row(tool, shown, *figures, "yes" if meets else "NO")
    Console(width=120).print(table)
    return is_met


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--database-url", help="a scratch database; by default, a private Postgres")
    parser.add_argument("--runs", type=int, default=5, help="uncached calls of each kind")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = options.database_url or stack.enter_context(embedded_postgres(folder))
        server = Server(folder / "server", database_url=url).start()
        stack.callback(server.stop)
        project = Project(server)
        stack.callback(project.http.close)
        if server.sql("SELECT count(*) FROM ratings WHERE chain_id = %s", [CHAIN]) != [(RATINGS,)]:
            print(f"Loading {RATINGS:,} ratings…", flush=True)
            project.run(load)
        return 0 if measure(project, options.runs) else 1


if __name__ == "__main__":
    raise SystemExit(main())
