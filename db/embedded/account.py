"""Whom Postgres runs as. It refuses to be root, so root lends it an unprivileged user that already exists."""

import os
import pwd
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from domain.common.errors import Unavailable

_LENDABLE_USERS = ("backchannel", "nobody")
_OPEN_FILES = Path("/proc/self/fd")


@dataclass(frozen=True)
class Account:
    """A user other than this process's own or, with no ids, that one."""

    uid: int | None = None
    gid: int | None = None

    @classmethod
    def for_folder(cls, folder: Path) -> "Account":
        if os.geteuid() != 0:
            return cls()
        if not _OPEN_FILES.is_dir():
            raise Unavailable("Only on Linux can root run the private Postgres. Run as an ordinary user.")
        if folder.exists() and (owner := folder.stat()).st_uid != 0:
            return cls(owner.st_uid, owner.st_gid)
        for name in _LENDABLE_USERS:
            try:
                user = pwd.getpwnam(name)
            except KeyError:
                continue
            return cls(user.pw_uid, user.pw_gid)
        raise Unavailable("Postgres won't run as root, and there is no user 'nobody'. Run as an ordinary user.")

    @property
    def process_options(self) -> dict[str, Any]:
        """Arguments of `subprocess.Popen` that run a program as this user, with none of our secrets."""
        inherited = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH", "LOCPATH") if name in os.environ}
        options = {"cwd": "/", "env": {**inherited, "LC_ALL": "C", "TZ": "UTC"}}
        if self.uid is None:
            return options
        return {**options, "user": self.uid, "group": self.gid, "extra_groups": []}

    def path_to(self, folder: Path, descriptor: int) -> str:
        """The path by which a program that inherits `descriptor` reaches the folder.

        A path through the descriptor skips the folder's parents, so they can stay closed to the lent user.
        """
        return str(folder if self.uid is None else _OPEN_FILES / str(descriptor))

    def take_over(self, folder: Path) -> None:
        """Hand over a folder that is new, or that root has copied here."""
        if self.uid is None or self.gid is None or folder.stat().st_uid == self.uid:
            return
        # The folder itself goes last, so that an interrupted handover is repeated.
        for path in [*folder.rglob("*"), folder]:
            os.lchown(path, self.uid, self.gid)
