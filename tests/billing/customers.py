"""Helpers for a project on a server with billing enabled."""

import asyncio
import json
import os
from base64 import b64decode, b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
from typer.testing import CliRunner

from backchannel.cli import app
from backchannel.settings import PREFIX
from db.billing.audit import audit_billing
from resolvers.billing.credits import grant_credits
from tests.reputation.chains import Chain

SUMMARY, PRICE, CACHED_PRICE = "getReputationSummary", 10_000, 3_000


def encoded(value):
    return b64encode(json.dumps(value).encode()).decode()


def decoded(header):
    return json.loads(b64decode(header))


def in_thread(coroutine):
    """Run the coroutine in a new thread, because a browser test may have left an event loop in this one."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


def concurrently(call, arguments):
    arguments = list(arguments)
    with ThreadPoolExecutor(len(arguments)) as threads:
        return list(threads.map(call, arguments))


def command(*arguments, **settings):
    """Run a CLI command in this process, to save startup time. On failure, the result has `exception`."""
    inherited = dict.fromkeys(name for name in os.environ if name.startswith(PREFIX))
    variables = inherited | {PREFIX + name.upper(): str(value) for name, value in settings.items()}
    return in_thread(asyncio.to_thread(CliRunner().invoke, app, list(map(str, arguments)), env=variables))


def audit(server):
    return in_thread(audit_billing(server.database_url))


@contextmanager
def block_answers(server):
    """Lock the ratings table, so that calls block while computing their answers."""
    with psycopg.connect(server.database_url) as connection:
        connection.execute("LOCK ratings")
        yield


class Customer(Chain):
    """A project with its own rated agent to query."""

    def __init__(self, project):
        super().__init__(project)
        self.server = project.server
        self.arguments = {"agentId": self.agent_id, "chainId": self.id}
        self.store(*(self.rating(client, 60 + client) for client in range(1, 6)))

    def grant(self, amount):
        self.project.run(lambda ctx: grant_credits(ctx.services, self.project.name, amount))

    def billing(self):
        return self.project.graphql("{ billing { balance held hasCard } }")["billing"]

    def balance(self):
        return self.billing()["balance"]

    def ledger(self):
        query = "SELECT kind, amount FROM credit_ledger WHERE project_id = %s ORDER BY seq"
        return self.server.sql(query, [self.project.id])

    def usage(self):
        """Return the usage log for this customer's chain, including calls without a key."""
        query = """
            SELECT cost, method, error_code FROM usage_logs WHERE arguments->>'chainId' = %s ORDER BY created_at
        """
        return self.server.sql(query, [str(self.id)])

    def keyless(self, payment=None, tool=SUMMARY, key="", **arguments):
        headers = {"Authorization": key and f"Bearer {key}"}
        if payment is not None:
            headers["PAYMENT-SIGNATURE"] = payment if isinstance(payment, str) else encoded(payment)
        return self.project.http.post(f"/api/v1/query/{tool}", json=self.arguments | arguments, headers=headers)

    def challenge(self, tool=SUMMARY):
        response = self.keyless(tool=tool)
        assert response.status_code == 402, response.text
        return decoded(response.headers["PAYMENT-REQUIRED"])
