import io
import json
import random
import subprocess
import zipfile
from contextlib import contextmanager

import psycopg
import pytest

from db.backup.archive import ArchiveReader
from db.backup.dump import write_backup
from db.backup.restore import restore_backup
from db.core import table_locks
from db.core.schema_version import known_revisions
from db.embedded import binaries, embedded_postgres
from db.migrations import migrate, migration_transaction, upgrade
from domain.common.errors import InvalidInput, Unavailable
from resolvers.feedback.intake import submit_feedback
from tests.support.projects import run_as_operator
from tests.support.servers import COMMAND, environment, run_command

SPECIAL_CHARACTERS = {
    "category": "data_anomaly",
    "description": "tab\there\nnew line\r\n\\.\n\\N back\\slash 'quoted' 日本語 🙂",
    "observed_value": {"big": 10**40, "small": 0.1, "null": None, "text": "\\N"},
    "expected_value": [],
}


def sql(url, statement):
    with psycopg.connect(url, autocommit=True, options="-c timezone=UTC") as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def submit(url, project="default", **fields):
    run_as_operator(url, project, lambda ctx: submit_feedback(ctx, SPECIAL_CHARACTERS | fields))


def contents(url):
    """Return every row and index, without the epoch, which a restore changes."""
    names = [name for (name,) in sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
    # On Citus, the CTE leaves it to the coordinator, which has this session's time zone, to format the rows.
    query = "WITH t AS MATERIALIZED (TABLE {}) SELECT (to_jsonb(t) - 'epoch')::text FROM t ORDER BY 1"
    rows = {name: sql(url, query.format(name)) for name in names}
    return rows | {"indexes": sql(url, "SELECT indexdef FROM pg_indexes WHERE schemaname !~ '^pg_' ORDER BY 1")}


def backup_of(url):
    write_backup(url, file := io.BytesIO())
    return file.getvalue()


def restore_from(url, backup):
    restore_backup(url, ArchiveReader(io.BytesIO(backup)))


def edited(backup, member, change):
    """Return the backup with one member changed, and with valid checksums."""
    with zipfile.ZipFile(io.BytesIO(backup)) as original, zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
        for name in original.namelist():
            copy.writestr(name, change(original.read(name)) if name == member else original.read(name))
    return file.getvalue()


@pytest.fixture(scope="module")
def populated(new_database, migrated):
    """Return a database with two reports. Tests must not change it."""
    submit(url := new_database(migrated), idempotency_key="once")
    submit(url, "second")
    return url


def test_a_restore_into_an_empty_database_gives_the_same_rows_and_indexes(populated, new_database):
    restore_from(target := new_database(), backup_of(populated))
    assert contents(target) == contents(populated)
    assert len(contents(target)["mcp_feedback"]) == 2


def test_sequences_continue_from_the_backup_and_never_decrease(database_url, new_database):
    ours = "pg_sequences WHERE schemaname = 'public'"

    def set_all(url, value):
        sql(url, f"SELECT setval(sequencename::text, {value}) FROM {ours}")

    set_all(database_url, 500)
    restore_from(target := new_database(), backup := backup_of(database_url))
    assert sql(target, f"SELECT DISTINCT last_value FROM {ours}") == [(500,)]
    set_all(target, 900)
    restore_from(target, backup)
    assert sql(target, f"SELECT DISTINCT last_value FROM {ours}") == [(900,)]


def test_a_backup_holds_every_table_and_sequence_that_the_migrations_make(populated):
    manifest = ArchiveReader(io.BytesIO(backup_of(populated))).manifest
    kinds = "relkind IN ('r', 'p', 'S')"
    made = sql(populated, f"SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND {kinds}")
    assert {*manifest.rows, *manifest.sequences, "alembic_version"} == {name for (name,) in made}


def test_a_restore_replaces_our_rows_and_leaves_other_tables_alone(populated, database_url):
    submit(database_url, "doomed")
    sql(database_url, "CREATE TABLE neighbour AS SELECT 1 AS n")
    assert "neighbour" not in ArchiveReader(io.BytesIO(backup_of(database_url))).manifest.rows
    restore_from(database_url, backup_of(populated))
    assert contents(database_url) == contents(populated) | {"neighbour": [('{"n": 1}',)]}


def test_a_backup_is_one_snapshot_and_blocks_no_writer(database_url, new_database):
    submit(database_url)
    before = contents(database_url)

    class Interrupted(io.BytesIO):
        def write(self, data):
            if not self.tell():
                submit(database_url, description="arrived during the backup")
            return super().write(data)

    write_backup(database_url, file := Interrupted())
    restore_from(target := new_database(), file.getvalue())
    assert contents(target) == before != contents(database_url)


def test_a_backup_of_the_first_schema_is_migrated(new_database, database_url):
    with migration_transaction(old := new_database()) as connection:
        upgrade(connection, known_revisions()[-1])
    sql(
        old,
        """
        INSERT INTO projects (name) VALUES ('old');
        INSERT INTO event_heads (project_id, epoch, last_seq) SELECT id, 1, 1 FROM projects WHERE name = 'old';
        INSERT INTO mcp_feedback (
            project_id, id, seq, category, severity, status, session_id, client_type, description, context, repairs
        ) SELECT id, gen_random_uuid(), 1, 'tool_error', 'low', 'new', 's', 'c', 'from long ago', '{}', '{}'
        FROM projects WHERE name = 'old'
        """,
    )
    backup = backup_of(old)
    assert ArchiveReader(io.BytesIO(backup)).manifest.revision != known_revisions()[0]
    restore_from(database_url, backup)
    migrate(old)
    # Each migration draws a key of its own.
    for url in (old, database_url):
        sql(url, "UPDATE projects SET hash_key = ''")
    assert contents(database_url) == contents(old)
    submit(database_url, "newer")


def test_a_backup_moves_between_postgres_versions(populated, new_database, tmp_path, monkeypatch):
    monkeypatch.setattr(binaries, "installed_folders", list)
    with embedded_postgres(tmp_path) as bundled:
        restore_from(bundled, backup_of(populated))
        restore_from(back := new_database(), backup_of(bundled))
    assert contents(back) == contents(populated)


def test_damage_anywhere_in_the_file_is_found_or_harmless(populated):
    backup = backup_of(populated)

    def read(data):
        archive = ArchiveReader(io.BytesIO(data))
        return archive.manifest, [b"".join(archive.table(name)) for name in archive.manifest.columns]

    intact, refused = read(backup), 0
    for position in random.Random(1).sample(range(len(backup)), 600):
        with pytest.raises(InvalidInput):
            read(backup[:position])
        try:
            assert read(backup[:position] + bytes([backup[position] ^ 0x55]) + backup[position + 1 :]) == intact
        except InvalidInput:
            refused += 1
    assert refused > 300


@pytest.mark.parametrize(
    ("member", "change", "cause"),
    [
        ("tables/mcp_feedback.copy", lambda text: text.replace(b"data_anomaly", b"nonsense"), "check constraint"),
        ("tables/mcp_feedback.copy", lambda text: text.partition(b"\n")[2], "wrong number of rows"),
        ("manifest.json", lambda text: text.replace(b'"description"', b'"other"'), "tables are not those"),
        ("manifest.json", lambda text: json.dumps(json.loads(text) | {"revision": "9999"}), "newer Backchannel"),
        ("manifest.json", lambda text: json.dumps(json.loads(text) | {"format": 2}), "manifest"),
    ],
    ids=["bad row", "lost row", "other columns", "newer schema", "newer format"],
)
def test_a_backup_that_cannot_be_restored_changes_nothing(member, change, cause, populated, databases):
    # Citus drops the class of an error that a worker raises during COPY.
    error = Unavailable if databases.nodes and cause == "check constraint" else InvalidInput
    before = contents(populated), sql(populated, "TABLE event_heads ORDER BY 1")
    with pytest.raises(error, match=cause):
        restore_from(populated, edited(backup_of(populated), member, change))
    assert (contents(populated), sql(populated, "TABLE event_heads ORDER BY 1")) == before


def test_a_restore_fails_while_a_long_job_holds_a_lock(populated, monkeypatch):
    monkeypatch.setattr(table_locks, "_TIMEOUT_SECONDS", 0.1)
    with psycopg.connect(populated) as job:
        job.execute("SELECT FROM mcp_feedback")
        with pytest.raises(Unavailable, match="long job"):
            restore_from(populated, backup_of(populated))


@contextmanager
def subscription(project, after):
    query = "subscription ($after: String) { feedbackAdded(after: $after) { feedback { description } } }"
    request = {"query": query, "variables": {"after": after}}
    with project.http.stream("POST", "/graphql", json=request, headers={"Accept": "text/event-stream"}) as response:
        yield (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))


def test_a_running_server_follows_a_restore_and_refuses_older_cursors(start_server, new_project, tmp_path):
    def cursor():
        return project.graphql("{ feedbackList { streamCursor } }")["feedbackList"]["streamCursor"]

    project = new_project(server := start_server())
    kept = project.submit("before the backup")
    old_cursor = cursor()
    server.command("backup", file := tmp_path / "backup.zip")
    assert file.stat().st_mode & 0o077 == 0
    project.submit("after the backup")

    with subscription(project, old_cursor) as results:
        assert next(results)["data"]["feedbackAdded"]["feedback"]["description"] == "after the backup"
        assert "Restored 1 report in 2 projects" in server.command("restore", file).stderr
        assert next(results)["errors"][0]["extensions"]["code"] == "CURSOR_EXPIRED"
    assert [item["id"] for item in project.get()["items"]] == [kept]
    assert project.get("/summary")["total"] == 1

    new_cursor = cursor()
    project.submit("after the restore")
    with subscription(project, old_cursor) as results:
        assert next(results)["errors"][0]["extensions"]["code"] == "CURSOR_EXPIRED"
    with subscription(project, new_cursor) as results:
        assert next(results)["data"]["feedbackAdded"]["feedback"]["description"] == "after the restore"


def test_a_pipe_carries_a_backup_into_a_new_private_postgres(populated, tmp_path):
    source = subprocess.Popen(
        [*COMMAND, "backup", "-"], env=environment(database_url=populated), stdout=subprocess.PIPE
    )
    with source:
        subprocess.run([*COMMAND, "restore", "-"], env=environment(data_dir=tmp_path), stdin=source.stdout, check=True)
    assert source.returncode == 0
    with embedded_postgres(tmp_path) as url:
        assert contents(url) == contents(populated)


@pytest.mark.parametrize(
    ("command", "name", "has_database", "cause"),
    [
        ("backup", "earlier", False, "There is no database in"),
        ("backup", "absent/file", True, "Cannot write"),
        ("restore", "absent", False, "Cannot read"),
        ("restore", "earlier", False, "not an intact Backchannel backup"),
    ],
)
def test_a_mistake_gets_one_line_and_touches_no_file(command, name, has_database, cause, populated, tmp_path):
    (earlier := tmp_path / "earlier").write_text("precious")
    settings = {"data_dir": tmp_path / "data", "database_url": populated if has_database else None}
    finished = run_command(command, tmp_path / name, check=False, **settings)
    [line] = finished.stderr.splitlines()
    assert (finished.returncode, cause in line) == (1, True)
    assert (list(tmp_path.iterdir()), earlier.read_text()) == ([earlier], "precious")
