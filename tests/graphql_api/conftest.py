import pytest

from tests.support.projects import Project


@pytest.fixture(scope="package")
def reader(server):
    """An empty project, shared by the tests that store nothing."""
    shared = Project(server)
    yield shared
    shared.http.close()
