"""Erasing a person, deleting by filter, deleting a comment, and a project's retention."""

import shutil
from pathlib import Path

import pytest
from sqlalchemy import Boolean, Date, DateTime, Float, Integer, Numeric, Uuid

from db.privacy.columns import NO_PERSONAL_TEXT, REPORTS, TEXT_TABLES
from db.tables import all_tables
from resolvers.alerts.releases import check_releases
from resolvers.privacy.erasure import resume_erasures
from resolvers.runtime.retention import run_retention
from tests.calls.samples import ago, call, calls, send
from tests.issues.helpers import merge
from tests.privacy.dumps import tables_with
from tests.support.mcp import connect
from tests.support.servers import eventually

NAME, ADDRESS = "Zebulon Quartz", "zq@example.org"
ERASE = """mutation($user: String, $text: String, $dry: Boolean! = false) {
    eraseData(userId: $user, text: $text, dryRun: $dry) { reports calls messages notes }
}"""


def test_every_column_that_can_hold_text_is_erased_or_has_a_reason_not_to_be():
    textless = (Boolean, Date, DateTime, Float, Integer, Numeric, Uuid)
    columns = {
        (table.name, column.name)
        for table in all_tables().tables.values()
        for column in table.columns
        if not isinstance(getattr(column.type, "item_type", column.type), textless)
    }
    erased = {(table.row.__tablename__, name) for table in (REPORTS, *TEXT_TABLES) for name in table.texts}
    exempt = {tuple(name.split(".")) for names in NO_PERSONAL_TEXT.values() for name in names.split()}
    assert {each for each in columns - erased - exempt if (each[0], "*") not in exempt} == set()
    assert {each for each in exempt if each not in columns and each[1] != "*"} == set()


def mention_everywhere(project):
    """Returns the report that must stay."""
    server = project.server
    # It answers 404, so the alerts stay in their outbox.
    server.command("alert", "add", f"{server.url}/nowhere")
    texts = ["description", "tool_name", "session_id", "client_type", "release", "ticker", "portfolio_name"]
    texts += ["problem_summary", "problem_subject", "problem_key", "observed_value", "expected_value", "environment"]
    values = {"context": {"a": [{NAME: 1}]}, "stack": [{"function": NAME}], "argument_types": {NAME: "string"}}
    # The first gives the issue its title, and the issue outlives it.
    doomed = [project.submit(f"No invoice for {NAME}", problem_key="invoice", tool_name=NAME)]
    doomed += [project.submit(**{name: value}) for name, value in (dict.fromkeys(texts, NAME) | values).items()]
    kept, other = project.submit("No invoice", problem_key="invoice"), project.submit("Slow", tool_name="other")
    issue, other_issue = (project.grouped(id)["issue_id"] for id in (kept, other))
    for id in (issue, other_issue):
        project.graphql(
            """mutation($id: ID!, $text: String!, $link: String!) {
                updateIssue(id: $id, status: RESOLVED, publicNote: $text, assignee: $text,
                    resolvedInRelease: "1.0.0-zebulon.quartz", links: [$link]) { id }
                commentOnIssue(id: $id, text: $text) { id }
            }""",
            id=id,
            text=f"Ask {NAME}",
            link="https://example.com/people/zebulon-quartz",
        )
    project.http.patch(f"/api/issues/{other_issue}", json={"title": NAME}).raise_for_status()
    project.http.patch("/api/issues/bulk", json={"ids": [issue, other_issue], "status": "new"}).raise_for_status()
    merge(project, issue, other_issue)
    project.http.patch(f"/api/feedback/{kept}", json={"resolution_notes": f"Told {NAME}"}).raise_for_status()
    send(project, [call(**{name: NAME}) for name in ("id", "session_id", "client_type", "trace_id")])
    named = {"tool_name": NAME, "environment": NAME}
    send(project, calls(20, release="1.0.0", **named) + calls(20, 20, release=f"2.0 {NAME}", **named))
    project.run(lambda ctx: check_releases(ctx.services, project.id))
    with connect(f"{server.url}/mcp/visitors/default", None) as visitor:
        visitor.call("submit_feedback", message="Hello", name=NAME)
        visitor.call("submit_feedback", message="Hello", email="zebulon.quartz@example.org")
    return kept, len(doomed)


def test_a_dump_has_no_trace_of_an_erased_person_also_after_a_restore(start_server, new_project, tmp_path):
    project = new_project(server := start_server(visitor_projects="default"), "default")
    kept, doomed = mention_everywhere(project)
    project.submit("From the user", user_id="zq-7")
    user_hash = project.grouped(project.submit(f"Mail to {ADDRESS} bounced", user_id="zq-8"))["user_hash"]
    holding = tables_with(server, "Zebulon")
    assert holding >= {table.row.__tablename__ for table in (REPORTS, *TEXT_TABLES)}
    server.command("backup", backup := tmp_path / "backup")
    # Only the backup has this one when the person is erased.
    project.http.delete(f"/api/feedback/{project.get(user_id='zq-7')['items'][0]['id']}")

    counts = project.graphql(ERASE, text=NAME.upper(), dry=True)["eraseData"]
    assert (counts["reports"], counts["calls"], counts["messages"]) == (doomed, 44, 2)
    assert tables_with(server, "Zebulon") == holding
    assert project.graphql(ERASE, text=NAME)["eraseData"] == counts
    assert server.command("erase", "--text", ADDRESS).stdout == "default: erased reports: 1\n"
    assert server.command("erase", "--user-id", "zq-7").stdout == "default: erased nothing\n"

    for is_restored in (False, True):
        if is_restored:
            server.command("restore", backup)
        for trace in ("Zebulon", "Quartz", "zq-7", "zq@", "From the user", user_hash):
            assert tables_with(server, trace) == set(), trace
        assert eventually(project.get)["total"] == 2
        assert project.report(kept)["resolution_notes"] == "Told [erased]"


def test_an_erasure_outlasts_a_backup_from_before_there_were_hashes(start_server, tmp_path):
    server = start_server()
    backup = shutil.make_archive(str(tmp_path / "old"), "zip", Path(__file__).parents[1] / "formats/0022/backup")
    server.stop()
    server.command("restore", backup)
    assert tables_with(server, "visitor@example.com") == {"messages"}
    server.command("erase", "--text", "visitor@example.com")
    server.command("restore", backup)
    assert tables_with(server, "visitor@example.com") == set()


def test_erasing_a_user_leaves_other_users_and_projects(server, project, new_project):
    other = new_project(server)
    for each in (project, other):
        for user in ({"user_id": "u1"}, {"context": {"user_id": "u1"}}, {"user_id": "u2"}):
            each.submit("Mentions u1", **user)
        send(each, [call(user_id="u1"), call(user_id="u2")])
    refused = project.http.post("/api/erase", json={"user_id": "u1", "expected_count": 2})
    assert (refused.status_code, project.get()["total"]) == (400, 3)
    erased = project.http.post("/api/erase", json={"user_id": "u1", "expected_count": 3}).json()
    assert erased == {"reports": 2, "calls": 1, "messages": 0, "notes": 0, "total": 3}
    assert (project.get()["total"], other.get()["total"]) == (1, 3)
    printed = server.command("erase", "--user-id", "u1", "--project", other.name, "--dry-run").stdout
    assert printed == f"{other.name}: would erase reports: 2, calls: 1\n"


def test_an_interrupted_erasure_is_finished_from_its_record(server, project):
    project.graphql(ERASE, text=NAME)
    project.submit(NAME)
    project.run(lambda ctx: resume_erasures(ctx.services))
    assert project.get()["total"] == 1
    server.sql("UPDATE erasures SET due_at = now() WHERE project_id = %s", [project.id])
    project.run(lambda ctx: resume_erasures(ctx.services))
    eventually(lambda: project.get()["total"] == 0)


def test_reports_are_deleted_by_filter_up_to_a_count(project):
    for tool in ("a", "a", "b"):
        project.grouped(project.submit(tool_name=tool))

    def delete(**given):
        return project.http.post("/api/feedback/bulk-delete", json={"filter": {"tool_name": "a"}} | given)

    for bad in ({"expected_count": 1}, {"filter": {}}, {"filter": {"tool_name": "", "status": ["new"]}}):
        assert delete(**bad).status_code == 400
    assert (delete(dry_run=True).json()["deleted"], project.get()["total"]) == (2, 3)
    assert delete(expected_count=2).json() == {"deleted": 2, "not_found": []}
    left = project.graphql("{ issues { nodes { toolName } } recentChanges { id } }")
    assert left == {"issues": {"nodes": [{"toolName": "b"}]}, "recentChanges": []}


@pytest.mark.parametrize(
    ("author", "deleter", "status"), [("triage", "triage", 204), ("triage", "admin", 204), ("admin", "triage", 403)]
)
def test_a_comment_is_deleted_by_its_author_or_an_admin(project, author, deleter, status):
    issue = f"/api/issues/{project.grouped(project.submit())['issue_id']}"
    project.http.patch(issue, json={"assignee": "ann"})
    project.http.post(f"{issue}/comments", json={"text": "Oops"}, headers=project.auth(author))
    change, comment = project.http.get(f"{issue}/activity").json()["items"]
    assert project.http.delete(f"/api/comments/{comment['id']}", headers=project.auth(deleter)).status_code == status
    assert project.graphql(f"mutation {{ deleteComment(id: {change['id']}) }}") == {"deleteComment": False}
    assert len(project.http.get(f"{issue}/activity").json()["items"]) == (1 if status == 204 else 2)


def test_each_project_has_its_own_retention(server, project, new_project):
    other = new_project(server)
    rows = "category,description,created_at\n" + "".join(f"observation,d,{ago(days=days)}\n" for days in (1, 40))
    for each in (project, other):
        server.command("import", "-", "--project", each.name, stdin=rows)
    assert project.http.patch("/api/project", json={"retention_days": 30}).json()["retention_days"] == 30
    project.run(lambda ctx: run_retention(ctx.services))
    assert (project.get()["total"], other.get()["total"]) == (1, 2)
    cleared = project.graphql("mutation { updateProject(retentionDays: null) { retentionDays scrubPersonalData } }")
    assert cleared["updateProject"] == {"retentionDays": None, "scrubPersonalData": True}
