"""Background jobs for retention, log pruning and index upkeep. Several processes may run them at once."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from functools import partial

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

Step = Callable[[Services, int], Awaitable[None]]

_REPORTS_PER_FLUSH = 1000


async def run_retention(services: Services) -> None:
    async with services.db.until_restore():
        for project in await list_projects(services):
            if days := project.retention_days or services.policy.retention_days:
                step = partial(delete_older_than, services, project.id, timedelta(days=days))
                await process_item(services.db, Job.PRUNING, project.id, "reports", step)


async def run_pruning(services: Services) -> None:
    async with services.db.until_restore():
        for project in await list_projects(services):
            for name, step in _PRUNING_STEPS.items():
                await process_item(services.db, Job.PRUNING, project.id, name, partial(step, services, project.id))
    await forget_obsolete_items(services.db)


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


_PRUNING_STEPS: dict[str, Step] = {
    "events": partial(_prune_in_chunks, prune_events, EVENT_LIFETIME),
    "idempotency_keys": partial(_prune_in_chunks, prune_idempotency_keys, IDEMPOTENCY_LIFETIME),
    "changes": partial(_prune_in_chunks, prune_changes, UNDO_LIFETIME),
    "senders": _prune_senders,
    "grants": prune_grants,
    "calls": delete_expired_calls,
}


async def flush_search_index(services: Services) -> None:
    """Flush the GIN pending list during heavy intake, so that no insert has to."""
    if services.writer.not_flushed >= _REPORTS_PER_FLUSH:
        services.writer.not_flushed = 0
        async with services.db.session() as session:
            await flush_gin_pending_list(session)
