import json
import subprocess
from select import select

from tests.support.servers import COMMAND, environment, eventually, run_command


def test_tail_follows_with_the_saved_key_through_a_restart(start_server, new_project):
    server = start_server()
    project = new_project(server, "default")

    def tail(*arguments):
        command, pipe = [*COMMAND, "tail", *arguments], subprocess.PIPE
        return subprocess.Popen(
            command, env=environment(data_dir=server.settings["data_dir"]), stdout=pipe, stderr=pipe, text=True
        )

    with tail("--min-severity", "high") as lines, tail("--json", "--tool", "quote") as objects:
        try:
            assert lines.stderr.readline() == objects.stderr.readline() == f"Following {server.url}\n"
            project.submit("too slight", severity="low")
            project.submit("first\n\x1b[31mline", severity="high", tool_name="quote", observed_value=2**70)
            server.kill()
            server.start()
            project.submit("second", severity="high")

            assert lines.stdout.readline().split()[1:] == ["high", "observation", "[quote]", "first", "\ufffd[31mline"]
            assert lines.stdout.readline().split()[1:] == ["high", "observation", "second"]
            assert json.loads(objects.stdout.readline())["observed_value"] == 2**70

            server.sql("UPDATE event_heads SET epoch = epoch + 1")
            eventually(lambda: "may have been missed" in lines.stderr.readline())
            eventually(lambda: project.submit("third", severity="high") and select([lines.stdout], [], [], 1)[0])
            assert lines.stdout.readline().split()[-1] == "third"
        finally:
            lines.kill()
            objects.kill()


def test_tail_says_why_it_cannot_start(project, tmp_path):
    def error_message(**settings):
        return run_command("tail", check=False, data_dir=tmp_path, **settings).stderr

    assert "Set BACKCHANNEL_URL and BACKCHANNEL_KEY" in error_message()
    assert "refused the key" in error_message(url=project.server.url, key="wrong")
    assert "read scope" in error_message(url=project.server.url, key=project.keys["submit"])
