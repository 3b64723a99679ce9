import httpx2
import pytest

from tests.oauth.flows import App, Owner


@pytest.fixture
def http():
    with httpx2.Client(timeout=60, verify=False) as client:
        yield client


@pytest.fixture
def app(server, http):
    return App(server.url, http)


@pytest.fixture
def owner(project):
    return Owner(project.keys["admin"])
