"""The Prometheus metrics that `/metrics` serves."""

import os

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4
# Workers write their metrics to this folder, so that any one of them can report the totals.
SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"

REPORTS = Counter("backchannel_reports", "Reports committed.")
CALLS = Counter("backchannel_calls", "Tool calls accepted, repeats included.")
COMMIT_SECONDS = Histogram("backchannel_commit_seconds", "The time that one shared commit of reports took.")
REFUSALS = Counter("backchannel_refusals", "Requests and operations refused, by error code.", ["code"])
QUEUED_REPORTS = Gauge("backchannel_queued_reports", "Reports waiting for a commit.", multiprocess_mode="livesum")
SUBSCRIPTIONS = Gauge("backchannel_subscriptions", "Open subscriptions.", multiprocess_mode="livesum")
GROUPING_LAG = Gauge(
    "backchannel_grouping_lag_seconds", "The age of the oldest event not yet grouped.", multiprocess_mode="mostrecent"
)
SET_ASIDE = Gauge(
    "backchannel_set_aside_items", "Items that a job has set aside.", ["job"], multiprocess_mode="mostrecent"
)


def exposition() -> bytes:
    if SHARED_FOLDER_VARIABLE not in os.environ:
        return generate_latest()
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)
