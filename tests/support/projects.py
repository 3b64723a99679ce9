"""A project on a running server, with a key of every scope."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import httpx2

from db.access.projects import add_project
from db.core.database import Database
from domain.access.keys import KeyCreation, Scope
from domain.common.policy import Policy
from resolvers.access.keys import create_key
from resolvers.access.projects import operator_context
from resolvers.context import Services
from tests.support.servers import eventually


def run_as_operator(database_url, project, work, policy=None):
    """Runs `await work(ctx)` in this process, as a command would. The project is made if need be."""

    async def run():
        async with Database(database_url).opened() as db:
            services = Services(db, policy or Policy())
            async with db.transaction() as session:
                await add_project(session, project)
            return await work(await operator_context(services, project))

    # In a thread of its own, since a browser test's thread already has an event loop.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, run()).result()


class Project:
    def __init__(self, server, name=None, database_url=None):
        self.server = server
        self.name = name or f"p{uuid4().hex[:12]}"
        self.database_url = database_url or server.database_url
        self.id, made = self.run(self._set_up)
        self.keys = {scope: new.secret for scope, new in made.items()}
        self.key_ids = {scope: str(new.key.id) for scope, new in made.items()}
        # An admin's client. Pass `headers=project.auth(scope)` to act with another key.
        self.http = httpx2.Client(base_url=server.url, headers=self.auth("admin"), timeout=60, verify=False)

    @staticmethod
    async def _set_up(ctx):
        made = {scope.value: await create_key(ctx, KeyCreation(name=scope.value, scopes=(scope,))) for scope in Scope}
        return ctx.caller.project_id, made

    def run(self, work):
        return run_as_operator(self.database_url, self.name, work)

    def auth(self, scope):
        return {"Authorization": f"Bearer {self.keys[scope]}"}

    def submit(self, description="something is off", category="observation", **fields):
        """Over REST. Returns the report's id."""
        response = self.http.post("/api/feedback", json={"category": category, "description": description, **fields})
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def get(self, path="", **parameters):
        """The body of a successful `GET /api/feedback{path}`."""
        response = self.http.get(f"/api/feedback{path}", params=parameters)
        assert response.status_code == 200, response.text
        return response.json()

    def report(self, report_id):
        return self.get(f"/{report_id}")

    def grouped(self, report_id):
        """The report once it has its issue, after which it changes only when a test changes it."""
        return eventually(lambda: (report := self.report(report_id))["issue_id"] and report)

    def graphql(self, query, **variables):
        """The `data` of an operation that has no errors."""
        body = self.http.post("/graphql", json={"query": query, "variables": variables}).json()
        assert "errors" not in body, body["errors"]
        return body["data"]
