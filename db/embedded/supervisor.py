"""A detached process that runs Postgres until the data folder's last user has gone.

It is run as a script, with the standard library alone, so that it starts in milliseconds.
"""

import fcntl
import json
import os
import signal
import subprocess
import sys
import threading
from typing import Any


def keep(command: list[str], options: dict[str, Any], server_lock: int, users_lock: str) -> None:
    postgres = subprocess.Popen(command, **options)
    os.ftruncate(server_lock, 0)
    os.pwrite(server_lock, str(postgres.pid).encode(), 0)
    # If this process is killed, the pipe closes and the shell stops Postgres in its place.
    watcher = subprocess.Popen(
        ["/bin/sh", "-c", 'trap "" TERM; read -r _; kill -INT "$0"', str(postgres.pid)], stdin=subprocess.PIPE
    )
    threading.Thread(target=_stop_when_unused, args=(postgres, users_lock), daemon=True).start()
    postgres.wait()
    watcher.kill()
    watcher.wait()


def _stop_when_unused(postgres: subprocess.Popen[bytes], users_lock: str) -> None:
    try:
        # Held until this process ends, which keeps newcomers away from a Postgres that is stopping.
        fcntl.flock(os.open(users_lock, os.O_RDWR), fcntl.LOCK_EX)
    finally:
        postgres.send_signal(signal.SIGINT)


if __name__ == "__main__":
    orders = json.load(sys.stdin)
    # A service manager signals every process at once, and a stopping server still has reports to commit.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    if os.fork() == 0:
        keep(**orders)
