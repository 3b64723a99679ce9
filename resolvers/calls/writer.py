"""Write calls on a few connections only, and keep the number of names in their rollups within the limits."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from time import monotonic
from typing import Any

from db.calls.labels import lock_active_names, mark_used
from db.calls.write import store_calls
from db.core.database import Database
from domain.calls.labels import LIMITS, Label, Names
from resolvers.calls.turns import Turns

# One batch can be parsed while two are in the database. More would only delay reports.
_CONCURRENT_BATCHES = 3
# A restore or a failover can lose the names that this process has stored, so it soon stores them again.
_REMEMBER_SECONDS = 5


@dataclass(slots=True)
class _KnownNames:
    """What this process knows of a project's names on one day, within which no name goes idle."""

    day: date
    expires: float = field(default_factory=lambda: monotonic() + _REMEMBER_SECONDS)
    marked_used: Names = field(default_factory=lambda: {label: set() for label in Label})
    # All the active names of each label that has reached its limit.
    full: Names = field(default_factory=dict)

    def unsettled(self, label: Label, given: Counter[str]) -> list[str]:
        """Return the names that need a write, most frequent first."""
        names = [name for name, _ in given.most_common() if name not in self.marked_used[label]]
        return [name for name in names if name in self.full[label]] if label in self.full else names


class CallWriter:
    def __init__(self, db: Database) -> None:
        self._db = db
        # Take one to parse and write a batch.
        self.turns = Turns(_CONCURRENT_BATCHES)
        self._known: dict[int, _KnownNames] = {}

    async def write(self, project_id: int, calls: Sequence[Mapping[str, Any]]) -> None:
        given = {label: Counter(filter(None, (call[label] for call in calls))) for label in Label}
        today = datetime.now(UTC).date()
        known = self._known.get(project_id)
        if known is None or known.day != today or known.expires < monotonic():
            known = self._known[project_id] = _KnownNames(today)
        if any(known.unsettled(label, given[label]) for label in Label):
            await self._admit(project_id, known, given)
        overflow = {label: given[label].keys() - known.marked_used[label] for label in Label}
        async with self._db.session() as session:
            await store_calls(session, project_id, calls, overflow)

    async def _admit(self, project_id: int, known: _KnownNames, given: Mapping[Label, Counter[str]]) -> None:
        async with self._db.transaction() as session:
            active = await lock_active_names(session, project_id, known.day)
            used: Names = {}
            for label, limit in LIMITS.items():
                wanted = known.unsettled(label, given[label])
                new = [name for name in wanted if name not in active[label]]
                active[label].update(new[: max(limit - len(active[label]), 0)])
                used[label] = active[label].intersection(wanted)
            await mark_used(session, project_id, used, known.day)
        for label, limit in LIMITS.items():
            known.marked_used[label] |= used[label]
            if len(active[label]) >= limit:
                known.full[label] = active[label]
