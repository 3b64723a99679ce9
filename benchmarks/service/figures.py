"""What is reported of repeated runs."""

from collections.abc import Iterable, Sequence
from statistics import median

from benchmarks.service.load import Run


def rounded(value: float) -> float:
    return float(f"{value:.3g}")


def spread(values: Iterable[float]) -> dict[str, float]:
    ordered = sorted(values)
    return {"median": rounded(median(ordered)), "min": rounded(ordered[0]), "max": rounded(ordered[-1])}


def typical(runs: Sequence[Run]) -> dict[str, float]:
    """Medians over the runs."""
    return {
        "per_second": rounded(median(run.per_second for run in runs)),
        "p99_ms": rounded(median(run.p99_ms for run in runs)),
        "server_cpu_ms": rounded(median(1000 * run.server_cpu_seconds / run.operations for run in runs)),
        "postgres_cpu_ms": rounded(median(1000 * run.postgres_cpu_seconds / run.operations for run in runs)),
    }
