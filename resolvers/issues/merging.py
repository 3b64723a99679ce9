"""Merge issues and undo merges. The issues change at once, and their reports follow in chunks."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import accumulate, count
from uuid import UUID

from msgspec.structs import asdict

from db.core.session import Session
from db.feedback.chunks import chunk_ids
from db.feedback.events import lock_project, log_state
from db.feedback.read import get_reports
from db.issues import merges
from db.issues.activity import record_changes
from db.issues.states import advance, read_open_reports, read_states
from db.issues.suggestions import keep_from_judge, reject_merges, renew_inherited_suggestions
from db.issues.titles import read_renamed
from db.issues.write import move_to_patterns_issues
from domain.access.keys import Scope
from domain.common.errors import InvalidInput, Unavailable
from domain.common.identifiers import as_uuid
from domain.common.paging import MAX_PAGE_SIZE
from domain.feedback.triage import SYSTEM
from domain.issues.activity import ActivityKind, IssueChange, IssueEventKind
from domain.issues.merging import IssueMerge, MergedIssue, MergePreview, MergeRule
from domain.issues.models import Issue, IssueId
from domain.issues.states import IssueState, Merged, Moment, Restored, inherit, next_state
from domain.issues.titles import title_of
from domain.issues.unmerging import Merge, family_of, without_merges
from resolvers.context import Context
from resolvers.issues.propagation import apply_pending_changes
from resolvers.issues.read import no_such_issue, require_issue, require_issues
from resolvers.operation import Effect, operation


@operation(Scope.TRIAGE, Effect.UPDATES)
async def merge_issues(ctx: Context, merge: IssueMerge) -> Issue:
    """Make several issues one, for later reports too, and get the survivor."""
    caller = ctx.require()
    project_id = caller.project_id
    async with ctx.db.transaction() as session:
        await lock_project(session, project_id)
        [target] = await require_issues(session, project_id, [merge.into], "into")
        parts = await require_issues(session, project_id, merge.ids, "ids")
        await begin_merge(session, project_id, parts, target, caller.name, keep_open=merge.keep_open)
    await apply_pending_changes(ctx.db, project_id, target.id)
    return await require_issue(ctx, target.id)


@operation(Scope.READ)
async def preview_merge(ctx: Context, merge: IssueMerge) -> MergePreview:
    """Get the survivor of a merge as it would be, and change nothing."""
    async with ctx.db.session() as session:
        [target] = await require_issues(session, ctx.project_id, [merge.into], "into")
        parts = await require_issues(session, ctx.project_id, merge.ids, "ids")
    return (await preview_survivors(ctx, [target, *parts], [target], keep_open=merge.keep_open))[target.id]


async def preview_survivors(
    ctx: Context, issues: Collection[Issue], targets: Collection[Issue], *, keep_open: bool = True
) -> dict[UUID, MergePreview]:
    """Return what each of `targets` would become if the rest of `issues` were merged into it."""
    project_id, previews = ctx.require(Scope.READ).project_id, {}
    counts = {issue.id: issue.count for issue in issues}
    async with ctx.db.session() as session:
        states = await read_states(session, project_id, counts)
        if len(states) < len(counts):
            raise no_such_issue("ids")
        now = Moment(datetime.now(UTC), (await log_state(session, project_id)).last_seq, SYSTEM)
        for target in targets:
            event = await _merged(session, project_id, states, target.id, _ids_to_merge(issues, target), keep_open)
            state = next_state(states[target.id], event, now)
            previews[target.id] = MergePreview.model_validate(asdict(state) | {"count": sum(counts.values())})
    return previews


def _ids_to_merge(issues: Collection[Issue], target: Issue) -> list[UUID]:
    """The survivor inherits a note or an assignee from the most recently reported issue that has one."""
    latest_first = sorted(issues, key=lambda issue: (issue.last_seen, issue.number), reverse=True)
    return list(dict.fromkeys(issue.id for issue in latest_first if issue.id != target.id))


async def _merged(
    session: Session,
    project_id: int,
    states: Mapping[UUID, IssueState],
    target_id: UUID,
    ids: Sequence[UUID],
    keep_open: bool,
) -> Merged:
    state, open_reports = states[target_id], []
    if keep_open and state.closing and not state.is_open:
        open_reports = await read_open_reports(session, project_id, ids, state.closing.at)
    return Merged([states[id] for id in ids], keep_open, open_reports)


async def begin_merge(
    session: Session,
    project_id: int,
    issues: Collection[Issue],
    target: Issue,
    by: str,
    *,
    keep_open: bool = True,
    rule: MergeRule = MergeRule.MERGED,
) -> None:
    """Record a merge under the project lock. After the commit, `apply_pending_changes` moves the reports."""
    ids = _ids_to_merge(issues, target)
    if not ids:
        return
    if await merges.find_unmerges(session, project_id, ids):
        raise Unavailable("An issue's reports are still returning from an earlier merge. Try again in a moment.")
    states = await read_states(session, project_id, [target.id, *ids])
    event = await _merged(session, project_id, states, target.id, ids, keep_open)
    seqs = count((await log_state(session, project_id)).last_seq + 1)
    saved = zip(ids, seqs, accumulate(event.parts, inherit, initial=states[target.id]), strict=False)
    await merges.save_merges(
        session, project_id, (Merge(id, target.id, seq, rule, before) for id, seq, before in saved)
    )
    await merges.mark_merged(session, project_id, ids, target.id)
    await record_changes(session, project_id, (IssueChange(id, IssueEventKind.MERGED) for id in ids), by)
    changes = await advance(session, project_id, states, {target.id: event}, by)
    await _record(session, project_id, target.id, changes, ActivityKind.MERGED, ids, by)
    await renew_inherited_suggestions(session, project_id, [target.id])


@operation(Scope.TRIAGE, Effect.UPDATES)
async def unmerge_issue(ctx: Context, given: IssueId) -> Issue:
    """Bring back an issue that was merged away, by its own id, with its title, note, status and reports."""
    caller = ctx.require()
    project_id, issue_id = caller.project_id, as_uuid(given.id)
    async with ctx.db.transaction() as session:
        await lock_project(session, project_id)
        [target] = await require_issues(session, project_id, [given.id], "id")
        if target.id == issue_id:
            raise InvalidInput("This issue has not been merged into another. Give the id that was merged away.", "id")
        history = await merges.read_merges(session, project_id, target.id)
        await begin_unmerge(session, project_id, {issue_id}, target.id, history, caller.name)
    await apply_pending_changes(ctx.db, project_id, issue_id, target.id)
    return await require_issue(ctx, issue_id)


async def begin_unmerge(
    session: Session, project_id: int, ids: Collection[UUID], target_id: UUID, history: Sequence[Merge], by: str
) -> None:
    """Bring issues back under the project lock, given all the survivor's merges. Their reports follow later."""
    states = await read_states(session, project_id, [target_id, *(merge.issue_id for merge in history)])
    restored, corrected = without_merges(ids, history, states)
    await merges.save_merges(session, project_id, set(corrected) - set(history))
    leaving = [merge for merge in history if merge.issue_id in ids]
    for merge in leaving:
        await merges.mark_unmerged(session, project_id, merge.issue_id, family_of(merge.issue_id, history))
    seqs = {merge.issue_id: merge.seq for merge in leaving}
    events = {id: Restored(state, seqs.get(id)) for id, state in restored.items()}
    changes = await advance(session, project_id, states, events, by)
    returned = (IssueChange(id, IssueEventKind.CREATED, [(ActivityKind.UNMERGED, str(id))]) for id in ids)
    await record_changes(session, project_id, returned, by)
    await _record(session, project_id, target_id, changes, ActivityKind.UNMERGED, ids, by)
    await renew_inherited_suggestions(session, project_id, [target_id, *ids])
    for merge in leaving:
        # Undoing one's own merge says nothing of the pair. Undoing another's does, or it would be made again.
        separate = keep_from_judge if merge.rule == MergeRule.MERGED else reject_merges
        await separate(session, project_id, merge.issue_id, {merge.parent_id, target_id})
        await _return_first_reports(session, project_id, merge.issue_id)


async def _return_first_reports(session: Session, project_id: int, issue_id: UUID) -> None:
    """Move some reports in the unmerge's own transaction, so that the issue is never seen empty."""
    members = await merges.read_members(
        session, project_id, await merges.read_pattern_ids(session, project_id, issue_id)
    )
    if not members:
        raise InvalidInput("All of this issue's reports have been deleted or split off, so it cannot return.", "id")
    first_chunk, *_ = await chunk_ids(session, project_id, [member.feedback_id for member in members])
    await move_to_patterns_issues(session, project_id, first_chunk)
    await merges.describe_returned(session, project_id, issue_id, first_chunk[0])


async def _record(
    session: Session,
    project_id: int,
    target_id: UUID,
    changes: Sequence[IssueChange],
    kind: ActivityKind,
    ids: Collection[UUID],
    by: str,
) -> None:
    """Log one event for a survivor, with an entry of activity for each issue that came or went."""
    change = next((each for each in changes if each.issue_id == target_id), IssueChange(target_id))
    activity = [*((kind, str(id)) for id in ids), *change.activity]
    await record_changes(session, project_id, [replace(change, activity=activity)], by)


async def renamed_issues(ctx: Context, ids: Collection[UUID]) -> set[UUID]:
    """Return those of the issues whose title the owner wrote, which merging them away would drop."""
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        return await read_renamed(session, project_id, ids)


@operation(Scope.READ)
async def list_merged_issues(ctx: Context, given: IssueId) -> list[MergedIssue]:
    """List the latest 100 issues that were merged into one, newest first."""
    return await list_merged(ctx, (await require_issue(ctx, given.id)).id)


async def list_merged(ctx: Context, issue_id: UUID) -> list[MergedIssue]:
    """Return the issues that were merged into this one, newest first."""
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        found = await merges.read_latest_merged(session, project_id, issue_id, MAX_PAGE_SIZE)
        sources = await get_reports(session, project_id, [each.title_source for each in found if each.title_source])
    titles: dict[UUID | None, str] = {each.id: title_of(each.description, each.problem_summary) for each in sources}
    return [
        MergedIssue(
            id=each.id,
            title=each.title or titles.get(each.title_source),
            rule=each.rule,
            merged_at=each.merged_at,
        )
        for each in found
    ]
