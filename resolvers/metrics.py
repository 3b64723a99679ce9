"""What `/metrics` shows."""

from prometheus_client import Counter, Gauge, Histogram

REPORTS = Counter("backchannel_reports", "Reports committed.")
COMMIT_SECONDS = Histogram("backchannel_commit_seconds", "The time that one shared commit of reports took.")
REFUSALS = Counter("backchannel_refusals", "Requests and operations refused, by error code.", ["code"])
QUEUED_REPORTS = Gauge("backchannel_queued_reports", "Reports waiting for a commit.", multiprocess_mode="livesum")
SUBSCRIPTIONS = Gauge("backchannel_subscriptions", "Open subscriptions.", multiprocess_mode="livesum")
