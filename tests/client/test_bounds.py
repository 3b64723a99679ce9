"""The limits on the spool and on automatic reports."""

import time

from backchannel_client.failures import FailureReporter
from backchannel_client.outcomes import Failure, ToolCall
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
    reporter = FailureReporter(include_arguments=False)

    def report(tool, error):
        return reporter.failed(ToolCall(tool, {}), Failure(error))

    trace = "Traceback (most recent call last):\n" + '  File "shop.py", in quote\n' * 50
    made = [report("quote", f"{trace}timeout after {number} ms") for number in range(500)]
    assert sum(report is not None for report in made) == 60
    assert report("quote", f"{trace}no such ticker")
    assert report("news", f"{trace}timeout after 3 ms")
    later = time.monotonic() + 61
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: later)
        assert report("quote", f"{trace}timeout after 9 ms")["context"]["skipped_repeats"] == 440


def test_made_up_tool_names_share_one_limit():
    reporter = FailureReporter(include_arguments=False)
    names = ["x" * length for length in range(1, 100)]
    assert sum(bool(reporter.failed(ToolCall(name, {}), Failure(f"Unknown tool: {name}"))) for name in names) == 60


def test_a_huge_failure_is_cut_rather_than_refused():
    call = ToolCall("t" * 999, {"file": "f" * 10**6})
    report = FailureReporter(include_arguments=True).failed(call, Failure("e" * 10**6, {"rows": "r" * 10**6}))
    assert len(report["tool_name"]) == 256
    assert "[cut from 1,000,000 characters]" in report["description"]
    assert max(len(report["context"]["arguments"]), len(report["observed_value"])) < 17_000
