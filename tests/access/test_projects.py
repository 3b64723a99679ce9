"""Making, renaming and deleting projects."""

from contextlib import closing

import psycopg
import pytest

from db.access.deletion import project_tables
from tests.access.people import Person
from tests.alerts.receivers import add_rule
from tests.calls.samples import calls, send
from tests.guarantees.operations import populate
from tests.support.servers import eventually

CREATE = "mutation ($name: String!) { createProject(name: $name) { name createdAt } }"
RENAME = "mutation ($name: String!, $to: String!) { renameProject(name: $name, to: $to) { name } }"
DELETE = "mutation ($name: String!) { deleteProject(name: $name, confirm: $name) }"
WITH_PROJECT = """
    SELECT table_name FROM information_schema.columns WHERE table_schema = 'public' AND column_name = 'project_id'
"""


def as_operator(project):
    project.http.headers.update(project.auth("instance"))
    return project


def refusal(operator, query, **variables):
    return operator.http.post("/graphql", json={"query": query, "variables": variables}).json()["errors"][0]["message"]


def rows_of(project):
    counts = " UNION ALL ".join(
        f"SELECT '{table}', count(*) FROM {table} WHERE project_id = {project.id}"
        for (table,) in project.server.sql(WITH_PROJECT)
    )
    return {table: count for table, count in project.server.sql(counts) if count}


def test_each_change_can_be_repeated(project):
    operator, name, to = as_operator(project), f"{project.name}-a", f"{project.name}-b"
    assert operator.graphql(CREATE, name=name) == operator.graphql(CREATE, name=name)
    project.server.command("project", "create", name)
    for _ in range(2):
        assert operator.graphql(RENAME, name=name, to=to) == {"renameProject": {"name": to}}
    assert "already exists" in refusal(operator, RENAME, name=to, to=project.name)
    assert "no project named" in refusal(operator, RENAME, name=name, to=f"{to}2")
    assert "confirm must be" in refusal(operator, f'mutation {{ deleteProject(name: "{to}", confirm: "yes") }}')
    assert [operator.graphql(DELETE, name=to)["deleteProject"] for _ in range(2)] == [True, False]
    log = operator.graphql("{ auditLog { nodes { action } } }")["auditLog"]["nodes"]
    assert [each["action"] for each in log[:3]] == ["delete_project", "rename_project", "create_project"]


@pytest.mark.parametrize(("name", "reason"), [("default", "rely on it"), ("visitors", "VISITOR_PROJECTS")])
def test_a_project_that_a_setting_names_stays(project, name, reason):
    as_operator(project).graphql(CREATE, name=name)
    assert reason in refusal(project, RENAME, name=name, to="other-name")
    assert reason in refusal(project, DELETE, name=name)


def test_a_project_that_pays_by_card_stays(project):
    subscribe = "INSERT INTO stripe_subscriptions VALUES (%s, %s, 'customer', 1, 1)"
    project.server.sql(subscribe, [project.name, project.id])
    assert "pays by card" in refusal(as_operator(project), RENAME, name=project.name, to="other-name")
    assert "pays by card" in refusal(project, DELETE, name=project.name)


def test_keys_that_a_server_remembers_follow_a_rename_by_the_command_line(project):
    report = project.submit()
    project.server.command("project", "rename", project.name, to := f"{project.name}-new")
    eventually(lambda: project.graphql("{ viewer { project } }") == {"viewer": {"project": to}}, timeout=10)
    assert project.report(report)


def test_each_caller_sees_its_own_projects(project, new_project):
    second, third = new_project(project.server), new_project(project.server)
    second.grouped(second.submit(severity="high"))
    person = Person(project.server).join(project, "VIEWER").join(second, "VIEWER")
    with closing(person.http):
        seen = person.ask("{ projects { name } projectOverviews { name unresolvedIssues unresolvedHigh } }")["data"]
        page = person.http.get("/projects").text
    assert seen["projects"] == [{"name": project.name}, {"name": second.name}]
    assert [list(each.values()) for each in seen["projectOverviews"]] == [[project.name, 0, 0], [second.name, 1, 1]]
    assert [each.name in page for each in (project, second, third)] == [True, True, False]
    assert project.graphql("{ projects { name } }")["projects"] == [{"name": project.name}]
    assert {"name": third.name} in as_operator(project).graphql("{ projects { name } }")["projects"]


def test_the_deletion_knows_every_table_with_a_project(server):
    assert {table.name for table in project_tables()} | {"erasures"} == {table for (table,) in server.sql(WITH_PROJECT)}


def test_a_deletion_survives_a_crash_spares_other_projects_and_a_restore_revives_no_key(
    start_server, new_project, tmp_path
):
    server = start_server()
    doomed, kept = populate(new_project(server)), as_operator(populate(new_project(server)))
    send(doomed, calls(1200))
    add_rule(doomed, f"{server.url}/nowhere")
    doomed.grouped(doomed.submit(user_id="ann"))
    server.command("backup", backup := tmp_path / "backup.zip")
    server.command("erase", "--user-id", "ann", "--project", doomed.name)
    before = rows_of(kept)

    with psycopg.connect(server.database_url) as holder:
        # The deletion stops at this table, after some others and before the rest.
        holder.execute("UPDATE mcp_feedback SET severity = severity WHERE project_id = %s", [doomed.id])
        assert kept.graphql(DELETE, name=doomed.name)["deleteProject"]
        assert doomed.http.get("/api/feedback").status_code == 401
        eventually(lambda: server.blocked_by(holder, "DELETE FROM mcp_feedback"))
        server.kill()
    assert {"calls", "issue_activity"} & rows_of(doomed).keys() == {"calls"}

    server.sql("UPDATE projects SET deleted_at = deleted_at - interval '1 hour'")
    server.start()
    eventually(lambda: server.sql("SELECT 1 FROM projects WHERE id = %s AND is_purged", [doomed.id]))
    assert rows_of(doomed) == {"erasures": 1}
    assert rows_of(kept) == before | {"audit_log": before["audit_log"] + 1}

    server.command("restore", backup)
    assert (rows_of(doomed)["calls"], "alert_targets" in rows_of(doomed)) == (1201, False)
    assert server.sql("SELECT count(user_hash) FROM mcp_feedback") == [(0,)]
    assert {doomed.http.get("/api/viewer", headers=doomed.auth(scope)).status_code for scope in doomed.keys} == {401}


def test_an_erasure_reaches_the_projects_that_a_restore_brings_back(start_server, new_project, tmp_path):
    server, users = start_server(), "SELECT description FROM mcp_feedback ORDER BY 1"
    kept = new_project(server)
    server.command("backup", without := tmp_path / "without.zip")
    doomed = new_project(server)
    for user in ("ann", "bob", "cy"):
        doomed.submit(f"By {user}", user_id=user)
    server.command("backup", before := tmp_path / "before.zip")
    server.command("erase", "--user-id", "cy", "--project", doomed.name)
    assert as_operator(kept).graphql(DELETE, name=doomed.name)["deleteProject"]
    server.command("erase", "--user-id", "ann")
    kept.submit("By ann, since", user_id="ann")
    server.command("backup", after := tmp_path / "after.zip")

    server.command("restore", after)
    assert ("By ann, since",) in server.sql(users)
    server.command("restore", without)
    server.command("restore", before)
    assert server.sql(users) == [("By bob",)]


def test_the_command_deletes_the_data_and_frees_the_name(project, new_project):
    project.grouped(project.submit())
    assert project.server.command("project", "delete", project.name, check=False).returncode
    project.server.command("project", "delete", project.name, "--confirm", project.name)
    assert rows_of(project) == {}
    assert new_project(project.server, project.name).get()["total"] == 0
