"""The client packages, built from a copy of this checkout and installed outside it. Each is cached by its sources."""

import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from tests.support import programs

ROOT = programs.TESTS.parent
HOSTS = Path(__file__).with_name("hosts")
_GENERATED = ("node_modules", "dist", "__pycache__", ".*_cache")


def copy_clients(folder):
    """Copy both clients into `folder`, as a fresh clone has them."""
    for name in ("client", "client-js"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns(*_GENERATED))
    return folder


def _contents(folder):
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return b"".join(str(path.relative_to(folder)).encode() + path.read_bytes() for path in files)


@cache
def npm_project():
    """A folder that has the tarball of `npm pack` installed, both SDKs within reach, and the JavaScript hosts."""
    sdks = programs.npm_packages("sdks", HOSTS / "package.json")
    with tempfile.TemporaryDirectory() as temporary:
        clone = copy_clients(Path(temporary))
        # The only part of the Python client that the npm package is built from is its data.
        for source in (clone / "client").rglob("*.py"):
            source.unlink()

        def install(folder):
            (folder / "node_modules").symlink_to(sdks)
            (project := folder / "project").mkdir()
            (project / "package.json").write_text("{}")
            programs.npm("pack", "--pack-destination", project, cwd=clone / "client-js")
            programs.npm("install", *project.glob("*.tgz"), cwd=project)
            for script in HOSTS.glob("*.mjs"):
                shutil.copy(script, project)

        scripts = b"".join(script.read_bytes() for script in sorted(HOSTS.glob("*.mjs")))
        return programs.cached("client-js", _contents(clone) + scripts + bytes(sdks), install) / "project"


def npm_wrap():
    """The command line of the npm package's `backchannel-wrap`."""
    return [programs.node(), str(npm_project() / "node_modules" / ".bin" / "backchannel-wrap")]


@cache
def python_environment():
    """A virtual environment that has the client's wheel installed, and no other package."""
    with tempfile.TemporaryDirectory() as temporary:
        source = copy_clients(Path(temporary)) / "client"

        def install(folder):
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
            pip = [programs.mcp1_python(), "-I", "-m", "pip", "--python", folder / "bin" / "python"]
            subprocess.run([*pip, "install", "--quiet", source], check=True)

        return programs.cached("client-python", _contents(source) + (sys.base_prefix + sys.version).encode(), install)


def with_python_client(python):
    """The command line of a Python that has an SDK, and imports the client from `python_environment`."""
    [site_packages] = python_environment().glob("lib/*/site-packages")
    return ["env", f"PYTHONPATH={site_packages}", python]


def python_wrap():
    """The command line of the Python package's `backchannel-wrap`."""
    return [str(python_environment() / "bin" / "backchannel-wrap")]
