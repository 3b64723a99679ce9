"""Derive GraphQL types from the domain's Pydantic models, which describe every field for REST and MCP too."""

from collections.abc import Callable, Collection, Mapping, Sequence
from inspect import cleandoc
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin
from uuid import UUID

import strawberry
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from strawberry import Parent
from strawberry.types import get_object_definition

from domain.common.fields import Entries, Marker
from domain.common.inputs import Input
from schema.common.scalars import JSON, BigInt

Class = TypeVar("Class", bound=type)

# The query cost of a value that may be hundreds of kilobytes.
_LARGE_VALUE = {"cost": 20}
_MARKED: dict[object, Any] = {Marker.ID: strawberry.ID, Marker.BIG: BigInt, Marker.LARGE_COUNT: float}
_SCALARS: dict[object, Any] = {UUID: strawberry.ID, Any: JSON | None}

_types: dict[type[BaseModel], type] = {}
_undeclared: set[type[BaseModel]] = set()


class InputObject(dict[str, Any]):
    """An input value as a dict of only the fields that were sent, ready for the domain's `parse`."""


def type_of(annotation: Any, metadata: Sequence[object] = ()) -> Any:
    """Return the GraphQL type for a domain annotation. A model with no `@derived_from` class gets one of its name."""
    origin, members = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return type_of(members[0], [*metadata, *members[1:]])
    if origin in (Union, UnionType):
        # In a union of number types, the last is the widest.
        widest = type_of([member for member in members if member is not NoneType][-1], metadata)
        return widest | None if NoneType in members else widest
    if origin in (list, tuple, Sequence):
        return list[type_of(members[0])]  # type: ignore[misc,valid-type,unused-ignore]
    if origin in (dict, Literal):
        return JSON if origin is dict else str
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        if annotation not in _types:
            bases = (InputObject,) if issubclass(annotation, Input) else ()
            derived_from(annotation)(type(annotation.__name__, bases, {}))
            _undeclared.add(annotation)
        return _types[annotation]
    return next((_MARKED[mark] for mark in metadata if isinstance(mark, Marker)), _SCALARS.get(annotation, annotation))


def derived_from(model: type[BaseModel], large: Collection[str] = ()) -> Callable[[Class], Class]:
    """Make a class the model's GraphQL type, with each of the model's fields that it does not declare itself."""

    def declare(cls: Class) -> Class:
        assert model not in _undeclared, f"{model.__name__} was used before {cls.__name__} was declared."
        is_input = issubclass(model, Input)
        computed = {
            name: FieldInfo(annotation=each.return_type, description=each.description)
            for name, each in model.model_computed_fields.items()
        }
        for name, declared in (model.model_fields | computed).items():
            if not declared.exclude and name not in vars(cls):
                setattr(cls, name, _input_field(declared) if is_input else _output_field(name, declared, name in large))
        description = cleandoc(cls.__doc__ or model.__doc__ or "")
        made = _types[model] = (strawberry.input if is_input else strawberry.type)(cls, description=description)
        if is_input:
            get_object_definition(made, strict=True).from_input = _to_input_object
        return cls

    return declare


def input_type_of(declared: FieldInfo) -> Any:
    """Return the type of an argument or an input field. One that may be omitted may be null too."""
    kind = type_of(declared.annotation, declared.metadata)
    return kind if declared.is_required() else kind | None


def _to_input_object(_cls: type, fields: Mapping[str, Any], _context: object) -> InputObject:
    return InputObject(fields)


def _input_field(declared: FieldInfo) -> object:
    # The model fills in its own defaults, and must be able to tell them from values that were sent.
    optional: dict[str, Any] = {} if declared.is_required() else {"default": strawberry.UNSET}
    kind = input_type_of(declared)
    return strawberry.field(name=declared.alias, description=declared.description, graphql_type=kind, **optional)


def _output_field(name: str, declared: FieldInfo, is_large: bool) -> object:
    described: dict[str, Any] = {"name": declared.alias, "description": declared.description}
    if entries := next((mark for mark in declared.metadata if isinstance(mark, Entries)), None):
        return strawberry.field(resolver=_entries_of(name, get_args(declared.annotation)[0], entries), **described)
    kind = type_of(declared.annotation, declared.metadata)
    return strawberry.field(graphql_type=kind, metadata=_LARGE_VALUE if is_large else None, **described)


def _entries_of(name: str, key_type: type, entries: Entries) -> Callable[[BaseModel], object]:
    """Build a resolver that returns a dict of counts as a list of objects."""
    members = {
        entries.key: strawberry.field(graphql_type=key_type, description=f"The {entries.key}."),
        "count": strawberry.field(graphql_type=int, description="How many there are."),
    }
    entry: Any = strawberry.type(type(entries.name, (), members), description=entries.description)

    def resolve(result: Parent[BaseModel]) -> list[entry]:
        return [entry(**{entries.key: key, "count": count}) for key, count in getattr(result, name).items()]

    return resolve
