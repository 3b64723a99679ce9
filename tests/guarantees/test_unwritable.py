"""A database that can be read but not written is named as such, and the service recovers by itself."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from db.core.database import Database
from domain.common.errors import ReadOnly
from tests.support.projects import run_as_operator
from tests.support.servers import eventually


def post(project):
    # Random text, which Postgres cannot compress into the space that its pages have left.
    return project.http.post("/api/feedback", json={"category": "observation", "description": os.urandom(9000).hex()})


def assert_refuses_and_recovers(project, cause, state, mend):
    server = project.server
    refusal = eventually(lambda: (response := post(project)).status_code != 202 and cause in response.text and response)
    assert (refusal.status_code, refusal.json()["code"]) == (503, "UNAVAILABLE")
    assert "retry-after" in refusal.headers
    ready = project.http.get("/readyz")
    assert (ready.status_code, cause in ready.text) == (503, True)
    assert project.http.get("/api/diagnostics").json()["database"] == state
    doctor = server.command("doctor", check=False)
    assert (doctor.returncode, cause in doctor.stdout) == (1, True)
    assert project.get(per_page=1)["total"] > 0

    mend()
    eventually(server.is_ready)
    project.grouped(project.submit())
    assert server.sql("SELECT job FROM set_aside_items") == []


@pytest.fixture
def small_disk(postgres):
    """A tablespace named `small`, on a file system of 40 MB."""
    with TemporaryDirectory() as folder, psycopg.connect(postgres, autocommit=True) as connection:
        mount = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "none", folder], capture_output=True)
        if "BACKCHANNEL_TEST_DATABASE_URL" in os.environ or mount.returncode:
            subprocess.run(["umount", folder], capture_output=True)
            pytest.skip("needs the private Postgres, and the right to mount a file system")
        try:
            os.chown(folder, psutil.Process(connection.info.backend_pid).uids().real, -1)
            connection.execute(f"CREATE TABLESPACE small LOCATION '{folder}'")
            yield Path(folder), connection
            on_it = (
                "SELECT datname FROM pg_database JOIN pg_tablespace t ON t.oid = dattablespace AND spcname = 'small'"
            )
            for (name,) in connection.execute(on_it).fetchall():
                connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
            connection.execute("DROP TABLESPACE small")
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.parametrize("takes_connections", [True, False])
def test_a_full_disk_is_named_and_the_service_recovers(
    takes_connections, small_disk, database_url, start_server, new_project
):
    folder, connection = small_disk
    connection.execute(f"ALTER DATABASE {conninfo_to_dict(database_url)['dbname']} SET TABLESPACE small")
    project = new_project(start_server(database_url=database_url))
    project.grouped(project.submit())
    with suppress(OSError):
        (ballast := folder / "ballast").write_bytes(bytes(40 * 2**20))
    if not takes_connections:
        # Autovacuum removes this cache at times, and a new connection has to write it again.
        for cache in list(folder.rglob("pg_internal.init")):
            cache.rename(folder / "kept")
    assert_refuses_and_recovers(project, "disk is full", "disk_full", ballast.unlink)


def test_a_read_only_database_is_named_and_the_service_recovers(postgres, start_server, new_project):
    project = new_project(start_server())
    project.grouped(project.submit())
    name = conninfo_to_dict(project.database_url)["dbname"]
    with psycopg.connect(postgres, autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        connection.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name])
        # This leaves the server's open connections read-only, so it has to replace them.
        mend = f"ALTER DATABASE {name} RESET default_transaction_read_only"
        assert_refuses_and_recovers(project, "read-only", "read_only", lambda: connection.execute(mend))


def test_no_read_only_connection_is_left_once_the_database_is_found_writable(postgres, database_url):
    name = conninfo_to_dict(database_url)["dbname"]

    async def work(_):
        admin.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        async with Database(database_url).opened() as fresh:
            with pytest.raises(ReadOnly):
                await fresh.check_writable()
            # A read holds a read-only connection while the probe succeeds on a new one.
            async with fresh.session():
                admin.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")
                await fresh.check_writable()
            async with fresh.session() as session:
                return await session.fetch_values("SHOW transaction_read_only")

    with psycopg.connect(postgres, autocommit=True) as admin:
        assert run_as_operator(database_url, "default", work) == ["off"]
