"""Issues as they appear and change."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field
from typing import Any

from db.issues.read import latest_revision, read_changed
from domain.access.keys import Scope
from domain.common.errors import Unavailable
from domain.issues.models import Issue
from resolvers.access.authentication import check_stream
from resolvers.context import Context, Services
from resolvers.runtime.metrics import SUBSCRIPTIONS

_LEAST_INTERVAL = 0.5
_ISSUES_PER_READ = 1000


@dataclass(frozen=True, slots=True, eq=False)
class LiveIssue:
    issue: Issue
    # As on an event: what a door made of this value, for the other subscribers.
    renderings: dict[Any, Any] = field(default_factory=dict)


async def watch_issues(ctx: Context) -> AsyncGenerator[Sequence[LiveIssue]]:
    """From now on, the latest state of each issue that has changed; a batch at most twice a second."""
    services, project_id = ctx.services, ctx.require(Scope.READ).project_id
    with (
        services.streams.share((_Changes, project_id), lambda: _Changes(services, project_id)) as changes,
        SUBSCRIPTIONS.track_inprogress(),
    ):
        seen = await changes.read_revision()
        while True:
            check_stream(ctx)
            if changes.revision <= seen:
                await changes.changed.wait()
                continue
            try:
                batch = await changes.since(seen)
            except Unavailable:
                batch = []  # An open stream waits out an outage of the database.
            if batch:
                seen = batch[-1].issue.revision
                yield batch
            await asyncio.sleep(_LEAST_INTERVAL)


class _Changes:
    """Watches one project's issues for all of its subscribers. Those who keep in step share each read."""

    def __init__(self, services: Services, project_id: int) -> None:
        self.revision = 0
        self.changed = services.streams.signal()
        self._services = services
        self._project_id = project_id
        self._reading = asyncio.Lock()
        # By the revision that they follow; dropped whenever there is something newer.
        self._batches: dict[int, list[LiveIssue]] = {}

    async def read_revision(self) -> int:
        async with self._services.streams.reading, self._services.db.session() as session:
            return await latest_revision(session, self._project_id)

    async def since(self, revision: int) -> list[LiveIssue]:
        async with self._reading:
            batches = self._batches
            if not batches.get(revision):
                async with self._services.db.session() as session:
                    issues = await read_changed(session, self._project_id, revision, _ISSUES_PER_READ)
                batches[revision] = list(map(LiveIssue, issues))
            return batches[revision]

    async def run(self) -> None:
        with self._services.notifications.watch(self._project_id) as waiter:
            while True:
                if (revision := await self.read_revision()) != self.revision:
                    self.revision, self._batches = revision, {}
                    self.changed.fire()
                await asyncio.sleep(_LEAST_INTERVAL / 2)
                await waiter.wait()
