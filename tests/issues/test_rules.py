import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.grouping_rules import placements
from domain.issues.grouping import RULES_VERSION
from domain.issues.grouping.assignment import Assigner
from domain.issues.grouping.features import Lookup, digest, shape_of
from domain.issues.grouping.similarity import terms_of
from tests.issues.in_memory import issues_of, report
from tests.issues.samples import FIELDS, MID_SYNC, PROSE, SEED_FIELDS

PARAGRAPHS = (Path(__file__).parent / "machine_messages.txt").read_text().strip().split("\n\n")[1:]
MACHINE = [paragraph.splitlines() for paragraph in PARAGRAPHS]


def misplaced(problems, **fields):
    """Return the groups of messages that are not exactly one problem."""
    texts = [text for problem in problems for text in problem]
    grouped = {}
    for text, issue in zip(texts, issues_of([report(text, **fields) for text in texts]), strict=True):
        grouped.setdefault(issue, []).append(text)
    return [group for group in grouped.values() if group not in problems]


@pytest.mark.parametrize("tool", [None, "run"])
def test_machine_messages_group_by_template(tool):
    assert misplaced(MACHINE, tool_name=tool) == []


@pytest.mark.parametrize("tool", PROSE)
def test_prose_groups_by_what_it_says(tool):
    assert misplaced(PROSE[tool], tool_name=tool) == []


@pytest.mark.parametrize("expected", [None, {"units": 7470, "net_return_pct": 7.4}])
def test_rewordings_with_the_same_observed_fields_are_one_issue(expected):
    shuffler = random.Random(1)
    for _ in range(30):
        texts = [MID_SYNC[0], *shuffler.sample(MID_SYNC[1:], 10)]
        assert set(issues_of([report(text, expected_value=expected, **SEED_FIELDS) for text in texts])) == {0}, texts


@pytest.mark.parametrize("expected", [None, {"units": 7470, "net_return_pct": 7.4}])
def test_rewordings_that_name_different_observed_fields_are_one_issue(expected):
    texts = [MID_SYNC[0], *(f"GNP {thing} is wrong after sync" for thing in ("units", "net_return_pct", "holding"))]
    assert set(issues_of([report(text, expected_value=expected, **SEED_FIELDS) for text in texts])) == {0}


def test_a_pattern_is_compared_with_few_of_those_that_only_share_words_with_it():
    assigner = Assigner([])
    assigner.post({1: [1], **{key: [7, *range(10 * key, 10 * key + 5)] for key in range(2, 8)}})
    assert assigner.shortlist(Lookup([1], [*range(2, 8)])) == {1, 7, *range(70, 75)}


@pytest.mark.parametrize("tool", [None, "get_quote"])
@pytest.mark.parametrize(
    "observed",
    [
        lambda field: None,
        lambda field: "null",
        lambda field: {field: None},
        lambda field: {"field": field, "value": None},
        lambda field: {"symbol": "IBM", "currency": "USD", "exchange": "NYSE", field: None},
        lambda field: {"currency": "USD", "exchange": "NYSE"},
        lambda field: dict.fromkeys(FIELDS),
        lambda field: {"error": "field unavailable"},
    ],
)
@pytest.mark.parametrize(
    "sentence",
    [
        "get_quote returned null for {}",
        "{} is null",
        "I asked for a quote this morning. Everything looked normal. But get_quote returned null for {}, sadly.",
    ],
)
def test_one_sentence_about_eight_fields_is_eight_issues(tool, observed, sentence):
    reports = [report(sentence.format(field), tool_name=tool, observed_value=observed(field)) for field in FIELDS]
    assert issues_of(reports * 2) == [*range(8)] * 2


@pytest.mark.parametrize("tool", [None, "run"])
def test_a_long_stack_trace_is_known_by_its_start_and_its_end(tool):
    def trace(folder, cause):
        frames = "".join(
            f'  File "/{folder}/m.py", line {n}, in step_{chr(97 + n % 26)}\n    go()\n' for n in range(200)
        )
        return report(f"Traceback (most recent call last):\n{frames}{cause}", tool_name=tool)

    traces = [trace("a", "KeyError: 'price'"), trace("srv/app/v2", "KeyError: 'price'"), trace("a", "KeyError: 'beta'")]
    assert issues_of(traces) == [0, 0, 1]


def test_a_name_joins_a_template_that_has_a_variable_in_its_place():
    labelled = report("IBM price is stale", ticker="IBM")
    assert issues_of([labelled, "BHP price is stale", "GNP price is stale", "closing price is stale"]) == [0, 0, 0, 1]
    assert issues_of([report("IBM is null", ticker="IBM"), "EPS is null"]) == [0, 1]


def test_written_up_bugs_differ_by_what_their_titles_refer_to():
    form = "Steps to reproduce: see the log. Expected result: the run is green. Actual result: the output is empty."
    titles = ["Flaky tests/cart.js", "Flaky tests/login.js", "Crash since 2.1.0", "Crash since 3.0.4", "Tabs flicker"]
    assert issues_of([f"{title}\n{form}" for title in titles] * 2) == [*range(5)] * 2
    assert issues_of([f"Cannot load /app/{name}.js\n    at load (/app/main.js:1:2)" for name in "ab"]) == [0, 0]


def test_tasks_differ_by_what_they_ask_for():
    assert issues_of(["Upgrade the parser to 2.1.0", "Upgrade the parser to 2.2.0"]) == [0, 1]
    assert issues_of([f"Update the year to {year}\nThe footer has the last one." for year in (2025, 2026)]) == [0, 1]
    assert issues_of(["Update of row 5 failed", "Update of row 6 failed"]) == [0, 0]


def test_different_tools_are_different_issues():
    assert issues_of([report("It timed out", tool_name=tool) for tool in ("a", "b", None, "a")]) == [0, 1, 2, 0]


def test_the_same_words_in_another_category_are_the_same_issue():
    assert issues_of([report("price is null", category=category) for category in ("missing_data", "tool_error")]) == [
        0,
        0,
    ]


def test_a_reports_own_values_are_variables():
    owners = [("IT", "Growth", "prod"), ("all", "My Super Fund", "staging"), ("SEMI.AU", "smsf", "blue green")]
    reports = [
        report(
            f"{ticker.upper()} holding under {portfolio} drifts on {env}",
            ticker=ticker,
            portfolio_name=portfolio,
            context={"deploy": {"env": env}},
        )
        for ticker, portfolio, env in owners
    ]
    assert issues_of(reports) == [0, 0, 0]
    assert issues_of([each.description for each in reports]) == [0, 1, 2]


def test_observed_values_tell_vague_reports_apart():
    observed = [
        {"price": None, "volume": 3},
        {"price": 4, "volume": None},
        {"IBM": {"price": None, "volume": 9}},
        {"error": "upstream timed out after 30s"},
        {"error": "invalid API key"},
        '{"error": "upstream timed out after 12s"}',
    ]
    reports = [report("Something is off", tool_name="get_quote", observed_value=value) for value in observed]
    assert issues_of(reports) == [0, 1, 0, 2, 3, 2]


def test_a_whole_response_is_no_evidence_of_one_fault():
    response = dict.fromkeys(["price", "volume", "currency", "exchange", "sector", "beta"], 1)
    texts = ["The price is a hundred times too high", "Sector says Mining for a bank", "Docs never explain the units"]
    assert issues_of([report(text, tool_name="get_quote", observed_value=response) for text in texts]) == [0, 1, 2]


def test_each_placement_names_its_rule():
    reports = [
        report("price is null", tool_name="t"),
        report("Price is null!", tool_name="t"),
        report("The price came back empty", tool_name="t"),
        report("It broke", tool_name="t", observed_value={"error": "pool exhausted"}),
        report("Could not get a quote", tool_name="t", observed_value={"error": "Pool exhausted."}),
        *(report(text, **SEED_FIELDS) for text in MID_SYNC[:2]),
    ]
    rules = [placed.rule for placed in placements(reports)]
    assert rules == ["first", "same_template", "same_symptom", "first", "same_error", "first", "same_fields"]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=12),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=8), inner, max_size=3),
    max_leaves=8,
)
TEXT = st.lists(
    st.sampled_from([*"\"'`=:./\\*\n -_@1aZİ价", "user ", "null ", "for ", "out "]) | st.characters(codec="utf-8")
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(TEXT.map("".join), st.text(max_size=4), JSON, JSON)
def test_any_report_can_be_read_and_joins_its_own_copy(text, ticker, observed, expected):
    each = report(text, ticker=ticker, observed_value=observed, expected_value=expected, context={"a": observed})
    assert issues_of([each, each]) == [0, 0]
    assert all(0 <= term < 2**31 and 0 < weight < 2**15 for term, weight in terms_of(each).items())


def test_the_rules_do_not_change_without_their_version():
    """Stored patterns are only read again when the version rises. Raise it, then record the new digest."""
    reports = [report(text) for problem in MACHINE for text in problem]
    reports += [
        report(text, tool_name=tool) for tool, problems in PROSE.items() for texts in problems for text in texts
    ]
    reports += [report(text, **SEED_FIELDS) for text in MID_SYNC]
    read = [(shape.key, sorted(shape.reading().lookup().keys)) for shape in map(shape_of, reports)]
    assert (RULES_VERSION, digest(read, [terms_of(each) for each in reports])) == (1, -8842036915730529096)
