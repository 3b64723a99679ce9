"""Descriptions for the domain's enums, which the schema uses directly."""

from inspect import getdoc

import strawberry
from graphql import GraphQLEnumType, is_introspection_type
from strawberry.types.enum import StrawberryEnumDefinition

from domain.common.inputs import Choice
from schema.common.internals import core_schema


def describe_enums(schema: strawberry.Schema) -> None:
    """Copy each `Choice`'s descriptions into the built schema. Strawberry reads them only from its own value class."""
    for name, served in core_schema(schema).type_map.items():
        if isinstance(served, GraphQLEnumType) and not is_introspection_type(served):
            declared = schema.get_type_by_name(name)
            assert isinstance(declared, StrawberryEnumDefinition)
            choices: type[Choice] = declared.wrapped_cls  # type: ignore[assignment]
            served.description = getdoc(choices)
            for choice in choices:
                served.values[choice.name].description = choice.description
