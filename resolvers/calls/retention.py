from datetime import timedelta

from db.calls.write import prune_calls
from resolvers.context import Services

_CHUNK_SIZE = 5000


async def delete_expired_calls(services: Services, project_id: int) -> None:
    lifetime, pruned = timedelta(days=services.policy.call_retention_days), _CHUNK_SIZE
    while pruned == _CHUNK_SIZE:
        async with services.db.session() as session:
            pruned = await prune_calls(session, project_id, lifetime, _CHUNK_SIZE)
