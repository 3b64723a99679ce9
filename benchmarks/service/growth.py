"""How much slower single requests become with ten times the reports."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from http.client import HTTPConnection
from random import Random
from statistics import median
from typing import Any

from benchmarks.service import operations, reports
from benchmarks.service.dataset import COPIES, SPAN, STORED_SEED
from benchmarks.service.figures import rounded
from benchmarks.service.servers import Ours
from domain.common.jsontext import dumps

_REQUESTS = 150


def measure_growth(small: Ours, large: Ours, stored: int) -> dict[str, object]:
    """Median milliseconds. The two servers get each request in turn, so a drift in speed meets both alike."""
    chance, figures = Random(3), {}
    for name, values in _filter_values(small, stored).items():
        pages = [operations.our_list({name: chance.choice(values)}) for _ in range(_REQUESTS)]
        figures[name] = _compare(small, large, lambda _, number, pages=pages: pages[number])
    deep = {id(ours): operations.our_list({}, after=_deep_cursor(ours)) for ours in (small, large)}
    figures["deep_page"] = _compare(small, large, lambda ours, _: deep[id(ours)])
    figures["summary"] = _compare(small, large, lambda *_: operations.OUR_SUMMARY)
    mutations = [operations.our_mutation(report) for report in reports.submissions(4, _REQUESTS)]
    figures["submit"] = _compare(small, large, lambda _, number: mutations[number])
    return figures


def _filter_values(ours: Ours, stored: int) -> dict[str, list[Any]]:
    # Those with a full page in both databases.
    issues = ours.sql("SELECT array_agg(id::text) FROM (SELECT id FROM issues ORDER BY count DESC LIMIT 200) largest")
    moments = [_moment(share / 100) for share in range(30, 70)]
    return {
        "status": reports.STATUSES,
        "severity": reports.SEVERITIES,
        "minSeverity": [severity.upper() for severity in reports.SEVERITIES],
        "category": reports.CATEGORIES,
        "ticker": reports.TICKERS,
        "portfolioName": reports.PORTFOLIOS,
        "sessionId": [reports.session(STORED_SEED, number) for number in range(0, stored // COPIES, 100)],
        "toolName": reports.TOOLS,
        "clientType": reports.CLIENTS,
        "release": reports.RELEASES,
        "context": [{"region": region} for region in reports.REGIONS],
        "issueId": issues,
        "since": moments,
        "before": moments,
    }


def _moment(share_of_span: float) -> str:
    return (datetime.now(UTC) - SPAN * share_of_span).isoformat()


def _deep_cursor(ours: Ours) -> str:
    query = "query ($before: DateTime) { feedbackList(filter: {before: $before}, first: 1) { pageInfo { endCursor } } }"
    page = ours.graphql({"query": query, "variables": {"before": _moment(0.9)}})["feedbackList"]
    return page["pageInfo"]["endCursor"]


def _compare(small: Ours, large: Ours, operation: Callable[[Ours, int], object]) -> dict[str, float]:
    sides = [(ours, HTTPConnection(ours.url.removeprefix("http://")), []) for ours in (small, large)]
    for number in range(_REQUESTS):
        for ours, connection, times in sides:
            body, headers = dumps(operation(ours, number)), {"Content-Type": "application/json", **ours.headers}
            began = time.perf_counter()
            connection.request("POST", "/graphql", body, headers)
            answer = connection.getresponse().read()
            times.append(1000 * (time.perf_counter() - began))
            assert b'"errors":' not in answer, answer
    for _, connection, _ in sides:
        connection.close()
    before, after = (median(times) for *_, times in sides)
    return {"small_ms": rounded(before), "large_ms": rounded(after), "factor": rounded(after / before)}
