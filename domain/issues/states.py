"""An issue's life as a state machine. `next_state` holds every rule, and docs/issues.md has them as a table.

A `seq` is the number of an event in the project's log. A report's `seq` is that of the event that added it.
"""

from collections.abc import Sequence
from datetime import datetime
from enum import Enum, auto
from functools import reduce
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from domain.feedback.models import UNRESOLVED, Severity, Status
from domain.issues.links import MAX_LINKS
from domain.issues.models import IssueFields
from domain.issues.propagation import Propagation
from domain.issues.releases import is_older


class Closing(Struct, frozen=True):
    """How an issue was last closed. It outlasts a reopening, so that the issue can go back to it."""

    status: Status
    at: datetime
    seq: int
    # Earlier than `seq` if the issue went from one closed status to the other. Reopening rewinds reports to here.
    first_seq: int
    # True if it closed only because its reports had been. The owner has then decided nothing about later ones.
    by_reports: bool = False
    until: datetime | None = None
    forever: bool = False
    # True once the owner has worked on the reopened issue, after which it never goes back to this closing.
    superseded: bool = False
    # True if the owner reopened just some of its reports. The others then count as closed with the next closing too.
    partly_undone: bool = False


class IssueState(Struct, frozen=True):
    status: Status = Status.NEW
    regressed: bool = False
    # Every closed issue has one.
    closing: Closing | None = None
    # True if the owner opened it although none of its reports is open.
    kept_open: bool = False
    propagation: Propagation | None = None
    # An empty title is derived from the reports when the state is stored, from `title_source` if there is one.
    title: str = ""
    title_source: str | None = None
    resolved_in_release: str | None = None
    public_note: str | None = None
    assignee: str | None = None
    links: tuple[str, ...] = ()
    # The highest of its reports. No event changes it.
    severity: Severity = Severity.LOW

    @property
    def is_open(self) -> bool:
        return self.status in UNRESOLVED

    @property
    def dismiss_until(self) -> datetime | None:
        return self.closing.until if self.closing and not self.is_open else None

    @property
    def dismiss_forever(self) -> bool:
        return bool(self.closing and not self.is_open and self.closing.forever)


class Moment(NamedTuple):
    """When an event happens, and the name of the key that causes it."""

    at: datetime
    seq: int
    by: str


class Edited(NamedTuple):
    """The owner has set some of its fields."""

    fields: IssueFields


class Reported(NamedTuple):
    """An open report has joined it."""

    seq: int
    received_at: datetime
    observed_at: datetime | None
    release: str | None
    severity: Severity = Severity.LOW
    imported: bool = False


class ReportsChanged(NamedTuple):
    """Some of its reports have been closed or reopened by themselves, or have joined it in such a state."""

    # Here and below: the first of new, acknowledged, resolved and dismissed that any of its reports has.
    of_reports: Status
    some_reopened: bool = False
    some_resolved: bool = False


class ReportsLeft(NamedTuple):
    """Some of its reports have been deleted or moved away."""

    of_reports: Status


class Propagated(NamedTuple):
    """All its reports have followed its latest change."""

    of_reports: Status


class Merged(NamedTuple):
    """Other issues have been merged into it."""

    parts: Sequence[IssueState]
    keep_open: bool
    open_reports: Sequence[Reported]


class SplitOff(NamedTuple):
    """It has been made of reports of another issue."""

    source: IssueState


class Spiked(NamedTuple):
    """Its reports have come much faster than usual since the event `seq`."""

    seq: int


class TimePassed(NamedTuple):
    pass


class Restored(NamedTuple):
    """An undo or an unmerge has brought back an earlier state."""

    earlier: IssueState
    # The event as of which the reports' statuses are restored too, if they are.
    seq: int | None = None


Event = (
    Edited | Reported | ReportsChanged | ReportsLeft | Propagated | Merged | SplitOff | Spiked | TimePassed | Restored
)


class Verdict(Enum):
    """What an open report means for the closed issue that it joins."""

    # The closing applies to this report too.
    COVERED = auto()
    # The issue would not have closed had this report joined in time, so it reopens without an alert.
    LATE = auto()
    EXPIRED = auto()
    REGRESSION = auto()
    ESCALATION = auto()


def next_state(state: IssueState, event: Event, now: Moment) -> IssueState:
    match event:
        case Edited(fields):
            return _edited(state, fields, now)

        case Reported() if not state.is_open:
            verdict = verdict_on(state, event)
            if verdict is Verdict.EXPIRED:
                return _set_status(state, Status.NEW, now)
            if verdict is not Verdict.COVERED:
                return replace(state, status=Status.NEW, regressed=verdict is Verdict.REGRESSION)

        case ReportsChanged(of_reports, some_reopened, some_resolved):
            if of_reports in UNRESOLVED:
                if state.is_open:
                    return _supersede(state)
                if some_reopened and state.closing:
                    return replace(state, status=of_reports, closing=replace(state.closing, partly_undone=True))
                return state
            follows = state.is_open or (state.closing and state.closing.by_reports and state.status is not of_reports)
            if follows and not state.propagation:
                # The release of an earlier fix says nothing of a new one.
                release = None if some_resolved else state.resolved_in_release
                return replace(_close(state, of_reports, now, by_reports=True), resolved_in_release=release)

        case ReportsLeft(of_reports) if state.is_open and not (state.kept_open or state.propagation):
            if of_reports in UNRESOLVED:
                return state
            if state.closing and not state.closing.superseded:
                closing = replace(state.closing, partly_undone=False)
                return replace(state, status=closing.status, regressed=False, closing=closing)
            return _close(state, of_reports, now, by_reports=True)

        case Propagated(of_reports) if state.propagation:
            done = replace(state, propagation=None)
            if of_reports in UNRESOLVED:
                # The owner may have reopened a report that the propagation had not reached.
                return done if state.is_open else replace(done, status=of_reports)
            if state.is_open and state.propagation.status in UNRESOLVED:
                return replace(done, kept_open=True)
            return next_state(done, ReportsLeft(of_reports), now)

        case Merged(parts, keep_open, open_reports):
            state = reduce(inherit, parts, state)
            if keep_open and not state.is_open and (statuses := [part.status for part in parts if part.is_open]):
                regressed = any(verdict_on(state, report) is Verdict.REGRESSION for report in open_reports)
                state = replace(state, status=min(statuses, key=UNRESOLVED.index), regressed=regressed)
            if state.closing and state.status is Status.DISMISSED:
                # The owner has just dismissed the others' reports too, so a spike is counted from now.
                state = replace(state, closing=replace(state.closing, at=now.at))
            is_passing_on = state.propagation and state.propagation.status is state.status
            return _propagate(state, state.status if is_passing_on or not state.is_open else None, now)

        # A dismissal is not inherited, since the split says that these reports are another problem.
        case SplitOff(source) if state.status is Status.RESOLVED and source.closing:
            if source.closing.status is Status.RESOLVED:
                return replace(state, closing=source.closing, resolved_in_release=source.resolved_in_release)

        case Spiked(seq) if state.status is Status.DISMISSED and not state.dismiss_forever:
            return _propagate(replace(state, status=Status.NEW), Status.NEW, now, rewind_seq=seq)

        case TimePassed() if state.dismiss_until and state.dismiss_until <= now.at:
            return _set_status(state, Status.NEW, now)

        case Restored(earlier, seq):
            if state.title_source and not earlier.title:
                earlier = replace(earlier, title=state.title, title_source=state.title_source)
            if seq is None:
                return replace(earlier, severity=state.severity, propagation=state.propagation)
            unfinished = earlier.propagation.status if earlier.propagation else None
            status = unfinished if earlier.is_open else earlier.status
            return _propagate(replace(earlier, severity=state.severity), status, now._replace(seq=seq), rewind_seq=seq)
    return state


def verdict_on(state: IssueState, report: Reported) -> Verdict:
    """Judge a report by the way in which the issue was last closed."""
    closing, fix = state.closing, state.resolved_in_release
    assert closing is not None
    is_earlier = report.imported or report.seq <= closing.seq
    if closing.status is Status.RESOLVED:
        if is_older(report.release, fix):
            return Verdict.COVERED
        # A report from a release that has the fix shows that the fix failed, whatever time it states.
        has_fix = fix is not None and (report.release == fix or is_older(fix, report.release))
        if is_earlier or (report.observed_at and report.observed_at < closing.at and not has_fix):
            return Verdict.LATE if closing.by_reports else Verdict.COVERED
        return Verdict.REGRESSION
    if closing.by_reports:
        return Verdict.LATE if is_earlier else Verdict.ESCALATION
    if report.severity.rank > state.severity.rank and not closing.forever:
        return Verdict.ESCALATION
    return Verdict.EXPIRED if closing.until and closing.until <= report.received_at else Verdict.COVERED


def inherit(state: IssueState, part: IssueState) -> IssueState:
    """Give a merge's survivor what the owner had put on an issue that is merged away."""
    own, theirs = state.resolved_in_release, part.resolved_in_release
    # A fix that did not hold must not be announced for the survivor.
    takes_release = is_older(own, theirs) if own else not (part.is_open and part.closing)
    return replace(
        state,
        resolved_in_release=theirs if takes_release else own,
        public_note=state.public_note or part.public_note,
        assignee=state.assignee or part.assignee,
        links=tuple(dict.fromkeys(state.links + part.links))[:MAX_LINKS],
    )


def _edited(state: IssueState, fields: IssueFields, now: Moment) -> IssueState:
    given, status = fields.given_values(), fields.new_status
    if status is Status.RESOLVED and state.status is not Status.RESOLVED:
        given.setdefault("resolved_in_release", None)
    title = given.pop("title", state.title)
    if title != state.title and (title or not state.title_source):
        given |= {"title": title, "title_source": None}
    release_before, state = state.resolved_in_release, replace(state, **given)
    if status:
        state = _set_status(state, status, now)
    if state.closing and state.status is Status.DISMISSED:
        # A new dismissal replaces both terms. Without one, a term can only be cleared.
        named = fields.model_fields_set
        until = fields.dismiss_until if status or "dismiss_until" in named else state.dismiss_until
        forever = bool(fields.dismiss_forever) if status or "dismiss_forever" in named else state.dismiss_forever
        return replace(state, closing=replace(state.closing, until=until, forever=forever))
    if state.is_open and not state.regressed and state.resolved_in_release not in (None, release_before):
        # The release is now that of a fix to come. Agents are told of it only while the issue has no closing.
        return replace(state, closing=None)
    return state


def _set_status(state: IssueState, status: Status, now: Moment) -> IssueState:
    """Set the status as the owner does, which passes it on to the reports."""
    if status in UNRESOLVED:
        rewind_seq = state.closing.first_seq if state.closing and not state.is_open else None
        return _propagate(_supersede(replace(state, status=status, kept_open=False)), status, now, rewind_seq)
    if state.status is not status or (state.closing and state.closing.by_reports):
        state = _close(state, status, now)
    return _propagate(state, status, now)


def _close(state: IssueState, status: Status, now: Moment, *, by_reports: bool = False) -> IssueState:
    earlier = state.closing
    first_seq = earlier.first_seq if earlier and (earlier.partly_undone or not state.is_open) else now.seq
    # The reports that an unfinished reopening has not reached still count as closed with the issue.
    closing = Closing(status, now.at, now.seq, _earliest(first_seq, state) or 0, by_reports)
    return replace(state, status=status, regressed=False, kept_open=False, closing=closing)


def _supersede(state: IssueState) -> IssueState:
    return replace(state, closing=state.closing and replace(state.closing, superseded=True))


def _propagate(state: IssueState, status: Status | None, now: Moment, rewind_seq: int | None = None) -> IssueState:
    return replace(state, propagation=Propagation(status, now.seq, _earliest(rewind_seq, state), now.by))


def _earliest(seq: int | None, state: IssueState) -> int | None:
    """Return `seq`, unless an unfinished propagation has to rewind further."""
    unfinished = state.propagation.rewind_seq if state.propagation else None
    return min((each for each in (seq, unfinished) if each is not None), default=None)
