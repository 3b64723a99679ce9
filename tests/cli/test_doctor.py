import os
import socket
import sys

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from typer.testing import CliRunner

from backchannel.cli import app
from backchannel.saved_access import SavedAccess
from db.embedded import embedded_postgres


@pytest.fixture
def doctor(tmp_path, monkeypatch):
    """Return a function that runs `doctor` with some settings, and returns its exit status and output."""
    for name in [name for name in os.environ if name.startswith("BACKCHANNEL_")]:
        monkeypatch.delenv(name)

    def run(**settings):
        settings = {"data_dir": tmp_path / "data", **settings}
        variables = {f"BACKCHANNEL_{name.upper()}": str(value) for name, value in settings.items()}
        result = CliRunner().invoke(app, ["doctor"], env=variables, catch_exceptions=False)
        return result.exit_code, result.output

    return run


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(statement)


def test_a_new_machine_passes_and_nothing_is_created(doctor, tmp_path):
    status, output = doctor()
    assert (status, "will create a private Postgres" in output) == (0, True)
    assert list(tmp_path.iterdir()) == []


def test_an_empty_database_is_not_migrated(doctor, tmp_path):
    with embedded_postgres(tmp_path / "data"):
        for _ in range(2):
            status, output = doctor()
            assert (status, "will create the tables" in output) == (0, True)


def test_a_working_server_passes(doctor, server, project):
    status, output = doctor(database_url=server.database_url, url=server.url, key=project.keys["query"])
    assert status == 0
    assert "The schema is up to date" in output
    assert "is ready and takes BACKCHANNEL_KEY" in output
    assert project.keys["query"] not in output


def test_a_wrong_key_fails(doctor, server):
    status, output = doctor(url=server.url, key="not-a-key")
    assert (status, "refuses BACKCHANNEL_KEY" in output) == (1, True)


def test_an_unreachable_database_and_server_fail_without_showing_the_password(doctor, closed_port):
    status, output = doctor(
        database_url=f"postgresql://someone:hunter2@127.0.0.1:{closed_port}/db",
        url=f"http://127.0.0.1:{closed_port}",
        key="any",
    )
    assert status == 1
    assert "Cannot reach the database" in output
    assert "No server answers" in output
    assert "hunter2" not in output


def test_bad_and_misspelt_settings_are_named(doctor):
    status, output = doctor(rate_limit="many", databse_url="x")
    assert status == 1
    assert "FAIL  BACKCHANNEL_RATE_LIMIT" in output
    assert "Did you mean BACKCHANNEL_DATABASE_URL?" in output


def test_a_setting_whose_extra_is_missing_fails(doctor, monkeypatch):
    settings = {"llm_provider": "openai", "llm_model": "any", "llm_key": "any"}
    assert doctor(**settings)[0] == 0
    monkeypatch.setitem(sys.modules, "openai", None)
    status, output = doctor(**settings)
    assert (status, "its llm extra" in output) == (1, True)


def test_a_data_folder_that_cannot_be_made_fails(doctor, tmp_path):
    (tmp_path / "file").touch()
    status, output = doctor(data_dir=tmp_path / "file" / "data")
    assert (status, "cannot be written" in output) == (1, True)


def test_a_newer_schema_and_a_read_only_database_fail(doctor, database_url):
    sql(database_url, "UPDATE alembic_version SET version_num = '9999'")
    status, output = doctor(database_url=make_conninfo(database_url, options="-c default_transaction_read_only=on"))
    assert status == 1
    assert "from a newer Backchannel" in output
    assert "read-only" in output


@pytest.mark.parametrize(("encoding", "status", "cause"), [("LATIN1", 1, "is LATIN1"), ("UTF8", 0, "ASCII only")])
def test_an_unsuitable_encoding_or_locale_is_named(encoding, status, cause, doctor, postgres, new_database):
    name = conninfo_to_dict(url := new_database())["dbname"]
    sql(postgres, f"DROP DATABASE {name} WITH (FORCE)")
    sql(postgres, f"CREATE DATABASE {name} TEMPLATE template0 ENCODING {encoding} LOCALE 'C'")
    exit_status, output = doctor(database_url=url)
    assert (exit_status, cause in output) == (status, True)


def test_risks_warn_without_failing(doctor, database_url, tmp_path, closed_port):
    SavedAccess(url=f"http://127.0.0.1:{closed_port}", admin_key="gone", submit_key="gone").save(tmp_path / "data")
    SavedAccess.path(tmp_path / "data").chmod(0o644)
    sql(
        database_url,
        """
        INSERT INTO events (project_id, seq, created_at, feedback_id, kind)
        VALUES (1, 1, now() - interval '1 day', gen_random_uuid(), 'deleted')
        """,
    )
    status, output = doctor(
        database_url=make_conninfo(database_url, options="-c synchronous_commit=off"), visitor_projects="default,typo"
    )
    assert status == 0
    for warning in (
        "Other users may read",
        "synchronous_commit off",
        "names typo",
        "The admin key in",
        "Grouping in the project default is 1,44",
        "No server answers",
    ):
        assert warning in output
    assert "names default" not in output
