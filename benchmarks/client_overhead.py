"""What the channel adds to a host's successful tool call, measured with Backchannel down.

    python -m benchmarks.client_overhead [--calls 3000] [--result-bytes 1000] [--only mcp2]

Each SDK's server runs bare and with the channel. Calls go to each in turn, so that whatever else the machine is doing
slows them all alike. On a busy machine, trust the CPU time over the round trips.
Exits with 1 if any median call gains 1 ms or more, or 2 ms through `backchannel proxy`.
"""

import argparse
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from http.client import HTTPConnection
from typing import Any

import psutil

from tests.client import packages, ways
from tests.support import programs

PYTHON_HOST = """
import importlib, sys
from backchannel_client import Backchannel

module, name, *options = sys.argv[1:]
server = getattr(importlib.import_module(module), name)("host")
if options:
    Backchannel(count_calls="counting" in options).attach(server)

@server.tool(**{"output_schema": None} if module == "fastmcp" else {"structured_output": False})
async def fill(size: int) -> str:
    return "x" * size

server.run(**{"show_banner": False} if module == "fastmcp" else {})
"""
PYTHON_WRAP = [sys.executable, "-c", "from backchannel_client.gateway.command import main; main()"]
WARM_UP_CALLS = 200
BUDGET_MS, PROXY_BUDGET_MS = 1.0, 2.0
# The bare host's address is added once its port is known.
PROXY = [sys.executable, "-m", "backchannel", "proxy", "--port", "0"]

Commands = dict[str, list[str]]


def python_hosts(python: str, module: str, name: str, *, wrapped: bool = False) -> Commands:
    bare = [python, "-c", PYTHON_HOST, module, name]
    commands = {"bare": bare, "library": [*bare, "attached"], "library, counting": [*bare, "counting"]}
    gateway = {"wrap": [*PYTHON_WRAP, "--", *bare], "wrap, counting": [*PYTHON_WRAP, "--count-calls", "--", *bare]}
    return commands | gateway if wrapped else commands


def node_hosts(sdk: str, serving: str, *, wrapped: bool = False) -> Commands:
    variants = {"bare": None, "library": {}, "library, counting": {"count_calls": True}}
    commands = {name: ways.node_host(sdk, "high", serving, options) for name, options in variants.items()}
    wrap, bare = packages.npm_wrap(), commands["bare"]
    gateway = {"wrap": [*wrap, "--", *bare], "wrap, counting": [*wrap, "--count-calls", "--", *bare]}
    return commands | gateway if wrapped else commands


# Each SDK's hosts, of which one is "bare". They are functions, since some install their packages on first use.
SDKS: dict[str, Callable[[], Commands]] = {
    "mcp2": lambda: python_hosts(sys.executable, "mcp.server", "MCPServer", wrapped=True),
    "mcp1": lambda: python_hosts(programs.mcp1_python(), "mcp.server.fastmcp", "FastMCP"),
    "fastmcp": lambda: python_hosts(programs.fastmcp_python(), "fastmcp", "FastMCP"),
    "npm1": lambda: node_hosts("sdk1", "stdio"),
    "npm2": lambda: node_hosts("sdk2", "stdio", wrapped=True),
    # Stateless, which costs most: every call instruments a new server, and counting has to ask it for its version.
    "npm1-http": lambda: node_hosts("sdk1", "stateless"),
    "npm2-http": lambda: node_hosts("sdk2", "stateless"),
    "proxy": lambda: {
        "bare": ways.node_host("sdk2", "high", "stateless", None),
        "proxy": PROXY,
        "proxy, counting": [*PROXY, "--count-calls"],
    },
}


class Host:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin
        assert process.stdout
        self._input, self._output = process.stdin, process.stdout
        self._process = psutil.Process(process.pid)
        self._requests = 0
        self._connect()

    def _connect(self) -> None:
        client = {"name": "benchmark", "version": "1"}
        self.request("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        self._input.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')

    def cpu_ms(self) -> float:
        times = [process.cpu_times() for process in (self._process, *self._process.children())]
        return 1000 * float(sum(spent.user + spent.system for spent in times))

    def request(self, method: str, **params: Any) -> float:
        """Send a request, and return its round-trip time in milliseconds."""
        self._requests += 1
        line = json.dumps({"jsonrpc": "2.0", "id": self._requests, "method": method, "params": params}).encode()
        started = time.perf_counter()
        answer = self._exchange(line)
        elapsed = time.perf_counter() - started
        if json.loads(answer)["result"].get("isError"):
            raise RuntimeError(f"The call failed: {answer!r}")
        return elapsed * 1000

    def _exchange(self, message: bytes) -> bytes:
        self._input.write(message + b"\n")
        self._input.flush()
        return self._output.readline()


class HttpHost(Host):
    """A stateless host that prints its port, and answers each request with one event or with JSON."""

    def _connect(self) -> None:
        self.port = int(re.findall(rb"\d+", self._output.readline())[-1])
        self._connection = HTTPConnection("127.0.0.1", self.port)

    def _exchange(self, message: bytes) -> bytes:
        headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        self._connection.request("POST", "/mcp", message, headers)
        return self._connection.getresponse().read().rpartition(b"data: ")[2]


def call_in_turn(hosts: dict[str, Host], calls: int, result_bytes: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in hosts}
    for _ in range(calls):
        for name, host in hosts.items():
            times[name].append(host.request("tools/call", name="fill", arguments={"size": result_bytes}))
    return times


def measure(commands: Commands, calls: int, result_bytes: int) -> tuple[dict[str, list[float]], dict[str, float]]:
    """Return each host's round-trip times, and its CPU time per call."""
    with ExitStack() as stack:
        # Bound but not listening: connections to it are refused.
        closed_port = stack.enter_context(socket.socket())
        closed_port.bind(("127.0.0.1", 0))
        environment = os.environ | {
            "BACKCHANNEL_URL": f"http://127.0.0.1:{closed_port.getsockname()[1]}",
            "BACKCHANNEL_KEY": "unused",
            "STORE_BENCHMARK": "1",
            "PYTHONPATH": str(programs.TESTS.parent / "client"),
            "BACKCHANNEL_SPOOL_DIR": stack.enter_context(tempfile.TemporaryDirectory()),
        }
        hosts: dict[str, Host] = {}
        for name, command in commands.items():
            if name.startswith("proxy") and isinstance(bare := hosts["bare"], HttpHost):
                command = [*command, f"http://127.0.0.1:{bare.port}/mcp"]
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
            stack.enter_context(process)
            stack.callback(process.terminate)
            hosts[name] = (HttpHost if "stateless" in commands["bare"] else Host)(process)
            if name != "bare":
                # An undeliverable report keeps the sender retrying throughout.
                report = {"category": "observation", "description": "waiting"}
                hosts[name].request("tools/call", name="submit_feedback", arguments=report)
        call_in_turn(hosts, WARM_UP_CALLS, result_bytes)
        before = {name: host.cpu_ms() for name, host in hosts.items()}
        times = call_in_turn(hosts, calls, result_bytes)
        return times, {name: (host.cpu_ms() - before[name]) / calls for name, host in hosts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--calls", type=int, default=3000)
    parser.add_argument("--result-bytes", type=int, default=1000)
    parser.add_argument("--only", action="append", choices=SDKS)
    options = parser.parse_args()
    print(f"{'':29} {'median ms':>10} {'p95 ms':>8} {'added ms':>9} {'added CPU ms':>13}")
    worst = 0.0
    for sdk in options.only or SDKS:
        times, cpu = measure(SDKS[sdk](), options.calls, options.result_bytes)
        for name, samples in times.items():
            median, p95 = statistics.median(samples), statistics.quantiles(samples, n=20)[-1]
            added, added_cpu = median - statistics.median(times["bare"]), cpu[name] - cpu["bare"]
            worst = max(worst, added / (PROXY_BUDGET_MS if sdk == "proxy" else BUDGET_MS))
            # The proxy is a process apart from the bare host, so all of its time is added.
            added_cpu = cpu[name] if name.startswith("proxy") else added_cpu
            print(f"{sdk:9} {name:19} {median:10.3f} {p95:8.3f} {added:9.3f} {added_cpu:13.3f}", flush=True)
    sys.exit(worst >= 1)


if __name__ == "__main__":
    main()
