"""Generate GraphQL types from the tools' Pydantic models, which already describe every field for REST and MCP."""

from collections.abc import Callable, Sequence
from functools import cache
from inspect import getdoc
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import strawberry
from pydantic.fields import FieldInfo
from strawberry import Parent

import schema.reputation.enums  # noqa: F401
from domain.reputation.results import BIG, Entries, Result
from schema.common.declare import field
from schema.common.scalars import JSON, BigInt


def graphql_type(annotation: Any, metadata: Sequence[object] = ()) -> Any:
    origin, members = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return graphql_type(members[0], [*metadata, *members[1:]])
    if origin in (Union, UnionType):
        # In a union of number types, the last is the widest.
        widest = graphql_type([member for member in members if member is not NoneType][-1], metadata)
        return widest | None if NoneType in members else widest
    if origin is list:
        return list[graphql_type(members[0])]  # type: ignore[misc,valid-type,unused-ignore]
    if origin is dict:
        return JSON
    if issubclass(annotation, Result):
        return _object_type(annotation)
    return BigInt if BIG in metadata else annotation


@cache
def _object_type(model: type[Result]) -> type:
    """Build an object type whose fields are read directly from instances of `model`."""
    fields = {name: _field(name, declared) for name, declared in model.model_fields.items()}
    return strawberry.type(type(model.__name__, (), fields), description=getdoc(model))


def _field(name: str, declared: FieldInfo) -> object:
    described: dict[str, Any] = {"name": declared.alias, "description": declared.description}
    if entries := next((mark for mark in declared.metadata if isinstance(mark, Entries)), None):
        return strawberry.field(resolver=_entries_of(name, entries), **described)
    return strawberry.field(graphql_type=graphql_type(declared.annotation, declared.metadata), **described)


def _entries_of(name: str, entries: Entries) -> Callable[[Result], object]:
    """Build a resolver that returns a dict of counts as a list of objects, since GraphQL has no maps."""
    members = {
        "__annotations__": {entries.key: str, "count": int},
        entries.key: field(f"The {entries.key}."),
        "count": field("The number of scores."),
    }
    entry: Any = strawberry.type(type(entries.name, (), members), description=entries.description)

    def resolve(result: Parent[Result]) -> list[entry]:
        return [entry(**{entries.key: key, "count": count}) for key, count in getattr(result, name).items()]

    return resolve
