import psycopg
import pytest

from domain.issues.regressions import is_older
from tests.issues.helpers import grouped, issue, issue_of, issues, store, update


@pytest.mark.parametrize(
    ("release", "fix", "older"),
    [
        ("1.4.1", "1.4.2", True),
        ("1.9.0", "1.10.0", True),
        ("v1.4", "1.4.2", True),
        ("1.4.2-rc.1", "v1.4.2", True),
        ("1.4.2-canary.7", "1.4.2", True),
        ("quotes@1.4.1", "quotes@1.4.2", True),
        ("release-1.4.1", "1.4.2", True),
        ("2026-02-09", "2026-02-10", True),
        ("41", "42", True),
        ("1999", "2001", True),
        ("1.4.2", "2026-03-01", False),
        ("1.4.2", "2026.3", False),
        ("1.4.2", "1.4.2", False),
        ("1.4.2", "1.4.2+build.5", False),
        ("1.10.0", "1.9.0", False),
        ("web@1.0.0", "api@2.0.0", False),
        ("1234a56", "2345b67", False),
        ("latest", "1.4.2", False),
        (None, "1.4.2", False),
        ("1.4.1", None, False),
    ],
)
def test_releases_are_ordered_where_both_are_versions(release, fix, older):
    assert is_older(release, fix) is older


def resolved_issue(project, arguments=""):
    first, issue_id = grouped(project, "Cache 1 is stale")
    update(project, issue_id, f"status: RESOLVED, {arguments}")
    return first, issue_id


def statuses(project, issue_id, report_id):
    assert issue_of(project, report_id) == issue_id
    found = issue(project, issue_id)
    return found["status"], found["regressed"], project.report(report_id)["status"]


@pytest.mark.parametrize("release", [None, "1.4.2", "2.0.0", "nightly"])
def test_a_new_report_reopens_a_resolved_issue(project, release):
    first, issue_id = resolved_issue(project, 'resolvedInRelease: "1.4.2"')
    later = project.submit("Cache 2 is stale", release=release)
    assert statuses(project, issue_id, later) == ("NEW", True, "new")
    assert project.report(first)["status"] == "resolved"
    assert [each["id"] for each in issues(project, "filter: {regressed: true}")] == [issue_id]

    assert update(project, issue_id, "status: ACKNOWLEDGED")["regressed"] is True
    assert update(project, issue_id, "status: RESOLVED")["regressed"] is False


def test_a_report_from_before_the_fix_becomes_resolved(project):
    _, issue_id = resolved_issue(project, 'resolvedInRelease: "1.10.0"')
    assert statuses(project, issue_id, project.submit("Cache 2 is stale", release="1.9.3")) == (
        "RESOLVED",
        False,
        "resolved",
    )


def test_a_report_committed_before_the_issue_was_resolved_becomes_resolved(project):
    _, issue_id = grouped(project, "Cache 1 is stale")
    with psycopg.connect(project.database_url) as held:
        held.execute("SELECT FROM event_readers WHERE project_id = %s FOR UPDATE", [project.id])
        waiting = project.submit("Cache 2 is stale")
        update(project, issue_id, "status: RESOLVED")
        assert project.report(waiting)["issue_id"] is None
    assert statuses(project, issue_id, waiting) == ("RESOLVED", False, "resolved")


def test_an_imported_report_is_grouped_but_reopens_nothing(project):
    _, issue_id = resolved_issue(project)
    [imported] = store(project, [{"description": "Cache 2 is stale"}], imported=True)
    assert statuses(project, issue_id, imported) == ("RESOLVED", False, "new")
