"""The same requests, in each server's own words."""

from collections.abc import Iterator, Mapping
from itertools import count, cycle, islice
from random import Random
from typing import Any

from pydantic.alias_generators import to_camel

from benchmarks.service import reports
from benchmarks.service.dataset import STORED_SEED

Operation = dict[str, Any]

_PAGE = """nodes {
    id sessionId clientType category severity description ticker portfolioName toolName status observedValue createdAt
}"""
_EVENT = "feedback { id sessionId category severity description createdAt }"
_CALL_IDS = count(1)
_ENUMS = ("status", "severity", "category")

OUR_SUMMARY = {
    "query": """{ feedbackSummary {
        total unresolvedHigh oldestUnresolved
        byStatus { status count } bySeverity { severity count } byCategory { category count }
    } }"""
}
PEER_SUBSCRIPTION = {"query": f"subscription {{ feedbackAdded {{ {_EVENT} }} }}"}


def filters(number: int, stored: int) -> Iterator[dict[str, str]]:
    """Eight kinds in turn, with random values. Counter tables give our totals for the first five."""
    chance = Random(2)
    values = {
        "status": reports.STATUSES,
        "severity": reports.SEVERITIES,
        "category": reports.CATEGORIES,
        "toolName": reports.TOOLS,
        "ticker": reports.TICKERS,
        "sessionId": [reports.session(STORED_SEED, chance.randrange(stored)) for _ in range(500)],
    }
    kinds = [("status",), ("severity",), ("category",), ("status", "severity"), ("status", "category")]
    kinds += [("toolName",), ("ticker",), ("sessionId",)]
    for kind in islice(cycle(kinds), number):
        yield {name: chance.choice(values[name]) for name in kind}


def our_list(filter: Mapping[str, Any], *, total: bool = False, after: str | None = None) -> Operation:
    query = f"""query ($filter: FeedbackFilter, $after: String) {{
        page: feedbackList(filter: $filter, first: 20, after: $after) {{ {"totalCount" * total} {_PAGE} }}
    }}"""
    return {"query": query, "variables": {"filter": _with_enums(filter), "after": after}}


def peer_list(project_id: int, filter: Mapping[str, str], *, total: bool) -> Operation:
    # PostGraphile keeps `id` for its own node identifier.
    query = f"""query ($condition: ReportCondition) {{
        page: allReports(condition: $condition, first: 20, orderBy: [CREATED_AT_DESC, SEQ_DESC]) {{
            {"totalCount" * total} {_PAGE.replace(" id ", " id: rowId ")}
        }}
    }}"""
    return {"query": query, "variables": {"condition": {"projectId": project_id, **filter}}}


def our_mutation(report: Mapping[str, Any]) -> Operation:
    query = "mutation ($input: FeedbackInput!) { submitFeedback(input: $input) { id } }"
    return {"query": query, "variables": {"input": _with_enums(_in_camel_case(report))}}


def peer_mutation(project_id: int, report: Mapping[str, Any]) -> Operation:
    query = "mutation ($report: ReportInput!) { createReport(input: {report: $report}) { report { id: rowId } } }"
    return {"query": query, "variables": {"report": {"projectId": project_id, **_in_camel_case(report)}}}


def tool_call(report: Mapping[str, Any]) -> Operation:
    """Calls in one session need ids of their own."""
    params = {"name": "submit_feedback", "arguments": report}
    return {"jsonrpc": "2.0", "id": next(_CALL_IDS), "method": "tools/call", "params": params}


def peer_summary(project_id: int) -> Operation:
    return {"query": f"{{ tallies(project: {project_id}) }}"}


def our_subscription(filter: Mapping[str, str] | None = None) -> Operation:
    query = f"subscription ($filter: FeedbackFilter) {{ feedbackAdded(filter: $filter) {{ {_EVENT} }} }}"
    return {"query": query, "variables": {"filter": filter}}


def _in_camel_case(report: Mapping[str, Any]) -> dict[str, Any]:
    return {to_camel(name): value for name, value in report.items()}


def _with_enums(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value.upper() if name in _ENUMS else value for name, value in fields.items()}
