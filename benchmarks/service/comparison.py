"""The workloads on which Backchannel is compared with a peer."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from benchmarks.service import operations
from benchmarks.service.dataset import COPIES
from benchmarks.service.figures import spread, typical
from benchmarks.service.load import Audience, Run, cpu_since, fan_out, post
from benchmarks.service.reports import submissions
from benchmarks.service.servers import Ours, Target, in_mcp_session

# Reads come first, while both tables still hold the same rows.
TARGETS = {
    "list": 1.5,
    "list_total": 6,
    "summary": 130,
    "fanout": 4.5,
    "rest_ingest": 2,
    "graphql_ingest": 1.8,
    "mcp_ingest": 1.4,
    "sustained_ingest": 1.8,
}
WRITERS, READERS, SUBSCRIBERS = 64, 16, 1000

_FILTERS, _FILTERS_CHECKED = 800, 40
_BODIES_PER_SECOND = 12_000
_FANNED_OUT_PER_SECOND = 40
# A sustained run is this many times as long as the others.
SUSTAINED = 10

# One run of so many seconds.
Runner = Callable[[int], Run]


@dataclass
class Comparison:
    folder: Path
    ours: Ours
    peer: Target
    mcp_peer: Target
    stored: int
    _seeds: Iterable[int] = field(default_factory=lambda: count(100))
    _grouping: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def measure(self, workload: str, rounds: int, seconds: int) -> dict[str, Any]:
        """The sides take turns to go first, and each ratio is of two runs that followed each other."""
        ours, peer = getattr(self, f"_{workload}")()
        runs: dict[Runner, list[Run]] = {ours: [], peer: []}
        for runner in runs:
            runner(seconds)  # to warm up
        self._grouping.clear()
        if workload == "sustained_ingest":
            rounds, seconds = min(rounds, 3), SUSTAINED * seconds
        for number in range(rounds):
            for runner in (ours, peer) if number % 2 else (peer, ours):
                runs[runner].append(runner(seconds))
        ratios = (mine.per_second / theirs.per_second for mine, theirs in zip(runs[ours], runs[peer], strict=True))
        figures = {"ratio": spread(ratios), "backchannel": typical(runs[ours]), "peer": typical(runs[peer])}
        grouping = {name: spread(values) for name, values in self._grouping.items()}
        return {"target": TARGETS[workload], **figures, **({"grouping": grouping} if grouping else {})}

    def _list(self, *, total: bool = False) -> tuple[Runner, Runner]:
        filters = list(operations.filters(_FILTERS, self.stored // COPIES))
        ours = [operations.our_list(filter, total=total) for filter in filters]
        peer = [operations.peer_list(self.ours.project.id, filter, total=total) for filter in filters]
        for mine, theirs in zip(ours[:_FILTERS_CHECKED], peer, strict=False):
            assert _gist(self.ours.graphql(mine)) == _gist(self.peer.graphql(theirs)), mine["variables"]
        return self._reader(self.ours, ours, '"sessionId"'), self._reader(self.peer, peer, '"sessionId"')

    def _list_total(self) -> tuple[Runner, Runner]:
        return self._list(total=True)

    def _summary(self) -> tuple[Runner, Runner]:
        ours, peer = operations.OUR_SUMMARY, operations.peer_summary(self.ours.project.id)
        summary, tallies = self.ours.graphql(ours)["feedbackSummary"], self.peer.graphql(peer)["tallies"]
        for name in ("status", "severity", "category"):
            for bucket in summary[f"by{name.title()}"]:
                assert bucket["count"] == sum(each["count"] for each in tallies if each[name] == bucket[name].lower())
        return self._reader(self.ours, [ours], '"total"'), self._reader(self.peer, [peer], '"count"')

    def _reader(self, target: Target, queries: list[Any], expected: str) -> Runner:
        return partial(post, self.folder, target, "/graphql", queries, expected, READERS)

    def _fanout(self) -> tuple[Runner, Runner]:
        def run(target: Target, subscription: Any, mutation: Callable[[Any], object], seconds: int) -> Run:
            reports = list(submissions(next(self._seeds), _FANNED_OUT_PER_SECOND * seconds))
            return fan_out(self.folder, target, [Audience(subscription, SUBSCRIBERS, len(reports))], reports, mutation)

        peer_mutation = partial(operations.peer_mutation, self.ours.project.id)
        return (
            partial(run, self.ours, operations.our_subscription(), operations.our_mutation),
            partial(run, self.peer, operations.PEER_SUBSCRIPTION, peer_mutation),
        )

    def _rest_ingest(self) -> tuple[Runner, Runner]:
        return partial(self._write_ours, "/api/feedback", dict), self._write_peer

    def _graphql_ingest(self) -> tuple[Runner, Runner]:
        return partial(self._write_ours, "/graphql", operations.our_mutation), self._write_peer

    def _mcp_ingest(self) -> tuple[Runner, Runner]:
        write = partial(self._write, path="/mcp", body=operations.tool_call, expected='"feedback_id"')
        ours, peer = in_mcp_session(self.ours), in_mcp_session(self.mcp_peer)
        return (
            lambda seconds: write(ours, "mcp_feedback", seconds=seconds, afterwards=self._await_grouping),
            lambda seconds: write(peer, "peer.reports", seconds=seconds, afterwards=lambda run: None),
        )

    def _sustained_ingest(self) -> tuple[Runner, Runner]:
        def ours(seconds: int) -> Run:
            run = self._write_ours("/api/feedback", dict, seconds)
            return run._replace(operations=run.operations - int(self._grouping["reports_behind"][-1]))

        return ours, self._write_peer

    def _write_peer(self, seconds: int) -> Run:
        mutation = partial(operations.peer_mutation, self.ours.project.id)
        return self._write(self.peer, "peer.reports", "/graphql", mutation, seconds, lambda run: None)

    def _write_ours(self, path: str, body: Callable[[Any], object], seconds: int) -> Run:
        return self._write(self.ours, "mcp_feedback", path, body, seconds, self._await_grouping)

    def _write(
        self,
        target: Target,
        table: str,
        path: str,
        body: Callable[[Any], object],
        seconds: int,
        afterwards: Callable[[Run], None],
        expected: str = '"id"',
    ) -> Run:
        began = self.ours.sql("SELECT clock_timestamp()::text")
        bodies = map(body, submissions(next(self._seeds), _BODIES_PER_SECOND * seconds))
        afterwards(run := post(self.folder, target, path, bodies, expected, WRITERS, seconds))
        target.settle()
        since = f"project_id = {self.ours.project.id} AND created_at >= '{began}'"
        # Each connection may have had one more under way when the time was up.
        assert 0 <= self.ours.sql(f"SELECT count(*) FROM {table} WHERE {since}") - run.operations <= WRITERS
        return run

    def _await_grouping(self, run: Run) -> None:
        began, before = time.monotonic(), self.ours.cpu_seconds()
        self._grouping["reports_behind"].append(self.ours.ungrouped())
        self.ours.await_grouping()
        self._grouping["seconds_to_catch_up"].append(time.monotonic() - began)
        self._grouping["later_cpu_ms"].append(1000 * sum(cpu_since(self.ours, before)) / run.operations)


def _gist(data: Any) -> object:
    rows = [(node["id"], node["description"], node["observedValue"]) for node in data["page"]["nodes"]]
    return rows, data["page"].get("totalCount")
