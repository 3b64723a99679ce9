import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backchannel_client.redaction import redact
from domain.common.times import parse_time
from domain.feedback.intake import Submission

CASES = [json.loads(line) for line in (Path(__file__).parents[1] / "support/intake.jsonl").read_text().splitlines()]


def post(project, **fields):
    """Submit fields whose values are JSON text, so that they reach the server exactly as written."""
    members = {"category": '"observation"', "description": '"x"', **fields}
    return project.http.post("/api/feedback", content="{" + ",".join(f'"{n}":{v}' for n, v in members.items()) + "}")


def read_exactly(project, response):
    assert response.status_code == 202, response.text
    return json.loads(project.http.get(f"/api/feedback/{response.json()['id']}").text, parse_float=Decimal)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_untidy_submissions(project, case):
    response = project.http.post("/api/feedback", content=case["body"].encode())

    assert response.status_code == case["status"]
    if case["status"] != 202:
        assert response.json().get("field") == case.get("field")
        assert project.get()["total"] == 0
        return
    report = project.report(response.json()["id"])
    assert {name: report[name] for name in case["stored"]} == case["stored"]
    assert bool(report["repairs"]) == case.get("repaired", False)


def test_numbers_keep_their_value(project):
    numbers = ["0.1", "-0.10000000000000000000001", "1e308", "1e400", "1E-400", "9" * 1000, "2.50"]
    report = read_exactly(project, post(project, observed_value=f"[{','.join(numbers)}]"))

    assert (report["observed_value"], report["repairs"]) == ([Decimal(number) for number in numbers], [])


@pytest.mark.parametrize("number", ["9" * 1001, "9" * 5000, "1e1001", "1e-99999999999999999999", "-Infinity"], ids=len)
def test_numbers_that_cannot_be_stored_become_text(project, number):
    report = read_exactly(project, post(project, expected_value=number))

    assert (report["expected_value"], len(report["repairs"])) == (number, 1)


@pytest.mark.parametrize(
    ("field", "at_limit", "past_limit"),
    [
        ("description", json.dumps("é" * 100_000), json.dumps("é" * 100_001)),
        ("session_id", json.dumps("🙂" * 256), json.dumps("🙂" * 257)),
        ("observed_value", "[" * 64 + "]" * 64, "[" * 65 + "]" * 65),
        ("expected_value", json.dumps("x" * (2**18 - 2)), json.dumps("x" * (2**18 - 1))),
        ("context", f'{{"a":[{",".join(["1e308"] * 842)}]}}', f'{{"a":[{",".join(["1e308"] * 843)}]}}'),
    ],
    ids=["long text", "short text", "depth", "size", "size as printed"],
)
def test_limits_are_exact(project, field, at_limit, past_limit):
    refused = post(project, **{field: past_limit})

    assert post(project, **{field: at_limit}).status_code == 202
    assert (refused.status_code, refused.json()["code"], refused.json()["field"]) == (413, "TOO_LARGE", field)


def test_oversized_and_deeply_nested_bodies_are_refused(project):
    chunks = (b" " * 2**16 for _ in range(20))

    assert project.http.post("/api/feedback", content=b" " * (2**20 + 1)).status_code == 413
    assert project.http.post("/api/feedback", content=chunks).status_code == 413
    assert post(project, observed_value="[" * 100_000 + "]" * 100_000).status_code == 413


def test_colliding_names_keep_both_values(project):
    report = read_exactly(
        project,
        post(
            project,
            tool_name='"a"',
            toolName='"b"',
            context='{"zone": 1}',
            zone="2",
            observed_value=r'{"k\u0000": 1, "k\ud800": 2}',
        ),
    )

    assert (report["tool_name"], report["context"]) == ("a", {"toolName": "b", "zone": 1, "zone_": 2})
    assert sorted(report["observed_value"].values()) == [1, 2]


def test_bytes_that_are_not_utf8_are_repaired(project):
    report = read_exactly(
        project, project.http.post("/api/feedback", content=b'{"category":"observation","description":"caf\xe9"}')
    )

    assert (report["description"], len(report["repairs"])) == ("caf\ufffd", 1)


@pytest.mark.parametrize(
    "written",
    [
        "2026-02-23T10:00:00Z",
        "2026-02-23t10:00:00z",
        "2026-02-23 10:00",
        "2026-02-23T12:00:00+02:00",
        "2026-02-23T12:00:00 02:00",
        "2026-02-23 12:00:00.000 0200",
        "2026-02-23 05:00:00 -05:00",
        "2026-02-23 10:00:00 UTC",
        1771840800,
        1771840800000,
        "1771840800",
        "20260223100000",
        20260223100000,
        "202602231000",
        "20260223100000.000",
        "20260223110000+0100",
    ],
)
def test_time_formats_are_parsed(written):
    assert parse_time(written) == datetime(2026, 2, 23, 10, tzinfo=UTC)


@pytest.mark.parametrize("written", ["20260223", 20260223, 20260223.0])
def test_eight_digits_are_a_date(written):
    assert parse_time(written) == datetime(2026, 2, 23, tzinfo=UTC)


@pytest.mark.parametrize("written", ["2026", 2026, "202602", "260223", 46076.5, -1, "20261323", "20261323100000"])
def test_digits_that_are_no_date_are_not_taken_for_unix_times(written):
    with pytest.raises(ValueError, match="ISO 8601"):
        parse_time(written)


@pytest.mark.parametrize(
    "written", ["02/03/2026", True, float("nan"), 10**400, "0001-01-01T00:00+02:00", []], ids=range(6)
)
def test_invalid_times_are_refused(written):
    with pytest.raises(ValueError, match="ISO 8601"):
        parse_time(written)


FILLER = "a1B2c3D4e5" * 4


@pytest.mark.parametrize(
    ("kept", "secret"),
    [
        ("Authorization: Bearer ", FILLER),
        ("authorization: Basic ", FILLER),
        ("GET /v1?api_key=", FILLER),
        ("", "AKIA" + FILLER[:16].upper()),
        *(("", prefix + FILLER) for prefix in ("ghp_", "xoxb-", "sk-", "sk-ant-api03-", "sk_live_", "bck_")),
        ("", f"eyJ{FILLER}.{FILLER}.{FILLER}"),
        ("", f"-----BEGIN RSA PRIVATE KEY-----\n{FILLER}\n-----END RSA PRIVATE KEY-----"),
    ],
)
def test_credentials_are_redacted(kept, secret):
    assert redact(f"saw {kept}{secret} there") == f"saw {kept}[redacted] there"


@pytest.mark.parametrize(
    "text",
    [
        "see http://example.com:8080/a@b and mail me@example.com",
        "the bearer instrument's risk-adjusted-return-for-the-portfolio is off",
        "task-1234567890abcdefghijklmnop failed with password=required",
        f"commit {FILLER}",
    ],
)
def test_ordinary_text_is_not_redacted(text):
    assert redact(text) == text


def test_redaction_reaches_every_field_unless_it_is_off(project, start_server, new_project):
    secret = f"ghp_{FILLER}"
    fields = {"description": secret, "tool_name": secret, "observed_value": [{secret: secret}], "password": "hunter2"}
    unredacted = new_project(start_server(redact="off"))

    assert not re.search(f"{secret}|hunter2", json.dumps(project.report(project.submit(**fields))))
    assert unredacted.report(unredacted.submit(**fields))["observed_value"] == fields["observed_value"]


def test_a_repeat_stores_nothing_even_when_sent_at_once_or_after_a_deletion(project, server, new_project):
    with ThreadPoolExecutor(16) as threads:
        ids = list(threads.map(lambda number: project.submit(idempotency_key=f"k{number % 3}"), range(48)))
    assert (len(set(ids)), project.get()["total"]) == (3, 3)

    project.http.delete(f"/api/feedback/{ids[0]}")
    repeat = project.http.post(
        "/api/feedback", json={"category": "observation", "description": "y"}, headers={"Idempotency-Key": "k0"}
    )
    assert (repeat.json()["id"], project.get()["total"]) == (ids[0], 2)
    assert new_project(server).submit(idempotency_key="k0") != ids[0]


def test_the_session_and_client_are_filled_in(project):
    def filled(headers, **fields):
        body = {"category": "observation", "description": "x", **fields}
        report = project.report(project.http.post("/api/feedback", json=body, headers=headers).json()["id"])
        return report["session_id"], report["client_type"]

    headers = {"X-Session-Id": "header", "Mcp-Session-Id": "mcp", "X-Client-Type": "cli"}
    assert filled(headers, session_id="field", client_type="own") == ("field", "own")
    assert filled(headers, session_id="") == ("header", "cli")
    assert filled({"Mcp-Session-Id": "mcp"}) == ("mcp", "unknown")
    assert filled({})[0].startswith("auto-")
    assert len({filled({})[0], filled({}, client_type="other")[0], filled(project.auth("submit"))[0]}) == 3


any_text = st.text(st.characters(codec=None), max_size=20)
any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | any_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(any_text, inner, max_size=3),
    max_leaves=6,
)
any_fields = st.dictionaries(st.sampled_from(list(Submission.model_fields)) | any_text, any_json, max_size=4)


@settings(max_examples=300)
@given(body=any_json | any_fields.map(lambda fields: {"category": "observation", "description": "x"} | fields))
def test_any_json_is_stored_or_clearly_refused(project, body):
    response = project.http.post("/api/feedback", content=json.dumps(body))

    if response.status_code == 202:
        assert project.report(response.json()["id"])["description"]
    else:
        assert (response.status_code, response.json()["code"]) in [(400, "INVALID_INPUT"), (413, "TOO_LARGE")]
        assert not isinstance(body, dict) or response.json()["field"] in response.json()["error"]
