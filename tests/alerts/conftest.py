import pytest

from tests.alerts.receivers import Receiver


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server
        if server.running:
            server.shutdown()
