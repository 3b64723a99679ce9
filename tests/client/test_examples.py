"""The examples and the manual's set-ups, run as they are written."""

import json
import re
import shlex
import shutil
import sys

import pytest

from tests.client import packages
from tests.client.stdio_client import StdioClient, host
from tests.support import programs
from tests.support.servers import COMMAND, ROOT, environment, eventually

EXAMPLES = ROOT / "examples"


def test_the_host_server(backend):
    with StdioClient([sys.executable, EXAMPLES / "host_server.py"], backend.environment()) as agent:
        agent.initialize()
        assert agent.call("get_stock", product="toaster")["structuredContent"] == {"result": -3}
        agent.submit("negative stock", product="toaster")
        agent.call("get_stock", product="piano")
        written, failed = backend.await_reports(2)
    assert written["context"] == {"product": "toaster"}
    assert failed["description"] == "get_stock failed: KeyError: '{product}'"


def test_subscribers_resume_after_their_own_restart_and_the_servers(start_server, new_project, tmp_path):
    (tmp_path / "node_modules").symlink_to(programs.node_modules())
    commands = [
        [sys.executable, EXAMPLES / "subscriber.py", tmp_path / "python.cursor"],
        [programs.node(), shutil.copy(EXAMPLES / "subscriber.mjs", tmp_path), tmp_path / "node.cursor"],
    ]
    server = start_server()
    project = new_project(server)
    settings = environment(url=server.url, key=project.keys["read"])

    def cursors():
        return [command[-1].exists() and command[-1].read_text() for command in commands]

    def assert_received(subscribers, description):
        assert [json.loads(subscriber.read())["description"] for subscriber in subscribers] == [description] * 2

    project.submit("before they began")
    with StdioClient(commands[0], settings, stop=True) as python, StdioClient(commands[1], settings, stop=True) as node:
        eventually(lambda: all(cursors()))
        starts = cursors()
        project.submit("live")
        assert_received([python, node], "live")
        eventually(lambda: not set(starts) & set(cursors()))
    project.submit("while they were away")
    with StdioClient(commands[0], settings, stop=True) as python, StdioClient(commands[1], settings, stop=True) as node:
        assert_received([python, node], "while they were away")
        server.kill()
        server.start()
        project.submit("after the outage")
        assert_received([python, node], "after the outage")
    for command in commands:
        with StdioClient(command, environment(url=server.url, key="wrong")) as refused:
            assert refused.finish() == 1
            assert "BACKCHANNEL_KEY was refused" in refused.stderr


def documented_configs():
    manual = (ROOT / "docs" / "client.md").read_text()
    for text in re.findall(r"```json\n(.*?)```", manual, re.DOTALL):
        [servers] = json.loads(text).values()
        yield [servers["shop"]["command"], *servers["shop"]["args"]], servers["shop"]["env"]
    words = shlex.split(re.search(r"claude mcp add shop (.*?)```", manual, re.DOTALL)[1].replace("\\\n", ""))
    options, command = words[: words.index("--")], words[words.index("--") + 1 :]
    yield command, dict(option.split("=") for option in options[1::2])


def test_the_documented_client_configs_work(backend):
    (command, variables), *others = documented_configs()
    assert others == [(command, variables)]
    assert [command[0], *command[-2:]] == ["backchannel-wrap", "node", "/path/to/server.js"]
    real = {"http://127.0.0.1:8400": backend.url, "SUBMIT_KEY": backend.submit_key}
    settings = environment(spool_dir=backend.spool) | {name: real[value] for name, value in variables.items()}
    with StdioClient([*packages.python_wrap(), *command[1:-2], *host("plain", "a")], settings) as agent:
        agent.initialize()
        agent.submit("it works")
        backend.await_reports(1)


@pytest.mark.parametrize("saved", [True, False])
def test_wrap_with_no_settings_uses_the_saved_key_or_carries_on_without(saved, backend, tmp_path):
    if saved:
        access = {"url": backend.url, "admin_key": "not this one", "submit_key": backend.submit_key}
        (tmp_path / "keys.json").write_text(json.dumps(access))
    settings = environment(spool_dir=backend.spool, data_dir=tmp_path)
    with StdioClient([*COMMAND, "wrap", *host("plain", "a")], settings) as agent:
        agent.initialize()
        assert not agent.submit("hello")["isError"]
        assert not agent.call("a")["isError"]
        if saved:
            backend.await_reports(1)
        assert agent.finish() == 0
        assert agent.stderr.count("BACKCHANNEL_KEY is not set") == (0 if saved else 1)
