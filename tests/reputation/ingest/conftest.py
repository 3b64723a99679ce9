from random import SystemRandom
from types import SimpleNamespace

import pytest

from domain.reputation.ingest.sync import SyncPlan
from resolvers.reputation.sync import sync_chain
from tests.reputation.ingest.chain import IDENTITY, REPUTATION, VALIDATION, compile_registries, local_chain


@pytest.fixture
def chain_id():
    """Return a unique chain id, since all projects of the shared server see the same chain data."""
    return SystemRandom().randrange(10**9, 2 * 10**9)


@pytest.fixture
def ask(project, chain_id):
    """`ask(tool, agent_id)`: a query tool's answer over REST, or its error code."""

    def query(tool, agent_id, **arguments):
        body = {"agentId": agent_id, "chainId": chain_id, **arguments}
        response = project.http.post(f"/api/v1/query/{tool}", json=body)
        return response.json() if response.is_success else response.json()["code"]

    return query


@pytest.fixture(scope="session")
def compiled():
    return compile_registries()


@pytest.fixture
def bare_chain(chain_id, compiled, tmp_path):
    with local_chain(chain_id, compiled, tmp_path / "anvil.log") as started:
        yield started


@pytest.fixture
def chain(bare_chain):
    bare_chain.deploy(IDENTITY, REPUTATION, VALIDATION)
    return bare_chain


@pytest.fixture
def notices():
    return []


@pytest.fixture
def sync(project, notices):
    listener = SimpleNamespace(advanced=lambda _: None, notice=notices.append)

    def run(url, **plan):
        plan = SyncPlan(**{"validation": (VALIDATION,)} | plan)
        return project.run(lambda ctx: sync_chain(ctx.services, url, plan, listener))

    return run
