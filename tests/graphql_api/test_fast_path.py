"""The executor's fast path gives the same results and errors as graphql-core's standard executor."""

import asyncio
import re
from datetime import UTC
from inspect import isawaitable
from types import SimpleNamespace

from graphql import get_named_type, is_leaf_type, parse, validate
from graphql.execution import Executor
from hypothesis import given, settings
from hypothesis import strategies as st

from domain.common.jsontext import dumps
from domain.feedback.events import EventKind
from domain.feedback.models import Category, Severity, Status
from schema.common.internals import core_schema, strawberry_field
from schema.engine.documents import Document
from schema.engine.executor import FastPathExecutor
from schema.root import SCHEMA

GRAPHQL = core_schema(SCHEMA)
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
def selections(draw, type_name, fragments_left=2):
    parts = []
    for name in draw(st.lists(st.sampled_from([*leaves(type_name), "__typename"]), min_size=1, max_size=8)):
        alias = draw(st.sampled_from(["", "", f"{name.strip('_')}Again: "]))
        parts.append(alias + name + draw(st.sampled_from(["", "", " @skip(if: $flag)", " @include(if: $flag)"])))
    for name in NESTED[type_name]:
        if draw(st.integers(0, 3)) < 3:
            inner = get_named_type(GRAPHQL.get_type(type_name).fields[name].type).name
            parts.append(f"{name} {draw(selections(inner, 1))}")
    if fragments_left and draw(st.booleans()):
        parts.append(f"... on {type_name} {draw(selections(type_name, fragments_left - 1))}")
    return f"{{ {' '.join(draw(st.permutations(parts)))} }}"


async def result_of(executor_class, document, event, history, flag, **options):
    async def load(_fetch, _key):
        return history

    executor = executor_class.build(GRAPHQL, document, event, SimpleNamespace(load=load), {"flag": flag}, **options)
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
        short = result_of(FastPathExecutor, document.tree, event, history, flag, plans=document.plans)
        assert asyncio.run(short) == asyncio.run(result_of(Executor, document.tree, event, history, flag))
