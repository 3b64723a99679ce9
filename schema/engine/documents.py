"""Parses, weighs and validates a document, once for all the requests that send the same text."""

from dataclasses import dataclass
from functools import cached_property

from graphql import (
    SKIP,
    DocumentNode,
    GraphQLError,
    GraphQLSchema,
    OperationDefinitionNode,
    TypeInfo,
    TypeInfoVisitor,
    VariableNode,
    Visitor,
    VisitorAction,
    parse,
    validate,
    visit,
)
from graphql.validation.rules import overlapping_fields_can_be_merged

from domain.common.errors import InvalidInput, TooLarge
from schema.engine.errors import MAX_MESSAGE, invalid, unreadable
from schema.engine.executor import Plans
from schema.engine.limits import MAX_TOKENS, Scale

# In characters of source. A syntax tree takes up to 300 bytes for each.
_CACHE_SIZE = 200_000
_LARGEST_CACHED = 20_000
_MAX_ERRORS = 10

# Checking that repeated fields agree takes quadratic time. graphql-core's own bound allows a second of it.
overlapping_fields_can_be_merged.MAX_COMPLEXITY_BUDGET = 30_000


@dataclass
class Document:
    schema: GraphQLSchema
    text: str
    tree: DocumentNode
    cost_needs_variables: bool

    @cached_property
    def plans(self) -> Plans | None:
        """None where a directive may make the selected fields differ from one request to the next."""
        return None if "@" in self.text else {}

    @cached_property
    def rendering_variables(self) -> list[str]:
        """The variables that can change how an event is rendered, unlike those that only choose the events."""
        types = TypeInfo(self.schema)
        finder = _RenderingVariables(self.schema, types)
        visit(self.tree, TypeInfoVisitor(types, finder))
        return sorted(finder.names)


class Documents:
    def __init__(self, schema: GraphQLSchema) -> None:
        self._schema = schema
        self._cache: dict[str, Document] = {}
        self._cached_size = 0

    def read(self, text: str) -> Document:
        if document := self._cache.get(text):
            return document
        document = self._check(text)
        if len(text) <= _LARGEST_CACHED:
            # Documents in steady use are back at once, so nothing finer than starting afresh is needed.
            if self._cached_size + len(text) > _CACHE_SIZE:
                self._cache, self._cached_size = {}, 0
            self._cache[text] = document
            self._cached_size += len(text)
        return document

    def _check(self, text: str) -> Document:
        tree = _parse(text)
        scale = Scale(self._schema, tree, variables=None)
        for definition in tree.definitions:
            if isinstance(definition, OperationDefinitionNode):
                scale.check(definition)
        if errors := validate(self._schema, tree, max_errors=_MAX_ERRORS):
            if errors[0].message.startswith("Validation aborted"):
                raise TooLarge("The document repeats fields or nests fragments too often to be checked.", "query")
            raise invalid(self._schema, tree, errors)
        return Document(self._schema, text, tree, scale.needs_variables)


def _parse(text: str) -> DocumentNode:
    try:
        return parse(text, max_tokens=MAX_TOKENS, allow_empty_selection_sets=False)
    except GraphQLError as error:
        # The parser ends thus when it meets a limit, and not a fault.
        if error.message.endswith("Parsing aborted."):
            raise unreadable(TooLarge(error.message.removeprefix("Syntax Error: "), "query"), error) from None
        raise unreadable(InvalidInput(error.message[:MAX_MESSAGE], "query"), error) from None


class _RenderingVariables(Visitor):
    def __init__(self, schema: GraphQLSchema, types: TypeInfo) -> None:
        super().__init__()
        self._root, self._types = schema.subscription_type, types
        self.names: set[str] = set()

    def enter_variable_definition(self, *_: object) -> VisitorAction:
        return SKIP

    def enter_argument(self, *_: object) -> VisitorAction:
        chooses_events = self._types.get_parent_type() is self._root and not self._types.get_directive()
        return SKIP if chooses_events else None

    def enter_variable(self, node: VariableNode, *_: object) -> None:
        self.names.add(node.name.value)
