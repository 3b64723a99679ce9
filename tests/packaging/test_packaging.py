"""Install the project as users do, with the checkout off the import path."""

import json
import subprocess
import sys
import zipfile
from contextlib import contextmanager

import httpx2
import pytest

from tests.support.mcp import connect
from tests.support.servers import ROOT, environment, eventually, free_port

pytestmark = [pytest.mark.slow, pytest.mark.packaging, pytest.mark.timeout(600)]

NOT_SHIPPED = {"client-js", "benchmarks", "client", "docs", "examples", "scripts", "tests"}


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, env=isolated(cwd), check=True, stdout=subprocess.PIPE, text=True).stdout


def isolated(folder):
    return {name: value for name, value in environment(data_dir=folder / "data").items() if name != "PYTHONPATH"}


def new_environment(folder):
    """Create a virtual environment. Return its `backchannel` command and a pip command that installs into it."""
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=folder)
    programs = folder / "venv" / "bin"
    return programs / "backchannel", [sys.executable, "-m", "pip", "--quiet", "--python", programs / "python"]


@contextmanager
def serving(command, folder):
    port = free_port()
    with subprocess.Popen([*command, "--port", str(port)], cwd=folder, env=isolated(folder)) as server:
        try:
            keys = folder / "data" / "keys.json"
            eventually(lambda: keys.exists() or server.poll() is not None, timeout=300)
            yield json.loads(keys.read_text())
        finally:
            server.terminate()
    assert server.returncode == 0


def check_accepts_a_report(command, folder):
    with serving(command, folder) as access:
        admin = {"Authorization": f"Bearer {access['admin_key']}"}
        with httpx2.Client(base_url=access["url"], headers=admin, timeout=60, follow_redirects=True) as http:
            with connect(f"{access['url']}/mcp", access["submit_key"]) as agent:
                agent.call("submit_feedback", category="tool_error", description="sent to a new install")
            assert [item["description"] for item in http.get("/api/feedback").json()["items"]] == [
                "sent to a new install"
            ]
            listed = http.post("/graphql", json={"query": "{ feedbackList { totalCount } }"}).json()
            assert listed == {"data": {"feedbackList": {"totalCount": 1}}}


def test_a_built_wheel_holds_every_source_file_and_serves(tmp_path):
    backchannel, pip = new_environment(tmp_path)
    run(*pip, "wheel", "--no-deps", ROOT, cwd=tmp_path)
    [wheel] = tmp_path.glob("*.whl")
    tracked = run("git", "ls-files", cwd=ROOT).splitlines()
    sources = {name for name in tracked if "/" in name and name[0] != "." and name.split("/")[0] not in NOT_SHIPPED}
    with zipfile.ZipFile(wheel) as archive:
        assert sources - set(archive.namelist()) == set()
    run(*pip, "install", "--no-compile", wheel, cwd=tmp_path)
    check_accepts_a_report([backchannel, "serve"], tmp_path)


def test_an_install_from_git_serves(tmp_path):
    backchannel, pip = new_environment(tmp_path)
    run(*pip, "install", "--no-compile", f"git+{ROOT.as_uri()}", cwd=tmp_path)
    check_accepts_a_report([backchannel, "serve"], tmp_path)


def test_the_serve_script_works_in_a_fresh_clone(tmp_path):
    run("git", "clone", "--quiet", ROOT, "a clone", cwd=tmp_path)
    check_accepts_a_report([tmp_path / "a clone" / "scripts" / "serve"], tmp_path)
