"""The limits on the spool and on automatic reports."""

import time

from backchannel_client import failures, spool
from backchannel_client.failures import FailureReporter
from backchannel_client.spool import Spool


def test_automatic_reports_leave_room_for_agents(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(spool, "MAX_REPORTS", 10)
    ours = Spool(tmp_path / "server" / "key", "program")
    assert sum(ours.add(b"{}", automatic=True) for _ in range(20)) == 8
    assert sum(ours.add(b"{}") for _ in range(20)) == 2
    assert caplog.text.count("is full") == 1
    assert not Spool(ours.folder, "another program").add(b"{}")
    ours.remove(ours.names()[0])
    assert ours.add(b"{}")


def test_the_spool_is_bounded_in_bytes_on_disk_and_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "MAX_BYTES", 10_000)
    (tmp_path / "file").touch()
    on_disk, in_memory = (Spool(tmp_path / parent / "key", "program") for parent in ("folder", "file"))
    assert sum(on_disk.add(b"x" * 500) for _ in range(30)) == 20
    assert sum(in_memory.add(b"x" * 500) for _ in range(30)) == 2


def test_repeats_of_a_failure_are_counted_and_hide_no_other(monkeypatch):
    log = FailureReporter(include_arguments=False)
    made = [log.report("quote", f"timeout after {number} ms", {}) for number in range(500)]
    assert sum(report is not None for report in made) == failures.MAX_REPEATS_PER_MINUTE
    assert log.report("quote", "no such ticker", {})
    assert log.report("news", "timeout after 3 ms", {})
    later = time.monotonic() + 61
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: later)
        assert log.report("quote", "timeout after 9 ms", {})["context"]["skipped_repeats"] == 440


def test_a_huge_failure_is_cut_rather_than_refused():
    report = FailureReporter(include_arguments=True).report("t" * 999, "e" * 10**6, {"file": "f" * 10**6})
    assert len(report["tool_name"]) == 256
    assert report["description"].endswith("[cut from 1,000,000 characters]")
    assert len(report["context"]["arguments"]) < 17_000
