"""A detached process that runs Postgres until its last client process has exited.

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


def supervise(command: list[str], options: dict[str, Any], server_lock: int, users_lock: str) -> None:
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
        # The lock is held until this process exits, so new clients wait until Postgres has stopped.
        fcntl.flock(os.open(users_lock, os.O_RDWR), fcntl.LOCK_EX)
    finally:
        postgres.send_signal(signal.SIGINT)


if __name__ == "__main__":
    arguments = json.load(sys.stdin)
    # Ignore signals: a service manager sends them to every process, while a stopping server still has to commit.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    if os.fork() == 0:
        supervise(**arguments)
