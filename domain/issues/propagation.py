"""How a change to an issue's status reaches its reports. The issue changes at once, and they follow in chunks."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from msgspec import Struct

from domain.feedback.models import UNRESOLVED, Status


class Propagation(Struct, frozen=True):
    """What is still to be done to an issue's reports. With neither a status nor a rewind, they only have to move."""

    # The status for the reports that were open at the event `through_seq`.
    status: Status | None
    through_seq: int
    # The reports that got their status from their issue after this event go back to the one that they had then.
    # They take `status` instead if it is an open one, or if they were open then.
    rewind_seq: int | None
    by: str


class HistoryEntry(NamedTuple):
    seq: int
    status: Status
    # Whether the status came from the report's issue.
    with_issue: bool = False
    # The bulk change of reports that the entry came from.
    change_id: str | None = None


def propagated(propagation: Propagation, history: Sequence[HistoryEntry]) -> HistoryEntry:
    """Return the state that a report should have. Its history begins with the event that added it."""
    present, rewind_seq = _since_last_status_change(history), propagation.rewind_seq
    # A report that came later, or that the owner has given a status since, is left alone.
    takes_status = present[0].seq <= propagation.through_seq and present[-1].status in UNRESOLVED
    if rewind_seq is not None and any(entry.with_issue and entry.seq > rewind_seq for entry in present):
        present = _since_last_status_change([each for each in history if each.seq <= max(rewind_seq, history[0].seq)])
        takes_status = present[-1].status in UNRESOLVED or propagation.status in UNRESOLVED
    if propagation.status and takes_status:
        return present[-1]._replace(status=propagation.status, with_issue=True, change_id=None)
    # Keeping the restored entry's origin lets the change before this one be undone next.
    return present[-1]._replace(with_issue=any(entry.with_issue for entry in present))


def _since_last_status_change(history: Sequence[HistoryEntry]) -> list[HistoryEntry]:
    """Return the entry that gave the report its status, and the later ones, which changed only its note."""
    return list(takewhile(lambda entry: entry.status == history[-1].status, reversed(history)))[::-1]
