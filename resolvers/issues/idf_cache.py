"""Keeps, for a short while, how rare each term is in the projects that are asking for similar reports."""

import asyncio
from time import monotonic

from db.core.session import Session
from db.issues.terms import read_rarity
from domain.issues.grouping.similarity import Rarity

_KEPT_FOR = 30.0
# A smaller sample is quick to read, and soon out of date.
_WORTH_KEEPING = 300


class IdfCache:
    def __init__(self) -> None:
        self._kept: dict[int, tuple[float, Rarity]] = {}
        self._reading = asyncio.Lock()

    async def of(self, session: Session, project_id: int) -> Rarity:
        async with self._reading:
            self._kept = {id: kept for id, kept in self._kept.items() if kept[0] > monotonic()}
            if project_id in self._kept:
                return self._kept[project_id][1]
            rarity = await read_rarity(session, project_id)
            if rarity.sampled >= _WORTH_KEEPING:
                self._kept[project_id] = (monotonic() + _KEPT_FOR, rarity)
            return rarity
