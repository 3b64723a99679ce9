import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from db.embedded import embedded_postgres
from tests.support.databases import Databases
from tests.support.projects import Project
from tests.support.servers import Server

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def _ram_disk():
    """A RAM disk, if one has room. On a real disk, flushing and deleting the tests' databases can take a minute."""
    folder = Path("/dev/shm")
    return folder if os.access(folder, os.W_OK) and shutil.disk_usage(folder).free > 8 * 2**30 else None


@pytest.fixture
def ram_folder():
    with tempfile.TemporaryDirectory(dir=_ram_disk()) as folder:
        yield Path(folder)


@pytest.fixture(scope="session")
def postgres():
    """The URL of a Postgres in which tests may create databases."""
    if url := os.environ.get("BACKCHANNEL_TEST_DATABASE_URL"):
        yield url
        return
    with tempfile.TemporaryDirectory(dir=_ram_disk()) as folder, embedded_postgres(Path(folder)) as url:
        yield url


@pytest.fixture(scope="session")
def databases(postgres):
    yield (made := Databases(postgres))
    if "BACKCHANNEL_TEST_DATABASE_URL" in os.environ:
        for name in list(made.names):
            made.drop(name)


@pytest.fixture(autouse=True)
def _drop_own_databases_on_citus(request):
    """Citus runs a background worker on every node for each database, so those of a test must not pile up."""
    is_used = "BACKCHANNEL_TEST_DATABASE_URL" in os.environ and "databases" in request.fixturenames
    made = is_used and request.getfixturevalue("databases")
    earlier = made and set(made.names)
    yield
    if made and made.nodes:
        for name in set(made.names) - earlier:
            made.drop(name)


@pytest.fixture(scope="session")
def new_database(databases):
    """Makes an empty database, or a copy of the one at a URL, and returns its URL."""
    return databases.create


@pytest.fixture(scope="session")
def migrated(databases):
    """Only to be copied, which is quicker than migrating. On Citus, it is sharded too."""
    return databases.shard(databases.create())


@pytest.fixture
def database_url(new_database, migrated):
    """A migrated database of the test's own, with no server on it."""
    return new_database(migrated)


@pytest.fixture(scope="session")
def server(new_database, migrated, tmp_path_factory):
    """Shared by all tests. The projects `default` and `visitors` accept visitors' messages."""
    shared = Server(
        tmp_path_factory.mktemp("server"),
        database_url=new_database(migrated),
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
