"""Runs subscriptions. An event is executed and encoded once for all who asked for it in the same way.

A subscription's resolver is an async generator of batches. Each item is a `FeedbackEvent` or a `Shared` value.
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
from schema.common.context import FieldContext, Shared
from schema.engine.errors import Refused, format_error
from schema.engine.operations import Operation, encode

Deliver: TypeAlias = Callable[[Sequence[str]], Awaitable[None]]
_Batch: TypeAlias = Sequence[FeedbackEvent | Shared]
_Rendering: TypeAlias = str | asyncio.Task[str]

# Rendered together, so that their nested fields share queries. It is also all the text that a stalled reader holds.
_AT_ONCE = 50
# An event stays in memory for a while, and must not grow with every document that anyone sends.
_MAX_RENDERINGS = 64


async def stream_results(operation: Operation, deliver: Deliver) -> None:
    """Hands over results as JSON. The log is read only as fast as `deliver` returns."""
    if operation.kind is not OperationType.SUBSCRIPTION:
        await deliver([(await operation.run()).decode()])
        return
    renderer = _Renderer(operation)
    async with aclosing(await _open(operation)) as batches:
        async for batch in batches:
            for start in range(0, len(batch), _AT_ONCE):
                # A slow reader may take long over one batch, and its key may be revoked meanwhile.
                operation.ctx.require()
                await deliver(await renderer.render(batch[start : start + _AT_ONCE]))


async def _open(operation: Operation) -> AsyncGenerator[_Batch]:
    source: Any = create_source_event_stream(operation.executor)
    if isinstance(source, Awaitable):
        source = await source
    if isinstance(source, ExecutionResult):
        raise Refused([format_error(error) for error in source.errors or ()])
    assert isinstance(source, AsyncGenerator)
    return source


class _Renderer:
    __slots__ = ("_ctx", "_executor", "_shape")

    def __init__(self, operation: Operation) -> None:
        # Others wait for what this one renders, so revoking its key must not spoil a rendering under way.
        self._ctx = replace(operation.ctx, caller=copy(operation.ctx.caller))
        self._executor = operation.executor
        self._shape = _shape(operation)

    async def render(self, batch: _Batch) -> list[str]:
        context = FieldContext(self._ctx)
        renderings = [item.renderings.get(self._shape) or self._first_rendering(item, context) for item in batch]
        # Shielded, because others may be waiting for the same task.
        return [text if isinstance(text, str) else await asyncio.shield(text) for text in renderings]

    def _first_rendering(self, item: FeedbackEvent | Shared, context: FieldContext) -> _Rendering:
        executor = self._executor.for_event(item.value if isinstance(item, Shared) else item, context)
        result: Any = executor.execute_operation(serially=False)
        rendering: _Rendering
        if isinstance(result, ExecutionResult):
            rendering = encode(result).decode()
        else:
            rendering = asyncio.create_task(self._finish(result, item.renderings))
        if len(item.renderings) < _MAX_RENDERINGS:
            item.renderings[self._shape] = rendering
        return rendering

    async def _finish(self, pending: Awaitable[ExecutionResult], renderings: dict[bytes, _Rendering]) -> str:
        result = await pending
        text = encode(result).decode()
        if result.errors:
            # A passing fault, such as a lost database, is not replayed to later readers.
            renderings.pop(self._shape, None)
        elif self._shape in renderings:
            renderings[self._shape] = text
        return text


def _shape(operation: Operation) -> bytes:
    """Equal for subscribers who get the same text for the same event, even if their filters or cursors differ."""
    caller, executor = operation.ctx.caller, operation.executor
    variables = executor.variable_values.coerced
    parts = (
        (caller.project_id, sorted(caller.scopes)) if caller else None,
        operation.document.text,
        executor.operation.name.value if executor.operation.name else None,
        {name: variables[name] for name in operation.document.rendering_variables if name in variables},
    )
    return sha256(ascii(parts).encode()).digest()
