"""A helper that stores ratings on a test's own chain id and calls the tools over REST."""

import time
from collections import Counter
from random import SystemRandom

from db.reputation.ingest import store
from db.reputation.ingest.writer import locked, write
from domain.reputation.ingest.models import Rating
from domain.reputation.periods import HOUR
from tests.reputation.histories import address


class Chain:
    """Ratings are shared by all projects, so a test keeps to a chain and an agent id that no other has."""

    def __init__(self, project, agent_id=None):
        self.project = project
        self.id = SystemRandom().randrange(10**6, 10**12)
        self.agent_id = self.id if agent_id is None else agent_id
        self.now = int(time.time())
        self._indexes = Counter()

    def rating(self, client, value, age=HOUR, agent_id=None, **fields):
        """Return the client's next rating, without storing it."""
        agent_id = self.agent_id if agent_id is None else agent_id
        client = address(client) if isinstance(client, int) else client
        self._indexes[agent_id, client] += 1
        index = self._indexes[agent_id, client]
        return Rating(
            agent_id=agent_id, client=client, feedback_index=index, value=value, timestamp=self.now - age, **fields
        )

    def store(self, *records):
        self.project.run(lambda ctx: store(ctx.db, self.id, records))

    def sync(self, *records):
        """Store records as if they came from a node."""

        async def run(ctx):
            async with locked(ctx.db, self.id) as chain:
                await write(chain, records, synced=True)

        self.project.run(run)

    def store_scores(self, scores):
        self.store(*(self.rating(s.client, s.value, self.now - s.timestamp, tag1=s.tag1, tag2=s.tag2) for s in scores))

    def post(self, tool, **arguments):
        body = {"agentId": self.agent_id, "chainId": self.id, **arguments}
        return self.project.http.post(f"/api/v1/query/{tool}", json=body, headers=self.project.auth("query"))

    def ask(self, tool, **arguments):
        response = self.post(tool, **arguments)
        assert response.status_code == 200, response.text
        return response.json()

    def refusal(self, tool, **arguments):
        response = self.post(tool, **arguments)
        return response.status_code, response.json().get("code"), response.json().get("field")
