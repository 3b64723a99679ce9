"""Tests of the grouping rules and of titles, with no database."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.grouping_fit import SAMPLE, Outcome, examples, fit, read_lines, shuffled
from domain.issues.grouping import RULES_VERSION
from domain.issues.grouping.features import Observation, digest, fingerprint_of, lookup_keys_of
from domain.issues.grouping.score import WEIGHTS
from domain.issues.grouping.similarity import terms_of
from domain.issues.titles import most_typical, title_of
from tests.issues.in_memory import issues_of, placements, report
from tests.issues.samples import NO_PRICE, problem

CASES = read_lines(Path(__file__).parent / "grouping.jsonl")
FILES = sorted(SAMPLE.glob("*.jsonl"))


def filled(sentence, words):
    return issues_of([sentence.replace("{}", word) for word in words.split("|")])


def python_trace(last_line, folder="srv", depth=3):
    frames = "".join(
        f'  File "/{folder}/m.py", line {n}, in {folder}_{n}\n    {folder}()\n    ^^^\n' for n in range(depth)
    )
    return f"Traceback (most recent call last):\n{frames}{last_line}"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case):
    reports = [report(**{"tool_name": "get_quote", **each}) for each in case["reports"]]
    assert len(set(issues_of(reports))) == case["issues"]
    assert case.get("title_has", "") in title_of(reports[0].description)


@pytest.mark.parametrize(
    ("sentence", "values"),
    [
        ("Quote is {} old", "12 s|340ms|1 minute|2.5 hours"),
        ("Query returned {}", "1 row|404 rows|500 rows"),
        ("Retried after {}", "404 ms|503 ms"),
        ("The server returned {} results", "404|500|7"),
        ("Export is broken in {}", "1.4.2|v1.5.0"),
        ("Got assigned task {}", "404|500|7"),
        ("Order {} was not found", "ORD-1001|ORD-2002|77|a81f-33c0|k3jdfhsa9"),
        ("Invoice {} is unpaid", "inv_7|inv_42"),
        ("Cannot reach {}", "10.0.0.1:5432|db.example.com|cache-3.eu.internal|localhost:80|https://a.test/b?c=d"),
        ("Cannot open {}", "/srv/a.conf|C:\\Temp\\b.exe|./c|d/e/f|report.pdf"),
        ("No mailbox for {}", "ann@example.com|bo.lee@example.org"),
        ("Expired on {}", "Mon, 3 March 2025 10:00:00 GMT|Sat Nov 22 04:10:00 UTC 2025|2025-11-22T04:10:00Z"),
        ("Forecast for {} is stale", "Oslo|New York|IBM|São Paulo"),
        ("Failed password for {} from 10.0.0.1", "root|deploy"),
        ("City {} not found", "'Oslo'|\"New York\"|„Köln“|「東京」|«Нижний Новгород»"),
        ("获取价格失败{}次", "3|15"),
        ("{} timed out", "get_quote|mcp__shop__get_quote"),
        ("TypeError: x is undefined{}", "|\n    at a (/a.js:1:2)| at Object.b (/b.js:3:4) at /c.js:5:6"),
        ("java.io.IOException: closed{}", "\n\tat a.B.c(B.java:1)|\n\tat d.E.f(Native Method)\n\t... 3 more"),
        ("panic: nil map\n\ngoroutine 1 [running]:\n{}", "main.a()\n\t/a.go:1 +0x1|main.bc(0x2)\n\t/b.go:7"),
    ],
)
def test_a_value_is_a_variable(sentence, values):
    assert set(filled(sentence, values)) == {0}


@pytest.mark.parametrize(
    ("sentence", "words"),
    [
        *((text, "401|404|502|503") for text in ("HTTP {} while loading", "statusCode={}", "{} from the gateway")),
        *((text, "401|404|502|503") for text in ("It failed with a {}.", "Search gives {} for all", "Saw {} errors")),
        ("Upstream says {}", "404 Not Found|405 Not Found"),
        ("Request failed ({})", "404|500"),
        ("It exited with code {}", "1|137"),
        ('{"error": {"code": {}}}', "-32601|-32602"),
        ("[Errno {}] cannot open", "2|13"),
        ("SQLSTATE {}", "23505|42P01"),
        ("Build failed: {} in 3 files", "TS2345|TS2322"),
        ("Failed with error {}", "0x80070005|0x80004005"),
        ("connect {} 127.0.0.1:5432", "ECONNREFUSED|ETIMEDOUT"),
        ("KeyError: '{}'", "price|dividend|Price Date"),
        ("{}: closed", "java.io.IOException|java.io.EOFException"),
        ('column "{}" does not exist', "net_return|avg_cost|Total|Amount"),
        ("The call failed with '{}'", "Forbidden|Unauthorized"),
        ("Field {} is required", "«price»|«volume»|“side”"),
        ("{} is null", "sma50|sma200|sma_20|high_52w|low_52w|p95|p99|order.ship.zip|order.bill.zip|EPS"),
        ("get_quote returned null for {}", "price|EPS|ROE|sma50|sma200|quote.open"),
        ("The response lacks {} today", "sma50|rsi14|customer.address.city|customer.address.street"),
        ('{"level": "error", "msg": "{}"}', "lease lost|disk full|Not Found"),
        ("Upgrade the parser to {}", "2.1.0|2.2.0"),
        ("{}", "E1042|E2077|12|13"),
    ],
)
def test_what_names_the_fault_is_no_variable(sentence, words):
    assert filled(sentence, words) == [*range(words.count("|") + 1)]


@pytest.mark.parametrize("depth", [1, 70, 200])
def test_a_stack_trace_is_known_by_its_exception(depth):
    traces = [
        python_trace("KeyError: 'a'"),
        python_trace("KeyError: 'a'", "other", depth),
        python_trace("KeyError: 'b'"),
    ]
    assert issues_of(traces) == [0, 0, 1]


def test_a_reports_own_values_are_variables():
    owners = [("IT", "Growth", "prod"), ("ALL", "My Super Fund", "staging"), ("SEMI.AU", "smsf", "blue green")]
    reports = [
        report(
            f"{ticker} under {name} drifts on {env}", ticker=ticker, portfolio_name=name, context={"a": {"env": env}}
        )
        for ticker, name, env in owners
    ]
    assert issues_of(reports) == [0, 0, 0]
    assert issues_of([each.description for each in reports]) == [0, 1, 2]
    assert issues_of([report(f"{name} is null", context={"field": name}) for name in ("price", "beta")]) == [0, 1]


def test_observed_values_tell_vague_reports_apart():
    observed = [
        {"price": None, "volume": 3},
        {"price": 4, "volume": None},
        {"IBM": {"price": None, "volume": 9}},
        {"error": "upstream timed out after 30s"},
        {"error": "invalid API key"},
        '{"error": "upstream timed out after 12s"}',
        {"status": 404},
        {"status": 500},
    ]
    assert issues_of([report("It is off", observed_value=value) for value in observed]) == [0, 1, 0, 2, 3, 2, 4, 5]
    assert issues_of([report("It is off", observed_value=value) for value in (None, *observed[:2])]) == [0, 0, 1]


@pytest.mark.parametrize(
    ("tools", "expected"),
    [
        (["a", None, "b"], [0, 0, 1]),
        ([None, "a", "b"], [0, 0, 1]),
        (["a", "b", None], [0, 1, 2]),
        (["get", "mcp__shop__get", "shop:get", "shop/get", "mcp_shop_get"], [0, 0, 0, 0, 0]),
        (["users.list", "orders.list", "get_user", "user"], [0, 1, 2, 3]),
    ],
)
def test_tools(tools, expected):
    assert issues_of([report("It timed out", tool_name=tool) for tool in tools]) == expected


def test_a_problem_key_decides_alone():
    keyed = [("It broke", "a", "x"), ("Other words", "b", "x"), ("It broke", "a", "y"), ("It broke", "a", "x")]
    placed = placements([report(text, tool_name=tool, problem_key=key) for text, tool, key in keyed])
    assert [to.rule for to in placed] == ["first", "same_key", "first", "same_key"]
    assert placed[0].pattern.issue_id == placed[1].pattern.issue_id == placed[3].pattern.issue_id


def test_accounts_of_one_problem_join_by_their_problem_fields():
    assert issues_of([report(text, **fields) for text, fields in NO_PRICE]) == [0, 0, 0]
    assert issues_of([text for text, _ in NO_PRICE]) == [0, 1, 2]


@pytest.mark.parametrize(
    "pair",
    [
        [
            report(name, **problem(f"Order search ignores the {name} filter", f"{name} filter"))
            for name in ("date", "tag")
        ],
        [report(f"Upstream returned {status}", **problem("Page fetch fails", "fetch")) for status in (404, 500)],
        [report("Slow", **problem("The call times out", "latency", tool_name=tool)) for tool in "ab"],
    ],
    ids=["subjects", "statuses", "tools"],
)
def test_alike_summaries_of_different_faults_are_only_suggested(pair):
    first, second = placements(pair)
    assert (second.rule, list(second.suggestions)) == ("first", [first.pattern.issue_id])


def test_descriptions_alone_suggest_the_near_issue():
    texts = ["Login page hangs", "Special dividends are absent from totals", "The totals omit special dividends"]
    _, near, last = placements(texts)
    assert list(last.suggestions) == [near.pattern.issue_id]


def test_the_weights_are_those_that_the_script_fits():
    assert fit([example for path in FILES for example in examples(shuffled(path, 0))]) == WEIGHTS


def test_the_sample_groups_as_well_as_it_should():
    outcome = Outcome()
    for lines in (shuffled(path, 1) for path in FILES):
        outcome.add([*zip(issues_of(map(Observation.of, lines)), (line["label"] for line in lines), strict=True)])
    assert outcome.joined >= 0.8 * outcome.repeats
    assert outcome.wrong <= 0.015 * outcome.reports


def test_the_measures():
    assert Outcome().add([(1, "a"), (1, "a"), (2, "b"), (2, "c"), (3, "b")]) == Outcome(5, 2, 1, 1, 2)


@pytest.mark.parametrize(
    ("description", "title"),
    [
        ("  The cache is stale\nand more", "The cache is stale"),
        (python_trace("app.Refused: no seats"), "app.Refused: no seats"),
        (python_trace("KeyError: 'a'", depth=500), "KeyError: 'a'"),
        (python_trace("KeyError: 'a'\n\nDuring handling:\n\n") + python_trace("OSError: b"), "OSError: b"),
        (f"Export crashed:\n```python\n{python_trace('OSError: full')}\n```", "Export crashed: OSError: full"),
        (python_trace("OSError: full").replace("\n", "\r\n"), "OSError: full"),
        ("TypeError: x is undefined\n    at a (/a.js:1:2)", "TypeError: x is undefined"),
        ("\x1b[31mTimeoutError\x1b[0m: no page", "TimeoutError: no page"),
        (json.dumps({"error": {"code": 7, "message": "no such row"}}, indent=2), "no such row"),
        ('LookupKeys failed:\n{\n  "detail": "gone"\n}', "LookupKeys failed: gone"),
        ('{\n  "total": null\n}', '{ "total": null }'),
        ('Got {"total": null} for it\nand more', 'Got {"total": null} for it'),
    ],
    ids=range(12),
)
def test_a_title_names_the_error(description, title):
    assert title_of(description) == title


def test_the_most_typical_summary_is_nearest_to_the_others():
    assert most_typical(["Odd result", "Price is missing", "Quote price is missing", "Quote is missing"]) == (
        "Quote price is missing"
    )
    assert most_typical(["One thing", "Another"]) == "One thing"


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=12),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=8), inner, max_size=3),
    max_leaves=8,
)
PIECES = [*"\"'`=:./\\*\n -_@1aZİ价{«»", "user ", "404 ", "for ", "  at ", 'File "a", line 1', "Error"]
TEXT = st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8")).map("".join)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(TEXT, st.text(max_size=4), JSON, JSON)
def test_any_report_can_be_read_and_joins_its_own_copy(text, ticker, observed, expected):
    values = {"observed_value": observed, "expected_value": expected, "context": {"a": observed}}
    each = report(text, ticker=ticker, **values, **problem(text, ticker))
    assert issues_of([each, each]) == [0, 0]
    assert all(0 <= term < 2**31 and 0 < weight < 2**15 for term, weight in terms_of(each).items())
    assert bool(title_of(text)) == bool(text.strip())


def test_the_rules_do_not_change_without_their_version():
    """Stored patterns are only read again when the version rises. Raise it, then record the new digest."""
    reports = [report(**each) for case in CASES for each in case["reports"]]
    reports += map(Observation.of, read_lines(FILES[0]))
    read = [
        (fingerprint.key, lookup_keys_of(fingerprint.features()), sorted(fingerprint.features().summary))
        for fingerprint in map(fingerprint_of, reports)
    ]
    assert (RULES_VERSION, digest(read, [terms_of(each) for each in reports])) == (2, 6195701377099494792)
