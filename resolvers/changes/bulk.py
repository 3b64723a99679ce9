"""The steps of a bulk change that reports and issues share: counting, writing in chunks, and reporting progress."""

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol
from uuid import UUID

from db.changes import count_changed, start_change
from db.core.session import Session
from db.feedback.events import lock_project, log_state
from db.feedback.positions import check_history
from domain.access.keys import Scope
from domain.changes import BulkResult, BulkSelection, ChangeSubject, Edit
from domain.common.errors import InvalidInput, public_error
from domain.common.identifiers import as_uuid, new_id
from domain.feedback.events import Position
from domain.feedback.models import Status
from resolvers.context import Context


class Matches(NamedTuple):
    ids: list[UUID]
    notes_replaced: int
    conflicts: Sequence[UUID] = ()


class BulkTarget(Protocol):
    """The rows that a bulk change has selected, and what it does to them."""

    subject: ChangeSubject
    # None for a deletion, which cannot be undone.
    edit: Edit | None
    # The ids that `match` has found to exist.
    found: set[UUID]

    def candidates(self) -> AsyncIterator[list[UUID]]:
        """Yield the selected ids in chunks, without locking the project."""

    async def match(self, session: Session, ids: list[UUID]) -> Matches:
        """Return those of the candidates that the selection still includes."""

    async def apply(self, session: Session, ids: list[UUID], change_id: UUID) -> int:
        """Write the change under the project's lock, and return the number of rows that it altered."""


def split_conflicts(stored: Mapping[UUID, Status], expected: Mapping[UUID, Status], new: Status | None) -> Matches:
    """Leave out the rows whose status the sender has not seen. One that has the new status already is no conflict."""
    conflicts = {id for id, status in stored.items() if status not in (expected.get(id, status), new)}
    return Matches([id for id in stored if id not in conflicts], 0, sorted(conflicts))


async def last_seq_of(ctx: Context, selection: BulkSelection, *, needs_events: bool = False) -> int:
    """Return the number of the last event whose arrivals the change may reach."""
    project_id = ctx.require(Scope.TRIAGE).project_id
    position = Position.from_cursor(selection.up_to, project_id, "up_to") if selection.up_to else None
    async with ctx.db.session() as session:
        state = await log_state(session, project_id)
        if position is None:
            return state.last_seq
        await check_history(session, project_id, state, position, "up_to")
    if needs_events:
        state.check_not_pruned(position, "up_to")
    return position.seq


async def run_bulk_change(ctx: Context, selection: BulkSelection, target: BulkTarget) -> BulkResult:
    chunks = _without(target.candidates(), set(map(as_uuid, selection.exclude_ids)))
    async with ctx.db.until_restore():
        if selection.dry_run:
            result, _ = await _count(ctx, target, chunks, selection.expected_count)
        elif selection.expected_count is None:
            result = await _write(ctx, target, chunks)
        else:
            # Only the rows that were counted may change, and not those that begin to match meanwhile.
            planned, counted = await _count(ctx, target, chunks, selection.expected_count)
            result = await _write(ctx, target, _unpack(counted))
            result.conflicts += planned.conflicts
    given = {as_uuid(id): id for id in selection.ids or ()}
    missing = given.keys() - target.found - set(map(as_uuid, selection.exclude_ids))
    result.not_found = [spelling for id, spelling in given.items() if id in missing]
    return result


async def _count(
    ctx: Context, target: BulkTarget, chunks: AsyncIterator[list[UUID]], expected: int | None
) -> tuple[BulkResult, list[bytes]]:
    """Return what the change would do, and each chunk's matching ids, packed so that a million take 16 MB."""
    result, packed = BulkResult(), []
    async for ids in chunks:
        async with ctx.db.session() as session:
            matches = await target.match(session, ids)
        _add(result, matches)
        packed.append(b"".join(id.bytes for id in matches.ids))
    if expected not in (None, result.updated):
        message = f"expected_count is {expected:,}, but the matching {target.subject} number {result.updated:,}."
        raise InvalidInput(f"{message} Nothing was changed.", "expected_count")
    return result, packed


async def _write(ctx: Context, target: BulkTarget, chunks: AsyncIterator[list[UUID]]) -> BulkResult:
    caller, change_id = ctx.require(Scope.TRIAGE), new_id()
    if target.edit:
        async with ctx.db.session() as session:
            await start_change(session, caller.project_id, change_id, target.subject, target.edit, caller.name)
    result = BulkResult(change_id=change_id)
    try:
        async for ids in chunks:
            ctx.require(Scope.TRIAGE)
            async with ctx.db.transaction() as session:
                await lock_project(session, caller.project_id)
                matches = await target.match(session, ids)
                changed = await target.apply(session, matches.ids, change_id)
                await count_changed(session, caller.project_id, change_id, changed)
            _add(result, matches)
            result.changed += changed
    except Exception as cause:
        error = public_error(cause)
        if result.updated:
            progress = f"It stopped after {result.updated:,} of the {target.subject}."
            if not target.edit:
                raise error.with_progress(progress, deleted=result.updated) from None
            progress += f" Change {change_id} can be undone."
            error = error.with_progress(progress, updated=result.updated, change_id=change_id)
        raise error from None
    return result


def _add(result: BulkResult, matches: Matches) -> None:
    result.updated += len(matches.ids)
    result.notes_replaced += matches.notes_replaced
    result.conflicts += matches.conflicts


async def _without(chunks: AsyncIterator[list[UUID]], excluded: set[UUID]) -> AsyncIterator[list[UUID]]:
    async for ids in chunks:
        yield [id for id in ids if id not in excluded]


async def _unpack(chunks: Iterable[bytes]) -> AsyncIterator[list[UUID]]:
    for packed in filter(None, chunks):
        yield [UUID(bytes=packed[start : start + 16]) for start in range(0, len(packed), 16)]
