"""Changing many issues at once."""

from collections.abc import AsyncIterator
from uuid import UUID

from db.core.session import Session
from db.feedback.events import log_state
from db.issues.read import get_issues, matching_ids
from db.issues.states import apply_events
from db.issues.undo import arrived_after, saving_states
from domain.access.keys import Scope
from domain.changes import BulkResult, ChangeSubject, Edit
from domain.common.identifiers import as_uuid
from domain.issues.bulk import IssueBulkUpdate, issue_chunks
from domain.issues.models import IssueFilter
from domain.issues.states import Edited
from resolvers.changes.bulk import Matches, last_seq_of, run_bulk_change, split_conflicts
from resolvers.context import Context
from resolvers.issues.propagation import apply_pending_changes
from resolvers.issues.triage import with_checked_assignee, with_redacted_texts
from resolvers.operation import Effect, operation


@operation(Scope.TRIAGE, Effect.UPDATES)
async def bulk_update_issues(ctx: Context, update: IssueBulkUpdate) -> BulkResult:
    """Give many issues the same values. Choose them by ids or by a filter. It can be undone."""
    last_seq = await last_seq_of(ctx, update, needs_events=True)
    target = _Issues(ctx, await with_checked_assignee(ctx, with_redacted_texts(ctx, update)), last_seq)
    result = await run_bulk_change(ctx, update, target)
    await apply_pending_changes(ctx.db, ctx.project_id, *target.reached)
    return result


class _Issues:
    subject = ChangeSubject.ISSUES

    def __init__(self, ctx: Context, update: IssueBulkUpdate, last_seq: int) -> None:
        caller = ctx.require()
        self._db, self._project_id, self._by = ctx.db, caller.project_id, caller.name
        self._update, self._last_seq = update, last_seq
        self.edit: Edit | None = update.as_edit()
        self._expected = update.expected_by_id()
        self.found: set[UUID] = set()
        self.reached: list[UUID] = []

    async def candidates(self) -> AsyncIterator[list[UUID]]:
        async with self._db.session() as session:
            if self._update.filter is not None:
                ids = list(await matching_ids(session, self._project_id, self._update.filter))
            else:
                issues = await get_issues(session, self._project_id, set(map(as_uuid, self._update.ids or ())))
                self.found.update(issues)
                # The id of a merged issue stands for its survivor.
                self._expected = {issues[id].id: status for id, status in self._expected.items() if id in issues}
                ids = sorted({issue.id for issue in issues.values()})
        for chunk in issue_chunks(ids):
            yield chunk

    async def match(self, session: Session, ids: list[UUID]) -> Matches:
        update = self._update
        # A search reads all of the project's matching reports, which is too slow to repeat under the lock.
        criteria = update.filter.model_dump(by_alias=True, exclude={"search"}) if update.filter else {}
        matching = await matching_ids(session, self._project_id, IssueFilter.parse(criteria), ids)
        later = await arrived_after(session, self._project_id, matching, self._last_seq)
        chosen = [id for id in matching if id not in later]
        if not (self._expected or update.model_fields_set & {"public_note", "expected_public_note"}):
            return Matches(chosen, 0)
        issues = await get_issues(session, self._project_id, chosen)
        matches = split_conflicts(
            {id: issues[id].status for id in chosen if id in issues}, self._expected, update.new_status
        )
        for id in matches.ids:
            update.check_note(issues[id])
        replaced = [id for id in matches.ids if issues[id].public_note not in (None, update.public_note)]
        return matches._replace(notes_replaced=len(replaced) if "public_note" in update.model_fields_set else 0)

    async def apply(self, session: Session, ids: list[UUID], change_id: UUID) -> int:
        project_id, update = self._project_id, self._update
        rewind_seq = (await log_state(session, project_id)).last_seq if update.new_status else None
        self.reached += ids
        async with saving_states(session, project_id, ids, change_id, rewind_seq):
            return len(await apply_events(session, project_id, dict.fromkeys(ids, Edited(update)), self._by))
