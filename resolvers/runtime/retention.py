"""Background jobs for retention, log pruning and index upkeep. Several processes may run them at once."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count

from db.changes import prune_changes
from db.core.session import Session
from db.feedback.events import lock_project, log_state
from db.feedback.pruning import prune_events, prune_idempotency_keys, prune_senders
from db.feedback.search import flush_gin_pending_list
from domain.changes import UNDO_LIFETIME
from domain.feedback.events import EVENT_LIFETIME, IDEMPOTENCY_LIFETIME
from domain.feedback.filters import FeedbackFilter
from domain.feedback.triage import CHUNK_SIZE
from domain.jobs import Job
from resolvers.access.grants import prune_grants
from resolvers.access.projects import list_projects
from resolvers.calls.retention import delete_expired_calls
from resolvers.context import Services
from resolvers.feedback.triage import matching_chunks, remove_reports
from resolvers.runtime.set_aside import forget_obsolete_items, process_batch, process_item

_RETENTION_INTERVAL = 60.0
# Pruning runs some twenty statements for each project, idle or not, and most of what it deletes has lived for days.
_TURNS_PER_PRUNING = 15
_FLUSH_INTERVAL = 0.25
_REPORTS_PER_FLUSH = 1000


async def run_retention(services: Services) -> None:
    frequent = {} if services.policy.retention_days is None else {"reports": _STEPS["reports"]}
    for turn in count():
        steps = frequent if turn % _TURNS_PER_PRUNING else _STEPS
        for project in await list_projects(services):
            for name, step in steps.items():
                await process_item(services.db, Job.PRUNING, project.id, name, partial(step, services, project.id))
        await forget_obsolete_items(services.db)
        await asyncio.sleep(_RETENTION_INTERVAL)


async def _delete_expired_reports(services: Services, project_id: int) -> None:
    if services.policy.retention_days is not None:
        await delete_older_than(services, project_id, timedelta(days=services.policy.retention_days))


async def delete_older_than(services: Services, project_id: int, age: timedelta) -> None:
    expired = FeedbackFilter.parse({"before": datetime.now(UTC) - age})
    async with services.db.session() as session:
        state = await log_state(session, project_id)
    async for ids in matching_chunks(services.db, project_id, expired, state.last_seq):
        await process_batch(
            services.db, Job.RETENTION, project_id, ids, partial(remove_reports, services.db, project_id)
        )


async def _prune_in_chunks(
    prune: Callable[[Session, int, timedelta, int], Awaitable[int]],
    lifetime: timedelta,
    services: Services,
    project_id: int,
) -> None:
    pruned = CHUNK_SIZE
    while pruned == CHUNK_SIZE:
        async with services.db.transaction() as session:
            await lock_project(session, project_id)
            pruned = await prune(session, project_id, lifetime, CHUNK_SIZE)


async def _prune_senders(services: Services, project_id: int) -> None:
    async with services.db.session() as session:
        await prune_senders(session, project_id)


_STEPS: dict[str, Callable[[Services, int], Awaitable[None]]] = {
    "reports": _delete_expired_reports,
    "events": partial(_prune_in_chunks, prune_events, EVENT_LIFETIME),
    "idempotency_keys": partial(_prune_in_chunks, prune_idempotency_keys, IDEMPOTENCY_LIFETIME),
    "changes": partial(_prune_in_chunks, prune_changes, UNDO_LIFETIME),
    "senders": _prune_senders,
    "grants": prune_grants,
    "calls": delete_expired_calls,
}


async def flush_search_index(services: Services) -> None:
    """Flush the GIN pending list during heavy intake, so that no insert has to."""
    flushed_at = 0
    while True:
        await asyncio.sleep(_FLUSH_INTERVAL)
        if (received := services.writer.received) - flushed_at >= _REPORTS_PER_FLUSH:
            flushed_at = received
            async with services.db.session() as session:
                await flush_gin_pending_list(session)
