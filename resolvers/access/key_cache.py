import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress

from db.access.callers import find_callers
from db.core.database import Database
from domain.access.keys import Caller
from domain.common.errors import Unavailable

_RECHECK_EVERY = 1.5


class KeyCache:
    """The keys and sessions that this process has met. Requests trust it, and a look now and then keeps it true."""

    def __init__(self, db: Database, on_revocation: Callable[[], None]) -> None:
        self._db = db
        self._on_revocation = on_revocation
        self._callers: dict[bytes, Caller] = {}

    async def look_up(self, digest: bytes) -> Caller | None:
        if caller := self._callers.get(digest):
            return caller
        caller = (await self._in_force([digest])).get(digest)
        return caller and self._callers.setdefault(digest, caller)

    async def recheck(self) -> None:
        if not (callers := dict(self._callers)):
            return
        in_force = await self._in_force(callers)
        # After a restore, the same secret may belong to another project.
        lapsed = [
            (digest, caller)
            for digest, caller in callers.items()
            if digest not in in_force
            or (in_force[digest].project_id, in_force[digest].scopes) != (caller.project_id, caller.scopes)
        ]
        for digest, caller in lapsed:
            if not caller.revoked:
                caller.revoked = True
                del self._callers[digest]
        if lapsed:
            self._on_revocation()

    async def refresh_forever(self) -> None:
        while True:
            await asyncio.sleep(_RECHECK_EVERY)
            with suppress(Unavailable):
                await self.recheck()

    async def _in_force(self, digests: Collection[bytes]) -> dict[bytes, Caller]:
        async with self._db.session(timeout=5) as session:
            return await find_callers(session, digests)
