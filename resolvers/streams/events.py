"""The event subscriptions, which deliver each matching event once, in commit order."""

import asyncio
from collections.abc import AsyncGenerator, Collection, Hashable, Sequence
from datetime import UTC, datetime
from typing import Any

from db.feedback.events import LogSlice, Selection, log_state, position_at, read_log
from db.feedback.positions import check_history
from db.issues.events import read_issue_log
from domain.access.keys import Scope
from domain.common.errors import Unavailable
from domain.feedback.events import EventKind, FeedbackEvent, LogState, Position
from domain.feedback.filters import FeedbackFilter
from domain.issues.activity import IssueEvent
from domain.issues.models import IssueFilter
from resolvers.access.authentication import check_stream
from resolvers.context import Context
from resolvers.streams.feed import EVENTS_PER_READ, Feed, ReadLog

_RETRY_DELAY = 1.0


def follow(
    ctx: Context, filter: FeedbackFilter, after: str | None, kinds: Collection[EventKind] = tuple(EventKind)
) -> AsyncGenerator[Sequence[FeedbackEvent]]:
    selection = Selection(filter, frozenset(kinds))
    return _follow(ctx, read_log, (filter.key, selection.kinds), selection, after)


def follow_issues(ctx: Context, filter: IssueFilter, after: str | None) -> AsyncGenerator[Sequence[IssueEvent]]:
    return _follow(ctx, read_issue_log, filter, filter, after)


async def _follow(
    ctx: Context, reader: ReadLog, key: Hashable, selection: object, after: str | None
) -> AsyncGenerator[Sequence[Any]]:
    """Yield non-empty batches of events. Subscribers with equal keys share them. The caller must close this."""
    project_id = ctx.require(Scope.READ).project_id
    given = Position.from_cursor(after, project_id, "after") if after else None
    subscription = ctx.services.streams.subscribe(project_id, reader, lambda: Feed(ctx.services, project_id, reader))
    with subscription as feed, feed.channel(key, selection) as channel:
        restarts = feed.restarts
        start, position = await _starting_point(ctx, project_id, given)
        feed.verify(position)
        # Read older events from the log, because the feed's copies of their reports or issues may be stale.
        stale_through = start.last_seq
        while True:
            check_stream(ctx)
            floor = channel.floor or position
            is_in_step = restarts == feed.restarts and floor.epoch == position.epoch
            if not is_in_step or position.seq < max(floor.seq, stale_through):
                restarts = feed.restarts
                read = await _catch_up(ctx, reader, project_id, position, selection)
                [events], through = read.selected, read.through
                feed.verify(through)
                stale_through = min(stale_through, read.state.last_seq)
            elif batch := channel.next_after(position.seq):
                events, through = batch.events, batch.through
                if events[0].seq <= position.seq:
                    events = [event for event in events if event.seq > position.seq]
            else:
                await channel.changed.wait()
                continue
            position = through
            if events:
                yield events


async def _starting_point(ctx: Context, project_id: int, given: Position | None) -> tuple[LogState, Position]:
    """Start at the cursor. Without one, start at the time of this call, which may be well before its query runs."""
    called_at = datetime.now(UTC)
    async with ctx.services.streams.reading(project_id), ctx.db.session() as session:
        state = await log_state(session, project_id)
        if given is None:
            return state, await position_at(session, project_id, state, called_at)
        await check_history(session, project_id, state, given, "after")
        state.check_not_pruned(given)
        return state, given


async def _catch_up(
    ctx: Context, reader: ReadLog, project_id: int, position: Position, selection: object
) -> LogSlice[Any]:
    """Read the log for a subscriber that is behind the feed, retrying until the database answers."""
    while True:
        try:
            async with ctx.services.streams.reading(project_id), ctx.db.session() as session:
                read = await reader(session, project_id, position.seq, [selection], EVENTS_PER_READ)
                await check_history(session, project_id, read.state, position, "after")
        except Unavailable:
            await asyncio.sleep(_RETRY_DELAY)
            check_stream(ctx)
        else:
            read.state.check_not_pruned(position)
            return read
