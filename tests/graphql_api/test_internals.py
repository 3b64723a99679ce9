"""These fail if Strawberry or graphql-core changes an internal that the engine relies on."""

import gc
import re
import weakref
from types import SimpleNamespace

import pytest
import strawberry
from graphql import GraphQLError, graphql_sync, is_input_object_type, parse

from domain.common.errors import TooLarge
from schema.common import internals
from schema.common.context import FieldContext
from schema.common.models import InputObject
from schema.engine.documents import DocumentCache
from schema.engine.executor import FastPathExecutor
from schema.root import SCHEMA
from tests.support.servers import ROOT

GRAPHQL = internals.core_schema(SCHEMA)
LIST = "query($f: FeedbackFilter) { feedbackList(filter: $f) { totalCount } }"


def test_only_two_modules_import_private_parts():
    private = re.compile(r"^from (graphql\.|uvicorn\.protocols|strawberry\.(utils|http|schema\.schema_conv))", re.M)
    modules = [*(ROOT / "schema").rglob("*.py"), *(ROOT / "transport").rglob("*.py")]
    importers = {path.relative_to(ROOT).as_posix() for path in modules if private.search(path.read_text())}
    assert importers == {"schema/common/internals.py", "transport/protocol.py"}


def test_the_core_schema_selection_and_field_definition_are_reachable():
    @strawberry.type
    class Selection:
        names: list[str]
        skipped: int = 0

    @strawberry.type
    class Query:
        @strawberry.field(metadata={"cost": 7})
        def selection(self, info: strawberry.Info) -> Selection:
            return Selection(names=[f"{key}: {name}" for key, name in internals.selections(info)[0]])

    schema = internals.core_schema(strawberry.Schema(Query))
    query = """query($yes: Boolean! = true) { selection { ...Names skipped @skip(if: $yes) } }
        fragment Names on Selection { ... { alias: names } }"""
    result = graphql_sync(schema, query)
    assert result.data == {"selection": {"alias": ["alias: names"]}}
    assert internals.strawberry_field(schema.query_type.fields["selection"]).metadata == {"cost": 7}


def test_no_input_type_needs_strawberrys_conversion():
    """`DirectResolvers` passes input objects as dicts."""
    inputs = [name for name, kind in GRAPHQL.type_map.items() if is_input_object_type(kind)]
    assert inputs
    assert all(issubclass(SCHEMA.get_type_by_name(name).origin, InputObject) for name in inputs)


@pytest.mark.parametrize(
    ("text", "is_limit"), [("{" + " a" * 6000 + "}", True), ("{ a " * 1000 + "}" * 1000, True), ("{ a", False)]
)
def test_parser_limits_are_told_from_syntax_errors(text, is_limit):
    with pytest.raises(GraphQLError) as raised:
        parse(text, max_tokens=5000)
    assert internals.is_parser_limit(raised.value) == is_limit


@pytest.mark.parametrize(
    ("query", "value", "field", "variable", "enum"),
    [
        ("{ feedback { id } }", None, "id", None, None),
        ('mutation { submitFeedback(input: {description: "x"}) { id } }', None, "category", None, None),
        ("{ feedbackList(sort: OLD) { totalCount } }", None, None, None, "FeedbackSort"),
        (LIST, {"colour": "red"}, "colour", "f", None),
        (LIST, {"minSeverity": "urgent"}, "minSeverity", "f", "Severity"),
        (LIST, {"status": ["NEW", 3]}, "status", "f", "Status"),
    ],
)
def test_error_messages_name_the_invalid_input(query, value, field, variable, enum):
    message = graphql_sync(GRAPHQL, query, variable_values={"f": value}).errors[0].message
    assert internals.field_in_message(message) == field
    assert internals.variable_in_message(message) == variable
    assert internals.enum_in_message(message) == enum


def test_the_lowered_validation_budget_applies():
    """The library's default budget would allow this document."""
    with pytest.raises(TooLarge, match="repeats fields"):
        DocumentCache(GRAPHQL).get("{" + " __typename" * 300 + "}")


def test_a_subscriptions_executor_does_not_grow_with_its_events():
    executor = FastPathExecutor.build(
        GRAPHQL, parse("subscription { feedbackAdded { cursor } }"), None, FieldContext(None)
    )

    def size_after_events():
        # A null cursor is an error, which takes the standard path.
        for cursor in ("c", None):
            result = executor.build_per_event_executor(SimpleNamespace(cursor=cursor)).execute_operation()
            assert bool(result.errors) == (cursor is None)
        return sum(
            len(value)
            for value in (*vars(executor).values(), executor.context_value.plans)
            if isinstance(value, dict | list | set)
        )

    assert size_after_events() == size_after_events()


def test_a_released_executor_is_freed_without_a_collection():
    executor = FastPathExecutor.build(GRAPHQL, parse("{ __typename }"), context_value=FieldContext(None))
    assert executor.execute_operation().data == {"__typename": "Query"}
    reference = weakref.ref(executor)
    gc.disable()
    try:
        internals.release_executor(executor)
        del executor
        assert reference() is None
    finally:
        gc.enable()
