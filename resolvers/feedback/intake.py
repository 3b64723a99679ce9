"""Submitting a report."""

import hashlib
import time

from domain.access.keys import Caller, Scope
from domain.common.identifiers import new_id
from domain.feedback.intake import NewReport, Receipt, read_submission
from domain.feedback.repairs import Repairer
from resolvers.context import Context

UNKNOWN_CLIENT = "unknown"


async def submit_feedback(ctx: Context, fields: object) -> Receipt:
    """Store a report, and return after the commit. Every interface passes raw fields, so that all parse alike."""
    caller = ctx.require(Scope.SUBMIT)
    origin = ctx.origin
    repairer = Repairer(redacting=ctx.services.policy.redact)
    fallbacks = {
        "session_id": origin.session_id,
        "client_type": origin.client_type,
        "idempotency_key": origin.idempotency_key,
    }
    submission = read_submission(fields, repairer, fallbacks)
    client_type = submission.client_type or UNKNOWN_CLIENT
    session_id = submission.session_id or _default_session_id(caller, client_type, origin.peer)
    report = NewReport(new_id(), submission, session_id, client_type, repairer.repairs, key_id=caller.key.id)

    stored_id = await ctx.services.writer.write(caller.project_id, report, repairer.size + len(report.search_terms))
    return Receipt(stored_id, session_id, report.repairs)


def _default_session_id(caller: Caller, client_type: str, peer: str) -> str:
    hour = int(time.time()) // 3600
    digest = hashlib.blake2b(f"{client_type}\0{peer}\0{hour}".encode(), key=caller.digest, digest_size=8)
    return f"auto-{digest.hexdigest()}"
