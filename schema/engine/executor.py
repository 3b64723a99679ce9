"""A graphql-core executor with a fast path for plain fields.

A field is plain if it is read from its parent alone, and all the fields selected below it are plain too.
An object that Postgres has already written as JSON is output as it is.
"""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from graphql import (
    GraphQLEnumType,
    GraphQLList,
    GraphQLNonNull,
    GraphQLObjectType,
    GraphQLScalarType,
    GraphQLString,
    GraphQLType,
    ResponsePath,
    get_nullable_type,
)

from domain.common.jsontext import Encoded
from schema.common.context import FieldContext
from schema.common.internals import FieldGroup, UncachedExecutor, getter_of

Complete: TypeAlias = Callable[[Any], Any]


class _Step(NamedTuple):
    response_name: str
    get: Callable[[Any], Any]
    complete: Complete
    nullable: bool
    # Values of exactly this type are output as they are.
    passthrough_type: type | None


class Plan(NamedTuple):
    """A precomputed way to read one selection set from objects of one type."""

    # Every response key in order, with `__typename` already filled in.
    template: dict[str, Any]
    plain_fields: list[_Step]
    other_fields: dict[str, FieldGroup]

    def read(self, source: object) -> Any:
        if isinstance(source, Encoded):
            return source
        results = self.template.copy()
        for response_name, get, complete, nullable, passthrough_type in self.plain_fields:
            if type(value := get(source)) is passthrough_type:
                results[response_name] = value
            elif value is not None:
                results[response_name] = complete(value)
            elif not nullable:
                raise TypeError
        return results


class FastPathExecutor(UncachedExecutor):
    """An executor that reads plain fields directly, skipping the per-field overhead that dominates long lists.

    All other fields take the standard path. So does an object whose plain fields raise, which keeps errors the same.
    """

    context_value: FieldContext

    def collect_and_execute_subfields(
        self,
        return_type: GraphQLObjectType,
        field_details_list: FieldGroup,
        path: ResponsePath,
        result: Any,
        position_context: None,
    ) -> dict[str, Any] | Awaitable[dict[str, Any]]:
        plan = self._plan(return_type, field_details_list)
        try:
            results: dict[str, Any] = plan.read(result)
        except Exception:
            return super().collect_and_execute_subfields(return_type, field_details_list, path, result, None)
        if not plan.other_fields:
            return results
        rest = self.execute_fields(return_type, result, path, plan.other_fields, None)
        return results | rest if isinstance(rest, dict) else _merged(results, rest)

    def _plan(self, parent: GraphQLObjectType, selection: FieldGroup) -> Plan:
        key = (parent, *[id(details.node) for details in selection])
        plans = self.context_value.plans
        plan: Plan | None = plans.get(key)
        if plan:
            return plan
        fields = self.collect_subfields(parent, selection).grouped_field_set
        plan = Plan(dict.fromkeys(fields), [], {})
        for response_name, details in fields.items():
            name = details[0].node.name.value
            if name == "__typename":
                plan.template[response_name] = parent.name
                continue
            field = parent.fields[name]
            if (get := getter_of(field)) and (complete := self.completer(field.type, details)):
                nullable = not isinstance(field.type, GraphQLNonNull)
                passthrough_type = str if get_nullable_type(field.type) is GraphQLString else None
                plan.plain_fields.append(_Step(response_name, get, complete, nullable, passthrough_type))
            else:
                plan.other_fields[response_name] = details
        plans[key] = plan
        return plan

    def completer(self, kind: GraphQLType, selection: FieldGroup) -> Complete | None:
        """Return a function that completes a non-null value, or None if the selection is not all plain."""
        if isinstance(kind, GraphQLNonNull):
            return self.completer(kind.of_type, selection)
        if isinstance(kind, GraphQLScalarType):
            return kind.coerce_output_value
        if isinstance(kind, GraphQLEnumType):
            return {choice.value: name for name, choice in kind.values.items()}.__getitem__
        if isinstance(kind, GraphQLList) and (each := self.completer(kind.of_type, selection)):
            return partial(_complete_list, each)
        if isinstance(kind, GraphQLObjectType):
            plan = self._plan(kind, selection)
            return None if plan.other_fields else plan.read
        return None


def _complete_list(complete: Complete, items: object) -> list[Any]:
    if isinstance(items, list) and items and isinstance(items[0], Encoded):
        return items
    if not isinstance(items, (list, tuple)) or any(item is None for item in items):
        raise TypeError
    return list(map(complete, items))


async def _merged(results: dict[str, Any], rest: Awaitable[dict[str, Any]]) -> dict[str, Any]:
    return results | await rest
