"""Submitting a report."""

import asyncio
import hashlib
import time
from functools import partial

from domain.access.keys import Caller, Scope
from domain.common.identifiers import new_id
from domain.common.jsontext import dumps
from domain.feedback.intake import NewReport, Receipt, read_submission
from domain.feedback.repairs import Repairer
from resolvers.context import Context, Origin

UNKNOWN_CLIENT = "unknown"
# A larger report is repaired, redacted and indexed in a thread, so that other requests go on meanwhile.
_MAX_BYTES_ON_LOOP = 32 * 1024


async def submit_feedback(ctx: Context, fields: object) -> Receipt:
    """Store a report, and return after the commit. Every interface passes raw fields, so that all parse alike."""
    caller = ctx.require(Scope.SUBMIT)
    repairer = Repairer(redacting=ctx.services.policy.redact)
    read = partial(_read_report, caller, ctx.origin, fields, repairer)
    report = await asyncio.to_thread(read) if _is_large(fields) else read()
    stored_id = await ctx.services.writer.write(caller.project_id, report, repairer.size + len(report.search_terms))
    return Receipt(stored_id, report.session_id, report.repairs)


def _is_large(fields: object) -> bool:
    try:
        return len(dumps(fields)) > _MAX_BYTES_ON_LOOP
    except (TypeError, ValueError, RecursionError):
        return True


def _read_report(caller: Caller, origin: Origin, fields: object, repairer: Repairer) -> NewReport:
    fallbacks = {
        "session_id": origin.session_id,
        "client_type": origin.client_type,
        "idempotency_key": origin.idempotency_key,
    }
    submission = read_submission(fields, repairer, fallbacks)
    client_type = submission.client_type or UNKNOWN_CLIENT
    session_id = submission.session_id or _default_session_id(caller, client_type, origin.peer)
    return NewReport(new_id(), submission, session_id, client_type, repairer.repairs, key_id=caller.key.id)


def _default_session_id(caller: Caller, client_type: str, peer: str) -> str:
    hour = int(time.time()) // 3600
    digest = hashlib.blake2b(f"{client_type}\0{peer}\0{hour}".encode(), key=caller.digest, digest_size=8)
    return f"auto-{digest.hexdigest()}"
