import json
from datetime import UTC, datetime
from pathlib import Path

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain.issues.releases import is_older
from tests.issues.helpers import error_of, grouped, issue, issue_of, issues, store, update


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
        ("1.4.2rc1", "1.4.2", True),
        ("1.4.2.dev3", "1.4.2a1", True),
        ("1.4.2", "1.4.2.post1", True),
        ("1.4.2.post1", "1.4.2", False),
        ("1.4.2-rc9", "1.4.2-rc10", True),
        ("1.4.2-rc10", "1.4.2-rc9", False),
        ("1.4.2-alpha", "1.4.2-alpha.1", True),
        ("1.4.2-beta.11", "1.4.2-rc.1", True),
        ("1.4.2-hotfix.1", "1.4.2-hotfix.2", True),
        ("1.4.1-hotfix.1", "1.4.2", True),
        ("1.4.2-SNAPSHOT", "1.4.2", True),
        ("1.4.2-canary.900", "1.4.2-rc.1", False),
        ("1.4.2-alpine", "1.4.2", False),
        ("1.4.2-beta.13-commit.0a4b632", "1.4.2-beta.9-commit.fa4b632", False),
        ("1.4.2-canary.0a4b632", "1.4.2-canary.fa4b632", False),
        ("1.4.2-canary.0a4b632", "1.4.2-canary.3", False),
        ("v1.4.2-3-g1a2b3c4-dirty", "1.4.2", False),
        ("1.4.2", "v1.4.2-3-g1a2b3c4", True),
        ("@acme/mcp-365@1.4.1", "@acme/mcp-365@1.4.2", True),
        ("mcp-365-1.4.1", "mcp-365-1.4.2", True),
        ("build-41", "build-42", True),
        ("2.0", "1!1.0", True),
        ("1.4.2", "42", False),
        ("42", "20260301", False),
        ("05.03.2026", "20.02.2026", False),
        ("0.0.0", "1.4.2", False),
        ("latest", "1.4.2", False),
        (None, "1.4.2", False),
        ("1.4.1", None, False),
    ],
)
def test_releases_are_ordered_where_both_are_versions(release, fix, older):
    assert is_older(release, fix) is older


_PARTS = ["0", "1", "2026", "9" * 40, ".", "-", "+", "!", "@", " ", "v", "rc", "g1a2b3c4", "(", "\uff12", "\n", "_"]
any_release = st.text(max_size=8) | st.lists(st.sampled_from(_PARTS), max_size=6).map("".join)


@given(st.sampled_from(["", "1.0", "1.0-"]), any_release, any_release)
def test_any_two_texts_are_compared_and_never_both_older(start, one, other):
    assert not (is_older(start + one, start + other) and is_older(start + other, start + one))


def test_only_a_release_that_is_surely_older_leaves_an_issue_resolved(project):
    lines = (Path(__file__).parents[1] / "support/releases.jsonl").read_text().splitlines()
    _, issue_id = grouped(project, "Cache 1 is stale")
    for case in map(json.loads, lines):
        update(project, issue_id, f'status: RESOLVED, resolvedInRelease: "{case["fixed_in"]}"')
        later = project.submit("Cache 2 is stale", release=case["seen_in"])
        assert statuses(project, issue_id, later)[1] is case["reopens"], case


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
    assert statuses(project, issue_id, imported) == ("RESOLVED", False, "resolved")


def test_a_report_observed_before_the_fix_is_no_regression_unless_its_release_has_the_fix(project):
    observed = datetime.now(UTC).isoformat()
    _, issue_id = resolved_issue(project, 'resolvedInRelease: "2.0"')
    spooled = project.submit("Cache 2 is stale", timestamp=observed)
    assert statuses(project, issue_id, spooled) == ("RESOLVED", False, "resolved")
    with_the_fix = project.submit("Cache 2 is stale", timestamp=observed, release="2.0")
    assert statuses(project, issue_id, with_the_fix) == ("NEW", True, "new")


def test_a_fixing_release_must_name_a_build(project):
    _, issue_id = grouped(project, "Cache 1 is stale")
    for release in ("next sprint", "latest", "TBD", "after 1.4 ships"):
        query = f'mutation {{ updateIssue(id: "{issue_id}", resolvedInRelease: "{release}") {{ id }} }}'
        assert error_of(project, query) == ("INVALID_INPUT", "resolvedInRelease")
    for release in ("1a2b3c4", "main-fa4b632", "build-41", "2026-03-01", "quotes@1.4.2"):
        assert update(project, issue_id, f'resolvedInRelease: "{release}"')["resolvedInRelease"] == release
