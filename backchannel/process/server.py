"""Run the application on uvicorn, in one process or several."""

import errno
import os
import resource
import signal
import socket
from contextlib import suppress
from functools import partial
from tempfile import TemporaryDirectory

import uvicorn
from starlette.applications import Starlette
from uvicorn.supervisors import Multiprocess

from backchannel.app import create_app
from backchannel.process.gc_tuning import freeze_existing_objects, raise_gc_threshold
from backchannel.process.logs import configure_logging
from backchannel.process.signals import STOP_SIGNALS, stop_with_parent
from backchannel.settings import Settings
from domain.common import time_limits
from domain.common.errors import Unavailable
from domain.common.inputs import MAX_REQUEST_BYTES
from resolvers.runtime.metrics import SHARED_FOLDER_VARIABLE
from transport.protocol import HttpProtocol

_BACKLOG = 4096


def listen(host: str, port: int) -> socket.socket:
    """Bind the listening socket. Connections wait in its backlog until the server starts."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family, backlog=_BACKLOG)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Unavailable(f"Port {port} is already in use on {host}. Choose another with --port.") from None
        raise Unavailable(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def local_url(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(settings: Settings, database_url: str, listener: socket.socket, workers: int) -> None:
    _raise_open_file_limit()
    config = uvicorn.Config(
        partial(_worker_app, settings, database_url),
        factory=True,
        lifespan="on",
        workers=workers,
        backlog=_BACKLOG,
        log_config=None,
        access_log=False,
        server_header=False,
        forwarded_allow_ips=list(settings.trusted_proxies),
        http=HttpProtocol,
        ws="websockets-sansio",
        ws_max_size=MAX_REQUEST_BYTES,
        # Compression would double the memory of each subscriber.
        ws_per_message_deflate=False,
        timeout_keep_alive=time_limits.KEEP_ALIVE,
        timeout_graceful_shutdown=time_limits.SHUTDOWN,
        timeout_worker_healthcheck=30,
    )
    if workers > 1:
        with TemporaryDirectory(prefix="backchannel-metrics-") as folder:
            os.environ[SHARED_FOLDER_VARIABLE] = folder
            Multiprocess(config, [listener]).run()
        return
    # uvicorn raises the signal again once it has stopped, which would skip closing the private Postgres.
    server = uvicorn.Server(config)
    for number in STOP_SIGNALS:
        signal.signal(number, server.handle_exit)
    server.run([listener])
    if not server.started and not server.should_exit:
        raise Unavailable("The server could not start. The log above has the cause.")


def _worker_app(settings: Settings, database_url: str) -> Starlette:
    raise_gc_threshold()
    configure_logging()
    stop_with_parent()
    app = create_app(settings, database_url)
    freeze_existing_objects()
    return app


def _raise_open_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 65_536 if hard < 0 else min(hard, 65_536)), hard))
