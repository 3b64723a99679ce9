"""Many subscribers on one process: their memory, and delivery under many different filters."""

from pathlib import Path

from benchmarks.service.figures import rounded, typical
from benchmarks.service.load import Audience, fan_out
from benchmarks.service.operations import our_mutation, our_subscription
from benchmarks.service.reports import CATEGORIES, TOOLS, submissions
from benchmarks.service.servers import Ours

_CROWD = 10_000
_FILTERS, _SUBSCRIBERS_EACH, _REPORTS_PER_SECOND = 100, 10, 100


def measure_memory(folder: Path, ours: Ours) -> dict[str, object]:
    """Give it a server that has done nothing yet, since freed memory would hide the growth."""
    sizes = [ours.process.memory_info().rss]
    reports = list(submissions(5, 10))

    def weigh() -> None:
        sizes.append(ours.process.memory_info().rss)

    audience = Audience(our_subscription(), _CROWD, len(reports))
    run = fan_out(folder, ours, [audience], reports, our_mutation, per_second=2, once_subscribed=weigh)
    weigh()
    return {"subscribers": _CROWD, "kb_each": rounded((max(sizes) - sizes[0]) / _CROWD / 1000), **typical([run])}


def measure_filters(folder: Path, ours: Ours, seconds: int) -> dict[str, object]:
    """Half of the filters name a tool and a category; the others are broad, and each gets over half of the reports."""
    reports = list(submissions(6, _REPORTS_PER_SECOND * seconds))
    audiences = []
    for number in range(_FILTERS // 2):
        tool, category = TOOLS[number % len(TOOLS)], CATEGORIES[number % len(CATEGORIES)]
        narrow = {"toolName": tool, "category": category.upper()}
        broad = {"minSeverity": "MEDIUM", "since": f"{1950 + number}-01-01"}
        matching = sum(report["tool_name"] == tool and report["category"] == category for report in reports)
        audiences.append(Audience(our_subscription(narrow), _SUBSCRIBERS_EACH, matching))
        audiences.append(
            Audience(our_subscription(broad), _SUBSCRIBERS_EACH, sum(r["severity"] != "low" for r in reports))
        )
    run = fan_out(folder, ours, audiences, reports, our_mutation, per_second=_REPORTS_PER_SECOND)
    return {"reports_per_second": rounded(len(reports) / run.seconds), **typical([run])}
