"""Wrappers for Strawberry's declarations that make the description a required argument."""

from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any, TypeVar

import strawberry

from schema.common.models import type_of

# The query cost of a field that makes one cheap query, and of one that may scan a table.
LOOKUP = {"cost": 10}
TABLE_SCAN = {"cost": 1000}


Resolver = TypeVar("Resolver", bound=Callable[..., object])


def field(description: str, graphql_type: object = None) -> Any:
    """Declare a field that reads the attribute of the same name."""
    return strawberry.field(description=description, graphql_type=graphql_type)


def resolved(
    description: str, cost: Mapping[str, int] | None = None, graphql_type: object = None
) -> Callable[[Resolver], Resolver]:
    """Declare a field with a resolver. By default, its type is derived from the resolver's return annotation."""

    def declare(resolver: Resolver) -> Resolver:
        kind = graphql_type or type_of(signature(resolver).return_annotation)
        declared: Resolver = strawberry.field(description=description, graphql_type=kind, metadata=cost)(resolver)
        return declared

    return declare


def subscription(description: str, graphql_type: object) -> Callable[[Resolver], Resolver]:
    """Declare a subscription. Its resolver is an async generator of batches (see `schema.engine.fanout`)."""
    declare: Callable[[Resolver], Resolver] = strawberry.subscription(
        description=description, graphql_type=type_of(graphql_type)
    )
    return declare


def argument(description: str) -> object:
    return strawberry.argument(description=description)


def omit_unset(**arguments: object) -> dict[str, object]:
    """Drop the arguments that the caller omitted. An explicit null is kept, since it may clear a value."""
    return {name: value for name, value in arguments.items() if value is not strawberry.UNSET}
