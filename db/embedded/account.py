"""The OS user that Postgres runs as. It refuses to run as root, so root picks an existing unprivileged user."""

import os
import pwd
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from domain.common.errors import Unavailable

_UNPRIVILEGED_USERS = ("backchannel", "nobody")
_DESCRIPTORS = Path("/proc/self/fd")


@dataclass(frozen=True)
class Account:
    """An OS user. With no ids, it is the user of this process."""

    uid: int | None = None
    gid: int | None = None

    @classmethod
    def for_folder(cls, folder: Path) -> "Account":
        if os.geteuid() != 0:
            return cls()
        if not _DESCRIPTORS.is_dir():
            raise Unavailable("Only on Linux can root run the private Postgres. Run as an ordinary user.")
        if folder.exists() and (owner := folder.stat()).st_uid != 0:
            return cls(owner.st_uid, owner.st_gid)
        for name in _UNPRIVILEGED_USERS:
            with suppress(KeyError):
                user = pwd.getpwnam(name)
                return cls(user.pw_uid, user.pw_gid)
        raise Unavailable("Postgres won't run as root, and there is no user 'nobody'. Run as an ordinary user.")

    @property
    def process_options(self) -> dict[str, Any]:
        """Return the `subprocess.Popen` arguments that run a program as this user, with a minimal environment."""
        inherited = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH", "LOCPATH") if name in os.environ}
        options = {"cwd": "/", "env": {**inherited, "LC_ALL": "C", "TZ": "UTC"}}
        if self.uid is None:
            return options
        return {**options, "user": self.uid, "group": self.gid, "extra_groups": []}

    def path_to(self, folder: Path, descriptor: int) -> str:
        """Return the path by which a program that inherits `descriptor` reaches the folder.

        A path through the descriptor skips the folder's parents, so they can stay unreadable to that user.
        """
        return str(folder if self.uid is None else _DESCRIPTORS / str(descriptor))

    def chown(self, folder: Path) -> None:
        """Give this user ownership of a folder that is new, or that root has copied here."""
        if self.uid is None or self.gid is None or folder.stat().st_uid == self.uid:
            return
        # The check above reads the folder's owner, so that changes last, and an interrupted run starts again.
        for path in [*folder.rglob("*"), folder]:
            os.lchown(path, self.uid, self.gid)
