"""graphql-core's executor, with a short path for plain fields."""

from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, NamedTuple

from graphql import GraphQLEnumType, GraphQLObjectType, GraphQLScalarType, get_nullable_type, is_non_null_type
from graphql.execution import Executor
from graphql.execution.collect_fields import GroupedFieldSet
from graphql.pyutils import AwaitableOrValue, Path
from strawberry.schema.schema_converter import GraphQLCoreConverter


class _PlainField(NamedTuple):
    """A scalar or an enum that is read from an attribute."""

    attribute: str
    serialize: Callable[[Any], Any]
    nullable: bool


@cache
def _plain_fields(parent: GraphQLObjectType) -> dict[str, _PlainField]:
    plain = {}
    for name, field in parent.fields.items():
        declared = field.extensions.get(GraphQLCoreConverter.DEFINITION_BACKREF)
        leaf, nullable = get_nullable_type(field.type), not is_non_null_type(field.type)
        if declared is None or not declared.is_basic_field:
            continue
        if isinstance(leaf, GraphQLScalarType):
            plain[name] = _PlainField(declared.python_name, leaf.coerce_output_value, nullable)
        elif isinstance(leaf, GraphQLEnumType):
            names = {choice.value: choice_name for choice_name, choice in leaf.values.items()}
            plain[name] = _PlainField(declared.python_name, names.__getitem__, nullable)
    return plain


class ShortPathExecutor(Executor[None]):
    """Most of a list's time goes on the machinery around each field, which a plain field has no use for.

    Only success is handled here. Every other field, and a plain one that fails, takes the stock path.
    """

    def execute_fields(
        self,
        parent_type: GraphQLObjectType,
        source_value: Any,
        path: Path | None,
        grouped_field_set: GroupedFieldSet,
        position_context: None,
    ) -> AwaitableOrValue[dict[str, Any]]:
        plain_fields = _plain_fields(parent_type)
        results: dict[str, Any] = {}
        others: GroupedFieldSet = {}
        for response_name, details in grouped_field_set.items():
            if plain := plain_fields.get(details[0].node.name.value):
                attribute, serialize, nullable = plain
                try:
                    value = getattr(source_value, attribute)
                    if value is not None or nullable:
                        results[response_name] = None if value is None else serialize(value)
                        continue
                except Exception:
                    pass
            # Holds the field's place in the order of the response.
            results[response_name] = None
            others[response_name] = details
        if not others:
            return results
        rest = super().execute_fields(parent_type, source_value, path, others, position_context)
        return results | rest if isinstance(rest, dict) else _merged(results, rest)

    def for_event(self, event: object, context: object) -> Executor[None]:
        executor = self.build_per_event_executor(event)
        executor.context_value = context
        # The copy would share this cache, which gains entries with every event for as long as a subscription lasts.
        executor._relevant_sub_fields = {}
        return executor


async def _merged(results: dict[str, Any], rest: Awaitable[dict[str, Any]]) -> dict[str, Any]:
    return results | await rest
