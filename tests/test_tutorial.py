"""The tutorial's files and commands, run as it gives them."""

import json
import re
import subprocess
from pathlib import Path

from tests.support.servers import environment, eventually

TUTORIAL = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text()


def test_the_tutorial_leads_from_a_crash_to_a_resolved_issue(project, tmp_path):
    for name, source in re.findall(r"Save this as `(\w+\.py)`.*?```python\n(.*?)```", TUTORIAL, re.DOTALL):
        (tmp_path / name).write_text(source)
    exports, call, list_issues, brief, fix = re.findall(r"```sh\n(.*?)```", TUTORIAL, re.DOTALL)
    own = {"http://127.0.0.1:8400": project.server.url}
    own |= {"YOUR_SUBMIT_KEY": project.keys["submit"], "YOUR_ADMIN_KEY": project.keys["admin"]}

    def run(commands):
        script = re.sub("|".join(own), lambda found: own[found[0]], exports + commands)
        variables = environment(spool_dir=tmp_path / "spool")
        done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert re.findall("worked|failed", run(call)) == ["worked", "failed", "failed"]
    eventually(lambda: project.http.get("/api/mistakes").json()["items"])
    [issue] = eventually(lambda: json.loads(run(list_issues))["items"])
    assert "ZeroDivisionError" in issue["title"]

    own["ISSUE_ID"] = issue["id"]
    shown = run(brief)
    [example] = json.loads(shown)["examples"]
    last = example["stack"][-1]
    assert (tmp_path / last["file"]).read_text().splitlines()[last["line"] - 1].endswith("/ len(ratings)")
    assert example["argument_types"] == {"product": "string"}
    assert "toaster" not in shown

    *calls, resolved = run(fix).splitlines()
    assert [line.split()[-1] for line in calls] == ["worked", "failed", "worked"]
    assert (json.loads(resolved)["status"], json.loads(resolved)["resolved_in_release"]) == ("resolved", "1.0.1")
