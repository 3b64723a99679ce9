import os
import tempfile
from pathlib import Path
from uuid import uuid4

import psycopg
import pytest
from hypothesis import HealthCheck, settings
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from db.embedded import embedded_postgres
from db.migrations import migrate
from tests.support.projects import Project
from tests.support.servers import Server

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def postgres():
    """The URL of a Postgres in which tests may create databases."""
    if url := os.environ.get("BACKCHANNEL_TEST_DATABASE_URL"):
        yield url
        return
    with tempfile.TemporaryDirectory() as folder, embedded_postgres(Path(folder)) as url:
        yield url


@pytest.fixture(scope="session")
def new_database(postgres):
    """Makes an empty database, or a copy of the one at a URL, and returns its URL."""
    names = []

    def create(original=None):
        template = conninfo_to_dict(original)["dbname"] if original else "template1"
        names.append(name := f"test_{uuid4().hex}")
        with psycopg.connect(postgres, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return make_conninfo(postgres, dbname=name)

    yield create
    if "BACKCHANNEL_TEST_DATABASE_URL" in os.environ:
        with psycopg.connect(postgres, autocommit=True) as connection:
            for name in names:
                connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def migrated(new_database):
    """Only to be copied, which is quicker than migrating."""
    migrate(url := new_database())
    return url


@pytest.fixture
def database_url(new_database, migrated):
    """A migrated database of the test's own, with no server on it."""
    return new_database(migrated)


@pytest.fixture(scope="session")
def server(new_database, tmp_path_factory):
    """Shared by all tests. The projects `default` and `visitors` accept visitors' messages."""
    shared = Server(
        tmp_path_factory.mktemp("server"),
        database_url=new_database(),
        visitor_projects="default,visitors",
        metrics_token="metrics-token",
    )
    yield shared.start()
    shared.stop()


@pytest.fixture
def start_server(new_database, migrated, tmp_path):
    """`start_server(*serve_arguments, **settings)`: a server of the test's own, by default on a new database."""
    servers = []

    def start(*arguments, wait=True, **settings):
        if "database_url" not in settings:
            settings["database_url"] = new_database(migrated)
        servers.append(started := Server(tmp_path / f"server{len(servers)}", *arguments, **settings))
        return started.start(wait)

    yield start
    for started in servers:
        started.stop()


@pytest.fixture
def new_project():
    """`new_project(server, name=None)`."""
    projects = []

    def create(*arguments, **options):
        projects.append(Project(*arguments, **options))
        return projects[-1]

    yield create
    for created in projects:
        created.http.close()


@pytest.fixture
def project(server, new_project):
    """An empty project on the shared server."""
    return new_project(server)
