import pytest

from tests.alerts.mail import Mailbox
from tests.alerts.receivers import Receiver


@pytest.fixture
def new_receiver():
    made = []
    yield lambda: made.append(Receiver()) or made[-1]
    for server in made:
        if server.running:
            server.shutdown()
        server.server_close()


@pytest.fixture
def receiver(new_receiver):
    return new_receiver()


@pytest.fixture
def mailbox():
    (server := Mailbox()).start()
    yield server
    server.stop()
