"""`backchannel mcp`, as a real process."""

import json

import pytest

from tests.mcp_api.wire import MODERN, bridge, error_text, initialize, message, stdio_server, tool_call
from tests.support.mcp import connect
from tests.support.servers import free_port, run_command

REPORT = {"category": "observation", "description": "x"}


def piped(lines, **settings):
    """Pipe `lines` through the command, and return the finished process and its replies by id."""
    finished = run_command("mcp", stdin=b"\n".join(lines).decode(), check=False, **settings)
    return finished, {reply["id"]: reply for reply in map(json.loads, finished.stdout.splitlines())}


def test_each_process_is_one_session_and_passes_on_its_clients_name(project):
    for mode in ("auto", "legacy"):
        with connect(stdio_server(project.server.url, project.keys["submit"]), mode=mode, name=f"{mode} ✓") as agent:
            assert (agent.client.protocol_version == MODERN) == (mode == "auto")
            assert set(agent.tools()) == {"submit_feedback", "get_diagnostics"}
            agent.call("submit_feedback", **REPORT)
            agent.call("submit_feedback", **REPORT)
            assert agent.refusal("list_feedback").code == "FORBIDDEN"
            assert agent.refusal("no such ✓").code == "NOT_FOUND"
    reports = project.get(sort="created_at_asc")["items"]
    assert [report["client_type"] for report in reports] == ["auto ✓", "auto ✓", "legacy ✓", "legacy ✓"]
    sessions = [report["session_id"] for report in reports]
    assert sessions[0] == sessions[1] != sessions[2] == sessions[3]


def test_every_request_sent_before_the_end_of_input_is_answered(project):
    calls = [tool_call("submit_feedback", json.dumps(REPORT), id=number) + b"\r" for number in range(2, 102)]
    unanswered = [b"", b'{"jsonrpc": "2.0", "method": "notifications/initialized"}']
    lines = [initialize(client_name="piped"), *unanswered, b"not json", *calls]
    finished, replies = piped(lines, url=project.server.url, key=project.keys["submit"])
    assert (finished.returncode, finished.stderr, len(finished.stdout.splitlines())) == (0, "", 102)
    assert set(replies) == {None, *range(1, 102)}
    assert replies[None]["error"]["code"] == -32700
    assert project.get(client_type="piped")["total"] == 100


@pytest.mark.parametrize(
    ("fault", "code", "advice"),
    [
        ("key", "UNAUTHENTICATED", "BACKCHANNEL_KEY"),
        ("port", "UNAVAILABLE", "backchannel serve"),
        ("path", "NOT_FOUND", "BACKCHANNEL_URL"),
    ],
)
def test_a_wrong_key_or_address_is_explained(project, fault, code, advice):
    settings = {"url": project.server.url, "key": project.keys["submit"]} | {
        "key": {"key": "bck_not-the-key"},
        "port": {"url": f"http://127.0.0.1:{free_port()}"},
        "path": {"url": f"{project.server.url}/mcp"},
    }[fault]
    finished, replies = piped(
        [message("ping"), tool_call("submit_feedback", json.dumps(REPORT), MODERN, id=2)], **settings
    )
    for text in (replies[1]["error"]["message"], error_text(replies[2])):
        assert text.startswith(f"{code}: ")
        assert advice in text
    assert replies[2]["result"]["resultType"] == "complete"
    assert finished.returncode == 1
    [warning] = finished.stderr.splitlines()
    assert advice in warning
    assert settings["key"] not in finished.stdout + finished.stderr


@pytest.mark.parametrize(("url", "key"), [("http://127.0.0.1:port", "bck_key"), (None, "bck_\nkéy")])
def test_an_unusable_setting_gets_one_line(url, key):
    finished, replies = piped([message("ping")], url=url, key=key)
    [error_line] = finished.stderr.splitlines()
    assert (finished.returncode, replies) == (1, {})
    assert "BACKCHANNEL_" in error_line


def test_the_saved_key_serves_with_no_settings_and_a_session_outlasts_a_restart(start_server, new_project):
    server = start_server()
    submit = tool_call("submit_feedback", json.dumps(REPORT))
    with bridge(data_dir=server.settings["data_dir"]) as ask:
        ask(initialize(client_name="patient"))
        tools = ask(message("tools/list"))["result"]["tools"]
        assert [tool["name"] for tool in tools] == ["submit_feedback", "get_diagnostics"]
        first = ask(submit)["result"]["structuredContent"]
        server.kill()
        assert error_text(ask(submit)).startswith("UNAVAILABLE: ")
        server.start()
        second = ask(submit)["result"]["structuredContent"]
    assert first["session_id"] == second["session_id"]
    assert new_project(server, "default").get(client_type="patient")["total"] == 2
