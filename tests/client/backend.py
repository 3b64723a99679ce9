"""A project on the real server, and the spool of the hosts that report to it."""

from datetime import datetime

from tests.support.servers import environment, eventually


class Backend:
    def __init__(self, project, spool):
        self._project = project
        self.spool = spool
        self.url = project.server.url
        self.submit_key, self.admin_key = project.keys["submit"], project.keys["admin"]

    def environment(self, **settings):
        return environment(**{"url": self.url, "key": self.submit_key, "spool_dir": self.spool, **settings})

    def reports(self):
        """Return all reports, in the order in which the client made them."""
        pages = [self._project.get(per_page=100)]
        pages += [self._project.get(per_page=100, page=page) for page in range(2, pages[0]["pages"] + 1)]
        reports = (report for page in pages for report in page["items"])
        # A whole second is written with no fraction, so the texts don't sort as their times do.
        return sorted(reports, key=lambda report: datetime.fromisoformat(report["observed_at"]))

    def await_reports(self, count, at_least=False):
        eventually(lambda: self._project.get(per_page=1)["total"] >= count, timeout=90)
        reports = self.reports()
        assert at_least or len(reports) == count
        return reports

    def spooled(self):
        return sorted(self.spool.rglob("*.json"))

    def await_empty_spool(self):
        eventually(lambda: not self.spooled(), timeout=90)
