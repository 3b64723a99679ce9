"""Wrappers for Strawberry's declarations that make the description a required argument."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import strawberry
from strawberry.types import get_object_definition

# Query cost metadata: for a value that may be hundreds of kilobytes, and for a field that may scan a table.
LARGE_VALUE = {"cost": 20}
TABLE_SCAN = {"cost": 1000}


class InputObject(dict[str, Any]):
    """An input value as a dict of only the fields that were sent, ready for the domain's `parse`."""


Resolver = TypeVar("Resolver", bound=Callable[..., object])
InputType = TypeVar("InputType", bound=type[InputObject])


def input_type(description: str) -> Callable[[InputType], InputType]:
    def declare(cls: InputType) -> InputType:
        declared = strawberry.input(cls, description=description)
        get_object_definition(declared, strict=True).from_input = _to_input_object
        return declared

    return declare


def _to_input_object(_cls: type, fields: Mapping[str, Any], _context: object) -> InputObject:
    return InputObject(fields)


def field(description: str, metadata: Mapping[str, int] | None = None) -> Any:
    """Declare a field that reads the attribute of the same name."""
    return strawberry.field(description=description, metadata=metadata)


def resolved(
    description: str, graphql_type: object = None, metadata: Mapping[str, int] | None = None
) -> Callable[[Resolver], Resolver]:
    """Declare a field with a resolver. Pass `graphql_type` if the resolver returns a domain object."""
    declare: Callable[[Resolver], Resolver] = strawberry.field(
        description=description, graphql_type=graphql_type, metadata=metadata
    )
    return declare


def subscription(description: str, graphql_type: object) -> Callable[[Resolver], Resolver]:
    """Declare a subscription. Its resolver is an async generator of batches (see `schema.engine.fanout`)."""
    declare: Callable[[Resolver], Resolver] = strawberry.subscription(
        description=description, graphql_type=graphql_type
    )
    return declare


def optional(description: str) -> Any:
    """Declare an input field that may be omitted."""
    return strawberry.field(description=description, default=strawberry.UNSET)


def argument(description: str) -> object:
    return strawberry.argument(description=description)


def omit_unset(**arguments: object) -> dict[str, object]:
    """Drop the arguments that the caller omitted. An explicit null is kept, since it may clear a value."""
    return {name: value for name, value in arguments.items() if value is not strawberry.UNSET}
