"""Only `serve`, `restore` and `database migrate` change a schema, and no process works on another version's."""

import shutil
import subprocess
import zipfile
from contextlib import nullcontext

import psycopg
import pytest

from db.backup.archive import Manifest
from db.core.schema_version import SCHEMA
from db.migrations import migrate, migration_transaction, older_processes, upgrade
from domain.common.errors import Unavailable
from tests.db.test_backup import contents, sql
from tests.support.marks import with_slow
from tests.support.pooler import pgbouncer
from tests.support.servers import COMMAND, ROOT, environment, eventually, run_command

REPORT = {"category": "observation", "description": "x"}


def revision_of(url):
    return sql(url, "TABLE alembic_version")[0][0]


@pytest.fixture
def released(new_database):
    def create(revision="0022"):
        with migration_transaction(url := new_database()) as connection:
            upgrade(connection, revision)
        return url

    return create


@pytest.mark.parametrize("revision", ["0007", "0022"])
def test_a_backup_saves_an_older_format_whole_and_leaves_it_as_it_is(revision, released, tmp_path):
    before = contents(url := released(revision))

    run_command("backup", file := tmp_path / "backup.zip", database_url=url)

    manifest = Manifest.model_validate_json(zipfile.Path(file, "manifest.json").read_text())
    assert (manifest.revision, contents(url)) == (revision, before)
    assert manifest.rows.keys() == before.keys() - {"alembic_version", "indexes"}


def test_other_commands_leave_an_older_schema_alone_and_say_what_to_run(released):
    url = released()
    for command in (["key", "list"], ["project", "create", "shop"], ["export"], ["redact"]):
        refused = run_command(*command, database_url=url, check=False)
        assert (refused.returncode, "backchannel database migrate" in refused.stderr) == (1, True), command
    run_command("doctor", database_url=url, check=False)
    assert revision_of(url) == "0022"

    assert run_command("database", "migrate", database_url=url).stdout == f"Migrated 0022 to schema {SCHEMA}.\n"
    assert "already" in run_command("database", "migrate", database_url=url).stdout
    run_command("project", "create", "shop", database_url=url)


def test_a_backup_refuses_an_empty_database_and_a_newer_schema(new_database, database_url, tmp_path):
    sql(database_url, "UPDATE alembic_version SET version_num = '9999'")
    for url, cause in ((new_database(), "no Backchannel tables"), (database_url, "schema 9999")):
        refused = run_command("backup", tmp_path / "backup.zip", database_url=url, check=False)
        assert (refused.returncode, cause in refused.stderr, list(tmp_path.iterdir())) == (1, True, [])


@pytest.mark.parametrize(("name", "statement"), [("backchannel", "SELECT"), ("renamed", "LISTEN backchannel")])
def test_a_connection_as_version_0_2_makes_it_stops_a_migration(name, statement, released, monkeypatch):
    monkeypatch.setattr(older_processes, "_WAIT_SECONDS", 0)
    url = released()
    with psycopg.connect(url, application_name=name, autocommit=True) as older:
        older.execute(statement)
        with pytest.raises(Unavailable, match="older Backchannel is still connected"):
            migrate(url)
    assert revision_of(url) == "0022"

    monkeypatch.undo()
    with psycopg.connect(url, application_name="psql"):
        migrate(url)
    assert revision_of(url) == SCHEMA


@pytest.mark.parametrize("route", with_slow([nullcontext, pgbouncer], pgbouncer))
def test_the_next_version_migrates_only_once_this_server_has_stopped(route, database_url, start_server, tmp_path):
    shutil.copytree(ROOT / "db", tmp_path / "db")
    (tmp_path / "db/migrations/versions/9000_next.py").write_text(
        f"revision, down_revision = '9000', {SCHEMA!r}\ndef upgrade(): pass\n"
    )

    def next_version(*arguments):
        # The working folder comes first on the path, so this takes `db` from the copy.
        options = {"cwd": tmp_path, "env": environment(database_url=url), "capture_output": True, "text": True}
        return subprocess.run([*COMMAND, *arguments], **options, timeout=120)

    with route(database_url) as url:
        server = start_server(database_url=url)
        refused = next_version("database", "migrate")
        assert (refused.returncode, "older Backchannel is still connected" in refused.stderr) == (1, True)
        assert (revision_of(database_url), server.is_ready()) == (SCHEMA, True)

        server.stop()
        assert next_version("database", "migrate").returncode == 0
    assert revision_of(database_url) == "9000"


@pytest.mark.parametrize("route", [nullcontext, pgbouncer])
def test_a_server_stops_writing_and_is_not_ready_under_a_newer_schema(route, database_url, start_server, new_project):
    def post():
        return project.http.post("/api/feedback", json=REPORT)

    with route(database_url) as url:
        project = new_project(server := start_server(database_url=url))
        project.grouped(project.submit())
        sql(database_url, "UPDATE alembic_version SET version_num = '9999'")

        # No probe has told it yet.
        eventually(lambda: post().status_code == 503)
        before = contents(database_url)["mcp_feedback"]
        for answer in (*(post() for _ in range(20)), project.http.get("/readyz")):
            assert (answer.status_code, "schema 9999" in answer.text) == (503, True)
        assert len(contents(database_url)["mcp_feedback"]) == len(before)

        sql(database_url, "DELETE FROM alembic_version")
        assert "no Backchannel tables" in project.http.get("/readyz").text
        sql(database_url, f"INSERT INTO alembic_version VALUES ('{SCHEMA}')")
        eventually(server.is_ready)
        project.grouped(project.submit())
        server.stop()
