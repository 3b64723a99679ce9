import asyncio
from collections.abc import Callable
from contextlib import suppress

from db.database import Database
from db.keys import find_callers
from domain.errors import Unavailable
from domain.keys import Caller

_RECHECK_EVERY = 1.5


class Keyring:
    """The keys that this process has met. Requests trust it, and one query now and then keeps it true."""

    def __init__(self, db: Database, on_revocation: Callable[[], None]) -> None:
        self._db = db
        self._on_revocation = on_revocation
        self._callers: dict[bytes, Caller] = {}

    async def look_up(self, digest: bytes) -> Caller | None:
        if caller := self._callers.get(digest):
            return caller
        async with self._db.connection(within=5) as connection:
            caller = (await find_callers(connection, [digest])).get(digest)
        return caller and self._callers.setdefault(digest, caller)

    async def recheck(self) -> None:
        if not (callers := dict(self._callers)):
            return
        async with self._db.connection(within=5) as connection:
            in_force = await find_callers(connection, callers)
        # After a restore, the same secret may belong to another project.
        lapsed = [
            caller
            for digest, caller in callers.items()
            if digest not in in_force
            or (in_force[digest].project_id, in_force[digest].scopes) != (caller.project_id, caller.scopes)
        ]
        for caller in lapsed:
            if not caller.revoked:
                caller.revoked = True
                del self._callers[caller.digest]
        if lapsed:
            self._on_revocation()

    async def keep_true(self) -> None:
        while True:
            await asyncio.sleep(_RECHECK_EVERY)
            with suppress(Unavailable):
                await self.recheck()
