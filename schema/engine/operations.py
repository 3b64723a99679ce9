"""Prepare and run one GraphQL operation, independently of the transport."""

from asyncio import Future
from collections.abc import Awaitable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from types import CoroutineType
from typing import Any, TypeGuard

from graphql import ExecutionResult, GraphQLError, GraphQLSchema, MiddlewareManager, OperationType

from domain.common.errors import InvalidInput, TooLarge
from domain.common.jsontext import dumps
from resolvers.context import Context
from schema.common.context import FieldContext
from schema.common.internals import DirectResolvers, release_executor
from schema.engine.documents import Document, DocumentCache
from schema.engine.errors import OperationError, format_error, validation_error
from schema.engine.executor import FastPathExecutor
from schema.engine.limits import MAX_BYTES, QueryCost
from schema.engine.rendering import dumps_paced
from schema.engine.shortcut import Shortcut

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


class Operation:
    """An operation that has passed validation and the limits."""

    def __init__(self, ctx: Context, document: Document, parameters: Parameters, resolvers: DirectResolvers) -> None:
        self.ctx, self.document = ctx, document
        self._parameters, self._resolvers = parameters, resolvers
        shortcut = document.shortcuts.get(parameters.operation_name)
        arguments = shortcut.arguments(parameters.variables or {}) if shortcut else None
        self._short = (shortcut, arguments) if shortcut and arguments is not None else None
        self.definition = self._short[0].info.operation if self._short else self.executor.operation
        if document.cost_needs_variables:
            values = Shortcut.variables(*self._short) if self._short else self.executor.variable_values.coerced
            QueryCost(document.schema, document.tree, values).check(self.definition)

    @property
    def kind(self) -> OperationType:
        return self.definition.operation

    @cached_property
    def executor(self) -> FastPathExecutor:
        document, context = self.document, FieldContext(self.ctx)
        built = FastPathExecutor.build(
            document.schema,
            document.tree,
            context_value=context,
            raw_variable_values=self._parameters.variables,
            operation_name=self._parameters.operation_name,
            middleware=self._resolvers,
            is_awaitable=_is_awaitable,
        )
        if isinstance(built, list):
            raise validation_error(document.schema, document.tree, built)
        assert isinstance(built, FastPathExecutor)
        context.plans = document.plans_for(built.variable_values.coerced)
        return built

    async def run(self) -> bytes:
        """Execute a query or mutation, and return its result as JSON."""
        meter = self.ctx.db.meter
        assert meter is not None
        meter.limit = MAX_BYTES
        if self._short:
            result = await self._take_shortcut(*self._short)
        else:
            self._look_for_shortcut()
            result = await self._execute()
        if meter.bytes_read <= _ENCODED_AT_ONCE:
            return encode(result)
        try:
            return await dumps_paced(_as_json(result))
        except TooLarge as error:
            return encode(ExecutionResult(None, [GraphQLError(error.message, original_error=error)]))

    def _look_for_shortcut(self) -> None:
        name, shortcuts = self._parameters.operation_name, self.document.shortcuts
        if name not in shortcuts and "@" not in self.document.text:
            # An argument that cannot be read is an error of its field, which execution reports.
            with suppress(GraphQLError):
                shortcuts[name] = Shortcut.of(self.executor, self._resolvers)

    async def _execute(self) -> ExecutionResult:
        pending: Any = self.executor.execute_operation()
        result: ExecutionResult = pending if isinstance(pending, ExecutionResult) else await pending
        # After an error, other fields may still be running and need the executor.
        if not result.errors:
            release_executor(self.executor)
        return result

    async def _take_shortcut(self, shortcut: Shortcut, arguments: dict[str, Any]) -> ExecutionResult:
        try:
            outcome = await shortcut.resolve(FieldContext(self.ctx, self.document.plans_for({})), arguments)
        except Exception as error:
            outcome = error
        else:
            with suppress(Exception):
                if outcome is not None:
                    return ExecutionResult({str(shortcut.info.path.key): shortcut.complete(outcome)})
        # The resolver must not run twice, so the executor gets its outcome. It raises one that is an exception.
        self.executor.middleware_manager = MiddlewareManager(
            lambda resolve, parent, info, /, **given: resolve(parent, info, **given) if info.path.prev else outcome
        )
        return await self._execute()


class Engine:
    """Prepares operations for graphql-core's executor, bypassing Strawberry's so that requests can share work."""

    def __init__(self, schema: GraphQLSchema) -> None:
        self._documents = DocumentCache(schema)
        self._resolvers = DirectResolvers(schema)

    def prepare(self, ctx: Context, parameters: Parameters) -> Operation:
        """Validate the request. Raise `OperationError` if it cannot run."""
        try:
            return Operation(ctx, self._documents.get(parameters.query), parameters, self._resolvers)
        except Exception as error:
            raise OperationError.from_exception(error) from None


def _is_awaitable(value: object) -> TypeGuard[Awaitable[Any]]:
    """Check by type. The default check looks up `__await__`, and a missing attribute is slow on Pydantic models."""
    return isinstance(value, (CoroutineType, Future))


def encode(result: ExecutionResult) -> bytes:
    return dumps(_as_json(result))


def _as_json(result: ExecutionResult) -> dict[str, Any]:
    if result.errors:
        return {"data": result.data, "errors": [format_error(error) for error in result.errors]}
    return {"data": result.data}
