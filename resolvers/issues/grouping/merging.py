"""Merge the issues that one report has shown to be the same problem."""

from collections.abc import Iterable
from uuid import UUID

from db.core.session import Session
from db.issues.read import get_issues
from db.issues.untouched import is_untouched
from domain.feedback.models import UNRESOLVED
from domain.feedback.triage import SYSTEM
from domain.issues.grouping.score import tools_differ
from domain.issues.merging import MergeRule
from resolvers.issues.merging import begin_merge
from resolvers.issues.suggestions import find_waiting


async def merge_untouched(session: Session, project_id: int, pairs: Iterable[tuple[UUID, UUID]]) -> set[UUID]:
    """Merge the newer issue of each pair into the older, under the project lock, and return the survivors.

    The pairs must have been stored as suggestions, which leaves out those that the owner has rejected. A pair that
    cannot be merged here stays a suggestion.
    """
    survivors = set()
    for pair in pairs:
        # An earlier pair may have merged one of them away, and the owner may have deleted one.
        current = await get_issues(session, project_id, pair)
        ids = [current[id].id if id in current else id for id in pair]
        if waiting := await find_waiting(session, project_id, *ids):
            newer, older = waiting
            is_possible = older.status in UNRESOLVED and not tools_differ(newer.tool_name or "", older.tool_name or "")
            if is_possible and await is_untouched(session, project_id, newer.id):
                await begin_merge(session, project_id, [newer], older, SYSTEM, rule=MergeRule.AUTOMATIC)
                survivors.add(older.id)
    return survivors
