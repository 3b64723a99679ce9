"""Every intake rule, over HTTP and stdio, in an old and the newest revision."""

import json
from decimal import Decimal
from pathlib import Path

import pytest

from tests.mcp_api.wire import HANDSHAKE, MODERN, bridge, call_headers, error_text, loads_exact, tool_call
from tests.support import servers
from tests.support.projects import Project

CASES = [json.loads(line) for line in Path(servers.__file__).with_name("intake.jsonl").read_text().splitlines()]
CODES = {400: "INVALID_INPUT", 413: "TOO_LARGE"}


@pytest.fixture(scope="module")
def project(server):
    created = Project(server)
    with created.http:
        yield created


@pytest.fixture(scope="module")
def over_stdio(project):
    with bridge(url=project.server.url, key=project.keys["admin"]) as ask:
        yield ask


@pytest.fixture(
    params=[f"{transport} {revision}" for transport in ("http", "stdio") for revision in (HANDSHAKE, MODERN)]
)
def call(request, project, over_stdio):
    """A function that calls a tool with arguments as JSON text, and returns the whole reply."""
    transport, revision = request.param.split()

    def send(tool, arguments):
        line = tool_call(tool, arguments, revision)
        if transport == "stdio":
            return over_stdio(line)
        return loads_exact(project.http.post("/mcp", content=line, headers=call_headers(tool, revision)).content)

    return send


def report(**fields):
    """Build a report as JSON text, from fields whose values are JSON text."""
    given = {"category": '"observation"', "description": '"x"'} | fields
    return "{" + ", ".join(f'"{name}": {value}' for name, value in given.items()) + "}"


def stored(call, arguments):
    receipt = call("submit_feedback", arguments)["result"]
    assert not receipt["isError"], receipt
    result = call("get_feedback", json.dumps({"id": receipt["structuredContent"]["id"]}))["result"]
    assert loads_exact(result["content"][0]["text"]) == result["structuredContent"]
    return result["structuredContent"]


@pytest.mark.parametrize("case", [case for case in CASES if case["status"] == 202], ids=lambda case: case["name"])
def test_an_untidy_report_is_stored(call, case):
    found = stored(call, case["body"])
    # The client's name depends on the transport.
    expected = {name: value for name, value in case["stored"].items() if name != "client_type"}
    assert {name: found[name] for name in expected} == expected
    if "repaired" in case:
        assert bool(found["repairs"]) == case["repaired"]


@pytest.mark.parametrize("case", [case for case in CASES if case["status"] != 202], ids=lambda case: case["name"])
def test_a_report_with_no_clear_meaning_is_refused(call, project, case):
    before = project.get()["total"]
    reply = call("submit_feedback", case["body"])
    text = reply["error"]["message"] if "error" in reply else error_text(reply)
    assert text.startswith(f"{CODES[case['status']]}: {case.get('field', '')}")
    assert project.get()["total"] == before


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        ("0.1234567890123456789012345678901", Decimal("0.1234567890123456789012345678901")),
        ("1e400", 10**400),
        ("-" + "9" * 1000, 1 - 10**1000),
        ("9" * 5000, "9" * 5000),
        ("[Infinity, -Infinity]", ["Infinity", "-Infinity"]),
        (r'"{\"units\": 1180591620717411303425, \"r\": NaN}"', {"units": 1180591620717411303425, "r": "NaN"}),
        ('" [1, 2]"', [1, 2]),
        ('"[not json"', "[not json"),
        ('"42"', "42"),
        ('"null"', "null"),
        (r'{"\udc00": "\ud83d"}', {"\ufffd": "\ufffd"}),
        ('"caf\udce9"', "caf\ufffd"),
        ("[" * 64 + "]" * 64, json.loads("[" * 64 + "]" * 64)),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_values_come_back_exactly(call, sent, kept):
    found = stored(call, report(observed_value=sent, expectedValue=sent))
    assert found["observed_value"] == found["expected_value"] == kept


def test_arguments_may_be_stringified_whole(call):
    assert stored(call, json.dumps(report(ticker='"GNP"')))["ticker"] == "GNP"


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("observed_value", "[" * 65 + "]" * 65),
        ("observed_value", "[" * 500 + "]" * 500),
        ("expected_value", '{"a]\\"":' * 10_000 + "1" + "}" * 10_000),
        ("observed_value", json.dumps("x" * 300_000)),
        ("description", json.dumps("x" * 100_001)),
    ],
    ids=["65 levels", "500 levels", "too deep to parse", "long value", "long description"],
)
def test_past_a_limit_the_field_is_named(call, field, value):
    reply = call("submit_feedback", report(**{field: value}))
    assert reply["id"] == 1
    assert error_text(reply).startswith(f"TOO_LARGE: {field} ")


def test_a_message_over_the_body_limit(project, over_stdio):
    line = tool_call("submit_feedback", report(description=json.dumps("x" * 2**20)), id="big")
    response = project.http.post("/mcp", content=line)
    assert response.status_code == 413
    assert response.json()["error"]["message"].startswith("TOO_LARGE: ")
    reply = over_stdio(line)
    assert reply["id"] == "big"
    assert error_text(reply).startswith("TOO_LARGE: ")


def test_extreme_nesting_is_refused_without_pruning(call):
    reply = call("submit_feedback", report(observed_value="[" * 400_000 + "]" * 400_000))
    assert reply["error"]["message"].startswith("TOO_LARGE: ")


def test_a_repeated_idempotency_key_returns_the_first_id(call, request):
    arguments = report(idempotency_key=json.dumps(request.node.name))
    assert stored(call, arguments)["id"] == stored(call, arguments)["id"]


@pytest.mark.parametrize("field", ["search", "ticker", "context", "session_id", "status", "since"])
def test_unstorable_text_in_a_filter_is_no_internal_error(call, field):
    reply = call("list_feedback", json.dumps({field: "zq\x00\ud83d"}))["result"]
    if reply["isError"]:
        assert reply["content"][0]["text"].startswith(f"INVALID_INPUT: {field} ")
    else:
        assert reply["structuredContent"]["total"] == 0
