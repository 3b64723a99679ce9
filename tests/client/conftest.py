from contextlib import closing

import pytest

from backchannel_client import sender, standalone
from backchannel_client.log import WarnOnce
from tests.client.backend import Backend
from tests.client.proxy import FaultProxy


@pytest.fixture
def backend(project, tmp_path, monkeypatch):
    monkeypatch.setenv("BACKCHANNEL_SPOOL_DIR", str(tmp_path / "spool"))
    monkeypatch.setattr(sender, "_senders", senders := {})
    monkeypatch.setattr(standalone, "_warnings", WarnOnce())
    yield Backend(project, tmp_path / "spool")
    # The senders' threads outlive the test, and must not keep retrying a port that another test may get.
    for leftover in senders.values():
        for name in leftover.waiting():
            leftover.spool.remove(name)


@pytest.fixture
def proxy(server):
    """A proxy that refuses connections until the test opens it."""
    with closing(FaultProxy(server.url)) as proxy:
        yield proxy
