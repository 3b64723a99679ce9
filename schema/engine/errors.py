"""Format errors for GraphQL responses: a message, with `code` and `field` in the extensions."""

from collections.abc import Iterable
from typing import Any

from graphql import (
    ArgumentNode,
    DocumentNode,
    GraphQLEnumType,
    GraphQLError,
    GraphQLSchema,
    Node,
    ObjectFieldNode,
    VariableNode,
    Visitor,
    visit,
)
from strawberry.schema.name_converter import NameConverter

from domain.common.errors import InvalidInput, RetryLater
from domain.feedback.repairs import storable
from schema.common.internals import enum_in_message, field_in_message, variable_in_message
from transport.responses import report_error

ErrorEntry = dict[str, Any]

MAX_MESSAGE = 1000
_graphql_name = NameConverter().apply_naming_config


class OperationError(Exception):
    """An operation could not start or a subscription could not continue, so the response has only errors."""

    def __init__(self, errors: list[ErrorEntry]) -> None:
        super().__init__()
        self.errors = errors

    @classmethod
    def from_exception(cls, cause: Exception) -> "OperationError":
        return cause if isinstance(cause, OperationError) else cls([format_error(cause)])

    @property
    def code(self) -> str:
        return str(self.errors[0]["extensions"]["code"])


def format_error(error: Exception) -> ErrorEntry:
    """Format an error that was raised during execution."""
    if not isinstance(error, GraphQLError):
        return error_entry(error)
    cause = error.original_error or error
    # graphql-core sets `nodes` for an invalid argument, but not for an invalid result of our own resolvers.
    if isinstance(cause, GraphQLError) and cause.nodes:
        return error_entry(InvalidInput(cause.message, field_in_message(cause.message)), error)
    return error_entry(cause, error)


def validation_error(schema: GraphQLSchema, document: DocumentNode, errors: Iterable[GraphQLError]) -> OperationError:
    """Build the exception for errors from validation or variable coercion."""
    input_names = _InputNames()
    visit(document, input_names)
    formatted = []
    for error in errors:
        field = field_in_message(error.message) or input_names.field_of(error)
        message = error.message[:MAX_MESSAGE] + _accepted_values(schema, error.message)
        formatted.append(error_entry(InvalidInput(message, field), error))
    return OperationError(formatted)


def error_entry(cause: Exception, where: GraphQLError | None = None) -> ErrorEntry:
    error = report_error(cause)
    message = storable(error.message)
    extensions: dict[str, object] = {"code": error.code}
    extensions |= {_graphql_name(name): value for name, value in error.details.items()}
    if error.field:
        extensions["field"] = field = _graphql_name(error.field)
        if message.startswith(error.field):
            message = field + message.removeprefix(error.field)
    if isinstance(error, RetryLater):
        extensions["retryAfter"] = error.retry_after
    return {**(where.formatted if where else {}), "message": message, "extensions": extensions}


def _accepted_values(schema: GraphQLSchema, message: str) -> str:
    enum = schema.get_type(enum_in_message(message) or "")
    return f" It takes {', '.join(enum.values)}." if isinstance(enum, GraphQLEnumType) else ""


class _InputNames(Visitor):
    """A visitor that maps each value and variable to the innermost argument or input field that contains it."""

    def __init__(self) -> None:
        super().__init__()
        self._inside: list[str] = []
        self._of_node: dict[int, str] = {}
        self._of_variable: dict[str, str] = {}

    def enter(self, node: Node, *_: object) -> None:
        if isinstance(node, ArgumentNode | ObjectFieldNode):
            self._inside.append(node.name.value)
        if self._inside:
            self._of_node[id(node)] = self._inside[-1]
            if isinstance(node, VariableNode):
                self._of_variable.setdefault(node.name.value, self._inside[-1])

    def leave(self, node: Node, *_: object) -> None:
        if isinstance(node, ArgumentNode | ObjectFieldNode):
            self._inside.pop()

    def field_of(self, error: GraphQLError) -> str | None:
        if variable := variable_in_message(error.message):
            return self._of_variable.get(variable)
        return self._of_node.get(id(error.nodes[0])) if error.nodes else None
