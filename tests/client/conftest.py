import pytest

from backchannel_client import plain, sender
from backchannel_client.notices import Notices
from tests.client.backend import Backend
from tests.client.gate import Gate


@pytest.fixture
def backend(project, tmp_path, monkeypatch):
    monkeypatch.setenv("BACKCHANNEL_SPOOL_DIR", str(tmp_path / "spool"))
    monkeypatch.setattr(sender, "_senders", senders := {})
    monkeypatch.setattr(plain, "_notices", Notices())
    yield Backend(project, tmp_path / "spool")
    # Their threads outlive the test, and must not go on trying a port that another test may get.
    for leftover in senders.values():
        for name in leftover.waiting():
            leftover.spool.remove(name)


@pytest.fixture
def gate(server):
    """Shut until the test opens it."""
    proxy = Gate(server.url)
    yield proxy
    proxy.close()
