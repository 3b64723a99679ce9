"""The servers under test, each one process on the same Postgres."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import httpx2
import psutil
from psycopg.conninfo import conninfo_to_dict

from benchmarks.service.dataset import PROJECT
from tests.support.programs import node, npm_packages
from tests.support.projects import Project
from tests.support.servers import ROOT, Server, eventually, free_port

# A pool of 32 made the peer no faster.
PEER_POOL_SIZE = 10
_NO_RATE_LIMIT_IN_PRACTICE = 1_000_000_000
_SCRIPTS = Path(__file__).parent


@dataclass(frozen=True)
class Target:
    url: str
    process: psutil.Process
    postgres: psutil.Process
    headers: Mapping[str, str] = field(default_factory=dict)

    def cpu_seconds(self) -> tuple[float, float]:
        """Of the server, and of Postgres."""
        database = sum(self.postgres.cpu_times()[:4])
        for backend in self.postgres.children():
            with suppress(psutil.NoSuchProcess):
                database += sum(backend.cpu_times()[:2])
        return sum(self.process.cpu_times()[:2]), database

    def settle(self) -> None:
        """Waits until the server and Postgres are nearly idle, so that no run pays for the one before."""
        for _ in range(200):
            before = sum(self.cpu_seconds())
            time.sleep(0.3)
            if sum(self.cpu_seconds()) - before < 0.05:
                return

    def graphql(self, operation: Mapping[str, object]) -> Any:
        answer = httpx2.post(f"{self.url}/graphql", json=operation, headers=self.headers, timeout=60, verify=False)
        assert "errors" not in answer.json(), answer.text
        return answer.json()["data"]


T = TypeVar("T", bound=Target)


@dataclass(frozen=True)
class Ours(Target):
    project: Project = field(kw_only=True)

    def sql(self, query: str) -> Any:
        """The one value of a query."""
        return self.project.server.sql(query)[0][0]

    def ungrouped(self) -> int:
        ours = f"project_id = {self.project.id}"
        read_through = f"SELECT read_through FROM event_readers WHERE {ours} AND name = 'grouping'"
        return self.sql(f"SELECT count(*) FROM events WHERE {ours} AND kind = 'added' AND seq > ({read_through})")

    def await_grouping(self) -> None:
        eventually(lambda: not self.ungrouped(), timeout=600, every=0.25)


@contextmanager
def backchannel(folder: Path, database_url: str, postgres: psutil.Process) -> Iterator[Ours]:
    server = Server(folder, database_url=database_url, rate_limit=_NO_RATE_LIMIT_IN_PRACTICE).start()
    try:
        project = Project(server, PROJECT)
        with project.http:
            yield Ours(server.url, psutil.Process(server.process.pid), postgres, project.auth("admin"), project=project)
    finally:
        server.stop()


@contextmanager
def postgraphile(folder: Path, database_url: str, postgres: psutil.Process) -> Iterator[Target]:
    port = free_port()
    variables = {"NODE_ENV": "production", "GRAPHILE_ENV": "production", "POOL_SIZE": str(PEER_POOL_SIZE)}
    command = [*node_script(folder, _SCRIPTS / "peer" / "server.mjs"), str(port)]
    with _serving(command, port, postgres, libpq_variables(database_url) | variables) as target:
        yield target


@contextmanager
def npm_mcp_server(folder: Path, ours: Ours) -> Iterator[Target]:
    port = free_port()
    variables = {"NODE_ENV": "production", "POOL_SIZE": str(PEER_POOL_SIZE), "PROJECT_ID": str(ours.project.id)}
    command = [*node_script(folder, _SCRIPTS / "peer" / "mcp.mjs"), str(port)]
    with _serving(command, port, ours.postgres, libpq_variables(ours.project.database_url) | variables) as target:
        yield target


def in_mcp_session(target: T) -> T:
    """The same server, with the headers of a session that has been opened on it."""
    revision = "2025-11-25"
    headers = {**target.headers, "Accept": "application/json, text/event-stream", "MCP-Protocol-Version": revision}
    params = {"protocolVersion": revision, "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
    opening = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}
    opened = httpx2.post(f"{target.url}/mcp", json=opening, headers=headers, verify=False)
    return replace(target, headers=headers | {"Mcp-Session-Id": opened.headers["mcp-session-id"]})


@contextmanager
def bare_starlette(postgres: psutil.Process) -> Iterator[Target]:
    port = free_port()
    options = ["--port", str(port), "--log-level", "warning"]
    with _serving([sys.executable, "-m", "uvicorn", "benchmarks.service.bare:app", *options], port, postgres) as target:
        yield target


def node_script(folder: Path, script: Path) -> list[str]:
    """The command line of a copy of the script, placed where it finds the peer's packages."""
    if not (link := folder / "node_modules").exists():
        link.symlink_to(npm_packages("peer", _SCRIPTS / "peer" / "package.json"))
    return [node(), str(shutil.copy(script, folder))]


def libpq_variables(database_url: str) -> dict[str, str]:
    names = {"host": "PGHOST", "port": "PGPORT", "user": "PGUSER", "dbname": "PGDATABASE"}
    return {names[key]: str(value) for key, value in conninfo_to_dict(database_url).items()}


@contextmanager
def _serving(
    command: Sequence[str], port: int, postgres: psutil.Process, variables: Mapping[str, str] = {}
) -> Iterator[Target]:
    def is_listening() -> bool:
        if process.poll() is not None:
            raise RuntimeError(f"{command[1]} ended")
        return any(each.status == psutil.CONN_LISTEN for each in psutil.Process(process.pid).net_connections())

    with subprocess.Popen(command, cwd=ROOT, env={**os.environ, **variables}) as process:
        try:
            eventually(is_listening, timeout=120)
            yield Target(f"http://127.0.0.1:{port}", psutil.Process(process.pid), postgres)
        finally:
            process.terminate()
