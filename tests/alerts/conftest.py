from contextlib import ExitStack

import pytest

from tests.alerts.mail import Mailbox
from tests.alerts.receivers import Receiver


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


@pytest.fixture
def new_receiver():
    with ExitStack() as stack:
        yield lambda: stack.enter_context(Receiver())


@pytest.fixture
def mailbox():
    (server := Mailbox()).start()
    yield server
    server.stop()
