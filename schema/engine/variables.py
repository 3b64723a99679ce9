"""A faster coercion of valid variables. It visits only the fields that were sent, whereas graphql-core visits all."""

from collections.abc import Callable
from functools import cache
from typing import Any

from graphql import (
    GraphQLInputObjectType,
    GraphQLList,
    GraphQLNonNull,
    Undefined,
    get_nullable_type,
    is_leaf_type,
)

from schema.common.internals import default_value


def coerce(value: Any, kind: Any) -> Any:
    """Raise for anything invalid or unusual, which graphql-core must then coerce or explain."""
    if isinstance(kind, GraphQLNonNull):
        if value is None:
            raise ValueError
        kind = kind.of_type
    elif value is None:
        return None
    if isinstance(kind, GraphQLList):
        return [coerce(item, kind.of_type) for item in (value if isinstance(value, list) else [value])]
    if not isinstance(kind, GraphQLInputObjectType):
        return kind.coerce_input_value(value)
    if kind.is_one_of or not _never_absent(kind) <= value.keys():
        raise ValueError
    leaves = _leaf_coercers(kind)
    return {
        name: leaves[name](item) if item is not None and name in leaves else coerce(item, kind.fields[name].type)
        for name, item in value.items()
    }


@cache
def _leaf_coercers(kind: GraphQLInputObjectType) -> dict[str, Callable[[Any], Any]]:
    types = {name: get_nullable_type(field.type) for name, field in kind.fields.items()}
    return {name: each.coerce_input_value for name, each in types.items() if is_leaf_type(each)}


@cache
def _never_absent(kind: GraphQLInputObjectType) -> set[str]:
    """Return the names of the fields that are required or have a default."""
    return {
        name
        for name, field in kind.fields.items()
        if isinstance(field.type, GraphQLNonNull) or default_value(field) is not Undefined
    }
