"""Run subscriptions, executing and encoding each event once for all subscribers with the same selection.

A subscription's resolver is an async generator of batches. Each item is an event or a `SharedValue`.
"""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from copy import copy
from dataclasses import replace
from hashlib import sha256
from typing import Any, TypeAlias

from graphql import ExecutionResult, OperationType, create_source_event_stream

from domain.feedback.events import FeedbackEvent
from domain.issues.activity import IssueEvent
from schema.common.context import FieldContext, SharedValue
from schema.engine.errors import OperationError, format_error
from schema.engine.operations import Operation, encode

Deliver: TypeAlias = Callable[[Sequence[str]], Awaitable[None]]
_Item: TypeAlias = FeedbackEvent | IssueEvent | SharedValue
_Batch: TypeAlias = Sequence[_Item]
_Rendering: TypeAlias = str | asyncio.Task[str]

# Events in a chunk are rendered together, so nested fields share queries. A stalled reader holds one chunk at most.
_CHUNK_SIZE = 50
# Events stay in memory for a while, so their rendering caches must not grow with every distinct document.
_MAX_RENDERINGS = 64


async def stream_results(operation: Operation, deliver: Deliver) -> None:
    """Pass JSON results to `deliver`. The event log is read only as fast as `deliver` returns."""
    if operation.kind is not OperationType.SUBSCRIPTION:
        await deliver([(await operation.run()).decode()])
        return
    renderer = _Renderer(operation)
    async with aclosing(await _open(operation)) as batches:
        async for batch in batches:
            for start in range(0, len(batch), _CHUNK_SIZE):
                # The key may be revoked while a slow reader works through a batch.
                operation.ctx.require()
                await deliver(await renderer.render(batch[start : start + _CHUNK_SIZE]))


async def _open(operation: Operation) -> AsyncGenerator[_Batch]:
    source: Any = create_source_event_stream(operation.executor)
    if isinstance(source, Awaitable):
        source = await source
    if isinstance(source, ExecutionResult):
        raise OperationError([format_error(error) for error in source.errors or ()])
    assert isinstance(source, AsyncGenerator)
    return source


class _Renderer:
    __slots__ = ("_cache_key", "_ctx", "_executor")

    def __init__(self, operation: Operation) -> None:
        # Other subscribers share these renderings, so revoking this key must not fail one that is in progress.
        self._ctx = replace(operation.ctx, caller=copy(operation.ctx.caller))
        self._executor = operation.executor
        self._cache_key = _rendering_key(operation)

    async def render(self, batch: _Batch) -> list[str]:
        context = FieldContext(self._ctx, self._executor.context_value.plans)
        renderings = [item.renderings.get(self._cache_key) or self._render_uncached(item, context) for item in batch]
        # Shielded, because others may be waiting for the same task.
        return [text if isinstance(text, str) else await asyncio.shield(text) for text in renderings]

    def _render_uncached(self, item: _Item, context: FieldContext) -> _Rendering:
        executor = self._executor.build_per_event_executor(item.value if isinstance(item, SharedValue) else item)
        executor.context_value = context
        result: Any = executor.execute_operation(serially=False)
        rendering: _Rendering
        if isinstance(result, ExecutionResult):
            rendering = encode(result).decode()
        else:
            rendering = asyncio.create_task(self._finish(result, item.renderings))
        if len(item.renderings) < _MAX_RENDERINGS:
            item.renderings[self._cache_key] = rendering
        return rendering

    async def _finish(self, pending: Awaitable[ExecutionResult], renderings: dict[bytes, _Rendering]) -> str:
        result = await pending
        text = encode(result).decode()
        if result.errors:
            # Do not cache a transient error, such as a lost database connection.
            renderings.pop(self._cache_key, None)
        elif self._cache_key in renderings:
            renderings[self._cache_key] = text
        return text


def _rendering_key(operation: Operation) -> bytes:
    """Hash everything that determines an event's rendered text. Filters and cursors are not part of it."""
    caller, executor = operation.ctx.caller, operation.executor
    variables = executor.variable_values.coerced
    parts = (
        (caller.project_id, sorted(caller.scopes)) if caller else None,
        operation.document.text,
        executor.operation.name.value if executor.operation.name else None,
        {name: variables[name] for name in operation.document.rendering_variables if name in variables},
    )
    return sha256(ascii(parts).encode()).digest()
