"""The limits on the spool and on automatic reports."""

import time

from backchannel_client.failures import bounded, describe
from backchannel_client.outcomes import Failure, ToolCall
from backchannel_client.repeats import RepeatCap, fingerprint
from backchannel_client.spool import Spool


def test_automatic_reports_leave_room_for_agents(tmp_path, caplog):
    bounds = {"files": 10, "bytes": 10_000}
    ours = Spool(tmp_path / "server" / "key", "program", bounds)
    assert sum(ours.add(b"{}", automatic=True) for _ in range(20)) == 8
    assert sum(ours.add(b"{}") for _ in range(20)) == 2
    assert caplog.text.count("is full") == 1
    assert not Spool(ours.folder, "another program", bounds).add(b"{}")
    ours.remove(ours.names()[0])
    assert ours.add(b"{}")


def test_the_spool_is_bounded_in_bytes_on_disk_and_in_memory(tmp_path):
    bounds = {"files": 1000, "bytes": 10_000}
    (tmp_path / "file").touch()
    on_disk, in_memory = (Spool(tmp_path / parent / "key", "program", bounds) for parent in ("folder", "file"))
    assert sum(on_disk.add(b"x" * 500) for _ in range(30)) == 20
    assert sum(in_memory.add(b"x" * 500) for _ in range(30)) == 2


def test_repeats_of_a_failure_are_counted_and_hide_no_other(monkeypatch):
    cap = RepeatCap()

    def admit(tool, error):
        return cap.admit(fingerprint(describe(ToolCall(tool, {}), Failure(error))), error)

    assert sum(admit("quote", f"HTTP 404 after {number} ms") is not None for number in range(500)) == 60
    assert sum(admit("news", f"HTTP 404 after {number} ms") is not None for number in range(70)) == 60
    assert admit("quote", "HTTP 500 after 3 ms") == admit("quote", "no such ticker") == 0
    assert cap.overdue() == []
    later = time.monotonic() + 61
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: later)
        assert admit("quote", "HTTP 404 after 9 ms") == 440
        assert (cap.overdue(), cap.overdue()) == ([("HTTP 404 after 69 ms", 9)], [])


def test_made_up_tool_names_share_one_limit():
    reports = [describe(ToolCall(name, {}), Failure(f"Unknown tool: {name}")) for name in ("get_weather", "find")]
    assert len(set(map(fingerprint, reports))) == 1


def test_a_huge_failure_is_cut_rather_than_refused():
    call = ToolCall("t" * 999, {"file": "f" * 10**6})
    report = describe(call, Failure("e" * 10**6, {"rows": "r" * 10**6}))
    assert len(report["tool_name"]) == 256
    assert "[cut from 1,000,000 characters]" in report["description"]
    assert max(len(bounded(call.arguments)), len(report["observed_value"])) < 17_000
