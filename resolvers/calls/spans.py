"""Turn spans into calls and reports."""

from collections.abc import AsyncIterable, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import Any

from db.calls.spans import linked_calls, read_arrivals, record_arrival
from domain.access.keys import Scope
from domain.calls.intake import FAILED, read_call
from domain.calls.sampling import Weigher
from domain.calls.span_failures import read_ending
from domain.calls.span_links import StoredCalls, find_calls
from domain.calls.spans import Span, SpanArrivals
from domain.common.errors import BackchannelError
from resolvers.calls.intake import store_calls
from resolvers.calls.span_reports import SpanReporter
from resolvers.context import Context
from resolvers.operation import operation
from resolvers.runtime.pacing import paced

# A request is stored a chunk at a time, so that memory does not grow with it.
_CHUNK_SPANS, _CHUNK_BYTES = 5000, 4 * 2**20
_SECONDS_BETWEEN_NOTES = 30


@dataclass(slots=True)
class SpanReceipt:
    """Counts of the spans that were tool calls."""

    accepted: int = 0
    refused: int = 0
    first_error: str = ""


async def submit_spans(ctx: Context, spans: AsyncIterable[Span | None], *, with_reports: bool) -> SpanReceipt:
    """Return after the last commit. A repeat, whole or in part, stores nothing twice. None among `spans` is skipped."""
    ctx.require(Scope.SUBMIT)
    receipt, weigher = SpanReceipt(), Weigher()
    chunk: list[Span] = []
    size = 0
    async for span in spans:
        if span:
            if len(chunk) == _CHUNK_SPANS or size >= _CHUNK_BYTES:
                await _submit_chunk(ctx, chunk, receipt, weigher, with_reports)
                chunk, size = [], 0
            chunk.append(span)
            size += span.size
    if chunk:
        await _submit_chunk(ctx, chunk, receipt, weigher, with_reports)
        await _note_arrival(ctx, has_calls=receipt.accepted > 0)
    return receipt


async def _note_arrival(ctx: Context, *, has_calls: bool) -> None:
    noted_until, key = ctx.services.span_intake.noted_until, (ctx.project_id, has_calls)
    if noted_until.get(key, 0) < monotonic():
        async with ctx.db.session() as session:
            await record_arrival(session, ctx.project_id, has_calls=has_calls)
        noted_until[key] = monotonic() + _SECONDS_BETWEEN_NOTES


async def _submit_chunk(
    ctx: Context, spans: Sequence[Span], receipt: SpanReceipt, weigher: Weigher, with_reports: bool
) -> None:
    if not (found := find_calls(spans)):
        return
    async with ctx.db.session() as session:
        stored = StoredCalls(await linked_calls(session, ctx.project_id, found))
    calls: list[dict[str, Any]] = []
    reporter = SpanReporter(ctx)
    async for each in paced(found):
        outer = each.spans[0]
        try:
            call = read_call(outer.call_fields())
        except BackchannelError as error:
            receipt.refused, receipt.first_error = receipt.refused + 1, receipt.first_error or error.message
            continue
        receipt.accepted += 1
        if (earlier := stored.same_as(each)) and earlier.outcome in FAILED:
            continue
        outcome, report = read_ending(each.spans)
        if report and with_reports:
            await reporter.add(report, call, outer.hex_id)
        # A report with no tool is of a name that an agent made up. Those would fill the project's list of tools.
        if not earlier and (report is None or "tool_name" in report):
            weight = weigher.weight(outer.trace_state, (call["tool_name"], outcome))
            links = {"ancestor_span_id": each.ancestor_id or None, "span_ids": each.span_ids}
            calls.append(call | links | {"outcome": outcome, "weight": weight})
    # The reports go first, since a retry takes a stored call to mean that its report is stored too.
    await reporter.send()
    if calls:
        async with ctx.services.call_writer.turns.take():
            await store_calls(ctx, calls)


@operation(Scope.READ)
async def get_span_arrivals(ctx: Context) -> SpanArrivals:
    """Say whether OpenTelemetry's spans are arriving, and whether any of them is a tool call."""
    async with ctx.db.session() as session:
        return await read_arrivals(session, ctx.project_id)
