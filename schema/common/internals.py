"""Access to what Strawberry and graphql-core offer no public API for. tests/graphql_api/test_internals.py pins each."""

import re
from collections.abc import Sequence
from typing import Any

import strawberry
from graphql import (
    FieldNode,
    GraphQLError,
    GraphQLField,
    GraphQLObjectType,
    GraphQLResolveInfo,
    GraphQLSchema,
    assert_object_type,
    get_named_type,
)
from graphql.execution.collect_fields import FieldDetails, FragmentDetails, collect_subfields
from strawberry.schema.schema_converter import GraphQLCoreConverter
from strawberry.types.field import StrawberryField

# graphql-core names the invalid input only in its messages. The most specific pattern comes first.
_FIELD_PATTERNS = (
    re.compile(r"^[^{]*? to include (?:required|unknown) field '(\w{1,100})'"),
    re.compile(r"^Variable '\$\w+' has invalid value at \S*\.(\w+)(?:\[\d+\])*:"),
    re.compile(r"^Argument '(?:[\w.]+\()?(\w+)(?::\))?'"),
)


def core_schema(schema: strawberry.Schema) -> GraphQLSchema:
    return schema._schema


def selected_field_names(info: strawberry.Info[Any, Any], *path: str) -> set[str]:
    """Return the fields selected below this one, or below `path` in it. The public `selected_fields` copies it all."""
    raw = info._raw_info
    parent = assert_object_type(get_named_type(raw.return_type))
    nodes = _subfields(raw, parent, raw.field_nodes)
    for name in path:
        parent = assert_object_type(get_named_type(parent.fields[name].type))
        nodes = _subfields(raw, parent, [node for node in nodes if node.name.value == name])
    return {node.name.value for node in nodes}


def _subfields(raw: GraphQLResolveInfo[Any], parent: GraphQLObjectType, nodes: Sequence[FieldNode]) -> list[FieldNode]:
    selections = [each for node in nodes if node.selection_set for each in node.selection_set.selections]
    plain = [each for each in selections if isinstance(each, FieldNode) and not each.directives]
    # With no fragments or directives, skip the library's collection, which is several times slower.
    if len(plain) == len(selections):
        return plain
    fields = [FieldDetails(node, None, None) for node in nodes]
    fragments = {name: FragmentDetails(definition) for name, definition in raw.fragments.items()}
    collected = collect_subfields(raw.schema, fragments, raw.variable_values, raw.operation, parent, fields, False)
    return [details.node for group in collected.grouped_field_set.values() for details in group]


def strawberry_field(field: GraphQLField) -> StrawberryField | None:
    return field.extensions.get(GraphQLCoreConverter.DEFINITION_BACKREF)


def is_parser_limit(error: GraphQLError) -> bool:
    """Tell a size or nesting limit from a syntax error. The parser raises the same class for both."""
    return error.message.endswith("Parsing aborted.")


def field_in_message(message: str) -> str | None:
    return next((match[1] for pattern in _FIELD_PATTERNS if (match := pattern.search(message))), None)


def variable_in_message(message: str) -> str | None:
    return match[1] if (match := re.match(r"Variable '\$(\w+)'", message)) else None


def enum_in_message(message: str) -> str | None:
    match = re.search(r"does not exist in '(\w+)' enum\.|Enum '(\w+)' cannot represent", message)
    return (match[1] or match[2]) if match else None
