"""Submitting reports, singly or in a batch."""

import asyncio
import hashlib
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from uuid import UUID

from domain.access.keys import Caller, Scope
from domain.common.errors import BackchannelError, public_error
from domain.common.identifiers import new_id
from domain.common.jsontext import dumps
from domain.feedback.intake import NewReport, Receipt, read_submission
from domain.feedback.repairs import Repairer
from domain.privacy.detection import may_hold_personal_data
from resolvers.access.authentication import apply_rate_limit
from resolvers.context import Context, Origin
from resolvers.feedback.replacing import is_clients_failure, replace_spans_reports
from resolvers.runtime.pacing import paced

UNKNOWN_CLIENT = "unknown"
# A larger report is repaired, redacted and indexed in a thread, so that other requests go on meanwhile.
_MAX_BYTES_ON_LOOP = 32 * 1024
# Text that is full of what look like phone numbers or IBANs is far slower to read.
_MAX_BYTES_SCRUBBED_ON_LOOP = 2 * 1024


async def submit_feedback(ctx: Context, fields: object) -> Receipt:
    """Store a report, and return after the commit. Every interface passes raw fields, so that all parse alike."""
    caller = ctx.require(Scope.SUBMIT)
    report, commit = await _queue(ctx, caller, fields)
    receipt = Receipt(await commit, report.session_id, report.repairs)
    if is_clients_failure(report) and receipt.id == report.id:
        await replace_spans_reports(ctx, [report])
    return receipt


async def submit_batch(ctx: Context, batch: Sequence[object]) -> list[Receipt | BackchannelError]:
    """Store the reports in order, and return each one's outcome once all are decided."""
    caller = ctx.require(Scope.SUBMIT)
    occurrences = Counter[str]()
    outcomes: dict[int, Receipt | BackchannelError] = {}
    reports, commits = {}, []
    async for index, fields in paced(enumerate(batch)):
        try:
            # The request itself has paid for the first.
            if index:
                apply_rate_limit(ctx)
            reports[index], commit = await _queue(_for_report(ctx, fields, occurrences), caller, fields)
            commits.append(commit)
        except Exception as error:
            outcomes[index] = public_error(error)
    stored = await asyncio.gather(*commits, return_exceptions=True)
    for (index, report), id in zip(reports.items(), stored, strict=True):
        outcomes[index] = Receipt(id, report.session_id, report.repairs) if isinstance(id, UUID) else public_error(id)
    new = (report for report, id in zip(reports.values(), stored, strict=True) if id == report.id)
    if failures := list(filter(is_clients_failure, new)):
        await replace_spans_reports(ctx, failures)
    return [outcomes[index] for index in range(len(batch))]


def _for_report(ctx: Context, fields: object, occurrences: Counter[str]) -> Context:
    """Derive a report's own idempotency key from the request's.

    It depends on the report's content and not on its place, since a sender may repeat only a part of the batch.
    """
    if not ctx.origin.idempotency_key:
        return ctx
    digest = hashlib.sha256(repr((ctx.origin.idempotency_key, fields)).encode()).hexdigest()
    occurrences[digest] += 1
    return replace(ctx, origin=replace(ctx.origin, idempotency_key=f"{digest}:{occurrences[digest]}"))


async def _queue(ctx: Context, caller: Caller, fields: object) -> tuple[NewReport, asyncio.Future[UUID]]:
    try:
        encoded = dumps([fields, ctx.origin.session_id, ctx.origin.client_type])
        scrubbing = caller.privacy.scrubs and may_hold_personal_data(encoded)
        is_large = len(encoded) > (_MAX_BYTES_SCRUBBED_ON_LOOP if scrubbing else _MAX_BYTES_ON_LOOP)
    except (TypeError, ValueError, RecursionError):
        scrubbing = is_large = True
    repairer = Repairer(redacting=ctx.services.policy.redact, scrub=caller.privacy.scrub if scrubbing else None)
    read = partial(_read_report, caller, ctx.origin, fields, repairer)
    report = await asyncio.to_thread(read) if is_large else read()
    return report, ctx.services.writer.write(caller.project_id, report, repairer.size + len(report.search_terms))


def _read_report(caller: Caller, origin: Origin, fields: object, repairer: Repairer) -> NewReport:
    fallbacks = {
        "session_id": origin.session_id,
        "client_type": origin.client_type,
        "idempotency_key": origin.idempotency_key,
        "environment": caller.key.environment,
    }
    submission = read_submission(fields, repairer, fallbacks)
    client_type = submission.client_type or UNKNOWN_CLIENT
    session_id = submission.session_id or _default_session_id(caller, client_type, origin.peer)
    user_hash = submission.user_id and caller.privacy.user_hash(submission.user_id)
    return NewReport(
        new_id(), submission, session_id, client_type, repairer.repairs, key_id=caller.key.id, user_hash=user_hash
    )


def _default_session_id(caller: Caller, client_type: str, peer: str) -> str:
    hour = int(time.time()) // 3600
    digest = hashlib.blake2b(f"{client_type}\0{peer}\0{hour}".encode(), key=caller.digest, digest_size=8)
    return f"auto-{digest.hexdigest()}"
