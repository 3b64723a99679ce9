"""Decide whether a report that joins a closed issue is a regression."""

from enum import Enum, auto
from typing import NamedTuple
from uuid import UUID

from domain.feedback.models import UNRESOLVED, Status
from domain.issues.releases import is_older


class Outcome(Enum):
    NOTHING = auto()
    DISMISS_REPORT = auto()
    RESOLVE_REPORT = auto()
    REOPEN_ISSUE = auto()


class IssueState(NamedTuple):
    status: Status
    # The number of the project's last event when it was resolved.
    resolved_seq: int | None = None
    resolved_in_release: str | None = None
    # The same number, if it was closed only because all of its reports were.
    auto_closed_seq: int | None = None
    # The bulk change that gave it its status.
    status_change_id: UUID | None = None


def outcome_of_joining(issue: IssueState, status: Status, seq: int, release: str | None, *, imported: bool) -> Outcome:
    """Decide what happens to the issue or the report. The arguments after `issue` describe the report."""
    if issue.status in UNRESOLVED or status not in UNRESOLVED:
        return Outcome.NOTHING
    if issue.auto_closed_seq is not None and (imported or seq <= issue.auto_closed_seq):
        # Nobody has closed this report, and the issue would have stayed open had it joined in time.
        return Outcome.NOTHING
    if issue.status is Status.DISMISSED:
        return Outcome.DISMISS_REPORT
    if seq <= (issue.resolved_seq or 0) or is_older(release, issue.resolved_in_release):
        return Outcome.RESOLVE_REPORT
    return Outcome.NOTHING if imported else Outcome.REOPEN_ISSUE
