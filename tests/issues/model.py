"""A plain model of the table of rules in docs/issues.md. It shares no code with the product."""

from dataclasses import dataclass, field, replace
from itertools import count

OPEN = ("NEW", "ACKNOWLEDGED")
STATUSES = (*OPEN, "RESOLVED", "DISMISSED")
SEVERITIES = ("LOW", "MEDIUM", "HIGH")
_clock = count()


@dataclass
class Report:
    severity: str
    release: str | None
    status: str = "NEW"
    arrived: int = field(default_factory=lambda: next(_clock))
    closed_with_issue: int | None = None


@dataclass
class Closing:
    status: str
    by_owner: bool
    at: int
    since: int
    forever: bool = False
    partly_undone: bool = False


def is_older(release, other):
    return bool(release and other and release < other)


@dataclass
class Issue:
    reports: dict = field(default_factory=dict)
    status: str = "NEW"
    regressed: bool = False
    release: str | None = None
    assignee: str | None = None
    links: tuple = ()
    closing: Closing | None = None
    may_go_back: bool = False
    kept_open: bool = False
    has_merges: bool = False

    @property
    def is_open(self):
        return self.status in OPEN

    def open_reports(self):
        return [report for report in self.reports.values() if report.status in OPEN]

    def shown(self):
        return {
            "status": self.status,
            "regressed": self.regressed,
            "resolvedInRelease": self.release,
            "assignee": self.assignee,
            "links": list(self.links),
            "dismissForever": not self.is_open and self.closing.forever,
            "reports": {id: report.status for id, report in self.reports.items()},
        }

    def set_status(self, status, release=None, forever=False):
        if status in OPEN:
            for report in self.reports.values():
                closed = report.closed_with_issue
                if report.status in OPEN or (not self.is_open and closed is not None and closed > self.closing.since):
                    report.status, report.closed_with_issue = status, None
            self.status, self.may_go_back, self.kept_open = status, False, not self.open_reports()
            return
        if status == "RESOLVED":
            self.release = release
        if status != self.status or not self.closing.by_owner:
            self._close(status, by_owner=True)
        self.closing.forever = forever
        self._close_open_reports()

    def receive(self, id, report):
        is_graver = all(
            SEVERITIES.index(report.severity) > SEVERITIES.index(each.severity) for each in self.reports.values()
        )
        self.reports[id] = report
        if self.status == "RESOLVED" and not is_older(report.release, self.release):
            self.status, self.regressed = "NEW", True
        elif self.status == "DISMISSED" and (not self.closing.by_owner or (is_graver and not self.closing.forever)):
            self.status = "NEW"
        elif not self.is_open:
            self._close_open_reports()

    def set_report_status(self, id, status):
        report = self.reports[id]
        before, report.status = report.status, status
        if before == status:
            return
        report.closed_with_issue = None
        if before in OPEN and status in OPEN:
            return
        if not self.open_reports():
            if self.is_open or (not self.closing.by_owner and self.status != self._status_of_reports()):
                self._close(self._status_of_reports(), by_owner=False)
                self.release = None if status == "RESOLVED" else self.release
        elif self.is_open:
            self.may_go_back = False
        else:
            self.status, self.closing.partly_undone = status, True

    def remove(self, ids):
        removed = {id: self.reports.pop(id) for id in ids}
        if self.reports and self.is_open and not self.open_reports() and not self.kept_open:
            if self.may_go_back:
                self.status, self.regressed, self.closing.partly_undone = self.closing.status, False, False
            else:
                self._close(self._status_of_reports(), by_owner=False)
        return removed

    def split(self, ids):
        new = Issue({id: self.reports[id] for id in ids})
        if not new.open_reports():
            new._close(new._status_of_reports(), by_owner=False)
        if new.status == "RESOLVED" and self.closing and self.closing.status == "RESOLVED":
            new.closing, new.release, new.may_go_back = replace(self.closing), self.release, self.may_go_back
        self.remove(ids)
        return new

    def merge(self, other, keep_open):
        if is_older(self.release, other.release) or not (self.release or (other.is_open and other.closing)):
            self.release = other.release
        self.assignee = self.assignee or other.assignee
        self.links = tuple(dict.fromkeys(self.links + other.links))
        self.reports |= other.reports
        self.has_merges = True
        if keep_open and other.is_open and not self.is_open:
            later = [each for each in other.open_reports() if each.arrived > self.closing.at]
            self.regressed = self.status == "RESOLVED" and any(
                not is_older(each.release, self.release) for each in later
            )
            self.status = other.status
            self.remove([])
        elif not self.is_open:
            self._close_open_reports()

    def _status_of_reports(self):
        return min((report.status for report in self.reports.values()), key=STATUSES.index)

    def _close(self, status, by_owner):
        now = next(_clock)
        goes_on = self.closing and (self.closing.partly_undone or not self.is_open)
        self.closing = Closing(status, by_owner, now, self.closing.since if goes_on else now)
        self.status, self.regressed, self.kept_open, self.may_go_back = status, False, False, True

    def _close_open_reports(self):
        for report in self.open_reports():
            report.status, report.closed_with_issue = self.status, next(_clock)
