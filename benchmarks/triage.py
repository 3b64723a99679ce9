"""Time changes to many issues, and to one large issue, over REST.

    python -m benchmarks.triage [--issues N] [--reports N]

It exits with 1 if a change to the many takes 2 seconds, or if one to the large issue takes a second to answer.
"""

import argparse
import tempfile
import time
from pathlib import Path

from rich.console import Console
from rich.table import Table

from db.embedded import embedded_postgres
from tests.issues.helpers import issue_of, rows, store
from tests.support.projects import Project
from tests.support.servers import Server, eventually

MANY_TARGET_SECONDS, LARGE_TARGET_SECONDS = 2.0, 1.0
FOLLOWING = "SELECT id FROM issues WHERE project_id = %(project)s AND reports_following AND merged_into IS NULL"


class Results:
    def __init__(self):
        self.table = Table("Change", "Answered", "Reports followed")
        self.met = True

    def measure(self, name, target, project, method, path, body=None):
        began = time.monotonic()
        answer = project.http.request(method, path, json=body).raise_for_status().json()
        answered = time.monotonic() - began
        # An answer that comes before the reports have followed must say so.
        assert answer.get("reports_following", True) or not rows(project, FOLLOWING)
        eventually(lambda: not rows(project, FOLLOWING), timeout=600)
        self.table.add_row(name, f"{answered:.2f} s", f"{time.monotonic() - began:.1f} s")
        self.met &= answered < target
        return answer


def fill(project, reports):
    for start in range(0, len(reports), 1000):
        last = store(project, reports[start : start + 1000])[-1]
    return issue_of(project, last)


def count_with(project, status):
    return project.get("/summary")["by_status"][status]


def change_many(results, project, count):
    fill(project, [{"description": f"Fault {n}", "problem_key": str(n)} for n in range(count)])
    ids = [id for (id,) in rows(project, "SELECT id::text FROM issues WHERE project_id = %(project)s")]

    def measure(name, *request):
        return results.measure(f"{name} {count:,} issues", MANY_TARGET_SECONDS, project, *request)

    change = measure("Dismiss", "PATCH", "/api/issues/bulk", {"ids": ids, "status": "dismissed"})
    assert count_with(project, "dismissed") == count
    measure("Undo that for", "POST", f"/api/changes/{change['change_id']}/undo")
    assert count_with(project, "new") == count
    measure("Merge", "POST", "/api/issues/merge", {"into": ids[0], "ids": ids})
    assert project.get(issue_id=ids[0])["total"] == count


def change_large(results, project, count):
    small = fill(project, [{"description": "Login hangs"}])
    large = fill(project, [{"description": f"Quote {n} is stale", "session_id": f"s{n % 500}"} for n in range(count)])

    def measure(name, *request):
        return results.measure(f"{name} an issue of {count:,} reports", LARGE_TARGET_SECONDS, project, *request)

    measure("Resolve", "PATCH", f"/api/issues/{large}", {"status": "resolved"})
    assert count_with(project, "resolved") == count
    change = measure("Reopen", "PATCH", "/api/issues/bulk", {"ids": [large], "status": "acknowledged"})
    assert count_with(project, "acknowledged") == count
    measure("Undo that for", "POST", f"/api/changes/{change['change_id']}/undo")
    assert count_with(project, "resolved") == count
    measure("Merge", "POST", "/api/issues/merge", {"into": small, "ids": [large]})
    assert project.get(issue_id=small)["total"] == count + 1
    measure("Unmerge", "POST", f"/api/issues/{large}/unmerge")
    assert project.get(issue_id=large)["total"] == count


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--issues", type=int, default=1000)
    parser.add_argument("--reports", type=int, default=75_000)
    sizes, results = parser.parse_args(), Results()
    with tempfile.TemporaryDirectory() as folder, embedded_postgres(Path(folder)) as url:
        server = Server(Path(folder), database_url=url).start()
        try:
            change_many(results, Project(server), sizes.issues)
            change_large(results, Project(server), sizes.reports)
        finally:
            server.stop()
    Console().print(results.table)
    raise SystemExit(0 if results.met else 1)


if __name__ == "__main__":
    main()
