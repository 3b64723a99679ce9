"""Take back from a merge's survivor what it inherited, however many merges and edits have followed."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple
from uuid import UUID

from msgspec.structs import replace

from domain.issues.states import IssueState, inherit


class Merge(NamedTuple):
    issue_id: UUID
    # The issue that it was merged into, which may have been merged away in turn.
    parent_id: UUID
    seq: int
    rule: str
    # Only the fields that `inherit` changes are filled.
    parent_before: IssueState


def family_of(issue_id: UUID, merges: Sequence[Merge]) -> set[UUID]:
    """Return the issue and those that were merged into it, directly or not. The merges must be oldest first."""
    family = {issue_id}
    for merge in reversed(merges):
        if merge.parent_id in family:
            family.add(merge.issue_id)
    return family


def covered_issues(merges: Sequence[Merge], is_covered: Mapping[UUID, bool]) -> set[UUID]:
    """Return the merged issues whose whole families are covered, without those that are in another such family.

    `is_covered` has an entry for each issue with reports of its own.
    """
    families = dict(is_covered)
    for merge in merges:
        if merge.issue_id in families:
            families[merge.parent_id] = families.get(merge.parent_id, True) and families[merge.issue_id]
    covered = {merge.issue_id for merge in merges if families.get(merge.issue_id)}
    return {merge.issue_id for merge in merges if merge.issue_id in covered and merge.parent_id not in covered}


def without_merges(
    leaving: Collection[UUID], merges: Sequence[Merge], states: Mapping[UUID, IssueState]
) -> tuple[dict[UUID, IssueState], list[Merge]]:
    """Return the states and the merges as they would be if the leaving issues had never been merged.

    The merges are replayed, oldest first, both with and without those issues. A field that the owner has changed since
    differs from the first replay, and is kept.
    """
    replays: dict[UUID, tuple[IssueState, IssueState]] = {}

    def corrected(issue_id: UUID, state: IssueState) -> IssueState:
        return _revert(state, *replays[issue_id]) if issue_id in replays else state

    corrected_merges = []
    for merge in merges:
        part, before = states[merge.issue_id], corrected(merge.parent_id, merge.parent_before)
        without = before if merge.issue_id in leaving else inherit(before, corrected(merge.issue_id, part))
        replays[merge.parent_id] = inherit(merge.parent_before, part), without
        corrected_merges.append(merge._replace(parent_before=before))
    return {id: corrected(id, state) for id, state in states.items()}, corrected_merges


def _revert(state: IssueState, with_them: IssueState, without: IssueState) -> IssueState:
    texts = {
        name: getattr(without, name)
        for name in ("resolved_in_release", "public_note", "assignee")
        if getattr(state, name) == getattr(with_them, name)
    }
    if state.links == with_them.links:
        return replace(state, links=without.links, **texts)
    lost = set(with_them.links) - set(without.links)
    return replace(state, links=tuple(link for link in state.links if link not in lost), **texts)
