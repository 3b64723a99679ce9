from random import SystemRandom

import pytest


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
