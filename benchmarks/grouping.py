"""Measure grouping through the real intake, database and background job, in a private Postgres.

Usage: python -m benchmarks.grouping [DATA] [--only agents|public|speed] [--issues N N]

The agents' reports are those that benchmarks.grouping_fit uses. DATA holds the public sets, in the folders `loghub`
and `gitbugs`. Each line of their .jsonl files has a `description`, and a `group` that is equal for the reports of one
problem.
"""

import argparse
import asyncio
import random
import secrets
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, islice
from pathlib import Path
from statistics import mean
from uuid import UUID

import psutil

from backchannel.process.gc_tuning import freeze_existing_objects, raise_gc_threshold
from benchmarks.grouping_fit import SAMPLES, SHARES, Fields, Outcome, read_lines, shuffled
from db.core.database import Database
from db.embedded import embedded_postgres
from db.migrations import migrate
from domain.common.paging import PageRequest
from domain.common.policy import Policy
from domain.feedback.filters import EVERYTHING, FeedbackSort
from domain.feedback.models import Feedback, Symptom
from domain.issues.models import IssueQuery
from resolvers.access.project_management import create_project
from resolvers.access.projects import operator_context
from resolvers.context import Context, Services
from resolvers.feedback.intake import submit_feedback
from resolvers.feedback.read import page_feedback
from resolvers.issues.grouping.batch import group_batch
from resolvers.issues.read import find_issues, list_issues
from resolvers.issues.similar import similar_feedback, similar_issues

ISSUE_COUNTS = (5_000, 50_000)
TIMED_REPORTS = 2_000


async def new_project(services: Services, name: str) -> Context:
    await create_project.perform(await operator_context(services, "default"), {"name": name})
    return await operator_context(services, name)


async def submit(ctx: Context, reports: Iterable[Fields]) -> None:
    """Submit the reports concurrently, so that they are committed in no certain order."""
    waiting = iter(reports)
    while chunk := list(islice(waiting, 1000)):
        await asyncio.gather(*(submit_feedback(ctx, {"category": "observation", **fields}) for fields in chunk))


async def group(ctx: Context) -> None:
    while await group_batch(ctx.db, ctx.require().project_id):
        pass


async def grouped(
    services: Services, name: str, lines: Sequence[Fields], label: str
) -> tuple[Context, list[Feedback], dict[UUID, str]]:
    """Group the lines in an empty project. Return the reports, oldest first, and each one's true problem."""
    ctx = await new_project(services, name)
    for line in lines:
        await submit(ctx, [{name: value for name, value in line.items() if name != label}])
    await group(ctx)
    reports: list[Feedback] = []
    after = None
    while len(reports) < len(lines):
        found = await page_feedback(ctx, EVERYTHING, FeedbackSort.CREATED_AT_ASC, PageRequest(first=100, after=after))
        reports += found.nodes
        after = found.end_cursor
    assert all(report.issue_id for report in reports)
    return ctx, reports, {report.id: line[label] for report, line in zip(reports, lines, strict=True)}


def placed(reports: Sequence[Feedback], truth: dict[UUID, str]) -> list[tuple[UUID | None, str]]:
    return [(report.issue_id, truth[report.id]) for report in reports]


async def right_among_three(ctx: Context, reports: Sequence[Feedback], truth: dict[UUID, str]) -> list[bool]:
    """Return, for each issue that shares a problem with another, whether `Issue.similar(first: 3)` has one."""
    problems = defaultdict[UUID, set[str]](set)
    for report in reports:
        assert report.issue_id
        problems[report.issue_id].add(truth[report.id])
    hits = []
    for id, issue in (await find_issues(ctx, list(problems))).items():
        if right := {other for other in problems if other != id and problems[other] & problems[id]}:
            hits.append(any(found.id in right for found in await similar_issues(ctx, issue, 3)))
    return hits


async def recall_at_five(ctx: Context, reports: Sequence[Feedback], truth: dict[UUID, str]) -> list[bool]:
    """Return, for each report with an earlier duplicate, whether `similar` finds one."""
    seen, hits = set(), []
    for report in reports:
        if truth[report.id] in seen:
            hits.append(any(truth[found.id] == truth[report.id] for found in await similar_feedback(ctx, report, 5)))
        seen.add(truth[report.id])
    return hits


async def measure_agents(services: Services, folder: Path) -> None:
    """The committed weights were fitted on SAMPLES. `benchmarks.grouping_fit` leaves each of their files out."""
    for share in SHARES:
        outcome, hits = Outcome(), []
        for path in sorted(folder.glob("*.jsonl")):
            name = f"agents-{secrets.token_hex(4)}"
            ctx, reports, truth = await grouped(services, name, shuffled(path, 0, share), "label")
            outcome.add(placed(reports, truth))
            hits += await right_among_three(ctx, reports, truth)
        print(f"{folder.name}, problem fields on {share:.0%}: {outcome}")
        print(f"  a right issue in similar(first: 3): {mean(hits):.1%} ({sum(hits)} of {len(hits)})")


async def measure_public(services: Services, data: Path) -> None:
    accuracies = []
    for path in sorted((data / "loghub").glob("*.jsonl")):
        _, reports, truth = await grouped(services, f"loghub-{path.stem}", read_lines(path), "group")
        accuracies.append(Outcome().add(placed(reports, truth)).exact / len(reports))
        print(f"loghub/{path.stem}: grouping accuracy {accuracies[-1]:.3f}")
    if accuracies:
        print(f"loghub: mean grouping accuracy {mean(accuracies):.3f}")
    for path in sorted((data / "gitbugs").glob("*.jsonl")):
        ctx, reports, truth = await grouped(services, f"gitbugs-{path.stem}", read_lines(path), "group")
        began = time.perf_counter()
        hits = await recall_at_five(ctx, reports, truth)
        each = 1000 * (time.perf_counter() - began) / len(hits)
        print(f"gitbugs/{path.stem}: recall at 5 {mean(hits):.3f} ({sum(hits)} of {len(hits)}; {each:.0f} ms a query)")
        print(f"gitbugs/{path.stem}: {Outcome().add(placed(reports, truth))}")


def distinct_problems(seed: int) -> Iterator[Fields]:
    """Generate sentences with Zipf word frequencies, so that each has many near neighbours."""
    rng = random.Random(seed)
    syllables = [consonant + vowel for consonant in "bdgklmnprtvz" for vowel in "aiou"]
    words = ["".join(rng.choices(syllables, k=3)) for _ in range(20_000)]
    frequencies = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    while True:
        text = rng.choices(words, cum_weights=frequencies, k=12)
        yield {
            "description": f"{' '.join(text)} after 1 ms",
            "tool_name": f"tool_{rng.choice('abcde')}",
            "problem_summary": " ".join(text[:7]),
            "problem_subject": " ".join(text[:2]),
            "problem_symptom": rng.choice(list(Symptom)),
        }


def cpu_seconds(postgres: psutil.Process) -> float:
    """Return the CPU time of this process and of Postgres."""
    times = [process.cpu_times() for process in (postgres, *postgres.children())]
    return time.process_time() + sum(
        each.user + each.system + each.children_user + each.children_system for each in times
    )


async def time_grouping(ctx: Context, postgres: psutil.Process, label: str, reports: Sequence[Fields]) -> None:
    await submit(ctx, reports)
    began, cpu_before = time.perf_counter(), cpu_seconds(postgres)
    own_before, grouping, stall = time.process_time(), asyncio.create_task(group(ctx)), 0.0
    while not grouping.done():
        turn_began = time.process_time()
        await asyncio.wait([grouping], timeout=0.002)
        stall = max(stall, time.process_time() - turn_began)
    await grouping
    rate, own = len(reports) / (time.perf_counter() - began), (time.process_time() - own_before) / len(reports)
    cpu = (cpu_seconds(postgres) - cpu_before) / len(reports)
    print(
        f"  {label}: {rate:,.0f} reports a second; {1000 * cpu:.2f} ms of CPU each, {1000 * own:.2f} in the server;"
        f" longest wait for another task {1000 * stall:.0f} ms of CPU"
    )


async def measure_speed(services: Services, postgres: psutil.Process, issue_counts: Sequence[int]) -> None:
    ctx, problems = await new_project(services, "speed"), distinct_problems(seed=1)
    for wanted in issue_counts:
        while (missing := wanted - (await list_issues(ctx, IssueQuery.parse({}))).total) > 0:
            await submit(ctx, islice(problems, missing))
            await group(ctx)
        print(f"with {wanted:,} issues")
        fresh = list(islice(problems, TIMED_REPORTS))
        await time_grouping(ctx, postgres, "each a new problem", fresh)
        again = [fields | {"description": fields["description"].replace(" 1 ", " 25 ")} for fields in fresh]
        await time_grouping(ctx, postgres, "each a repeat of another issue", again)
        flood = [{"description": f"Quote {number} is {number % 97} s stale"} for number in range(TIMED_REPORTS)]
        await time_grouping(ctx, postgres, "one flood", flood)


async def measure(url: str, postgres: psutil.Process, arguments: argparse.Namespace) -> None:
    async with Database(url).opened() as db:
        services = Services(db, Policy())
        if arguments.only in (None, "agents"):
            for folder in arguments.agent_reports:
                await measure_agents(services, folder)
        if arguments.only in (None, "public") and arguments.data:
            await measure_public(services, arguments.data)
        if arguments.only in (None, "speed"):
            await measure_speed(services, postgres, arguments.issues)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--only", choices=["agents", "public", "speed"])
    parser.add_argument("--agent-reports", type=Path, nargs="+", default=SAMPLES, help="folders of labelled reports")
    parser.add_argument("--issues", type=int, nargs="+", default=ISSUE_COUNTS, help="the sizes at which to time")
    arguments = parser.parse_args()
    if (arguments.data or arguments.only == "public") and not (
        arguments.data and any(arguments.data.glob("*/*.jsonl"))
    ):
        parser.error("DATA must be a folder with loghub/*.jsonl or gitbugs/*.jsonl")
    raise_gc_threshold()
    freeze_existing_objects()
    with tempfile.TemporaryDirectory() as folder, embedded_postgres(Path(folder)) as url:
        migrate(url)
        postmaster = (Path(folder) / "postgres/data/postmaster.pid").read_text().split()[0]
        asyncio.run(measure(url, psutil.Process(int(postmaster)), arguments))


if __name__ == "__main__":
    main()
