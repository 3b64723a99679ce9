"""Delivery from `report()` to the server, under network, disk and key failures."""

import stat
import subprocess
import sys
import time
from datetime import UTC, datetime
from decimal import Decimal
from email.utils import formatdate

import pytest

from backchannel_client import flush, report
from tests.client.proxy import DROP_RESPONSE
from tests.support.servers import eventually


@pytest.fixture
def send(backend, proxy):
    def send(description, **fields):
        return report("observation", description, **{"url": proxy.url, "key": backend.submit_key, **fields})

    return send


def warnings(caplog):
    return [record.message for record in caplog.records if record.name == "backchannel_client"]


def descriptions(reports):
    return [stored["description"] for stored in reports]


def run(script, environment):
    command = [sys.executable, "-c", f"from backchannel_client import flush, report\n{script}"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True, timeout=60)


def test_a_report_keeps_its_own_time_and_any_python_value(backend, proxy, send):
    before = datetime.now(UTC)
    observed = {"price": Decimal("0.10000000000000000001"), 7: {ValueError("odd")}, "half": "\ud83d"}
    assert send("late", observed_value=observed, expected_value=float("nan"), feed="asx")
    after = datetime.now(UTC)
    assert not flush()
    [waiting] = backend.spooled()
    assert b"0.10000000000000000001" in waiting.read_bytes()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (waiting, waiting.parent)] == [0o600, 0o700]
    assert backend.submit_key not in f"{waiting} {waiting.read_text()}"

    proxy.open()
    [stored] = backend.await_reports(1)
    assert before <= datetime.fromisoformat(stored["observed_at"]) <= after
    assert stored["observed_value"] == {"price": 0.1, "7": ["odd"], "half": "\ufffd"}
    assert (stored["expected_value"], stored["context"]) == ("NaN", {"feed": "asx"})


def test_a_lost_response_stores_nothing_twice(backend, proxy, send):
    proxy.fault = lambda report: DROP_RESPONSE if len(proxy.requests) < 3 else None
    proxy.open()
    send("once")
    backend.await_empty_spool()
    assert (len(proxy.requests), descriptions(backend.reports())) == (3, ["once"])


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_retry_after_is_honoured_even_by_a_flush(form, backend, proxy, send):
    def refuse_once(report):
        wait = "1" if form == "seconds" else formatdate(time.time() + 2.1, usegmt=True)
        return (429, {"Retry-After": wait}, b"{}") if len(proxy.requests) == 1 else None

    proxy.fault = refuse_once
    proxy.open()
    send("patient")
    eventually(lambda: flush(0.1))
    first, second = proxy.requests
    assert second.at - first.at >= 1


@pytest.mark.parametrize(
    "answer",
    [(200, {}, b"<html>Sign in</html>"), (302, {"Location": "/login"}, b""), (400, {}, b"TLS only"), (404, {}, b"")],
    ids=["portal", "redirect", "proxy", "wrong path"],
)
def test_a_response_from_another_service_loses_nothing_and_is_logged_once(answer, backend, proxy, send, caplog):
    proxy.fault = lambda report: answer if len(proxy.requests) < 3 else None
    proxy.open()
    send("kept")
    backend.await_reports(1)
    assert {request.path for request in proxy.requests} == {"/api/feedback"}
    [warning] = warnings(caplog)
    assert f"HTTP {answer[0]}" in warning
    assert ("BACKCHANNEL_URL" in warning) == (answer[0] == 404)


def test_a_rejected_report_and_one_that_always_fails_block_no_others(backend, proxy, send, caplog):
    proxy.takes_batches = False
    proxy.fault = lambda report: (500, {}, b"") if report["description"] == "poison" else None
    # Only the server knows how large these are once written out.
    assert send("too large", observed_value=[1e308] * 1000)
    send("poison")
    send("fine")
    proxy.open()
    assert descriptions(backend.await_reports(1)) == ["fine"]
    eventually(lambda: len(backend.spooled()) == 1)
    assert b"poison" in backend.spooled()[0].read_bytes()
    assert sum("dropped" in warning and "observed_value" in warning for warning in warnings(caplog)) == 1


def test_a_bad_report_is_logged_rather_than_raised(backend, send, caplog):
    circle = []
    circle.append(circle)
    assert not any([send(" "), send("x", severity="purple"), send("x", ticker="A" * 257), send("x", items=circle)])
    fields = ["description", "severity", "ticker", "context"]
    assert [field in warning for field, warning in zip(fields, warnings(caplog), strict=True)] == [True] * 4
    assert backend.spooled() == []


@pytest.mark.parametrize("key", ["a-mistyped-key", ""])
def test_reports_made_with_a_bad_key_are_sent_once_it_is_corrected(key, backend):
    first = run("report('observation', 'early'); flush(30)", backend.environment(key=key))
    assert first.stderr.count("not taking reports") == 1
    run("report('observation', 'later'); flush(30); flush(30)", backend.environment())
    assert descriptions(backend.reports()) == ["early", "later"]


def test_a_flush_alone_sends_what_an_earlier_process_left(backend, proxy):
    run("report('observation', 'left behind')", backend.environment(url=proxy.url))
    proxy.open()
    run("assert flush(30)", backend.environment(url=proxy.url))
    assert descriptions(backend.reports()) == ["left behind"]


def test_spools_of_other_keys_and_servers_are_left_alone(backend, proxy, send):
    run("report('observation', 'for another project')", backend.environment(url=proxy.url, key="its-key"))
    run("report('observation', 'for another server')", backend.environment(url=proxy.url + "/elsewhere"))
    proxy.open()
    run("report('observation', 'ours'); flush(30)", backend.environment(url=proxy.url))
    assert descriptions(backend.reports()) == ["ours"]
    assert len(backend.spooled()) == 2


def test_a_host_that_the_server_refuses_keeps_its_reports(backend, proxy, send):
    proxy.host = "not-allowed.example"
    proxy.open()
    send("kept")
    assert not flush(30)
    assert not list(backend.spool.rglob("rejected-*"))
    proxy.host = None
    backend.await_reports(1)


def test_a_report_made_just_before_exit_is_sent(backend, proxy):
    proxy.open()
    run("report('observation', 'last words')", backend.environment(url=proxy.url))
    assert descriptions(backend.await_reports(1)) == ["last words"]


def test_forked_workers_share_a_spool_and_the_sending(backend, proxy):
    proxy.open()
    script = """
import os
report("observation", "parent")
for worker in range(4):
    if os.fork() == 0:
        for number in range(25):
            report("observation", f"{worker}.{number}")
        os._exit(0 if flush(50) else 1)
assert not any(os.wait()[1] for _ in range(4)) and flush(30)
"""
    run(script, backend.environment(url=proxy.url))
    reports = backend.reports()
    assert len(set(descriptions(reports))) == len(reports) == 101
    # A worker may leave in the middle of a request, which another then repeats.
    assert len(proxy.requests) <= 101 + 4
    assert len({stored["session_id"] for stored in reports}) == 5


def test_an_unwritable_spool_falls_back_on_memory(backend, proxy, send, tmp_path, caplog):
    (tmp_path / "file").touch()
    assert all(send(description, spool_dir=tmp_path / "file" / "spool") for description in "ab")
    proxy.open()
    assert descriptions(backend.await_reports(2)) == ["a", "b"]
    assert sum("BACKCHANNEL_SPOOL_DIR" in warning for warning in warnings(caplog)) == 1


def test_a_write_that_fails_half_way_leaves_no_file(backend):
    script = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))
assert report("observation", "no room") and flush(30)
"""
    assert "cannot write" in run(script, backend.environment()).stderr
    assert descriptions(backend.reports()) == ["no room"]
    assert [path for path in backend.spool.rglob("*") if path.is_file()] == []


def test_reporting_needs_only_the_standard_library(backend):
    script = "from backchannel_client import Backchannel, flush, report; report('observation', 'x'); assert flush(30)"
    subprocess.run([sys.executable, "-S", "-c", script], env=backend.environment(), check=True, timeout=60)
    assert len(backend.reports()) == 1
