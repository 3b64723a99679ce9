"""Outside programs for tests. One that is missing skips the test, but fails it when CI=true.

Packages are installed on first use into the user's cache folder, which all checkouts share.
`python -m tests.support.programs` installs them ahead of time, and needs no package itself.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "backchannel-tests")
NODE_VERSION = 22


def missing(what):
    if __name__ == "__main__":
        sys.exit(f"The tests need {what}")
    import pytest

    if os.environ.get("CI") == "true":
        pytest.fail(f"CI must have {what}", pytrace=False)
    pytest.skip(f"needs {what}")


def program(*names):
    """The path of the first of these programs that is installed."""
    folders = os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])
    for name in names:
        if found := shutil.which(name, path=folders):
            return found
    return missing(names[0])


def chromium():
    # The headless shell starts no browser interface for each context, which takes far less CPU time.
    return program("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


def pgbouncer():
    return program("pgbouncer")


@cache
def node():
    for folder in os.get_exec_path():
        if found := shutil.which("node", path=folder):
            version = subprocess.run([found, "--version"], capture_output=True, text=True).stdout
            if version.startswith("v") and int(version[1:].partition(".")[0]) >= NODE_VERSION:
                return found
    return missing(f"Node {NODE_VERSION}")


def npm(*arguments, cwd):
    """Run npm on the tests' Node, with no lock file."""
    environment = {**os.environ, "PATH": os.pathsep.join([str(Path(node()).parent), *os.get_exec_path()])}
    _run_installer(["npm", *arguments, "--no-package-lock", "--no-audit", "--no-fund"], cwd=cwd, env=environment)


def npm_packages(name, manifest):
    """The node_modules folder of a package.json."""

    def install(folder):
        shutil.copy(manifest, folder)
        npm("install", cwd=folder)

    return cached(name, manifest.read_bytes(), install) / "node_modules"


@cache
def node_modules():
    """The packages of tests/node/package.json, linked so that any script under tests/ can import them."""
    modules = npm_packages("node", TESTS / "node" / "package.json")
    link = TESTS / "node_modules"
    if link.resolve() != modules.resolve():
        draft = link.with_name(f"node_modules.{os.getpid()}")
        draft.symlink_to(modules)
        draft.replace(link)
    return modules


def relay_modules():
    return npm_packages("relay", TESTS / "graphql_api" / "relay" / "package.json")


def sentry_modules():
    return npm_packages("sentry", TESTS / "calls" / "sentry" / "package.json")


def example_modules():
    return npm_packages("dashboard", TESTS.parent / "examples" / "dashboard" / "package.json")


def node_command(script, *arguments):
    """The command line of a script under tests/."""
    node_modules()
    return [node(), str(script), *map(str, arguments)]


def npm_command(name, *arguments):
    """The command line of an npm package's program, such as `conformance` or `mcp-server-everything`."""
    return node_command(node_modules() / ".bin" / name, *arguments)


def anvil():
    """The binary itself, because npm's wrapper would leave it running when killed."""
    return str(next(node_modules().glob("@foundry-rs/anvil-*/bin/anvil"), None) or missing("anvil for this platform"))


def mcp1_python():
    """A Python that has mcp 1.x."""
    return str(_python_tools("mcp1") / "python")


def fastmcp_python():
    """A Python that has the fastmcp package."""
    return str(_python_tools("fastmcp") / "python")


def oidc_provider():
    return str(_python_tools("oidc") / "oidc-provider-mock")


def run_schemathesis(*arguments, cwd, timeout=150):
    """Run `schemathesis run ARGUMENTS`. It leaves files in `cwd`."""
    command = [_python_tools("schemathesis") / "schemathesis", "run", *map(str, arguments)]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=timeout)


def _python_tools(name):
    requirements = TESTS / "tools" / f"{name}.txt"

    def install(folder):
        _run_installer([sys.executable, "-m", "venv", folder])
        _run_installer([folder / "bin" / "python", "-I", "-m", "pip", "install", "--no-deps", "-r", requirements])

    return cached(name, requirements.read_bytes() + (sys.base_prefix + sys.version).encode(), install) / "bin"


def cached(name, recipe, install):
    """The folder that `install(folder)` filled. It runs once for each recipe."""
    folder = CACHE / f"{name}-{hashlib.sha256(recipe).hexdigest()[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            install(folder)
            (folder / ".complete").touch()
    return folder


def _run_installer(command, **options):
    try:
        subprocess.run(command, capture_output=True, text=True, check=True, **options)
    except FileNotFoundError:
        missing(command[0])
    except subprocess.CalledProcessError as error:
        missing(f"packages that could not be installed: {error.stderr[-1000:]}")


if __name__ == "__main__":
    node_modules()
    relay_modules()
    sentry_modules()
    example_modules()
    for pins in sorted((TESTS / "tools").glob("*.txt")):
        _python_tools(pins.stem)
