"""Changing many issues at once."""

from collections.abc import AsyncIterator
from uuid import UUID

from db.core.session import Session
from db.feedback.events import log_state
from db.issues.read import get_issues, matching_ids
from db.issues.triage import change_issues
from db.issues.undo import arrived_after, saving_states
from domain.access.keys import Scope
from domain.changes import BulkResult, ChangeSubject
from domain.common.identifiers import as_uuid
from domain.issues.bulk import IssueBulkUpdate, issue_chunks
from domain.issues.models import IssueFilter
from resolvers.changes.bulk import Matches, last_seq_of, run_bulk_change
from resolvers.context import Context
from resolvers.issues.triage import apply_pending_changes, with_redacted_texts
from resolvers.operation import Effect, operation


@operation(Scope.TRIAGE, Effect.UPDATES)
async def bulk_update_issues(ctx: Context, update: IssueBulkUpdate) -> BulkResult:
    """Give many issues the same values. Choose them by ids or by a filter. It can be undone."""
    last_seq = await last_seq_of(ctx, update, needs_events=True)
    return await run_bulk_change(ctx, update, _Issues(ctx, with_redacted_texts(ctx, update), last_seq))


class _Issues:
    subject = ChangeSubject.ISSUES

    def __init__(self, ctx: Context, update: IssueBulkUpdate, last_seq: int) -> None:
        caller = ctx.require()
        self._db, self._project_id, self._by = ctx.db, caller.project_id, caller.key.name
        self._update, self._last_seq = update, last_seq
        self.found: set[UUID] = set()

    async def candidates(self) -> AsyncIterator[list[UUID]]:
        async with self._db.session() as session:
            if self._update.filter is not None:
                ids = list(await matching_ids(session, self._project_id, self._update.filter))
            else:
                issues = await get_issues(session, self._project_id, set(map(as_uuid, self._update.ids or ())))
                self.found.update(issues)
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
        if not update.model_fields_set & {"public_note", "expected_public_note"}:
            return Matches(chosen, 0)
        issues = (await get_issues(session, self._project_id, chosen)).values()
        for issue in issues:
            update.check_note(issue)
        return Matches(chosen, sum("public_note" in update.differences(each) for each in issues if each.public_note))

    async def apply(self, session: Session, ids: list[UUID], change_id: UUID) -> int:
        project_id, update = self._project_id, self._update
        issues = (await get_issues(session, project_id, ids)).values()
        last_seq = (await log_state(session, project_id)).last_seq
        async with saving_states(session, project_id, ids, change_id, sets_status=update.status is not None):
            changed = await change_issues(
                session, project_id, issues, update, last_seq=last_seq, by=self._by, change_id=change_id
            )
        return len(changed)

    async def follow_up(self, ids: list[UUID]) -> None:
        for id in ids if self._update.status else ():
            await apply_pending_changes(self._db, self._project_id, id)
