"""Intake on its own: batches against single requests, and the delays at a steady rate."""

from itertools import islice
from pathlib import Path

from benchmarks.service.comparison import WRITERS
from benchmarks.service.figures import rounded, spread
from benchmarks.service.load import Audience, fan_out, post
from benchmarks.service.operations import our_mutation, our_subscription
from benchmarks.service.reports import submissions
from benchmarks.service.servers import Ours

_BATCH, _BATCH_SENDERS = 100, 4
_REPORTS_PER_SECOND = 30_000


def measure_batches(folder: Path, ours: Ours, rounds: int, seconds: int) -> dict[str, object]:
    singly, batched = [], []
    for number in range(rounds):
        reports = submissions(200 + number, _REPORTS_PER_SECOND * seconds)
        singly.append(post(folder, ours, "/api/feedback", reports, '"id"', WRITERS, seconds).per_second)
        ours.await_grouping()
        reports = submissions(300 + number, _REPORTS_PER_SECOND * seconds)
        bodies = ({"reports": batch} for batch in iter(lambda left=reports: list(islice(left, _BATCH)), []))
        run = post(folder, ours, "/api/feedback/batch", bodies, '"id"', _BATCH_SENDERS, seconds)
        batched.append(_BATCH * run.per_second)
        ours.await_grouping()
    ratios = (many / one for many, one in zip(batched, singly, strict=True))
    return {"ratio": spread(ratios), "batched_per_second": spread(batched), "singly_per_second": spread(singly)}


def measure_steady(folder: Path, ours: Ours, per_second: int, seconds: int) -> dict[str, object]:
    """Send at a fixed rate to one subscriber, and see how far grouping is behind when the last report has arrived."""
    # Autovacuum would otherwise go through the rows of the earlier workloads during this one.
    for statement in ("VACUUM", "CHECKPOINT"):
        ours.project.server.sql(statement)
    reports = list(submissions(per_second, per_second * seconds))
    audience = Audience(our_subscription(), 1, len(reports))
    run = fan_out(folder, ours, [audience], reports, our_mutation, per_second=per_second)
    behind = ours.ungrouped()
    ours.await_grouping()
    return {"per_second": rounded(run.per_second), "delivery_p99_ms": rounded(run.p99_ms), "reports_behind": behind}
