import pytest

from tests.reputation.chains import Chain


@pytest.fixture
def chain(project):
    return Chain(project)
