"""Custom scalars. They pass input through unparsed, so that the domain validates it as for REST and MCP."""

from datetime import datetime
from decimal import Decimal
from typing import Any, NewType

import strawberry
from graphql import (
    FloatValueNode,
    IntValueNode,
    ListValueNode,
    ObjectValueNode,
    Undefined,
    ValueNode,
    value_from_ast_untyped,
)
from strawberry.types.scalar import ScalarDefinition

from domain.common.jsontext import parse_number

JSON = NewType("JSON", object)
BigInt = NewType("BigInt", int)

_MAX_SAFE_INTEGER = 2**53 - 1


def _json_literal(node: ValueNode, variables: dict[str, Any] | None = None) -> object:
    """Convert a literal to a Python value without rounding numbers, which graphql-core would do."""
    if isinstance(node, IntValueNode | FloatValueNode):
        return parse_number(node.value)
    if isinstance(node, ListValueNode):
        return [_json_literal(item, variables) for item in node.values]
    if isinstance(node, ObjectValueNode):
        return {member.name.value: _json_literal(member.value, variables) for member in node.fields}
    value = value_from_ast_untyped(node, variables)
    return None if value is Undefined else value


def _check_time(value: object) -> object:
    if isinstance(value, bool) or not isinstance(value, str | int | float | Decimal):
        raise ValueError("must be an ISO 8601 time or date, or Unix seconds or milliseconds")
    return value


def _check_big_integer(value: object) -> object:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError("must be a whole number, or its digits as a string")
    return value


def _big_integer_literal(node: ValueNode, variables: dict[str, Any] | None = None) -> object:
    return _check_big_integer(_json_literal(node, variables))


def _serialize_big_integer(number: int) -> int | str:
    return number if abs(number) <= _MAX_SAFE_INTEGER else str(number)


# JSON and DateTime need no serializer: `jsontext.dumps` writes times and exact numbers.
SCALARS: dict[object, ScalarDefinition] = {
    JSON: strawberry.scalar(
        name="JSON",
        description="Any JSON value. Numbers keep their exact value, however large.",
        parse_value=lambda value: value,
        parse_literal=_json_literal,
    ),
    BigInt: strawberry.scalar(
        name="BigInt",
        description="A whole number of any size. From 2^53 on it is given out as a string; input may be either.",
        serialize=_serialize_big_integer,
        parse_value=_check_big_integer,
        parse_literal=_big_integer_literal,
    ),
    datetime: strawberry.scalar(
        name="DateTime",
        description=(
            "A moment, given out as ISO 8601 in UTC. Input may also have an offset or no zone (UTC), be a date alone, "
            "or be Unix seconds or milliseconds."
        ),
        parse_value=_check_time,
    ),
}
