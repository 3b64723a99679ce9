"""graphql-core's executor, with a short path for plain fields."""

from collections.abc import Awaitable, Callable, Hashable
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
    get_nullable_type,
)
from graphql.execution import Executor
from graphql.execution.collect_fields import FieldDetailsList, GroupedFieldSet
from graphql.pyutils import AwaitableOrValue, Path
from strawberry.schema.schema_converter import GraphQLCoreConverter

_Complete: TypeAlias = Callable[[Any], Any]


class _Step(NamedTuple):
    response_name: str
    attribute: str
    complete: _Complete
    nullable: bool
    # Values of exactly this type need no completing.
    ready: type | None


class Plan(NamedTuple):
    """How one selection is read from an object of one type."""

    # Every field, in the order of the response, and `__typename` with its value.
    outline: dict[str, Any]
    # The plain fields: those read from an attribute, with only plain fields below them.
    steps: list[_Step]
    others: GroupedFieldSet

    def read(self, source: object) -> dict[str, Any]:
        results = self.outline.copy()
        for response_name, attribute, complete, nullable, ready in self.steps:
            if type(value := getattr(source, attribute)) is ready:
                results[response_name] = value
            elif value is not None:
                results[response_name] = complete(value)
            elif not nullable:
                raise TypeError
        return results


Plans: TypeAlias = dict[Hashable, Plan]


class ShortPathExecutor(Executor[None]):
    """Most of a list's time goes on the machinery around each field, which a plain field has no use for.

    Only success is handled here. Every other field, and an object in which a plain one fails, takes the stock path.
    """

    def __init__(self, *arguments: Any, plans: Plans | None = None, **options: Any) -> None:
        """Executions of one document may share their `plans`, unless variables decide which fields it selects."""
        super().__init__(*arguments, **options)
        self._plans = {} if plans is None else plans

    def collect_and_execute_subfields(
        self,
        return_type: GraphQLObjectType,
        field_details_list: FieldDetailsList,
        path: Path,
        result: Any,
        position_context: None,
    ) -> AwaitableOrValue[dict[str, Any]]:
        plan = self._plan(return_type, field_details_list)
        try:
            results = plan.read(result)
        except Exception:
            return super().collect_and_execute_subfields(return_type, field_details_list, path, result, None)
        if not plan.others:
            return results
        rest = self.execute_fields(return_type, result, path, plan.others, None)
        return results | rest if isinstance(rest, dict) else _merged(results, rest)

    def for_event(self, event: object, context: object) -> Executor[None]:
        executor = self.build_per_event_executor(event)
        executor.context_value = context
        # The copy would share this cache, which gains entries with every event for as long as a subscription lasts.
        executor._relevant_sub_fields = {}
        return executor

    def _plan(self, parent: GraphQLObjectType, selection: FieldDetailsList) -> Plan:
        key = (parent, *[id(details.node) for details in selection])
        if plan := self._plans.get(key):
            return plan
        fields = self.collect_subfields(parent, selection).grouped_field_set
        plan = Plan(dict.fromkeys(fields), [], {})
        for response_name, details in fields.items():
            name = details[0].node.name.value
            if name == "__typename":
                plan.outline[response_name] = parent.name
                continue
            field = parent.fields[name]
            declared = field.extensions.get(GraphQLCoreConverter.DEFINITION_BACKREF)
            if declared and declared.is_basic_field and (complete := self._completer(field.type, details)):
                nullable = not isinstance(field.type, GraphQLNonNull)
                ready = str if get_nullable_type(field.type) is GraphQLString else None
                plan.steps.append(_Step(response_name, declared.python_name, complete, nullable, ready))
            else:
                plan.others[response_name] = details
        self._plans[key] = plan
        return plan

    def _completer(self, kind: GraphQLType, selection: FieldDetailsList) -> _Complete | None:
        """For a value other than null. None if something in the selection is not plain."""
        if isinstance(kind, GraphQLNonNull):
            return self._completer(kind.of_type, selection)
        if isinstance(kind, GraphQLScalarType):
            return kind.coerce_output_value
        if isinstance(kind, GraphQLEnumType):
            return {choice.value: name for name, choice in kind.values.items()}.__getitem__
        if isinstance(kind, GraphQLList) and (each := self._completer(kind.of_type, selection)):
            return partial(_complete_list, each)
        if isinstance(kind, GraphQLObjectType) and not kind.is_type_of:
            plan = self._plan(kind, selection)
            return None if plan.others else plan.read
        return None


def _complete_list(complete: _Complete, items: object) -> list[Any]:
    if not isinstance(items, list | tuple) or any(item is None for item in items):
        raise TypeError
    return list(map(complete, items))


async def _merged(results: dict[str, Any], rest: Awaitable[dict[str, Any]]) -> dict[str, Any]:
    return results | await rest
