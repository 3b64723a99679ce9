"""Measure what scrubbing costs an ordinary report, and how long intake waits while a person is erased."""

import argparse
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import httpx2
import psutil

from benchmarks.service.dataset import PROJECT, prepare
from benchmarks.service.reports import submissions
from db.embedded import embedded_postgres
from domain.common.jsontext import dumps
from resolvers.context import Context
from resolvers.feedback.intake import submit_batch
from tests.support.projects import Project
from tests.support.servers import Server

_PERSON = "Zebulon Quartz"
_SHARE_WITH_PERSON = 100
_MAX_SECONDS = 900
_PAUSE = 0.01


async def added_microseconds(ctx: Context) -> float:
    """The median extra CPU time of taking a report in with scrubbing on, over alternating rounds."""
    reports, differences = list(submissions(2, 500)), []

    async def seconds(scrubs: bool) -> float:
        caller = replace(ctx.require(), privacy=replace(ctx.require().privacy, scrubs=scrubs))
        began = time.process_time()
        await submit_batch(replace(ctx, caller=caller), reports)
        return time.process_time() - began

    for _ in range(41):
        differences.append(await seconds(True) - await seconds(False))
    return statistics.median(differences) / len(reports) * 1e6


def server_microseconds(project: Project) -> float:
    """The server's CPU time for each report of a batch, which is the cheapest way in. Postgres is left out."""
    process, reports = psutil.Process(project.server.process.pid), list(submissions(3, 5000))
    before = sum(process.cpu_times()[:2])
    for start in range(0, len(reports), 100):
        project.http.post("/api/feedback/batch", content=dumps({"reports": reports[start : start + 100]}))
    return (sum(process.cpu_times()[:2]) - before) / len(reports) * 1e6


def intake_while(project: Project, label: str, work) -> None:
    """Send one report after another until `work` returns, and print how long they took."""
    waits, began = [], time.perf_counter()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(work)
        for report in cycle(submissions(4, 1000)):
            if running.done() or time.perf_counter() - began > _MAX_SECONDS:
                break
            sent = time.perf_counter()
            project.http.post("/api/feedback", content=dumps(report)).raise_for_status()
            waits.append((time.perf_counter() - sent) * 1000)
            time.sleep(_PAUSE)
    cuts = statistics.quantiles(waits, n=100, method="inclusive")
    figures = f"median {cuts[49]:.1f} ms, 99th percentile {cuts[98]:.1f} ms, longest {max(waits):.0f} ms"
    print(f"{label}: {time.perf_counter() - began:.1f} s. Intake: {figures}. {running.result() or ''}", flush=True)


def erase(project: Project, **request: str) -> dict[str, int]:
    url, headers = f"{project.server.url}/api/erase", project.auth("admin")
    return httpx2.post(url, json=request, headers=headers, timeout=_MAX_SECONDS).raise_for_status().json()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=1_000_000)
    count = parser.parse_args().reports
    with tempfile.TemporaryDirectory() as folder, embedded_postgres(Path(folder, "postgres")) as postgres:
        server = Server(Path(folder, "server"), database_url=prepare(postgres, count)[1]).start()
        project = Project(server, PROJECT)
        try:
            by_text = "UPDATE mcp_feedback SET context = context || %s::jsonb WHERE mod(seq, %s) = 1"
            server.sql(by_text, [dumps({"customer": _PERSON}).decode(), _SHARE_WITH_PERSON])
            for report in submissions(5, 200):
                project.submit(**report, user_id="leaving")
            intake_while(project, "Idle", lambda: time.sleep(5))
            intake_while(project, "Erasing by text", lambda: erase(project, text=_PERSON))
            intake_while(project, "Erasing by user id", lambda: erase(project, user_id="leaving"))
            added, whole = project.run(added_microseconds), server_microseconds(project)
            print(f"Scrubbing adds {added:.1f} µs to a report's {whole:.0f} µs of CPU: {added / (whole - added):.1%}.")
        finally:
            project.http.close()
            server.stop()


if __name__ == "__main__":
    main()
