"""One operation, from a client's request to its result, whatever carries them."""

from asyncio import Future
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass
from types import CoroutineType
from typing import Any, TypeGuard

from graphql import ExecutionResult, GraphQLSchema, OperationType

from domain.common.errors import InvalidInput
from domain.common.jsontext import dumps
from resolvers.context import Context
from schema.common.context import FieldContext
from schema.engine.documents import Document, Documents
from schema.engine.errors import Refused, format_error, invalid
from schema.engine.executor import ShortPathExecutor
from schema.engine.limits import Scale

_OPTIONAL_PARAMETERS = (
    ("operationName", str, "text"),
    ("variables", dict, "an object"),
    ("extensions", dict, "an object"),
)


@dataclass(frozen=True, slots=True)
class Parameters:
    query: str
    operation_name: str | None
    variables: dict[str, Any] | None

    @classmethod
    def parse(cls, given: object) -> "Parameters":
        if not isinstance(given, Mapping):
            raise InvalidInput("A request is one JSON object with a query.")
        if not isinstance(query := given.get("query"), str):
            raise InvalidInput("query is required, and must be text.", "query")
        for name, kind, accepted in _OPTIONAL_PARAMETERS:
            if (value := given.get(name)) is not None and not isinstance(value, kind):
                raise InvalidInput(f"{name} must be {accepted} or null.", name)
        return cls(query, given.get("operationName") or None, given.get("variables"))


@dataclass(frozen=True, slots=True)
class Operation:
    """Valid, within the limits, and ready to run."""

    ctx: Context
    document: Document
    executor: ShortPathExecutor

    @property
    def kind(self) -> OperationType:
        return self.executor.operation.operation

    async def run(self) -> bytes:
        """The JSON result of a query or a mutation."""
        result: Any = self.executor.execute_operation()
        return encode(result if isinstance(result, ExecutionResult) else await result)


class Engine:
    """Strawberry builds the schema. Running graphql-core's executor directly is what lets requests share their work."""

    def __init__(self, schema: GraphQLSchema) -> None:
        self._schema = schema
        self._documents = Documents(schema)

    def prepare(self, ctx: Context, parameters: Parameters) -> Operation:
        """Raises `Refused` for an operation that cannot run."""
        try:
            document = self._documents.read(parameters.query)
            executor = ShortPathExecutor.build(
                self._schema,
                document.tree,
                context_value=FieldContext(ctx),
                raw_variable_values=parameters.variables,
                operation_name=parameters.operation_name,
                is_awaitable=_is_awaitable,
                plans=document.plans,
            )
            if isinstance(executor, list):
                raise invalid(self._schema, document.tree, executor)
            assert isinstance(executor, ShortPathExecutor)
            if document.cost_needs_variables:
                Scale(self._schema, document.tree, executor.variable_values.coerced).check(executor.operation)
        except Exception as error:
            raise Refused.because(error) from None
        return Operation(ctx, document, executor)


def _is_awaitable(value: object) -> TypeGuard[Awaitable[Any]]:
    """The stock test looks for `__await__`, and a Pydantic model is slow to say that it lacks an attribute."""
    return isinstance(value, (CoroutineType, Future))


def encode(result: ExecutionResult) -> bytes:
    if result.errors:
        return dumps({"data": result.data, "errors": [format_error(error) for error in result.errors]})
    return dumps({"data": result.data})
