"""How much one document may ask for. It is weighed before validation, in time linear in its length."""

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
from strawberry.schema.schema_converter import GraphQLCoreConverter

from domain.common.errors import TooLarge
from domain.common.paging import DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE

MAX_TOKENS = 5000
MAX_DEPTH = 20
MAX_ALIASES = 100
MAX_COST = 50_000

# A field costs 1, or this if its resolver waits for something, unless its metadata gives a `cost`.
_WAITING_COST = 100
# The length assumed for a list that `first` and `last` do not govern.
_UNPAGED_LENGTH = 5


@dataclass(slots=True)
class _Weight:
    depth: int = 0
    aliases: int = 0
    cost: int = 0


class Scale:
    """Weighs an operation as if its fragments were written out. What is invalid is left for validation to name."""

    def __init__(self, schema: GraphQLSchema, document: DocumentNode, variables: dict[str, Any] | None) -> None:
        self._schema = schema
        self._variables = variables
        self._fragments = {
            node.name.value: node for node in document.definitions if isinstance(node, FragmentDefinitionNode)
        }
        self._weighed: dict[tuple[str, int | None], _Weight] = {}
        # Set when a page's size lies in a variable not yet known, so that the weight is only a lower bound.
        self.needs_variables = False

    def check(self, operation: OperationDefinitionNode) -> None:
        try:
            weight = self._selections(operation.selection_set, self._schema.get_root_type(operation.operation), None)
        except RecursionError:
            weight = _Weight(depth=MAX_DEPTH + 1)
        if weight.depth > MAX_DEPTH:
            raise TooLarge(f"An operation may be nested {MAX_DEPTH} levels deep at most.", "query")
        if weight.aliases > MAX_ALIASES:
            raise TooLarge(f"An operation may have {MAX_ALIASES} aliases at most.", "query")
        if weight.cost > MAX_COST:
            raise TooLarge(f"An operation may cost {MAX_COST:,} at most. Ask for fewer fields or rows.", "query")

    def _selections(self, selections: SelectionSetNode, parent: GraphQLNamedType | None, page: int | None) -> _Weight:
        total = _Weight()
        for node in selections.selections:
            if isinstance(node, FieldNode):
                weight = self._field(node, parent, page)
            elif isinstance(node, FragmentSpreadNode):
                weight = self._spread(node.name.value, page)
            else:
                assert isinstance(node, InlineFragmentNode)
                weight = self._fragment(node, parent, page)
            total.depth = max(total.depth, weight.depth)
            total.aliases += weight.aliases
            total.cost += max(weight.cost, 1)
        return total

    def _spread(self, name: str, page: int | None) -> _Weight:
        if (name, page) not in self._weighed:
            # What a fragment finds if it leads back to itself.
            self._weighed[name, page] = _Weight()
            if name in self._fragments:
                self._weighed[name, page] = self._fragment(self._fragments[name], None, page)
        return self._weighed[name, page]

    def _fragment(
        self, node: FragmentDefinitionNode | InlineFragmentNode, parent: GraphQLNamedType | None, page: int | None
    ) -> _Weight:
        if node.type_condition:
            parent = self._schema.get_type(node.type_condition.name.value)
        return self._selections(node.selection_set, parent, page)

    def _field(self, node: FieldNode, parent: GraphQLNamedType | None, page: int | None) -> _Weight:
        field = self._schema.get_field(parent, node.name.value) if isinstance(parent, GraphQLObjectType) else None
        weight = _Weight(1, int(node.alias is not None), _own_cost(field))
        if node.selection_set:
            size, rows = self._page_size(node, field), 1
            # A connection hands its size to the lists directly inside it.
            if field and is_list_type(get_nullable_type(field.type)):
                size, rows = None, size or page or _UNPAGED_LENGTH
            inside = self._selections(node.selection_set, get_named_type(field.type) if field else None, size)
            weight.depth += inside.depth
            weight.aliases += inside.aliases
            weight.cost += inside.cost * rows
        return weight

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
    declared = field.extensions.get(GraphQLCoreConverter.DEFINITION_BACKREF) if field else None
    if declared is None:
        return 1
    return int(declared.metadata.get("cost", _WAITING_COST if declared.is_async else 1))
