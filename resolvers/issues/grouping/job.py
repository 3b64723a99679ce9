"""The background job that groups reports."""

import asyncio
import logging
from dataclasses import dataclass, field
from time import monotonic

from db.issues.backlog import projects_with_backlog
from domain.common.errors import Unavailable
from resolvers.context import Services
from resolvers.issues.grouping.backlog import BacklogRule
from resolvers.issues.grouping.failures import group_batch_or_narrow
from resolvers.issues.grouping.read import ReadAhead

logger = logging.getLogger("backchannel")

# Waiting this long lets reports form batches, which are cheaper.
_BATCH_DELAY = 0.1
_OUTAGE_DELAY, _RETRY_DELAY = 1.0, 5.0


@dataclass
class _Progress:
    rule: BacklogRule = field(default_factory=BacklogRule)
    ahead: ReadAhead = field(default_factory=ReadAhead)
    due: float = 0


async def group_reports(services: Services) -> None:
    """Group one batch of each project in turn, so that one project's backlog delays no other."""
    projects: dict[int, _Progress] = {}
    with services.notifications.watch() as waiter:
        while True:
            async with services.db.session() as session:
                unread = await projects_with_backlog(session)
            projects = {id: projects.get(id) or _Progress() for id in unread}
            now, is_busy = monotonic(), services.writer.was_crowded_within(_BATCH_DELAY)
            turns = {id: each.rule.next_turn(unread[id], now, intake_is_busy=is_busy) for id, each in projects.items()}
            services.writer.pauses = {id: turn.intake_pause for id, turn in turns.items()}
            for id, project in projects.items():
                if project.due <= monotonic():
                    delay = await _run_batch(services, id, project.ahead) if turns[id].may_group else _BATCH_DELAY
                    project.due = monotonic() + delay
                    if delay:
                        # During a wait, and above all an outage, a restore may replace the log.
                        project.ahead.discard()
            if projects:
                await asyncio.sleep(min(min(each.due for each in projects.values()) - monotonic(), _BATCH_DELAY))
            else:
                await waiter.wait()


async def _run_batch(services: Services, project_id: int, ahead: ReadAhead) -> float:
    """Group a batch, and return the seconds to wait before the project's next one."""
    try:
        return 0 if await group_batch_or_narrow(services.db, project_id, ahead) else _BATCH_DELAY
    except Unavailable:
        return _OUTAGE_DELAY
    except Exception:
        logger.exception("grouping failed, and will be tried again", extra={"project_id": project_id})
        return _RETRY_DELAY
