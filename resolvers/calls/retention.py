from datetime import timedelta

from db.access.projects import get_project
from db.calls.write import prune_calls
from resolvers.context import Services

_CHUNK_SIZE = 5000


async def delete_expired_calls(services: Services, project_id: int) -> None:
    async with services.db.session() as session:
        own_days = (await get_project(session, project_id)).retention_days
    days = min(filter(None, [own_days, services.policy.call_retention_days]))
    lifetime, pruned = timedelta(days=days), _CHUNK_SIZE
    while pruned == _CHUNK_SIZE:
        async with services.db.session() as session:
            pruned = await prune_calls(session, project_id, lifetime, _CHUNK_SIZE)
