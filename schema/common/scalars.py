"""The scalars. They hand input on as it came, so that the domain's rules decide, as they do at every door."""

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

_MOST_EXACT_IN_JAVASCRIPT = 2**53 - 1


def _json_literal(node: ValueNode, variables: dict[str, Any] | None = None) -> object:
    """Unlike graphql-core's own reading, this rounds no number."""
    if isinstance(node, IntValueNode | FloatValueNode):
        return parse_number(node.value)
    if isinstance(node, ListValueNode):
        return [_json_literal(item, variables) for item in node.values]
    if isinstance(node, ObjectValueNode):
        return {member.name.value: _json_literal(member.value, variables) for member in node.fields}
    value = value_from_ast_untyped(node, variables)
    return None if value is Undefined else value


def _time_as_sent(value: object) -> object:
    if isinstance(value, bool) or not isinstance(value, str | int | float | Decimal):
        raise ValueError("must be an ISO 8601 time or date, or Unix seconds or milliseconds")
    return value


def _big_integer_as_sent(value: object) -> object:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError("must be a whole number, or its digits as a string")
    return value


def _big_integer_literal(node: ValueNode, variables: dict[str, Any] | None = None) -> object:
    return _big_integer_as_sent(_json_literal(node, variables))


def _big_integer_out(number: int) -> int | str:
    return number if abs(number) <= _MOST_EXACT_IN_JAVASCRIPT else str(number)


# JSON and times go out untouched as well: `jsontext.dumps` writes times and exact numbers.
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
        serialize=_big_integer_out,
        parse_value=_big_integer_as_sent,
        parse_literal=_big_integer_literal,
    ),
    datetime: strawberry.scalar(
        name="DateTime",
        description=(
            "A moment, given out as ISO 8601 in UTC. Input may also have an offset or no zone (UTC), be a date alone, "
            "or be Unix seconds or milliseconds."
        ),
        parse_value=_time_as_sent,
    ),
}
