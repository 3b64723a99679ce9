"""Store the reports of failed spans, under the clients' cap on repeats, unless a client has stored them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

from backchannel_client.repeats import fingerprint
from db.calls.spans import clients_reports_near
from domain.calls.duplicates import SPAN_SOURCE, Sighting, also_reported
from domain.common.errors import BackchannelError, Unavailable
from domain.feedback.intake import Receipt
from resolvers.context import Context, Services
from resolvers.feedback.intake import submit_batch
from resolvers.feedback.triage import remove_reports

_BATCH_SIZE = 200
_SHARED_FIELDS = ("session_id", "client_type", "release", "environment", "user_id")


class SpanReporter:
    """Collects the reports of one request. Call `send` after the last."""

    def __init__(self, ctx: Context) -> None:
        # With a rate limit of their own, these reports crowd out neither agents' reports nor later spans.
        self._ctx = replace(ctx, origin=replace(ctx.origin, quota="span reports", idempotency_key=None))
        self._cap = ctx.services.span_intake.caps[ctx.project_id]
        self._waiting: list[dict[str, Any]] = []

    async def add(self, report: dict[str, Any], call: Mapping[str, Any], span_id: str) -> None:
        report |= {name: call[name] for name in _SHARED_FIELDS}
        report["timestamp"] = call["started_at"] + timedelta(milliseconds=call["duration_ms"])
        report["idempotency_key"] = f"span:{call['id']}"
        report["context"]["source"] = SPAN_SOURCE
        if call["trace_id"]:
            report["context"] |= {"trace_id": call["trace_id"], "span_id": span_id}
        if (skipped := self._cap.admit(fingerprint(report), (self._ctx, report))) is not None:
            self._waiting.append(_with_count(report, skipped))
        if len(self._waiting) == _BATCH_SIZE:
            await self.send()

    async def send(self) -> None:
        reports, self._waiting = self._waiting, []
        if reports:
            await _send(self._ctx, reports)


async def send_skipped_repeats(services: Services, *, everything: bool = False) -> None:
    """Report the count of each failure's skipped repeats, if no later report has carried it."""
    for cap in list(services.span_intake.caps.values()):
        for (ctx, report), skipped in cap.overdue(everything=everything):
            # The key may have been revoked since.
            with suppress(BackchannelError):
                await _send(ctx, [_with_count(report, skipped)])


def _with_count(report: dict[str, Any], skipped: int) -> dict[str, Any]:
    if skipped:
        report["context"]["skipped_repeats"] = skipped
    return report


async def _send(ctx: Context, reports: list[dict[str, Any]]) -> None:
    sightings = [
        Sighting.of(index, report.get("tool_name"), report["context"], report["timestamp"])
        for index, report in enumerate(reports)
    ]
    async with ctx.db.session() as session:
        by_clients = await clients_reports_near(session, ctx.project_id, sightings)
    duplicates = also_reported(sightings, by_clients)
    if not (new := [each for each in sightings if each.key not in duplicates]):
        return
    stored = []
    for sighting, outcome in zip(new, await submit_batch(ctx, [reports[each.key] for each in new]), strict=True):
        if isinstance(outcome, Unavailable):
            raise outcome
        # A report past the key's rate limit is dropped, and its call is still counted.
        if isinstance(outcome, Receipt):
            stored.append(sighting._replace(key=outcome.id))
    # A client's report that was committed meanwhile has not seen these, so it has not replaced them.
    async with ctx.db.session() as session:
        since = set(await clients_reports_near(session, ctx.project_id, new)) - set(by_clients)
    if duplicates := also_reported(stored, since):
        await remove_reports(ctx.db, ctx.project_id, list(duplicates))
