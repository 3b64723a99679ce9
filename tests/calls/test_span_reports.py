"""A failed span becomes one report, as a client would have made it."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from rest.otlp.wire import JSON, PROTOBUF
from tests.calls.spans import calls_and_errors, export, failed, reports

JAVA = """java.lang.NullPointerException: Cannot invoke "Cart.total()" because "cart" is null
\tat com.acme.shop.Till.charge(Till.java:42)
\tat com.acme.shop.Tools.buy(Tools.java:17)
\tat io.modelcontextprotocol.server.McpAsyncServer.call(McpAsyncServer.java:310)
\tat java.base/java.lang.Thread.run(Thread.java:1583)
"""
CRASH = {"exception.type": "java.lang.NullPointerException", "exception.stacktrace": JAVA}
ARGUMENTS = {"contact": {"town": "Sampleford"}, "tags": ["Harbour budget"]}


def test_a_crash_has_its_message_stack_and_origin_and_makes_an_issue(project):
    sent = failed("cart is null", {"mcp.session.id": "s", "mcp.client.name": "cursor", "enduser.id": "u-ann"}, CRASH)
    export(project, [sent], PROTOBUF, {"service.version": "1.4", "deployment.environment.name": "staging"})
    [report] = reports(project)
    assert report["description"] == "buy failed: NullPointerException: cart is null"
    fields = ("failure_kind", "severity", "tool_name", "session_id", "client_type", "release", "argument_types")
    assert [report[name] for name in fields] == ["crash", "high", "buy", "s", "cursor", "1.4", None]
    assert report["stack"][-1] == {
        "file": "Till.java",
        "function": "com.acme.shop.Till.charge",
        "line": 42,
        "in_app": True,
    }
    assert report["context"]["trace_id"] == sent["traceId"]
    assert project.grouped(report["id"])["issue_id"]
    assert "u-ann" not in json.dumps(report)
    assert project.get(user_id="u-ann", environment="staging")["total"] == 1
    assert project.graphql('{ toolHealth(filter: {environment: "staging"}) { errors } }')["toolHealth"] == [
        {"errors": 1}
    ]


@pytest.mark.parametrize(
    ("media_type", "arguments"),
    [
        (JSON, json.dumps(ARGUMENTS)),
        (JSON, ARGUMENTS),
        (PROTOBUF, ARGUMENTS),
        (PROTOBUF, json.dumps(ARGUMENTS)[:-4]),
        (JSON, json.dumps(ARGUMENTS | {"file": "x" * 2**19})),
    ],
    ids=["text", "object", "packed object", "cut short", "too large to mask"],
)
def test_arguments_are_masked_and_never_stored(project, media_type, arguments):
    message = "No 'Harbour budget' in Sampleford"
    export(project, [failed(message, {"gen_ai.tool.call.arguments": arguments})], media_type)
    [report] = reports(project)
    assert "Sampleford" not in json.dumps(report)
    assert "Harbour" not in json.dumps(report)
    if arguments in (ARGUMENTS, json.dumps(ARGUMENTS)):
        assert report["description"] == "buy failed: No '{tags[]}' in {contact}"
        assert report["failure_kind"] == "rejected_input"


@pytest.mark.parametrize(
    ("message", "stored"),
    [
        ("KeyError: 'Lovelace'", "KeyError: '{*}'"),
        ("Can't open '/srv/Ada O'Hara.txt' or \"b.txt\"", "Can't open '{*}' or \"{*}\""),
        (r'{"error": "No \"Ada\" here", "hint": "Retry"}', r'{"error": "No \"{*}\" here", "hint": "Retry"}'),
        ("AttributeError: 'NoneType' object has no attribute 'total'", None),
        ("Error calling tool 'buy': the till is shut", None),
    ],
)
def test_a_span_without_arguments_has_its_quotations_masked(project, message, stored):
    export(project, [failed(message)])
    assert [report["description"] for report in reports(project)] == [f"buy failed: {stored or message}"]


def test_repeats_are_capped_and_their_count_survives_a_stop(start_server, new_project):
    project = new_project(server := start_server())
    export(project, [failed(f"Upstream returned HTTP 500 for order {n}") for n in range(200)] + [failed("HTTP 404")])
    assert (len(reports(project)), calls_and_errors(project)) == (61, {"buy": [201, 201]})
    server.stop()
    counts = "count(*), sum((context ->> 'skipped_repeats')::int)"
    assert server.sql(f"SELECT {counts} FROM mcp_feedback WHERE project_id = %s", [project.id]) == [(62, 139)]


def test_reports_can_be_turned_off(project):
    export(project, [failed()], reports="false")
    assert (reports(project), calls_and_errors(project)) == ([], {"buy": [1, 1]})


def report_as_a_client(project, span, *, traced):
    ended = datetime.fromtimestamp(span["endTimeUnixNano"] / 1e9 - 0.003, UTC)
    context = {"automatic": True} | ({"trace_id": span["traceId"]} if traced else {})
    return project.submit("By the client", "tool_error", tool_name="buy", timestamp=ended.isoformat(), context=context)


@pytest.mark.parametrize("traced", [True, False])
@pytest.mark.parametrize("client_first", [True, False])
def test_a_failure_that_a_client_reports_too_is_stored_once(project, client_first, traced):
    both = failed(ended_ago=20)
    others = [
        failed("Just before", ended_ago=20.5),
        failed("Long after"),
        failed("Elsewhere", tool="sell", ended_ago=20),
    ]
    project.submit("By an agent", tool_name="buy", context={"trace_id": others[1]["traceId"]})
    steps = [lambda: export(project, [*others, both]), lambda: report_as_a_client(project, both, traced=traced)]
    for step in steps[::-1] if client_first else steps:
        step()
    texts = sorted(each["description"].rpartition(": ")[2] for each in reports(project))
    assert texts == ["By an agent", "By the client", "Elsewhere", "Just before", "Long after"]


def test_a_failure_that_arrives_both_ways_at_once_is_stored_once(project):
    with ThreadPoolExecutor(2) as threads:
        for _ in range(25):
            sent = [threads.submit(export, project, [both := failed()])]
            sent.append(threads.submit(report_as_a_client, project, both, traced=True))
            for each in sent:
                each.result()
    assert [each["description"] for each in reports(project)] == ["By the client"] * 25


def test_a_spans_report_that_was_triaged_is_not_replaced(project):
    export(project, [both := failed()])
    [first] = reports(project)
    project.http.patch(f"/api/feedback/{first['id']}", json={"resolution_notes": "On it"}).raise_for_status()
    report_as_a_client(project, both, traced=True)
    assert project.report(first["id"])["resolution_notes"] == "On it"
