"""Makes .venv from a requirements file, unless it is already up to date."""

import fcntl
import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
STAMP = VENV / "installed-from"
RUNTIME = "requirements.txt"
EVERYTHING = "requirements-dev.txt"  # holds all of RUNTIME too
_SEE_ABOVE = "See pip's message above."


def fingerprint(requirements: str) -> str:
    # A virtual environment holds absolute paths, so a moved checkout needs a new one.
    recipe = (ROOT / requirements).read_bytes() + (ROOT / "pyproject.toml").read_bytes()
    return f"{hashlib.sha256(recipe).hexdigest()} {ROOT}"


def stamp() -> str:
    return STAMP.read_text() if STAMP.exists() and PYTHON.exists() else ""


def run(*command: str | Path, advice: str) -> None:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    if result.returncode != 0:
        sys.exit(f"{result.stdout}\nCould not set up {VENV}. {advice}")


def install(requirements: str) -> None:
    print(f"Installing {requirements} into {VENV}. Later runs skip this.", file=sys.stderr)
    if not (stamp().endswith(f" {ROOT}") and (VENV / "bin" / "pip").exists()):
        base = Path(sys.executable).resolve()  # this may be the Python of the environment that is being replaced
        run(base, "-m", "venv", "--clear", VENV, advice="On Debian and Ubuntu, install python3-venv.")
    pip = (PYTHON, "-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps")
    run(*pip, "--requirement", ROOT / RUNTIME, "--editable", ROOT, advice=_SEE_ABOVE)
    if requirements != RUNTIME:
        # The tests import a small part of these, and compiling all of it is slow.
        run(*pip, "--no-compile", "--requirement", ROOT / requirements, advice=_SEE_ABOVE)
    STAMP.write_text(fingerprint(requirements))


def main(requirements: str) -> None:
    fcntl.flock(os.open(__file__, os.O_RDONLY), fcntl.LOCK_EX)  # two scripts may start together
    if stamp() not in (fingerprint(requirements), fingerprint(EVERYTHING)):
        install(requirements)


if __name__ == "__main__":
    main(sys.argv[1])
