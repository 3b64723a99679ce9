"""Background jobs for retention, log pruning and index upkeep. Several processes may run them at once."""

import asyncio
from datetime import UTC, datetime, timedelta

from db.feedback.events import lock_project, log_state
from db.feedback.pruning import prune_events, prune_idempotency_keys, prune_senders
from db.feedback.write import flush_gin_pending_list
from domain.feedback.events import EVENT_LIFETIME, IDEMPOTENCY_LIFETIME
from domain.feedback.filters import FeedbackFilter
from domain.feedback.triage import CHUNK_SIZE
from resolvers.access.projects import list_projects
from resolvers.context import Services
from resolvers.feedback.triage import matching_chunks, remove_reports

_RETENTION_INTERVAL = 60.0
_FLUSH_INTERVAL = 0.5
_REPORTS_PER_FLUSH = 3000


async def run_retention(services: Services) -> None:
    while True:
        for project in await list_projects(services):
            if services.policy.retention_days is not None:
                await delete_older_than(services, project.id, timedelta(days=services.policy.retention_days))
            await _prune(services, project.id)
        await asyncio.sleep(_RETENTION_INTERVAL)


async def delete_older_than(services: Services, project_id: int, age: timedelta) -> None:
    expired = FeedbackFilter.parse({"before": datetime.now(UTC) - age})
    async with services.db.session() as session:
        state = await log_state(session, project_id)
    async for ids in matching_chunks(services.db, project_id, expired, state.last_seq):
        await remove_reports(services.db, project_id, ids)


async def _prune(services: Services, project_id: int) -> None:
    for prune, lifetime in ((prune_events, EVENT_LIFETIME), (prune_idempotency_keys, IDEMPOTENCY_LIFETIME)):
        pruned = CHUNK_SIZE
        while pruned == CHUNK_SIZE:
            async with services.db.transaction() as session:
                await lock_project(session, project_id)
                pruned = await prune(session, project_id, lifetime, CHUNK_SIZE)
    async with services.db.session() as session:
        await prune_senders(session, project_id)


async def flush_search_index(services: Services) -> None:
    """Flush the GIN pending list during heavy intake, so that no insert has to spend 100 ms on it."""
    flushed_at = 0
    while True:
        await asyncio.sleep(_FLUSH_INTERVAL)
        if (received := services.writer.received) - flushed_at >= _REPORTS_PER_FLUSH:
            flushed_at = received
            async with services.db.session() as session:
                await flush_gin_pending_list(session)
