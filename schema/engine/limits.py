"""Limits on an operation's depth, aliases and cost. They are checked before validation, in linear time."""

from dataclasses import dataclass
from typing import Any

from graphql import (
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLField,
    GraphQLNamedType,
    GraphQLObjectType,
    GraphQLSchema,
    InlineFragmentNode,
    OperationDefinitionNode,
    SelectionSetNode,
    VariableNode,
    get_named_type,
    get_nullable_type,
    is_list_type,
    value_from_ast_untyped,
)

from domain.common.errors import TooLarge
from domain.common.paging import DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE
from schema.common.internals import strawberry_field

MAX_TOKENS = 5000
MAX_DEPTH = 20
MAX_ALIASES = 100
MAX_COST = 50_000
# This applies to what an operation reads and to its result, as it runs. A full page of the largest reports fits.
MAX_BYTES = 128 * 2**20

# A field costs 1, or this much if its resolver is async, unless its metadata gives a `cost`.
_ASYNC_COST = 100
# The assumed length of a list that has no `first` or `last` argument.
_UNPAGED_LENGTH = 5


@dataclass(slots=True)
class _Size:
    depth: int = 0
    aliases: int = 0
    cost: int = 0


class QueryCost:
    """Measures an operation as if its fragments were inlined. Invalid parts are left for validation to report."""

    def __init__(self, schema: GraphQLSchema, document: DocumentNode, variables: dict[str, Any] | None) -> None:
        self._schema = schema
        self._variables = variables
        self._fragments = {
            node.name.value: node for node in document.definitions if isinstance(node, FragmentDefinitionNode)
        }
        self._fragment_sizes: dict[tuple[str, int | None], _Size] = {}
        # Set if a page size is a variable whose value is not known yet. The cost is then only a lower bound.
        self.needs_variables = False

    def check(self, operation: OperationDefinitionNode) -> None:
        try:
            measured = self._selections(operation.selection_set, self._schema.get_root_type(operation.operation), None)
        except RecursionError:
            measured = _Size(depth=MAX_DEPTH + 1)
        if measured.depth > MAX_DEPTH:
            raise TooLarge(f"An operation may be nested {MAX_DEPTH} levels deep at most.", "query")
        if measured.aliases > MAX_ALIASES:
            raise TooLarge(f"An operation may have {MAX_ALIASES} aliases at most.", "query")
        if measured.cost > MAX_COST:
            raise TooLarge(f"An operation may cost {MAX_COST:,} at most. Ask for fewer fields or rows.", "query")

    def _selections(self, selections: SelectionSetNode, parent: GraphQLNamedType | None, page: int | None) -> _Size:
        total = _Size()
        for node in selections.selections:
            if isinstance(node, FieldNode):
                measured = self._field(node, parent, page)
            elif isinstance(node, FragmentSpreadNode):
                measured = self._spread(node.name.value, page)
            else:
                assert isinstance(node, InlineFragmentNode)
                measured = self._fragment(node, parent, page)
            total.depth = max(total.depth, measured.depth)
            total.aliases += measured.aliases
            total.cost += max(measured.cost, 1)
        return total

    def _spread(self, name: str, page: int | None) -> _Size:
        if (name, page) not in self._fragment_sizes:
            # The placeholder ends the recursion if the fragment is cyclic.
            self._fragment_sizes[name, page] = _Size()
            if name in self._fragments:
                self._fragment_sizes[name, page] = self._fragment(self._fragments[name], None, page)
        return self._fragment_sizes[name, page]

    def _fragment(
        self, node: FragmentDefinitionNode | InlineFragmentNode, parent: GraphQLNamedType | None, page: int | None
    ) -> _Size:
        if node.type_condition:
            parent = self._schema.get_type(node.type_condition.name.value)
        return self._selections(node.selection_set, parent, page)

    def _field(self, node: FieldNode, parent: GraphQLNamedType | None, page: int | None) -> _Size:
        field = self._schema.get_field(parent, node.name.value) if isinstance(parent, GraphQLObjectType) else None
        measured = _Size(1, int(node.alias is not None), _own_cost(field))
        if node.selection_set:
            size, rows = self._page_size(node, field), 1
            # A connection's page size applies to the lists directly inside it.
            if field and is_list_type(get_nullable_type(field.type)):
                size, rows = None, size or page or _UNPAGED_LENGTH
            inside = self._selections(node.selection_set, get_named_type(field.type) if field else None, size)
            measured.depth += inside.depth
            measured.aliases += inside.aliases
            measured.cost += inside.cost * rows
        return measured

    def _page_size(self, node: FieldNode, field: GraphQLField | None) -> int | None:
        if field is None or "first" not in field.args:
            return None
        sizes = [field.args["first"].default_value, DEFAULT_PAGE_SIZE]
        for argument in node.arguments or ():
            if argument.name.value in ("first", "last"):
                if isinstance(argument.value, VariableNode) and self._variables is None:
                    self.needs_variables = True
                    return 1
                sizes.insert(0, value_from_ast_untyped(argument.value, self._variables))
        return min(max(next(size for size in sizes if isinstance(size, int)), 1), MAX_PAGE_SIZE)


def _own_cost(field: GraphQLField | None) -> int:
    declared = strawberry_field(field) if field else None
    if declared is None:
        return 1
    return int(declared.metadata.get("cost", _ASYNC_COST if declared.is_async else 1))
