"""Tests of the grouping rules and of titles, with no database."""

import json
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import astuple

from benchmarks.grouping_fit import SAMPLES, Outcome, examples, fit, measure, read_lines, shuffled
from domain.issues.grouping import RULES_VERSION
from domain.issues.grouping.features import Observation, digest, fingerprint_of
from domain.issues.grouping.score import WEIGHTS
from domain.issues.grouping.similarity import terms_of
from domain.issues.titles import most_typical, title_of
from tests.issues.in_memory import issues_of, placements, report
from tests.issues.samples import BRIDGED, NO_PRICE, problem

CASES = read_lines(Path(__file__).parent / "grouping.jsonl")
FILES = [path for folder in SAMPLES for path in sorted(folder.glob("*.jsonl"))]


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
        ("Login failed for user {}", "ann|'bo'|c.lee@example.org"),
        ("City {} not found", "'Oslo'|\"New York\"|„Köln“|「東京」|«Нижний Новгород»"),
        ("No recipe for {} today", "'thai green curry'|\"O'Neill's stew\"|'a, b (c)'|“pad thai”|'pad-thai'"),
        ("Nothing matches the query {}", "'laptop'|'usb cable'|'TV'"),
        ("Cannot rename {}: busy", "'/a b/c.md'|'/d'|\"C:\\My Files\\e\"|'notes.md'"),
        ("GET {} timed out", "https://a.test/x_(y)?z=[1,2];q|https://a.test/O'Brien|(https://b.test)"),
        ("Card {} declined", "[card:abcdefgh]|[card:k3mzq7ab]|'[email:zzzzzzzz]'|/u/[phone:abcdefgh]/x|4242"),
        ("{} Input should be a number", "items.0.price|items.17.price"),
        ("data/items/{}/price must be number", "0|17"),
        ("ENOENT: open '{}'", "{path}|/srv/docs/{path}|C:\\docs\\{path}"),
        ("Rows read: {}", "17|480|1,404"),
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
        *((text, "404|499|503|524") for text in ("GET https://a.test/x {}", "Sin respuesta ({})", "请求 -> {}")),
        ('"GET /a HTTP/1.1" status: {} len: 176', "200|404|500"),
        ("{}: 404", "GET https://a.test/x|POST https://a.test/x"),
        ("https://a.test/x:{}", " timed out| refused"),
        ("The tool answered '{}'", "rate limit exceeded|no such account"),
        ("Cannot read properties of undefined (reading '{}')", "id|unitPrice"),
        ("'{}' is a required property", "path|content"),
        ("There is no ref '{}'", "{branch}|{base}|{edits[].old}|{*}"),
        ("{}\n  Input should be a number", "items.0.price|items.0.tax.vat|order.ship.zip"),
        ('{"instancePath": "{}", "message": "must be string"}', "/address/city|/payment/method"),
        ("The row has no {}", "`adj close`|`open interest`|'--dry-run'|'--force'"),
        ("is_active is {}", "true|false"),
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


LAST_DAY = [
    "Readings for an inclusive date range stop one day early: the final day is missing from the results.",
    "The final day of the date range is missing, although the range is inclusive. Results stop early.",
]


def test_near_certain_descriptions_join_without_the_problem_fields():
    for tool in ("get_readings", None):
        assert [to.rule for to in placements([report(text, tool_name=tool) for text in LAST_DAY])][1] == "same_words"


@pytest.mark.parametrize(
    "pair",
    [
        [f"The daily history has a null {field} for every trading session since March" for field in ("close", "vat")],
        [f"The daily history has a null {field} for every trading session" for field in ("close", "adjusted close")],
        ["The price is stale", "Stale price again"],
        [report(text, tool_name=tool) for text, tool in zip(LAST_DAY, "ab", strict=True)],
        [report(text, tool_name="a", failure_kind="error") for text in LAST_DAY],
        [report(text, tool_name="a", context={"automatic": True}) for text in LAST_DAY],
        [report(LAST_DAY[0], tool_name="a", observed_value={field: None}) for field in ("kwh", "cost")],
    ],
    ids=["one word", "a qualifier", "too short", "tools", "failures", "an older client's failures", "evidence"],
)
def test_alike_descriptions_that_may_be_different_faults_do_not_join(pair):
    assert issues_of([report(each, tool_name="a") if isinstance(each, str) else each for each in pair]) == [0, 1]


def test_a_report_that_fits_two_issues_merges_them_unless_their_tools_differ():
    reports = [report(text, **fields) for text, fields in BRIDGED]
    assert (issues_of(reports[:2]), issues_of(reports)) == ([0, 1], [0, 0, 0])
    assert (
        len(
            set(
                issues_of([each._replace(tool_name=tool) for each, tool in zip(reports, ("a", "b", None), strict=True)])
            )
        )
        == 2
    )


def crash(error="KeyError: 'a'", *functions, file="/srv/app.py", line=1, **fields):
    stack = [{"file": "/lib/sdk.py", "function": f"run_{line}", "line": line, "in_app": False}]
    stack += [{"file": file, "function": name, "line": line, "in_app": True} for name in functions]
    return report(f"buy failed: {error}", **{"tool_name": "buy", "failure_kind": "crash", "stack": stack, **fields})


def test_a_crash_is_known_by_its_exception_type_and_its_own_frames():
    same = [
        crash("KeyError: 'a'", "buy", "total"),
        crash("KeyError: 'other words'", "buy", "total", line=90, file="C:\\Users\\ann\\app.py"),
        crash("'a'", "buy", "total", "total", context={"exception_type": "KeyError"}),
    ]
    others = [
        crash("KeyError: 'a'", "buy", "tax"),
        crash("Refused: 'a'", "buy", "total"),
        crash("Gone", "buy", "total"),
    ]
    assert issues_of(same + others) == [0, 0, 0, 1, 2, 3]
    assert placements(same)[1].rule == "same_stack"
    assert issues_of([crash("TypeError: x", "f", file=f"chunk-{hash}.js") for hash in ("B7QXK2LM", "ZZA4PQRS")]) == [
        0,
        0,
    ]


def test_a_failure_with_no_frames_of_a_crash_is_known_by_its_text():
    assert issues_of([crash("KeyError: 'a'"), crash("KeyError: 'a'", line=2), crash("KeyError: 'b'")]) == [0, 0, 1]
    assert issues_of([crash(f"Error: {text}", "buy", failure_kind="error") for text in ("sold out", "closed")]) == [
        0,
        1,
    ]


def test_a_crash_joins_the_issue_that_it_had_before_the_client_sent_stacks():
    earlier = crash(failure_kind=None, stack=None)
    assert issues_of([earlier, crash("KeyError: 'a'", "buy"), crash("KeyError: 'a'", "tax")]) == [0, 0, 1]


def test_mistakes_of_one_kind_are_one_issue_apart_from_faults():
    def failure(kind, **fields):
        return report("checkout failed: There is no ref '{branch}'", tool_name="checkout", failure_kind=kind, **fields)

    told = report("checkout keeps saying that there is no such branch or ref", tool_name="checkout")
    with_arguments = failure("rejected_input", context={"arguments": {"branch": "ref"}})
    reports = [told, failure("rejected_input"), with_arguments, failure("error"), failure(None)]
    assert issues_of(reports) == [0, 1, 1, 2, 2]
    _, mistake, _, fault, _ = placements(reports)
    assert not mistake.suggestions
    assert mistake.pattern.issue_id not in fault.suggestions
    assert not terms_of(reports[1]).keys() & terms_of(reports[3]).keys()


def test_descriptions_alone_suggest_the_near_issue():
    texts = ["Login page hangs", "Special dividends are absent from totals", "The totals omit special dividends"]
    _, near, last = placements(texts)
    assert list(last.suggestions) == [near.pattern.issue_id]


def test_the_weights_are_those_that_the_script_fits():
    assert fit([example for path in FILES for example in examples(path)]) == WEIGHTS


@pytest.mark.parametrize(("sample", "share", "joined"), [(0, 1.0, 0.86), (0, 0.5, 0.45), (1, 1.0, 0.86), (1, 0.5, 0.2)])
def test_the_samples_group_as_well_as_they_should(sample, share, joined):
    outcome = Outcome()
    for path, seed in product(sorted(SAMPLES[sample].glob("*.jsonl")), range(3)):
        measure(outcome, shuffled(path, seed, share))
    assert outcome.joined >= joined * outcome.repeats
    assert outcome.wrong <= 0.02 * outcome.reports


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
        (json.dumps([{"loc": ["body", "items", 0], "msg": "Not a list"}], indent=1), "body.items.0: Not a list"),
        ("2 validation errors for A\nsku\n  Required [type=missing]\nqty", "2 validation errors for A: sku: Required"),
        ("Sync failed:\nThe token has expired\nTry again", "Sync failed: The token has expired"),
        (f"GET https://a.test/{'x' * 200}: 503", f"GET https://a.test/{'x' * 25}…: 503"),
        (f"No page {'on and ' * 40}off: gone", f"No page {'on and ' * 17}on…: gone"),
    ],
    ids=range(17),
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
    read = []
    for fingerprint in map(fingerprint_of, reports):
        features = fingerprint.features()
        values = [sorted(each) if isinstance(each, frozenset) else each for each in astuple(features)]
        read.append((fingerprint.key, fingerprint.lookup_keys(features).keys, values))
    assert (RULES_VERSION, digest(read, [terms_of(each) for each in reports])) == (3, -6896469194884230372)
