"""An issue's status and its reports' agree, whichever of them changes."""

from datetime import UTC, datetime
from uuid import UUID

import psycopg
import pytest

from db.feedback.events import lock_project
from db.issues.states import apply_events
from domain.issues.models import IssueFields
from domain.issues.states import Edited
from tests.issues.helpers import grouped, issue, issue_of, issues, merge, split, store, update
from tests.support.servers import eventually


def reports_of_one_issue(project, count):
    ids = store(project, [{"description": f"Cache {number} is stale"} for number in range(count)])
    return ids, issue_of(project, ids[-1])


def set_status(project, report_id, status, **more):
    assert project.http.patch(f"/api/feedback/{report_id}", json={"status": status, **more}).is_success


def statuses(project, issue_id, *ids):
    return [issue(project, issue_id)["status"].lower(), *(project.report(id)["status"] for id in ids)]


@pytest.mark.parametrize("closed", ["resolved", "dismissed"])
def test_reopening_reopens_the_reports_that_closing_closed_and_no_others(project, closed):
    (before, along, noted, changed), id = reports_of_one_issue(project, 4)
    set_status(project, before, closed)
    update(project, id, f'status: {closed.upper()}, resolvedInRelease: "2.0"')
    joined, _ = grouped(project, "Cache 9 is stale", release="1.0")
    set_status(project, noted, closed, resolution_notes="A note changes no status")
    set_status(project, changed, "new")
    assert statuses(project, id, along) == ["new", closed]
    set_status(project, changed, closed)
    assert statuses(project, id) == [closed]

    update(project, id, "status: ACKNOWLEDGED")

    assert statuses(project, id, along, noted, joined) == ["acknowledged"] * 4
    assert statuses(project, id, before, changed)[1:] == [closed, closed]


def test_reports_from_before_a_regression_stay_resolved(project):
    first, id = grouped(project, "Cache 1 is stale")
    update(project, id, "status: RESOLVED")
    second, _ = grouped(project, "Cache 2 is stale")
    update(project, id, "status: RESOLVED")
    update(project, id, "status: NEW")
    assert statuses(project, id, first, second) == ["new", "resolved", "new"]


def test_an_issue_follows_its_reports_once_all_are_closed(project):
    (one, other), id = reports_of_one_issue(project, 2)
    for report, status, expected in [
        (one, "dismissed", "new"),
        (other, "dismissed", "dismissed"),
        (one, "resolved", "resolved"),
        (other, "acknowledged", "acknowledged"),
    ]:
        set_status(project, report, status)
        assert statuses(project, id) == [expected]
    project.http.delete(f"/api/feedback/{other}")
    assert statuses(project, id) == ["resolved"]
    grouped(project, "Cache 9 is stale")
    assert issue(project, id)["regressed"]


def test_undoing_the_bulk_change_that_closed_an_issue_reopens_it(project):
    ids, id = reports_of_one_issue(project, 3)
    change = project.http.patch("/api/feedback/bulk", json={"ids": ids, "status": "resolved"}).json()["change_id"]
    assert statuses(project, id) == ["resolved"]
    project.graphql("mutation($id: ID!) { undoChange(id: $id) { restored } }", id=change)
    assert statuses(project, id, *ids) == ["new"] * 4


def test_a_split_leaves_no_open_issue_of_closed_reports(project):
    (open_one, resolved, dismissed), id = reports_of_one_issue(project, 3)
    set_status(project, resolved, "resolved")
    set_status(project, dismissed, "dismissed")
    assert split(project, dismissed)["status"] == "DISMISSED"
    assert split(project, open_one)["status"] == "NEW"
    assert statuses(project, id) == ["resolved"]


def test_an_unmerge_reopens_no_report_that_was_closed_by_itself(project):
    (one, a), (other, b) = grouped(project, "Cache is stale"), grouped(project, "Login hangs")
    merge(project, a, b)
    for report in (one, other):
        set_status(project, report, "resolved")
    project.graphql("mutation($id: ID!) { unmergeIssue(id: $id) { id } }", id=b)
    assert statuses(project, b, other) == ["resolved", "resolved"]


@pytest.mark.parametrize("closed", ["resolved", "dismissed"])
def test_closing_reports_does_not_close_one_that_was_waiting_to_be_grouped(project, closed):
    first, id = grouped(project, "Cache 1 is stale")
    with psycopg.connect(project.database_url) as held:
        held.execute("SELECT FROM event_readers WHERE project_id = %s FOR UPDATE", [project.id])
        waiting, alone = project.submit("Cache 2 is stale"), project.submit("Login hangs")
        for report in (first, alone):
            set_status(project, report, closed)
        assert statuses(project, id) == [closed]
    assert statuses(project, issue_of(project, alone)) == [closed]
    assert statuses(project, id, waiting) == ["new", "new"]
    assert not issue(project, id)["regressed"]


def edit_before_reports_follow(project, issue_id, *statuses):
    """Set the statuses in one transaction, so that no report can follow one before the next is set."""

    async def work(ctx):
        async with ctx.db.transaction() as session:
            await lock_project(session, project.id)
            for status in statuses:
                await apply_events(session, project.id, {UUID(issue_id): Edited(IssueFields(status=status))}, "owner")

    project.run(work)


def test_closing_during_an_unfinished_reopening_forgets_no_report(project):
    [report], id = reports_of_one_issue(project, 1)
    update(project, id, "status: RESOLVED")
    edit_before_reports_follow(project, id, "new", "resolved")
    update(project, id, "status: NEW")
    assert statuses(project, id, report) == ["new", "new"]


def test_a_job_finishes_what_a_request_left_and_the_issue_shows_it_meanwhile(project):
    (first, second), id = reports_of_one_issue(project, 2)
    with psycopg.connect(project.database_url) as held:
        held.execute("SELECT FROM mcp_feedback WHERE project_id = %s AND id = %s FOR UPDATE", [project.id, first])
        edit_before_reports_follow(project, id, "acknowledged", "resolved")
        assert project.http.get(f"/api/issues/{id}").json()["reports_following"]
    eventually(lambda: not project.http.get(f"/api/issues/{id}").json()["reports_following"])
    assert statuses(project, id, first, second) == ["resolved"] * 3


def test_splitting_off_a_regression_leaves_the_issue_resolved_in_its_release(project):
    (first, _), id = reports_of_one_issue(project, 2)
    update(project, id, 'status: RESOLVED, resolvedInRelease: "2.0"')
    later, _ = grouped(project, "Cache 9 is stale", release="2.1")
    split(project, later)
    for each in (issue(project, id), split(project, first)):
        assert (each["status"], each["regressed"], each["resolvedInRelease"]) == ("RESOLVED", False, "2.0")


def test_issues_are_found_by_when_they_were_resolved(project):
    earlier, later, reopened = (grouped(project, "x", problem_key=key)[1] for key in "abc")
    update(project, earlier, "status: RESOLVED")
    since = datetime.now(UTC).isoformat()
    for id, status in [(earlier, "RESOLVED"), (later, "RESOLVED"), (reopened, "RESOLVED"), (reopened, "NEW")]:
        update(project, id, f"status: {status}")
    assert [each["id"] for each in issues(project, f'filter: {{resolvedSince: "{since}"}}')] == [later]


def known_issues(project):
    found = project.http.get("/api/diagnostics?include_feedback=true", headers=project.auth("submit")).json()
    return [(each["public_note"], each["resolved_in_release"]) for each in found["known_issues"]]


def test_agents_are_not_told_of_a_fix_that_did_not_hold(project):
    _, id = grouped(project, "Cache 1 is stale")
    update(project, id, 'status: RESOLVED, resolvedInRelease: "1.4.2", publicNote: "Refresh"')
    assert update(project, id, "status: RESOLVED")["resolvedInRelease"] == "1.4.2"
    assert known_issues(project) == [("Refresh", "1.4.2")]
    grouped(project, "Cache 2 is stale", release="1.10.0")
    assert known_issues(project) == [("Refresh", None)]
    assert update(project, id, "status: RESOLVED")["resolvedInRelease"] is None


def test_agents_are_told_of_a_coming_fix_but_not_of_one_that_the_owner_has_reopened(project):
    _, id = grouped(project, "Cache 1 is stale")
    update(project, id, 'status: RESOLVED, resolvedInRelease: "1.4.2", publicNote: "Refresh"')
    update(project, id, "status: ACKNOWLEDGED")
    assert known_issues(project) == [("Refresh", None)]
    update(project, id, 'resolvedInRelease: "1.4.3"')
    assert known_issues(project) == [("Refresh", "1.4.3")]


def test_known_issues_have_the_open_ones_first_and_no_dismissed_one(project):
    for status, text in [("NEW", "Cache is stale"), ("RESOLVED", "Login hangs"), ("DISMISSED", "Disk is full")]:
        update(project, grouped(project, text)[1], f'status: {status}, publicNote: "{status}"')
    assert known_issues(project) == [("NEW", None), ("RESOLVED", None)]
