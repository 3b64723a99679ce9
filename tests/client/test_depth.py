"""Deep and circular values harm no host, whatever its recursion limit."""

import json
import subprocess
import sys

from backchannel_client import flush, report
from backchannel_client.channel import Channel
from backchannel_client.outcomes import Failure, ToolCall
from backchannel_client.sender import sender_for
from backchannel_client.service import Service
from backchannel_client.sessions import Origin

HOST_WITH_A_RAISED_LIMIT = r"""
import sys
from dataclasses import dataclass
from backchannel_client import jsontext, report

sys.setrecursionlimit(1_000_000)

@dataclass
class Node:
    next: object = None

circle, mirror, node = [], {}, Node()
circle += [circle, circle]
mirror["self"], node.next = mirror, node
assert not any(report("observation", "x", observed_value=value) for value in (circle, mirror, node))

assert jsontext.loads("[" * 1_000_000) is None
assert jsontext.loads('{"a":' * 200_000) is None
assert jsontext.loads('["]\\"]",' * 200_000) is None
assert jsontext.loads('["\\\\", "\\"' + "[" * 5000 + '"]') == ["\\", '"' + "[" * 5000]
assert len(jsontext.loads("[" + "[]," * 5000 + "1]")) == 5001
"""


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


def test_a_host_with_a_raised_recursion_limit_survives(backend):
    command = [sys.executable, "-c", HOST_WITH_A_RAISED_LIMIT]
    finished = subprocess.run(command, env=backend.environment(), capture_output=True, text=True, timeout=60)
    assert finished.returncode == 0, finished.stderr
    assert "contains itself" in finished.stderr


def test_the_client_accepts_exactly_the_depth_that_the_server_stores(backend):
    access = {"url": backend.url, "key": backend.submit_key}
    assert report("observation", "x", observed_value=nested(64), extra=nested(63), **access)
    assert not report("observation", "x", observed_value=nested(65), **access)
    assert not report("observation", "x", extra=nested(64), **access)
    assert flush(30)
    [stored] = backend.reports()
    assert (stored["observed_value"], stored["context"]) == (nested(64), {"extra": nested(63)})


def test_a_failure_is_reported_however_deep_its_arguments(backend):
    channel = Channel(sender_for(Service.find(backend.url, backend.submit_key)), include_arguments=True)
    for levels in (62, 63):
        channel.recorder.answered(ToolCall("plan", {"tree": nested(levels)}), None, Failure("no"), Origin())
    attached = [stored["context"]["arguments"] for stored in backend.await_reports(2)]
    assert attached == [{"tree": nested(62)}, "[nested too deeply]"]
