"""Checks of the environment, the installation and the data folder."""

import os
import shutil
from collections.abc import Iterator
from difflib import get_close_matches
from importlib.util import find_spec

from backchannel.doctor.findings import Finding, fail, ok, warn
from backchannel.saved_access import SavedAccess
from backchannel.settings import PREFIX, Settings

_LOW_DISK_BYTES = 3 * 10**9  # the write-ahead log alone may take 2 GB
_READ_ELSEWHERE = ("RPC_URL", "SPOOL_DIR")  # by `reputation sync`, and by the client


def check_variable_names() -> Iterator[Finding]:
    known = [*map(str.upper, Settings.model_fields), *_READ_ELSEWHERE]
    for variable in sorted(os.environ):
        name = variable.removeprefix(PREFIX)
        if variable.startswith(PREFIX) and name not in known:
            matches = get_close_matches(name, known, n=1)
            advice = f"Did you mean {PREFIX}{matches[0]}?" if matches else "Unset it."
            yield warn(f"{variable} is not a setting, so it has no effect.", advice)


def check_extras(settings: Settings) -> Iterator[Finding]:
    packages = {"llm": settings.llm_provider, "chain": "web3" if os.environ.get(f"{PREFIX}RPC_URL") else None}
    for extra, package in packages.items():
        if package and find_spec(package) is None:
            yield fail(f"The settings need the package {package}.", f"Install Backchannel with its {extra} extra.")


def check_data_folder(settings: Settings) -> Iterator[Finding]:
    folder = settings.data_dir.absolute()
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        # With an external Postgres, the folder holds only a copy of the first start's keys.
        finding = fail if settings.database_url is None else warn
        yield finding(
            f"The data folder {folder} cannot be written.", "Set BACKCHANNEL_DATA_DIR to a folder of your own."
        )
        return
    free = shutil.disk_usage(nearest).free
    fact = f"The data folder {folder} has {free / 10**9:.1f} GB free."
    if free < _LOW_DISK_BYTES and settings.database_url is None:
        yield warn(fact, "Postgres stops when the disk is full. Free some space, or set BACKCHANNEL_RETENTION_DAYS.")
    else:
        yield ok(fact)
    keys = SavedAccess.path(folder)
    if keys.exists() and keys.stat().st_mode & 0o077:
        yield warn(f"Other users may read {keys}.", "Give it mode 600.")
