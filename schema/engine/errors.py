"""The error model in GraphQL's form: a message, with `code` and `field` in the extensions."""

import re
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
from strawberry.utils.str_converters import to_camel_case

from domain.common.errors import BackchannelError, InvalidInput, RetryLater
from domain.feedback.repairs import storable
from transport.responses import refusal

Formatted = dict[str, Any]

MAX_MESSAGE = 1000

# graphql-core says which input is at fault in its messages alone. The most specific form comes first.
_FIELD_IN_MESSAGE = (
    re.compile(r"^[^{]*? to include (?:required|unknown) field '(\w{1,100})'"),
    re.compile(r"^Variable '\$\w+' has invalid value at \S*\.(\w+)(?:\[\d+\])*:"),
    re.compile(r"^Argument '(?:[\w.]+\()?(\w+)(?::\))?'"),
)
_VARIABLE_IN_MESSAGE = re.compile(r"^Variable '\$(\w+)'")
_ENUM_IN_MESSAGE = re.compile(r"does not exist in '(\w+)' enum\.|Enum '(\w+)' cannot represent")


class Refused(Exception):
    """An operation could not start, or a subscription could not go on. There is no data to send."""

    def __init__(self, errors: list[Formatted]) -> None:
        super().__init__()
        self.errors = errors

    @classmethod
    def because(cls, cause: Exception) -> "Refused":
        return cause if isinstance(cause, Refused) else cls([format_error(cause)])

    @property
    def code(self) -> str:
        return str(self.errors[0]["extensions"]["code"])


def format_error(error: Exception) -> Formatted:
    """For an error raised while an operation ran."""
    if not isinstance(error, GraphQLError):
        return _formatted(error)
    cause = error.original_error or error
    # graphql-core points at the document when it faults an argument, but not when it faults our own output.
    if isinstance(cause, GraphQLError) and cause.nodes:
        return _formatted(InvalidInput(cause.message, _named_field(cause.message)), error)
    return _formatted(cause, error)


def invalid(schema: GraphQLSchema, document: DocumentNode, errors: Iterable[GraphQLError]) -> Refused:
    """For what validation or the coercion of variables found."""
    holders = _Holders()
    visit(document, holders)
    formatted = []
    for error in errors:
        field = _named_field(error.message) or holders.field_of(error)
        message = error.message[:MAX_MESSAGE] + _accepted_values(schema, error.message)
        formatted.append(_formatted(InvalidInput(message, field), error))
    return Refused(formatted)


def unreadable(cause: BackchannelError, error: GraphQLError) -> Refused:
    return Refused([_formatted(cause, error)])


def _formatted(cause: Exception, where: GraphQLError | None = None) -> Formatted:
    error = refusal(cause)
    message = storable(error.message)
    extensions: dict[str, object] = {"code": error.code}
    if error.field:
        extensions["field"] = field = to_camel_case(error.field)
        if message.startswith(error.field):
            message = field + message.removeprefix(error.field)
    if isinstance(error, RetryLater):
        extensions["retryAfter"] = error.retry_after
    return {**(where.formatted if where else {}), "message": message, "extensions": extensions}


def _named_field(message: str) -> str | None:
    return next((match[1] for pattern in _FIELD_IN_MESSAGE if (match := pattern.search(message))), None)


def _accepted_values(schema: GraphQLSchema, message: str) -> str:
    match = _ENUM_IN_MESSAGE.search(message)
    enum = schema.get_type(match[1] or match[2]) if match else None
    return f" It takes {', '.join(enum.values)}." if isinstance(enum, GraphQLEnumType) else ""


class _Holders(Visitor):
    """Finds the innermost argument or input field that holds each value and variable of a document."""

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
        if variable := _VARIABLE_IN_MESSAGE.search(error.message):
            return self._of_variable.get(variable[1])
        return self._of_node.get(id(error.nodes[0])) if error.nodes else None
