"""Short forms for declaring the schema, each of which takes the description that every part must have."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import strawberry
from strawberry.types import get_object_definition

# The cost of a field whose value may run to hundreds of kilobytes, and of one that may read a whole table.
BULKY = {"cost": 20}
SCAN = {"cost": 1000}


class InputObject(dict[str, Any]):
    """An input type's value: just the fields that were sent, which is what the domain's `parse` takes."""


Resolver = TypeVar("Resolver", bound=Callable[..., object])
InputType = TypeVar("InputType", bound=type[InputObject])


def input_type(description: str) -> Callable[[InputType], InputType]:
    def declare(cls: InputType) -> InputType:
        declared = strawberry.input(cls, description=description)
        get_object_definition(declared, strict=True).from_input = _as_sent
        return declared

    return declare


def _as_sent(_cls: type, fields: Mapping[str, Any], _context: object) -> InputObject:
    return InputObject(fields)


def field(description: str, metadata: Mapping[str, int] | None = None) -> Any:
    """A field that is read from the attribute of its name."""
    return strawberry.field(description=description, metadata=metadata)


def resolved(
    description: str, graphql_type: object = None, metadata: Mapping[str, int] | None = None
) -> Callable[[Resolver], Resolver]:
    """A field with a resolver. One that returns a domain object names the `graphql_type` that is read from it."""
    declare: Callable[[Resolver], Resolver] = strawberry.field(
        description=description, graphql_type=graphql_type, metadata=metadata
    )
    return declare


def subscription(description: str, graphql_type: object) -> Callable[[Resolver], Resolver]:
    """Its resolver is an async generator of batches, as `schema.engine.fanout` describes."""
    declare: Callable[[Resolver], Resolver] = strawberry.subscription(
        description=description, graphql_type=graphql_type
    )
    return declare


def optional(description: str) -> Any:
    """A field of an input type that may be left out."""
    return strawberry.field(description=description, default=strawberry.UNSET)


def argument(description: str) -> object:
    return strawberry.argument(description=description)


def sent(**arguments: object) -> dict[str, object]:
    """The arguments that the caller gave. An explicit null stays, since it may clear a value."""
    return {name: value for name, value in arguments.items() if value is not strawberry.UNSET}
