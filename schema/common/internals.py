"""Everything that we use of Strawberry and graphql-core beyond their public interfaces.

Both are capped in pyproject.toml for this reason, and tests/graphql_api/test_internals.py fails when one changes.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, TypeAlias, cast

import strawberry
from graphql import (
    Executor,
    FieldNode,
    GraphQLArgument,
    GraphQLError,
    GraphQLField,
    GraphQLFieldResolver,
    GraphQLInputField,
    GraphQLObjectType,
    GraphQLResolveInfo,
    GraphQLSchema,
    MiddlewareManager,
    VariableValues,
    assert_object_type,
    get_named_type,
)
from graphql.execution.collect_fields import CollectedFields, FieldDetails, FragmentDetails, collect_subfields
from graphql.execution.get_variable_signature import GraphQLVariableSignature
from graphql.pyutils import Path
from graphql.utilities.coerce_input_value import coerce_default_value
from graphql.validation.rules import overlapping_fields_can_be_merged
from graphql.validation.validate import ValidationAbortedError
from strawberry.http.ides import get_graphql_ide_html
from strawberry.schema.schema_converter import GraphQLCoreConverter
from strawberry.types.field import StrawberryField
from strawberry.types.fields.resolver import StrawberryResolver

# Pairs of a response key and a field's name, in order, with fragments and directives applied.
Selection: TypeAlias = tuple[tuple[str, str], ...]
# The occurrences of one field in a document, and the declaration of one variable.
FieldGroup: TypeAlias = list[FieldDetails]
Variable: TypeAlias = GraphQLVariableSignature

_BACKREF = GraphQLCoreConverter.DEFINITION_BACKREF
# graphql-core names the invalid input only in its messages. The most specific pattern comes first.
_FIELD_PATTERNS = (
    re.compile(r"^[^{]*? to include (?:required|unknown) field '(\w{1,100})'"),
    re.compile(r"^Variable '\$\w+' has invalid value at \S*\.(\w+)(?:\[\d+\])*:"),
    re.compile(r"^Argument '(?:[\w.]+\()?(\w+)(?::\))?'"),
)


def core_schema(schema: strawberry.Schema) -> GraphQLSchema:
    return schema._schema


def field_nodes(info: strawberry.Info[Any, Any]) -> list[FieldNode]:
    return info._raw_info.field_nodes


def selections(info: strawberry.Info[Any, Any], *path: str) -> list[Selection]:
    """Return what is selected below this field, or below `path` in it, once for each alias along the way."""
    raw = info._raw_info
    fragments = {name: FragmentDetails(definition) for name, definition in raw.fragments.items()}
    collect = partial(collect_subfields, raw.schema, fragments, raw.variable_values, raw.operation)
    parent = assert_object_type(get_named_type(raw.return_type))
    sets = [collect(parent, field_group(raw.field_nodes), False).grouped_field_set]
    for name in path:
        parent = assert_object_type(get_named_type(parent.fields[name].type))
        groups = [group for fields in sets for group in fields.values() if group[0].node.name.value == name]
        sets = [collect(parent, group, False).grouped_field_set for group in groups]
    return [tuple((key, group[0].node.name.value) for key, group in fields.items()) for fields in sets]


def strawberry_field(field: GraphQLField) -> StrawberryField | None:
    return field.extensions.get(_BACKREF)


def getter_of(field: GraphQLField) -> Callable[[Any], Any] | None:
    """Return a getter for the field, or None if its resolver is async or takes more than the parent object."""
    if (declared := strawberry_field(field)) is None or declared.extensions:
        return None
    if (resolver := declared.base_resolver) is None:
        return attrgetter(declared.python_name)
    takes_parent_alone = len(resolver.signature.parameters) == 1 and (
        resolver.self_parameter or resolver.parent_parameter
    )
    return resolver if takes_parent_alone and not resolver.is_async else None


class DirectResolvers(MiddlewareManager):
    """Call each field's own function in place of Strawberry's wrapper, which converts every argument a second time.

    An input object then arrives as a plain dict, which is all that `InputObject` promises.
    """

    def __init__(self, schema: GraphQLSchema) -> None:
        super().__init__()
        self._direct = {
            field.resolve: _direct_resolver(field, declared, declared.base_resolver)
            for kind in schema.type_map.values()
            if isinstance(kind, GraphQLObjectType) and kind is not schema.subscription_type
            for field in kind.fields.values()
            if (declared := strawberry_field(field)) and declared.base_resolver and not declared.extensions
        }

    def get_field_resolver(self, field_resolver: GraphQLFieldResolver) -> GraphQLFieldResolver:
        return self._direct.get(field_resolver, field_resolver)


def _direct_resolver(
    field: GraphQLField, declared: StrawberryField, resolver: StrawberryResolver[Any]
) -> GraphQLFieldResolver:
    function = cast(Callable[..., object], resolver.wrapped_func)
    names = {name: each.extensions[_BACKREF].python_name for name, each in field.args.items()}
    parent = resolver.self_parameter or resolver.parent_parameter or resolver.root_parameter
    info = resolver.info_parameter

    def resolve(source: object, raw_info: GraphQLResolveInfo[Any], /, **given: object) -> object:
        arguments = {names[name]: value for name, value in given.items()}
        if parent:
            arguments[parent.name] = source
        if info:
            arguments[info.name] = strawberry.Info(raw_info, declared)
        return function(**arguments)

    return resolve


class UncachedExecutor(Executor[None]):
    def collect_subfields(self, return_type: GraphQLObjectType, field_details_list: FieldGroup) -> CollectedFields:
        """Bypass the base class's cache, which would grow with every event of a subscription."""
        scope = (self.schema, self.fragments, self.variable_values, self.operation)
        return collect_subfields(*scope, return_type, field_details_list, self.hide_suggestions)


def lone_root_field(executor: Executor[Any]) -> GraphQLResolveInfo[Any] | None:
    """If the operation selects one field, return what its resolver is told, without anything of this request."""
    root = executor.schema.get_root_type(executor.operation.operation)
    match executor.operation.selection_set.selections:
        case [FieldNode() as node] if root and node.name.value in root.fields:
            path = Path(None, (node.alias or node.name).value, root.name)
            info = executor.build_resolve_info(root.fields[node.name.value], [node], root, path)
            return info._replace(context=None, variable_values=VariableValues({}, {}), async_helpers=None)  # type: ignore[arg-type]
    return None


def field_group(nodes: Sequence[FieldNode]) -> FieldGroup:
    return [FieldDetails(node, None, None) for node in nodes]


def declared_variables(executor: Executor[Any]) -> dict[str, Variable]:
    return {name: source.signature for name, source in executor.variable_values.sources.items()}


def default_value(declared: Variable | GraphQLInputField | GraphQLArgument) -> Any:
    """Return the coerced default, or `Undefined` if there is none."""
    return coerce_default_value(declared)


def release_executor(executor: Executor[Any]) -> None:
    """Break a finished executor's reference cycle, which would keep its request in memory until a collection."""
    del executor.async_helpers


def graphiql_page() -> str:
    return get_graphql_ide_html("graphiql")


def set_validation_budget(comparisons: int) -> None:
    overlapping_fields_can_be_merged.MAX_COMPLEXITY_BUDGET = comparisons


def is_validation_limit(error: GraphQLError) -> bool:
    return isinstance(error, ValidationAbortedError)


def is_parser_limit(error: GraphQLError) -> bool:
    """Tell a size or nesting limit from a syntax error. The parser raises the same class for both."""
    return error.message.endswith("Parsing aborted.")


def field_in_message(message: str) -> str | None:
    return next((match[1] for pattern in _FIELD_PATTERNS if (match := pattern.search(message))), None)


def variable_in_message(message: str) -> str | None:
    return match[1] if (match := re.match(r"Variable '\$(\w+)'", message)) else None


def enum_in_message(message: str) -> str | None:
    match = re.search(r"does not exist in '(\w+)' enum\.|Enum '(\w+)' cannot represent", message)
    return (match[1] or match[2]) if match else None
