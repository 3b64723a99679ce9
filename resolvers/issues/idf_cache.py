"""A short-lived cache of each project's inverse document frequencies, for finding similar reports."""

import asyncio
from time import monotonic

from db.core.session import Session
from db.issues.terms import read_idf
from domain.issues.grouping.similarity import Idf

_TTL = 30.0
# A smaller sample is quick to read, and soon out of date.
_MIN_CACHED_SAMPLE = 300


class IdfCache:
    def __init__(self) -> None:
        self._entries: dict[int, tuple[float, Idf]] = {}
        self._lock = asyncio.Lock()

    async def get(self, session: Session, project_id: int) -> Idf:
        async with self._lock:
            self._entries = {id: entry for id, entry in self._entries.items() if entry[0] > monotonic()}
            if project_id in self._entries:
                return self._entries[project_id][1]
            idf = await read_idf(session, project_id)
            if idf.sampled >= _MIN_CACHED_SAMPLE:
                self._entries[project_id] = (monotonic() + _TTL, idf)
            return idf
