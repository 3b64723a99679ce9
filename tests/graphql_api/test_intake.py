"""The intake rules, for input that GraphQL's type checks accept."""

import json
from decimal import Decimal

import pytest

from tests.graphql_api.clients import SUBMIT, first_error, post

REPORT = {"category": "OBSERVATION", "description": "x"}
NUMBERS = ["123456789012345678901234567890", "0.12345678901234567890123456789", "-9007199254740993", "1e400", "0.1"]


def send(project, text):
    response = project.http.post("/graphql", content=text, headers={"Content-Type": "application/json"})
    return json.loads(response.text, parse_float=Decimal)


def with_variable(value):
    fields = f'"category": "OBSERVATION", "description": "x", "observedValue": {value}'
    return f'{{"query": "{SUBMIT}", "variables": {{"input": {{{fields}}}}}}}'


def with_literal(value):
    fields = f'category: OBSERVATION, description: "x", observedValue: {value}'
    return json.dumps({"query": f"mutation {{ submitFeedback(input: {{{fields}}}) {{ id repairs }} }}"})


def stored(project, fields):
    return send(project, json.dumps({"query": f"{{ feedbackList {{ nodes {{ {fields} }} }} }}"}))["data"][
        "feedbackList"
    ]["nodes"]


@pytest.mark.parametrize("request_text", [with_variable, with_literal])
def test_numbers_keep_their_value(project, request_text):
    assert send(project, request_text(f"[{', '.join(NUMBERS)}]"))["data"]["submitFeedback"]["repairs"] == []
    assert stored(project, "observedValue") == [{"observedValue": [Decimal(number) for number in NUMBERS]}]


@pytest.mark.parametrize("request_text", [with_variable, with_literal])
def test_a_number_too_long_to_store_becomes_text(project, request_text):
    assert send(project, request_text("7" * 5000))["data"]["submitFeedback"]["repairs"]
    assert stored(project, "observedValue") == [{"observedValue": "7" * 5000}]


def test_a_json_literal_may_hold_variables(project):
    project.graphql(
        """mutation($given: JSON, $absent: JSON) { submitFeedback(input: {
            category: OBSERVATION, description: "x", observedValue: {a: [$given, $absent, true, "s", null]}
        }) { id } }""",
        given={"n": 2**70},
    )
    assert stored(project, "observedValue") == [{"observedValue": {"a": [{"n": 2**70}, None, True, "s", None]}}]


def test_what_postgres_cannot_hold_is_repaired(project):
    report = REPORT | {"description": " a\x00b\ud800 ", "observedValue": float("nan"), "ticker": "null", "release": ""}
    receipt = send(project, json.dumps({"query": SUBMIT, "variables": {"input": report}}))["data"]["submitFeedback"]
    assert receipt["repairs"]
    assert stored(project, "description observedValue ticker release repairs") == [
        {
            "description": "a\ufffdb\ufffd",
            "observedValue": "NaN",
            "ticker": None,
            "release": None,
            "repairs": receipt["repairs"],
        }
    ]


@pytest.mark.parametrize(
    ("timestamp", "observed_at"),
    [("2026-01-02", "2026-01-02T00:00:00Z"), (1767312000000, "2026-01-02T00:00:00Z"), ("last Tuesday", None)],
)
def test_times_are_read_loosely_or_dropped(project, timestamp, observed_at):
    receipt = project.graphql(SUBMIT, input=REPORT | {"timestamp": timestamp})["submitFeedback"]
    assert stored(project, "observedAt") == [{"observedAt": observed_at}]
    assert bool(receipt["repairs"]) == (observed_at is None)


def test_headers_fill_in_the_session_and_client(project):
    post(project, SUBMIT, headers={"X-Session-Id": "s9", "X-Client-Type": "curl"}, input=REPORT)
    assert stored(project, "sessionId clientType") == [{"sessionId": "s9", "clientType": "curl"}]


def test_an_idempotency_header_covers_each_report_of_a_request(project):
    twice = "mutation($r: FeedbackInput!) { a: submitFeedback(input: $r) { id } b: submitFeedback(input: $r) { id } }"
    first, repeat = (post(project, twice, headers={"Idempotency-Key": "k"}, r=REPORT) for _ in range(2))
    assert first == repeat
    assert len(stored(project, "id")) == 2


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"description": "  "}, ("INVALID_INPUT", "description")),
        ({"toolName": "t" * 257}, ("TOO_LARGE", "toolName")),
        ({"expectedValue": json.loads("[" * 65 + "]" * 65)}, ("TOO_LARGE", "expectedValue")),
    ],
)
def test_a_refusal_names_the_field_as_the_schema_does(project, fields, expected):
    body = post(project, SUBMIT, input=REPORT | fields)
    assert first_error(body) == expected
    assert expected[1] in body["errors"][0]["message"]
