"""Measures Backchannel against PostGraphile on one Postgres, then on its own. docs/performance.md has the method."""

import argparse
import json
import os
import platform
import resource
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import psutil
from psycopg.conninfo import conninfo_to_dict

from benchmarks.service.ceilings import measure_ceilings
from benchmarks.service.commands import measure_start, measure_transfer
from benchmarks.service.comparison import SUSTAINED, TARGETS, Comparison
from benchmarks.service.crowds import measure_filters, measure_memory
from benchmarks.service.dataset import prepare
from benchmarks.service.growth import measure_growth
from benchmarks.service.intake import measure_batches, measure_steady
from benchmarks.service.servers import backchannel, npm_mcp_server, postgraphile
from benchmarks.service.wide import measure_wide
from db.embedded import embedded_postgres

PARTS = [*TARGETS, "batches", "steady", "growth", "wide", "ceilings", "filters", "memory", "start", "transfer"]


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./scripts/bench", description=__doc__)
    parser.add_argument("--json", type=Path, metavar="FILE", help="save the figures, after each part")
    parser.add_argument("--only", nargs="+", choices=[*PARTS, "ratios"], default=PARTS, help="ratios: the first eight")
    parser.add_argument("--reports", type=int, default=1_000_000, help="stored before the runs (default: a million)")
    parser.add_argument("--rounds", type=int, default=5, help="pairs of runs of each workload (default: 5)")
    parser.add_argument("--seconds", type=int, default=3, help="of each run (default: 3)")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="keep the databases here, for the next time")
    options = parser.parse_args()
    if options.reports < 10_000 or options.rounds < 1 or options.seconds < 1:
        parser.error("--reports must be 10000 or more, and --rounds and --seconds 1 or more")
    if "ratios" in options.only:
        options.only += TARGETS
    return options


def measure(options: argparse.Namespace, stack: ExitStack) -> Iterator[tuple[str, Any]]:
    stored, rounds, seconds = options.reports, options.rounds, options.seconds
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    url = stack.enter_context(embedded_postgres(options.data or folder))
    postgres = psutil.Process(int(Path(conninfo_to_dict(url)["host"], "postmaster.pid").read_text().split()[0]))
    small_url, large_url = prepare(url, stored)
    ours = stack.enter_context(backchannel(folder / "large", large_url, postgres))
    cores, memory = os.cpu_count(), f"{psutil.virtual_memory().total / 2**30:.0f} GiB"
    versions = {"python": platform.python_version(), "postgres": ours.sql("SHOW server_version")}
    yield (
        "setup",
        {"cores": cores, "memory": memory, **versions, "reports": stored, "rounds": rounds, "seconds": seconds},
    )

    if workloads := [name for name in TARGETS if name in options.only]:
        with postgraphile(folder, large_url, postgres) as peer, npm_mcp_server(folder, ours) as mcp_peer:
            comparison = Comparison(folder, ours, peer, mcp_peer, stored)
            for name in workloads:
                yield name, comparison.measure(name, rounds, seconds)
    if "batches" in options.only:
        yield "batches", measure_batches(folder, ours, min(rounds, 3), seconds)
    if "steady" in options.only:
        yield "steady", {str(rate): measure_steady(folder, ours, rate, SUSTAINED * seconds) for rate in (100, 1000)}
    if "growth" in options.only:
        with backchannel(folder / "small", small_url, postgres) as small:
            yield "growth", measure_growth(small, ours, stored)
    if "wide" in options.only:
        with backchannel(folder / "wide", small_url, postgres) as small:
            yield "wide", measure_wide(small, ours, stored)
    if "ceilings" in options.only:
        yield "ceilings", measure_ceilings(folder, ours, min(rounds, 3), seconds)
    if "filters" in options.only:
        yield "filters", measure_filters(folder, ours, 3 * seconds)
    if "memory" in options.only:
        with backchannel(folder / "fresh", large_url, postgres) as fresh:
            yield "memory", measure_memory(folder, fresh)
    if "start" in options.only:
        yield "start", measure_start(folder, rounds)
    if "transfer" in options.only:
        yield "transfer", measure_transfer(folder, small_url, large_url, stored)


def main() -> None:
    options = read_options()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (65_536 if most_files < 0 else min(most_files, 65_536), most_files))
    saved: dict[str, Any] = {"ratios": {}}
    with ExitStack() as stack:
        for name, figures in measure(options, stack):
            print(f"\n{name}", *(f"  {key}: {_shown(value)}" for key, value in figures.items()), sep="\n", flush=True)
            saved[name] = figures
            if name in TARGETS:
                saved["ratios"][name] = figures["ratio"]["median"]
            if options.json:
                options.json.write_text(json.dumps(saved, indent=2) + "\n")
    for name, ratio in saved["ratios"].items():
        print(
            f"{name:>16} {ratio:6g} times the peer; target {TARGETS[name]:g}",
            "" if ratio >= TARGETS[name] else "MISSED",
        )


def _shown(value: object) -> str:
    if not isinstance(value, dict):
        return f"{value:g}" if isinstance(value, float) else str(value)
    return "(" + ", ".join(f"{key} {_shown(each)}" for key, each in value.items()) + ")"


if __name__ == "__main__":
    main()
