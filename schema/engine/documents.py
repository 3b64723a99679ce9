"""Parse, cost-check and validate GraphQL documents, and cache the result by source text."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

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

from domain.common.errors import InvalidInput, TooLarge
from schema.common.context import Plans
from schema.common.internals import is_parser_limit, is_validation_limit, set_validation_budget
from schema.engine.errors import MAX_MESSAGE, OperationError, error_entry, validation_error
from schema.engine.limits import MAX_TOKENS, QueryCost
from schema.engine.shortcut import Shortcut

# Both sizes count characters of source. A syntax tree takes up to 300 bytes per character.
_CACHE_SIZE = 200_000
_MAX_CACHED_LENGTH = 20_000
_MAX_ERRORS = 10
_MAX_VARIANTS = 4

# Checking that repeated fields agree takes quadratic time, and the default budget allows a second of it.
set_validation_budget(30_000)


@dataclass
class Document:
    schema: GraphQLSchema
    text: str
    tree: DocumentNode
    cost_needs_variables: bool
    # One for each operation that has run, by the request's `operationName`.
    shortcuts: dict[str | None, Shortcut | None] = field(default_factory=dict)
    _plans: dict[Hashable, Plans] = field(default_factory=dict)

    def plans_for(self, variables: Mapping[str, Any]) -> Plans:
        """Return the plan cache. Through `@skip` and `@include`, the selected fields can depend on the variables."""
        key = tuple(each for each in variables.items() if isinstance(each[1], bool)) if "@" in self.text else ()
        if key not in self._plans and len(self._plans) == _MAX_VARIANTS:
            self._plans.clear()
        return self._plans.setdefault(key, {})

    @cached_property
    def rendering_variables(self) -> list[str]:
        """The names of the variables that affect how an event is rendered, not just which events are sent."""
        types = TypeInfo(self.schema)
        finder = _RenderingVariables(self.schema, types)
        visit(self.tree, TypeInfoVisitor(types, finder))
        return sorted(finder.names)


class DocumentCache:
    def __init__(self, schema: GraphQLSchema) -> None:
        self._schema = schema
        self._cache: dict[str, Document] = {}
        self._cached_size = 0

    def get(self, text: str) -> Document:
        if document := self._cache.get(text):
            return document
        document = self._check(text)
        if len(text) <= _MAX_CACHED_LENGTH:
            # Clearing the whole cache is enough, since documents in regular use are cached again at once.
            if self._cached_size + len(text) > _CACHE_SIZE:
                self._cache, self._cached_size = {}, 0
            self._cache[text] = document
            self._cached_size += len(text)
        return document

    def _check(self, text: str) -> Document:
        tree = _parse(text)
        cost = QueryCost(self._schema, tree, variables=None)
        for definition in tree.definitions:
            if isinstance(definition, OperationDefinitionNode):
                cost.check(definition)
        if errors := validate(self._schema, tree, max_errors=_MAX_ERRORS):
            if is_validation_limit(errors[0]):
                raise TooLarge("The document repeats fields or nests fragments too often to be checked.", "query")
            raise validation_error(self._schema, tree, errors)
        return Document(self._schema, text, tree, cost.needs_variables)


def _parse(text: str) -> DocumentNode:
    try:
        return parse(text, max_tokens=MAX_TOKENS, allow_empty_selection_sets=False)
    except GraphQLError as error:
        cause: TooLarge | InvalidInput
        if is_parser_limit(error):
            cause = TooLarge(error.message.removeprefix("Syntax Error: "), "query")
        else:
            cause = InvalidInput(error.message[:MAX_MESSAGE], "query")
        raise OperationError([error_entry(cause, error)]) from None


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
