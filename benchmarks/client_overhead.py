"""What the channel adds to a host's successful tool call, measured over stdio with Backchannel down.

    python benchmarks/client_overhead.py [--calls 3000] [--result-bytes 1000]

The same server runs bare, with the extension and under `backchannel wrap`. Calls go to each in turn, so that whatever
else the machine is doing slows all three alike. On a busy machine, trust the CPU time over the round trips.
Exits with 1 if the median call gains 1 ms or more.
"""

import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from typing import Any

import psutil

HOST = """
import sys
from mcp.server import MCPServer
from backchannel_client import Backchannel

server = MCPServer("host", extensions=[Backchannel()] if "extended" in sys.argv else [])

@server.tool(structured_output=False)
async def fill(size: int) -> str:
    return "x" * size

server.run()
"""
BARE = [sys.executable, "-c", HOST]
COMMANDS = {
    "bare": BARE,
    "extension": [*BARE, "extended"],
    "wrap": [sys.executable, "-m", "backchannel", "wrap", "--", *BARE],
}
WARM_UP_CALLS = 200
BUDGET_MS = 1.0


class Host:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin
        assert process.stdout
        self._input, self._output = process.stdin, process.stdout
        self._process = psutil.Process(process.pid)
        self._requests = 0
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
        self._input.write(line + b"\n")
        self._input.flush()
        answer = self._output.readline()
        elapsed = time.perf_counter() - started
        if json.loads(answer)["result"].get("isError"):
            raise RuntimeError(f"The call failed: {answer!r}")
        return elapsed * 1000


def call_in_turn(hosts: dict[str, Host], calls: int, result_bytes: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in hosts}
    for _ in range(calls):
        for name, host in hosts.items():
            times[name].append(host.request("tools/call", name="fill", arguments={"size": result_bytes}))
    return times


def measure(calls: int, result_bytes: int) -> tuple[dict[str, list[float]], dict[str, float]]:
    """Return each host's round-trip times, and its CPU time per call."""
    with ExitStack() as stack:
        # Bound but not listening: connections to it are refused.
        closed_port = stack.enter_context(socket.socket())
        closed_port.bind(("127.0.0.1", 0))
        environment = os.environ | {
            "BACKCHANNEL_URL": f"http://127.0.0.1:{closed_port.getsockname()[1]}",
            "BACKCHANNEL_KEY": "unused",
            "BACKCHANNEL_SPOOL_DIR": stack.enter_context(tempfile.TemporaryDirectory()),
        }
        hosts = {}
        for name, command in COMMANDS.items():
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
            hosts[name] = Host(stack.enter_context(process))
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
    options = parser.parse_args()
    times, cpu = measure(options.calls, options.result_bytes)
    added = {name: statistics.median(samples) - statistics.median(times["bare"]) for name, samples in times.items()}
    print(f"{'':10} {'median ms':>10} {'p95 ms':>8} {'added ms':>9} {'added CPU ms':>13}")
    for name, samples in times.items():
        p95 = statistics.quantiles(samples, n=20)[-1]
        added_cpu = cpu[name] - cpu["bare"]
        print(f"{name:10} {statistics.median(samples):10.3f} {p95:8.3f} {added[name]:9.3f} {added_cpu:13.3f}")
    sys.exit(max(added.values()) >= BUDGET_MS)


if __name__ == "__main__":
    main()
