"""Resource use of /graphql: queries, renderings, tasks and memory. The server runs in-process, to count them."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager
from dataclasses import dataclass
from unittest.mock import patch

import httpx2
import pytest
import uvicorn
from starlette.applications import Starlette
from websockets.asyncio.client import connect

from db.feedback import read as feedback_db
from resolvers.feedback.intake import submit_feedback
from resolvers.feedback.read import find_reports
from schema.engine import fanout
from schema.routes import routes
from tests.graphql_api.clients import ADDED, LEGACY, MODERN, SSE, TIMEOUT, stream_cursor
from transport.protocol import HttpProtocol, _CoalescingTransport


@dataclass
class InProcessServer:
    server: uvicorn.Server
    port: int
    headers: dict

    async def query(self, query):
        async with httpx2.AsyncClient(headers=self.headers, timeout=TIMEOUT, verify=False) as client:
            body = (await client.post(f"http://127.0.0.1:{self.port}/graphql", json={"query": query})).json()
        assert "errors" not in body
        return body["data"]

    async def subscribe(self, query, protocol=MODERN, **variables):
        url = f"ws://127.0.0.1:{self.port}/graphql"
        client = await connect(url, subprotocols=[protocol], proxy=None, max_queue=1, open_timeout=TIMEOUT)
        kind, payload = "subscribe" if protocol == MODERN else "start", {"query": query, "variables": variables}
        await client.send(json.dumps({"type": "connection_init", "payload": self.headers}))
        await client.send(json.dumps({"type": kind, "id": "1", "payload": payload}))
        await client.send('{"type": "ping"}')
        assert [json.loads(await client.recv())["type"] for _ in range(2)] == ["connection_ack", "pong"]
        return client

    async def stream(self, query):
        body = json.dumps({"query": query})
        headers = self.headers | {"Accept": SSE, "Content-Type": "application/json", "Content-Length": len(body)}
        lines = ["POST /graphql HTTP/1.1", "Host: localhost", *(f"{k}: {v}" for k, v in headers.items()), "", body]
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        writer.write("\r\n".join(lines).encode())
        assert b"200" in await reader.readline()
        return writer


@asynccontextmanager
async def serving(ctx, project):
    config = uvicorn.Config(
        Starlette(routes=routes(ctx.services)),
        log_config=None,
        http=HttpProtocol,
        ws="websockets-sansio",
        ws_per_message_deflate=False,
    )
    server, listener = uvicorn.Server(config), socket.create_server(("127.0.0.1", 0))
    # A small send buffer keeps the kernel from hiding a stalled reader.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65_536)
    running = asyncio.create_task(server.serve([listener]))
    listening = asyncio.create_task(ctx.services.notifications.listen())
    try:
        async with asyncio.timeout(90):
            yield InProcessServer(server, listener.getsockname()[1], project.auth("read"))
    finally:
        server.should_exit = server.force_exit = True
        listening.cancel()
        await asyncio.wait([running, listening])


def spy(module, name):
    return patch.object(module, name, wraps=getattr(module, name))


async def submit(ctx, count, description="x"):
    """Submit reports concurrently, and return their ids in the order of commit."""
    reports = (submit_feedback(ctx, {"category": "observation", "description": description}) for _ in range(count))
    stored = await find_reports(ctx, [receipt.id for receipt in await asyncio.gather(*reports)])
    return [str(report.id) for report in sorted(stored, key=lambda report: report.seq)]


async def received(client, count):
    return [json.loads(await client.recv())["payload"]["data"]["feedbackAdded"]["feedbackId"] for _ in range(count)]


def test_a_page_reads_all_its_histories_at_once_and_counts_only_when_asked(project):
    async def check(ctx):
        await submit(ctx, 30)
        async with serving(ctx, project) as app:
            with spy(feedback_db, "read_histories") as histories, spy(feedback_db, "total_query") as totals:
                page = "nodes { history { at } } edges { node { history { by } } } totalCount @include(if: false)"
                assert (
                    len((await app.query(f"{{ feedbackList(first: 30) {{ {page} }} }}"))["feedbackList"]["nodes"]) == 30
                )
                assert (histories.call_count, totals.call_count) == (1, 0)
                assert await app.query("{ feedbackList { totalCount } }") == {"feedbackList": {"totalCount": 30}}
                assert totals.call_count == 1

    project.run(check)


def test_an_event_is_rendered_once_for_subscribers_with_the_same_selection(project):
    query, cursor = ADDED.replace("description", "history { at }"), stream_cursor(project)

    async def check(ctx):
        async with serving(ctx, project) as app:
            clients = [await app.subscribe(query, protocol) for protocol in (MODERN, LEGACY) * 3]
            clients.append(await app.subscribe(query, after=cursor, filter={"status": ["NEW"]}))
            # After two reports, every subscriber has caught up and joined the shared feed.
            for _ in range(2):
                await submit(ctx, 1)
                await asyncio.gather(*(received(client, 1) for client in clients))
            with spy(fanout, "encode") as renderings, spy(feedback_db, "read_histories") as histories:
                reports = await submit(ctx, 20)
                for client in clients:
                    assert await received(client, 20) == reports
                    await client.close()
            assert renderings.call_count == 20
            assert histories.call_count <= 2

    project.run(check)


def test_a_stalled_subscriber_uses_little_memory_and_blocks_no_other(project):
    async def check(ctx):
        async with serving(ctx, project) as app:
            stalled = await app.subscribe(ADDED)
            active = await app.subscribe("subscription { feedbackAdded { feedbackId } }")
            reports = []
            with spy(fanout, "encode") as renderings:
                for _ in range(15):
                    reports += await submit(ctx, 20, "word " * 10_000)
                    assert await received(active, 20) == reports[-20:]
            assert renderings.call_count - len(reports) < len(reports) / 2
            assert all(held.transport.get_write_buffer_size() < 200_000 for held in app.server.server_state.connections)
            assert await received(stalled, len(reports)) == reports
            await asyncio.gather(stalled.close(), active.close())

    project.run(check)


@pytest.mark.slow
def test_a_thousand_abruptly_closed_connections_leave_no_task(project):
    async def connect_and_abort(app, number):
        if number % 10 == 0:
            client = await app.stream(ADDED)
        else:
            query = ADDED if number % 7 else "subscription { feedbackSummary { total } }"
            client = await app.subscribe(query, MODERN if number % 2 else LEGACY)
        client.transport.abort()

    def serving_tasks():
        files = [(task, task.get_coro().cr_code.co_filename) for task in asyncio.all_tasks()]
        return {task for task, file in files if "psycopg" not in file}

    async def check(ctx):
        async with serving(ctx, project) as app:
            await app.query("{ viewer { project } }")
            before = serving_tasks()
            for start in range(0, 1000, 100):
                await asyncio.gather(*(connect_and_abort(app, number) for number in range(start, start + 100)))
                await submit(ctx, 1)
            while serving_tasks() - before:
                await asyncio.sleep(0.05)
            assert not app.server.server_state.connections

    project.run(check)


def test_uvicorn_writes_responses_and_websocket_frames_through_the_coalescing_transport(project):
    async def check(ctx):
        with patch.object(
            _CoalescingTransport, "write", autospec=True, side_effect=_CoalescingTransport.write
        ) as write:
            async with serving(ctx, project) as app:
                await app.query("{ __typename }")
                await (await app.subscribe(ADDED)).close()
        written = b"".join(call.args[1] for call in write.call_args_list)
        assert all(part in written for part in (b"200 OK", b'"__typename":"Query"', b"connection_ack"))

    project.run(check)
