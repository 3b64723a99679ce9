"""The background job that deletes expired single calls."""

import asyncio
from datetime import timedelta

from db.calls.write import prune_calls
from resolvers.access.projects import list_projects
from resolvers.context import Services

_INTERVAL = 60.0
_CHUNK_SIZE = 5000


async def expire_calls(services: Services) -> None:
    while True:
        for project in await list_projects(services):
            await delete_expired_calls(services, project.id)
        await asyncio.sleep(_INTERVAL)


async def delete_expired_calls(services: Services, project_id: int) -> None:
    lifetime, pruned = timedelta(days=services.policy.call_retention_days), _CHUNK_SIZE
    while pruned == _CHUNK_SIZE:
        async with services.db.session() as session:
            pruned = await prune_calls(session, project_id, lifetime, _CHUNK_SIZE)
