"""Puts one server under load once, checks its answers, and says how it did."""

import json
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.service.servers import Target, node_script
from domain.common.jsontext import dumps
from tests.support.programs import program

_SCRIPTS = Path(__file__).parent


class Run(NamedTuple):
    operations: int
    seconds: float
    p99_ms: float
    server_cpu_seconds: float
    postgres_cpu_seconds: float

    @property
    def per_second(self) -> float:
        return self.operations / self.seconds


class Audience(NamedTuple):
    """Subscribers to one operation, and how many of the reports each must get."""

    operation: Mapping[str, object]
    subscribers: int
    expected: int


def post(
    folder: Path, target: Target, path: str, bodies: Iterable[object], expected: str, connections: int, seconds: int
) -> Run:
    """Posts the bodies in turn with wrk. Every answer must hold the `expected` text."""
    (file := folder / "bodies").write_bytes(b"\n".join(map(dumps, bodies)))
    command = [program("wrk"), "-t1", f"-c{connections}", f"-d{seconds}", "--timeout=60s"]
    command += [f"-H{name}: {value}" for name, value in target.headers.items()]
    command += ["-s", str(_SCRIPTS / "requests.lua"), target.url + path, "--", str(file), expected]
    target.settle()
    before = target.cpu_seconds()
    figures = json.loads(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1])
    assert figures["requests"], f"{target.url}{path} did not answer"
    assert not figures["failed"], f"{target.url}{path} gave wrong answers: {figures}"
    return Run(figures["requests"], figures["seconds"], figures["p99"], *cpu_since(target, before))


def fan_out(
    folder: Path,
    target: Target,
    audiences: Sequence[Audience],
    reports: Iterable[Mapping[str, Any]],
    mutation: Callable[[Mapping[str, Any]], object],
    *,
    per_second: int | None = None,
    once_subscribed: Callable[[], None] = lambda: None,
) -> Run:
    """Counts from the first submission to the last delivery. Without `per_second`, senders wait only for receipts."""
    marked = ({**report, "session_id": f"mark-{number}"} for number, report in enumerate(reports))
    plan = {
        "url": f"{target.url}/graphql",
        "headers": target.headers,
        "groups": [audience._asdict() for audience in audiences],
        "bodies": [dumps(mutation(report)).decode() for report in marked],
        # Too few senders would hold a fixed rate back, since each waits for its receipt.
        "senders": 64 if per_second else 16,
        "perSecond": per_second,
    }
    command = node_script(folder, _SCRIPTS / "subscribers.mjs")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as client:
        print(dumps(plan).decode(), file=client.stdin, flush=True)
        assert client.stdout.readline() == "ready\n", "the subscribers could not connect"
        target.settle()
        once_subscribed()
        before = target.cpu_seconds()
        print("go", file=client.stdin, flush=True)
        line = client.stdout.readline()
        cpu = cpu_since(target, before)
    assert line, "the deliveries were wrong"
    figures = json.loads(line)
    return Run(figures["deliveries"], figures["seconds"], figures["p99"], *cpu)


def cpu_since(target: Target, before: tuple[float, float]) -> tuple[float, float]:
    server, postgres = target.cpu_seconds()
    return server - before[0], postgres - before[1]
