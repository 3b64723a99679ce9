from collections.abc import Callable, Collection

from db.access.callers import find_callers
from db.core.database import Database
from domain.access.keys import Caller
from domain.common import time_limits


class KeyCache:
    """Cache keys and dashboard sessions in memory. A background job calls `recheck` for revocations and new limits."""

    def __init__(self, db: Database, on_revocation: Callable[[], None]) -> None:
        self._db = db
        self._on_revocation = on_revocation
        self._callers: dict[bytes, Caller] = {}

    async def look_up(self, digest: bytes) -> Caller | None:
        if caller := self._callers.get(digest):
            return caller
        caller = (await self._load([digest])).get(digest)
        return caller and self._callers.setdefault(digest, caller)

    async def recheck(self) -> None:
        if not (cached := dict(self._callers)):
            return
        active = await self._load(cached)
        for digest, caller in cached.items():
            # After a restore, the same secret may belong to another project.
            current = active.get(digest)
            if current and (current.project_id, current.scopes) == (caller.project_id, caller.scopes):
                caller.key, caller.privacy, caller.project = current.key, current.privacy, current.project
            elif not caller.revoked:
                caller.revoked = True
                del self._callers[digest]
                self._on_revocation()

    async def _load(self, digests: Collection[bytes]) -> dict[bytes, Caller]:
        async with self._db.for_intake().session(timeout=time_limits.INTAKE) as session:
            return await find_callers(session, digests)
