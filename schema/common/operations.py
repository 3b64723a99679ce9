"""Derive a root field, with its arguments, from an operation."""

from collections.abc import Container, Mapping
from inspect import Parameter, Signature
from typing import Annotated, Any

import strawberry
from graphql import ListValueNode, ObjectValueNode, ValueNode, VariableNode
from pydantic.alias_generators import to_snake
from pydantic.fields import FieldInfo

from domain.changes import BulkChange, blank_criterion
from domain.common.errors import NotFound
from resolvers.operation import Operation
from schema.common.context import Info
from schema.common.declare import argument, omit_unset
from schema.common.filters import FILTERS
from schema.common.internals import field_nodes
from schema.common.models import input_type_of, type_of

_FILTER = "Only what matches. Without it, everything."


def field_for(
    operation: Operation[..., Any],
    cost: Mapping[str, int] | None = None,
    graphql_type: Any = None,
    *,
    null_if_missing: bool = False,
) -> Any:
    """The input's fields become arguments, except that those of a filter that it extends go inside `filter`."""
    fields = dict(operation.input.model_fields)
    if filter_model := next((model for model in FILTERS if issubclass(operation.input, model)), None):
        fields = {name: declared for name, declared in fields.items() if name not in filter_model.model_fields}
        fields["filter"] = FieldInfo(annotation=filter_model, default=None, description=_FILTER)

    async def resolve(info: Info, **arguments: Any) -> object:
        if issubclass(operation.input, BulkChange):
            operation.authorize(info.context.ctx)
            for given in field_nodes(info)[0].arguments or ():
                _refuse_unset_fields(given.value, info.variable_values)
        criteria = arguments.pop("filter", None) if filter_model else None
        try:
            return await operation.perform(info.context.ctx, {**(criteria or {}), **omit_unset(**arguments)})
        except NotFound:
            if null_if_missing:
                return None
            raise

    parameters = [Parameter("info", Parameter.KEYWORD_ONLY, annotation=Info)]
    resolve.__signature__ = Signature([*parameters, *map(_parameter, fields, fields.values())])  # type: ignore[attr-defined]
    missing = " Null if there is none." if null_if_missing else ""
    kind = graphql_type or type_of(operation.result)
    return strawberry.field(
        resolver=resolve,
        graphql_type=kind | None if null_if_missing else kind,
        description=f"{operation.description}{missing} {operation.requirement}",
        metadata={**(cost or {}), "operation": operation},
    )


def _refuse_unset_fields(value: ValueNode, variables: Container[str]) -> None:
    """GraphQL drops an object's field whose variable was not sent. In a filter, that would widen a change."""
    if isinstance(value, ListValueNode):
        for item in value.values:
            _refuse_unset_fields(item, variables)
    elif isinstance(value, ObjectValueNode):
        for field in value.fields:
            if isinstance(field.value, VariableNode) and field.value.name.value not in variables:
                raise blank_criterion(to_snake(field.name.value))
            _refuse_unset_fields(field.value, variables)


def _parameter(name: str, declared: FieldInfo) -> Parameter:
    default = strawberry.UNSET if declared.default in (None, ()) else declared.default
    annotation = Annotated[input_type_of(declared), argument(declared.description or "")]  # type: ignore[valid-type]
    return Parameter(
        name,
        Parameter.KEYWORD_ONLY,
        default=Parameter.empty if declared.is_required() else default,
        annotation=annotation,
    )
