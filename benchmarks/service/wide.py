"""Every declared operation through each interface, one request at a time, at both sizes."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator
from random import Random
from statistics import median
from typing import Any

from benchmarks.service import reports
from benchmarks.service.dataset import SPAN
from benchmarks.service.figures import rounded
from benchmarks.service.servers import Ours
from resolvers.demo.ratings import seed_ratings
from resolvers.operation import Effect
from tests.calls.samples import ago, call, send
from tests.guarantees import operations as declared

_ROUNDS = 3
_CALLS_PER_REPORT = 0.1
_DERIVED = {"graphql": declared.derived_fields, "rest": declared.derived_routes, "mcp": declared.derived_tools}
_REFUSAL = re.compile(r'"code":"([A-Z_]+)"|"text":"([A-Z_]+): ')

# A filter that no counter serves costs far more than the plain operation, so these are timed too.
_FILTERS = [
    "search=refreshed",
    "search=timed+out+-price",
    f"tool_name={reports.TOOLS[0]}",
    f"release={reports.RELEASES[0]}",
    f"not.tool_name={reports.TOOLS[0]}",
    f"not.client_type={reports.CLIENTS[0]}",
    f"since={ago(days=30)[:10]}",
]
_FILTERED = [
    *(
        f"/api/feedback{path}{filter}"
        for path in ("?", "/summary?", "/trend?", "/breakdown?by=tool_name&")
        for filter in _FILTERS
    ),
    *(f"/api/feedback/breakdown?by={field}" for field in ("tool_name", "client_type", "symptom")),
    *(f"/api/issues?{filter}" for filter in (*_FILTERS, "sort=recent_sessions_desc")),
]


def measure_wide(small: Ours, large: Ours, stored: int) -> dict[str, object]:
    """Median milliseconds, the slowest first. A refusal is named, since its time says nothing of the operation."""
    at_small, at_large = _time_all(small, stored // 10), _time_all(large, stored)
    slowest = sorted(at_large, key=lambda name: -at_large[name]["ms"])
    return {
        name: {"small_ms": at_small[name]["ms"], "large_ms": at_large[name].pop("ms"), **at_large[name]}
        for name in slowest
    }


def _time_all(ours: Ours, stored: int) -> dict[str, dict[str, Any]]:
    project, times, refusals = ours.project, defaultdict(list), {}
    project.http.headers.update(project.auth("instance"))
    project.run(seed_ratings)
    declared.populate(project)
    send(project, list(_calls(int(stored * _CALLS_PER_REPORT))))
    project.server.sql("ANALYZE")
    for _ in range(_ROUNDS):
        for name, ask, request in _requests(ours):
            began = time.perf_counter()
            answer = ask(project.http, request)
            times[name].append(1000 * (time.perf_counter() - began))
            if refusal := _REFUSAL.search(answer[:2000]):
                refusals[name] = {"refused": refusal[1] or refusal[2]}
    return {name: {"ms": rounded(median(each)), **refusals.get(name, {})} for name, each in times.items()}


def _requests(ours: Ours) -> Iterator[tuple[str, Any, Any]]:
    """A read is of the largest issue. A change is made to new rows, since most can be made only once."""
    project = ours.project
    largest = project.http.get("/api/issues", params={"sort": "count_desc"}).json()["items"][0]["id"]
    stored_ids = {"issue": largest, "report": project.get(issue_id=largest)["items"][0]["id"]}
    for interface, derive in _DERIVED.items():
        ask, _ = declared.INTERFACES[interface]
        for operation, request in dict(derive()).items():
            if operation.effect is Effect.READS:
                project.ids |= stored_ids
            else:
                declared.populate(project)
                ours.await_grouping()
            yield f"{interface} {operation.name}", ask, declared.with_ids(request, project)
    for path in _FILTERED:
        yield f"rest GET {path}", declared.over_rest, ("GET", path, None)


def _calls(count: int) -> Iterator[dict[str, object]]:
    chance = Random(5)
    for number in range(count):
        yield call(
            chance.choice(reports.TOOLS),
            started_at=ago(seconds=chance.uniform(0, SPAN.total_seconds() / 10)),
            duration_ms=chance.lognormvariate(4, 1),
            outcome=chance.choices(["ok", "error"], [30, 1])[0],
            release=chance.choice(["1", "2", *reports.RELEASES]),
            client_type=chance.choice(reports.CLIENTS),
            session_id=reports.session(1, number),
        )
