"""Prepare and run one GraphQL operation, independently of the transport."""

from asyncio import Future
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass
from types import CoroutineType
from typing import Any, TypeGuard

from graphql import ExecutionResult, GraphQLError, GraphQLSchema, OperationType

from domain.common.errors import InvalidInput, TooLarge
from domain.common.jsontext import dumps
from resolvers.context import Context
from schema.common.context import FieldContext
from schema.common.internals import DirectResolvers, release_executor
from schema.engine.documents import Document, DocumentCache
from schema.engine.errors import OperationError, format_error, validation_error
from schema.engine.executor import Blueprint, FastPathExecutor
from schema.engine.limits import MAX_BYTES, QueryCost
from schema.engine.rendering import dumps_paced

# An operation that read no more bytes than this is encoded in one step, which is quick even with 100 aliases.
_ENCODED_AT_ONCE = 2**18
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
    """An operation that has passed validation and the limits."""

    ctx: Context
    document: Document
    executor: FastPathExecutor

    @property
    def kind(self) -> OperationType:
        return self.executor.operation.operation

    async def run(self) -> bytes:
        """Execute a query or mutation, and return its result as JSON."""
        meter = self.ctx.db.meter
        assert meter is not None
        meter.limit = MAX_BYTES
        pending: Any = self.executor.execute_operation()
        result = pending if isinstance(pending, ExecutionResult) else await pending
        # After an error, other fields may still be running and need the executor.
        if not result.errors:
            release_executor(self.executor)
        if meter.bytes_read <= _ENCODED_AT_ONCE:
            return encode(result)
        try:
            return await dumps_paced(_as_json(result))
        except TooLarge as error:
            return encode(ExecutionResult(None, [GraphQLError(error.message, original_error=error)]))


class Engine:
    """Prepares operations for graphql-core's executor, bypassing Strawberry's so that requests can share work."""

    def __init__(self, schema: GraphQLSchema) -> None:
        self._schema = schema
        self._documents = DocumentCache(schema)
        self._resolvers = DirectResolvers(schema)

    def prepare(self, ctx: Context, parameters: Parameters) -> Operation:
        """Validate the request and build its executor. Raise `OperationError` if it cannot run."""
        try:
            document = self._documents.get(parameters.query)
            executor = self._executor(document, parameters, FieldContext(ctx))
            executor.context_value.plans = document.plans_for(executor.variable_values.coerced)
            if document.cost_needs_variables:
                QueryCost(self._schema, document.tree, executor.variable_values.coerced).check(executor.operation)
        except Exception as error:
            raise OperationError.from_exception(error) from None
        return Operation(ctx, document, executor)

    def _executor(self, document: Document, parameters: Parameters, context: FieldContext) -> FastPathExecutor:
        blueprint = document.blueprints.get(parameters.operation_name)
        if blueprint and (executor := blueprint.build(context, parameters.variables or {})):
            return executor
        built = FastPathExecutor.build(
            self._schema,
            document.tree,
            context_value=context,
            raw_variable_values=parameters.variables,
            operation_name=parameters.operation_name,
            middleware=self._resolvers,
            is_awaitable=_is_awaitable,
        )
        if isinstance(built, list):
            raise validation_error(self._schema, document.tree, built)
        assert isinstance(built, FastPathExecutor)
        document.blueprints[parameters.operation_name] = Blueprint(built)
        return built


def _is_awaitable(value: object) -> TypeGuard[Awaitable[Any]]:
    """Check by type. The default check looks up `__await__`, and a missing attribute is slow on Pydantic models."""
    return isinstance(value, (CoroutineType, Future))


def encode(result: ExecutionResult) -> bytes:
    return dumps(_as_json(result))


def _as_json(result: ExecutionResult) -> dict[str, Any]:
    if result.errors:
        return {"data": result.data, "errors": [format_error(error) for error in result.errors]}
    return {"data": result.data}
