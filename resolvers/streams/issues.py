from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field
from typing import Any

from db.core.session import Session
from db.issues.read import latest_revision, read_changed
from domain.issues.models import Issue
from resolvers.context import Context
from resolvers.streams.live_query import watch_changes

_ISSUES_PER_READ = 1000


@dataclass(frozen=True, slots=True)
class LiveIssue:
    issue: Issue
    # Subscribers share this cache of serialised responses.
    renderings: dict[Any, Any] = field(default_factory=dict, compare=False)


def watch_issues(ctx: Context) -> AsyncGenerator[Sequence[LiveIssue]]:
    """Yield the latest state of each issue that changes from now on."""
    return watch_changes(ctx, latest_revision, _read_batch)


async def _read_batch(session: Session, project_id: int, after: int) -> tuple[list[LiveIssue], int]:
    issues = await read_changed(session, project_id, after, _ISSUES_PER_READ)
    return list(map(LiveIssue, issues)), issues[-1].revision if issues else after
