"""Plans, coerced variables and JSON from Postgres give what stock execution gives, errors included."""

import asyncio
import json
import re
from contextlib import suppress
from datetime import UTC
from decimal import Decimal
from inspect import isawaitable
from types import SimpleNamespace

import pytest
from graphql import (
    GraphQLError,
    get_argument_values,
    get_named_type,
    is_input_object_type,
    is_leaf_type,
    parse,
    validate,
)
from graphql.execution import Executor
from graphql.execution.get_variable_signature import get_variable_signature
from hypothesis import given, settings
from hypothesis import strategies as st

from domain.common.jsontext import dumps
from domain.feedback.events import EventKind
from domain.feedback.filters import EVERYTHING
from domain.feedback.models import Category, Severity, Status, Symptom
from domain.feedback.projection import WHOLE
from domain.transfer.feedback_rows import ExportFormat
from resolvers.feedback.transfer import export_feedback
from schema.common.context import FieldContext
from schema.common.internals import DirectResolvers, core_schema, strawberry_field
from schema.engine.documents import Document
from schema.engine.executor import FastPathExecutor
from schema.engine.shortcut import Shortcut
from schema.feedback.selection import PagePlan
from schema.root import SCHEMA

GRAPHQL = core_schema(SCHEMA)
RESOLVERS = DirectResolvers(GRAPHQL)
GOOD = {
    "String": st.text(max_size=3),
    "ID": st.uuids(),
    "DateTime": st.datetimes(timezones=st.just(UTC)),
    "JSON": st.sampled_from([0, False, "", [], {"a": [2**70, None]}]),
    **{choices.__name__: st.sampled_from(choices) for choices in (Category, Severity, Status, EventKind)},
}
ODD = st.sampled_from([None, None, 7, 1.5, True, "new", "unheard of", ["x"], {"x": 1}])
# The fields under which the test can supply the values itself.
NESTED = {"FeedbackEvent": {"feedback"}, "Feedback": {"history"}, "StatusChange": set()}


def leaves(type_name):
    return {
        name: field
        for name, field in GRAPHQL.get_type(type_name).fields.items()
        if is_leaf_type(get_named_type(field.type))
    }


@st.composite
def sources(draw, type_name):
    values = {}
    for field in leaves(type_name).values():
        good = GOOD.get(get_named_type(field.type).name, st.none())
        roll = draw(st.integers(0, 30))
        if roll != 30:
            value = draw(ODD if roll > 27 else good)
            values[strawberry_field(field).python_name] = [value] if "[" in str(field.type) else value
    if type_name == "FeedbackEvent":
        values["feedback"] = draw(sources("Feedback"))
    return SimpleNamespace(**values)


@st.composite
def selections(draw, type_name, fragments_left=2, nested=NESTED):
    parts = []
    for name in draw(st.lists(st.sampled_from([*leaves(type_name), "__typename"]), min_size=1, max_size=8)):
        alias = draw(st.sampled_from(["", "", f"{name.strip('_')}Again: "]))
        parts.append(alias + name + draw(st.sampled_from(["", "", " @skip(if: $flag)", " @include(if: $flag)"])))
    for name in nested[type_name]:
        if draw(st.integers(0, 3)) < 3:
            inner = get_named_type(GRAPHQL.get_type(type_name).fields[name].type).name
            parts.append(f"{name} {draw(selections(inner, 1, nested))}")
    if fragments_left and draw(st.booleans()):
        parts.append(f"... on {type_name} {draw(selections(type_name, fragments_left - 1, nested))}")
    return f"{{ {' '.join(draw(st.permutations(parts)))} }}"


async def result_of(executor_class, document, event, history, flag, plans):
    async def load(_fetch, _key):
        return history

    executor = executor_class.build(GRAPHQL, document, event, SimpleNamespace(load=load, plans=plans), {"flag": flag})
    result = executor.execute_operation()
    result = await result if isawaitable(result) else result
    await asyncio.gather(*executor.background_futures)
    # Compared as text, so that the order of fields matters.
    return dumps(result.formatted)


@settings(max_examples=100)
@given(
    selections("FeedbackEvent"),
    st.booleans(),
    st.lists(st.tuples(sources("FeedbackEvent"), st.booleans()), min_size=2, max_size=2),
    st.lists(sources("StatusChange"), max_size=2),
)
def test_the_fast_path_equals_standard_execution(selection, with_directives, executions, history):
    if not with_directives:
        selection = re.sub(r"@\w+\(.*?\)", "", selection)
    text = f"subscription($flag: Boolean!) {{ feedbackChanged {selection} }}"
    document = Document(GRAPHQL, text, parse(text), cost_needs_variables=False)
    assert all("never used" in error.message for error in validate(GRAPHQL, document.tree))
    for event, flag in executions:
        short = result_of(FastPathExecutor, document.tree, event, history, flag, document.plans_for({"flag": flag}))
        assert asyncio.run(short) == asyncio.run(result_of(Executor, document.tree, event, history, flag, None))


def inputs(kind):
    """Values for an input type, most of them valid."""
    named = get_named_type(kind)
    if is_input_object_type(named):
        names = st.lists(st.sampled_from(list(named.fields)), max_size=3)
        required = [name for name, field in named.fields.items() if str(field.type).endswith("!")]
        good = names.flatmap(
            lambda chosen: st.fixed_dictionaries({name: inputs(named.fields[name].type) for name in required + chosen})
        )
    else:
        good = st.sampled_from(list(getattr(named, "values", ["x", "", 1])))
    good |= st.lists(good, max_size=2) if "[" in str(kind) else st.nothing()
    return st.integers(0, 9).flatmap(lambda roll: ODD if roll == 9 else good)


@settings(max_examples=400)
@given(
    st.data(),
    st.sampled_from(
        [
            "query ($v: FeedbackFilter) { feedbackList(filter: $v, first: 3) { totalCount } }",
            "query ($v: Int = 5) { feedbackList(first: $v) { totalCount } }",
            "query ($v: Int) { usage(days: $v) { tool } }",
            "query ($v: Int!) { usage(days: $v) { tool } }",
            "query ($v: FeedbackSort) { feedbackList(sort: $v) { totalCount } }",
            "query ($v: Dimension = STATUS) { feedbackBreakdown(by: $v) { count } }",
            "mutation ($v: FeedbackInput!) { submitFeedback(input: $v) { id } }",
            "mutation ($v: [ID!]) { bulkUpdateFeedback(ids: $v, status: NEW) { updated } }",
        ]
    ),
)
def test_a_shortcut_has_the_arguments_that_graphql_core_gives_or_leaves_them_to_it(data, text):
    def executor_for(variables):
        return FastPathExecutor.build(GRAPHQL, parse(text), None, FieldContext(None), variables)

    first = {"FeedbackInput!": {"category": "OBSERVATION", "description": "x"}, "Int!": 1}
    declared = get_variable_signature(GRAPHQL, parse(text).definitions[0].variable_definitions[0]).type
    shortcut = Shortcut.of(executor_for({"v": first[str(declared)]} if str(declared) in first else {}), RESOLVERS)
    variables = data.draw(st.fixed_dictionaries({}, optional={"v": inputs(declared)}))
    field, stock = shortcut.info.parent_type.fields[shortcut.info.field_name], executor_for(variables)
    expected = None
    if not isinstance(stock, list):
        with suppress(GraphQLError):
            expected = get_argument_values(field, shortcut.info.field_nodes[0], stock.variable_values)
    assert shortcut.arguments(variables) == expected


@pytest.mark.parametrize(
    "query",
    [
        '{ issue(id: "none") { title } }',
        '{ feedbackList(after: "no cursor") { totalCount } }',
        "{ found: getAgentProfile(agentId: 987654321) { agentId } }",
        'mutation { updateIssue(id: "none", status: NEW) { id } }',
        "query ($n: Int = 2) { feedbackList(first: $n) { __typename nodes { ...Id } } } fragment Id on Feedback { id }",
    ],
)
def test_a_repeated_operation_takes_the_shortcut_to_the_same_answer(project, query):
    project.submit()
    unseen = f"{query} # {project.name}"
    first, second = (project.http.post("/graphql", json={"query": unseen}).json() for _ in range(2))
    assert "data" in first
    assert second == first


TEXT = 'a "quote", a \\, %s, \t\x01\x7f\u2028, é and 🦉'
NUMBERS = [2**70, -0.1, 1e-7, 1e300, Decimal("0.1234567890123456789012345"), 1.0]
TIMES = ["2024-02-29T00:00:00Z", "2024-01-01T10:00:00.000001+05:30", "2024-01-01T23:59:59.5Z", "0987-01-01T00:00:00Z"]
ONLY_COLUMNS = {"Feedback": set()}


@st.composite
def page_queries(draw):
    fields = draw(selections("Feedback", nested=draw(st.sampled_from([ONLY_COLUMNS] * 3 + [NESTED]))))
    if draw(st.booleans()):
        # A field under two keys is not left to Postgres, so make that rarer.
        fields = re.sub(r"\w+Again: ", "", fields)
    elif draw(st.booleans()):
        fields = f"{{ {draw(st.sampled_from(['members', 'f', 'select', 'k' * 63, 'k' * 64]))}: id }}"
    lists = ["nodes { ...Fields }", "again: nodes { ...Fields }", "edges { cursor node { ...Fields } }"]
    others = [
        *lists,
        "totalCount",
        "streamCursor",
        "pageInfo { hasNextPage startCursor endCursor }",
        "other: nodes { status }",
    ]
    parts = [draw(st.sampled_from(lists)), *draw(st.lists(st.sampled_from(others), max_size=2))]
    arguments = draw(
        st.sampled_from(["first: 9", "last: 2", "first: 0", "sort: SEVERITY_DESC", "filter: {minSeverity: MEDIUM}"])
    )
    page = f"feedbackList({arguments}) {{ {' '.join(parts)} }}"
    if draw(st.booleans()):
        # With one root field and no directive, its second run takes the shortcut.
        return re.sub(r"@\w+\(.*?\)", "", f"{{ {page} }} fragment Fields on Feedback {fields}")
    return f"query($flag: Boolean!) {{ __typename @skip(if: $flag) {page} }} fragment Fields on Feedback {fields}"


def in_order(body):
    """Decode JSON with exact numbers, so that the order of keys matters and their spelling does not."""
    return json.loads(body, object_pairs_hook=list, parse_float=Decimal)


@pytest.fixture
def varied_reports(project):
    texts = ("description", "ticker", "portfolio_name", "tool_name", "release", "problem_summary", "session_id")
    full = dict.fromkeys(texts, TEXT) | {"context": {TEXT: NUMBERS, "a": {"b": None}}, "expected_value": TEXT}
    reports = [{"description": "Bare"}, {"description": "Repaired \0", "observed_value": False}]
    for time, severity, symptom, value in zip(TIMES, [*Severity, "low"], Symptom, [NUMBERS, 0, [], {}], strict=False):
        varied = {"timestamp": time, "severity": severity, "problem_symptom": symptom, "observed_value": value}
        reports.append(full | varied)
    posted = [
        project.http.post("/api/feedback", content=dumps({"category": category, **report}))
        for category, report in zip(Category, reports, strict=False)
    ]
    ids = [project.grouped(each.json()["id"])["id"] for each in posted]
    assert project.http.patch(
        f"/api/feedback/{ids[2]}", json={"status": "dismissed", "resolution_notes": TEXT}
    ).is_success
    return ids


def test_pages_that_postgres_writes_equal_stock_execution(project, varied_reports, monkeypatch):
    # This changes only the stock execution, since the server is another process.
    monkeypatch.setattr("schema.feedback.read.page_plan", lambda _: PagePlan(WHOLE, True, True))

    @settings(max_examples=80)
    @given(page_queries())
    def check(ctx, loop, query):
        async def stock(variables):
            result = await SCHEMA.execute(query, variables, FieldContext(ctx))
            assert not result.errors
            return dumps({"data": result.data})

        for variables in ({"flag": True}, {"flag": False}):
            served = project.http.post("/graphql", json={"query": query, "variables": variables}).content
            assert in_order(served) == in_order(asyncio.run_coroutine_threadsafe(stock(variables), loop).result())

    project.run(lambda ctx: asyncio.to_thread(check, ctx, asyncio.get_running_loop()))


def test_listed_and_exported_reports_equal_those_read_singly(project, varied_reports):
    async def export(ctx):
        return b"".join([chunk async for chunk in export_feedback(ctx, EVERYTHING, ExportFormat.NDJSON)])

    single = [in_order(project.http.get(f"/api/feedback/{id}").content) for id in varied_reports]
    assert dict(in_order(project.http.get("/api/feedback?sort=created_at_asc").content))["items"] == single
    assert list(map(in_order, project.run(export).splitlines())) == single
    assert dict(single[2])["observed_value"] == [Decimal(str(number)) for number in NUMBERS]
    assert [dict(report)["observed_at"] is None for report in single] == [True] * 2 + [False] * 4
