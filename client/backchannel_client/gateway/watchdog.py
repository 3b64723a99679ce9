"""A small process that stops the wrapped server if the gateway is killed, since SIGKILL cannot be forwarded.

It reads a pipe that only the gateway holds, and so sees the end of its input when the gateway dies.
"""

import os
import signal
import sys
import time


def main(server: int, grace_seconds: float) -> None:
    sys.stdin.buffer.read()
    os.kill(server, signal.SIGTERM)
    if sys.platform != "win32":
        deadline = time.monotonic() + grace_seconds
        while time.monotonic() < deadline:
            time.sleep(0.05)
            # This raises once the server has gone, and so spares a later process that is given its id.
            os.kill(server, 0)
        os.kill(server, signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]))
