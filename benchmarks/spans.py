"""Measure the server's CPU time and peak memory for large OTLP requests. Linux only.

python -m benchmarks.spans
"""

import gzip
import re
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
from rich.console import Console
from rich.table import Table

from db.embedded import embedded_postgres
from rest.otlp.wire import JSON, PROTOBUF
from tests.calls.spans import calls_and_errors, encoded, export, failed, span
from tests.support.projects import Project
from tests.support.servers import Server


def padded(count, size, make=span):
    return [make(attributes={"gen_ai.tool.call.result": "x" * size}) for _ in range(count)]


def scenarios():
    """Yield a name, a media type, a body, and how many copies to send at once."""
    for media_type in (PROTOBUF, JSON):
        yield "512 failed spans of 2 kB", media_type, encoded(padded(512, 2000, failed), media_type), 1
        resource = {f"label{n}": "x" for n in range(100_000)}
        yield "20,000 spans, 100,000 in the resource", media_type, encoded(padded(20_000, 0), media_type, resource), 1
        large = encoded(padded(28_000, 2000), media_type)
        yield "28,000 spans of 2 kB", media_type, large, 1
        yield "The same, from 8 senders at once", media_type, large, 8
        yield "One span of 63 MiB", media_type, encoded(padded(1, 63 * 2**20), media_type), 1


def mebibytes(pid, name):
    return int(re.search(rf"{name}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def measure(server, media_type, body, copies):
    project, pid = Project(server), server.process.pid
    headers, compressed = {"Content-Type": media_type, "Content-Encoding": "gzip"}, gzip.compress(body, 1)

    def send(_):
        return project.http.post("/v1/traces", content=compressed, headers=headers, timeout=120).status_code

    with closing(project.http), ThreadPoolExecutor(copies) as senders:
        # The first request imports protobuf.
        export(project, [failed(tool="warm_up")])
        # This resets the peak.
        Path(f"/proc/{pid}/clear_refs").write_text("5")
        memory, cpu = mebibytes(pid, "VmRSS"), sum(psutil.Process(pid).cpu_times()[:2])
        statuses = Counter(senders.map(send, range(copies)))
        cpu, memory = sum(psutil.Process(pid).cpu_times()[:2]) - cpu, mebibytes(pid, "VmHWM") - memory
        return str(dict(statuses)), f"{calls_and_errors(project)['buy'][0]:,}", f"{cpu:.2f}", f"{memory:.0f}"


def main():
    table = Table("Request", "Encoding", "MiB", "Answers", "Calls", "CPU, s", "Added memory, MiB")
    with tempfile.TemporaryDirectory() as folder, embedded_postgres(Path(folder)) as url:
        for number, (name, media_type, body, copies) in enumerate(scenarios()):
            # A process that has already grown would hide what the request needs.
            server = Server(Path(folder, str(number)), database_url=url).start()
            try:
                figures = measure(server, media_type, body, copies)
            finally:
                server.stop()
            table.add_row(name, "JSON" if media_type == JSON else "protobuf", f"{len(body) / 2**20:.0f}", *figures)
    Console(width=140).print(table)


if __name__ == "__main__":
    main()
