"""Find processes of an older version, which would go on writing by the old rules after a migration."""

import time
from typing import Any

import psycopg

from db.core.connections import APPLICATION, SCHEMA_LABEL
from db.core.notifications import CHANNEL
from db.core.schema_version import SCHEMA
from domain.common.errors import Unavailable

# Long enough for a server that has been told to stop, and for its connections in a pooler to count as unused.
_WAIT_SECONDS = 5

# Versions up to 0.2 name no schema. They are known by the default name, the name in our own URL, or their LISTEN.
# A pooler keeps connections open under their last client's name, so there only recent use counts: servers poll.
# A process that waits for an advisory lock is left out, since it may be waiting its turn to migrate.
_OLDER = f"""
    SELECT DISTINCT coalesce(host(client_addr), 'the database''s own machine') FROM pg_stat_activity
    WHERE datname = current_database() AND wait_event IS DISTINCT FROM 'advisory'
        AND coalesce(
            substring(application_name FROM '{SCHEMA_LABEL}([0-9]+)$') < '{SCHEMA}',
            application_name IN ('{APPLICATION}', split_part(current_setting('application_name'), '{SCHEMA_LABEL}', 1))
                OR query = 'LISTEN {CHANNEL}'
        )
        AND (
            pg_backend_pid() = %(direct_pid)s OR state IS DISTINCT FROM 'idle' OR query = 'LISTEN {CHANNEL}'
            OR state_change > clock_timestamp() - interval '3 seconds'
        )
    ORDER BY 1
"""


def require_no_older_process(connection: psycopg.Connection[Any]) -> None:
    deadline = time.monotonic() + _WAIT_SECONDS
    while hosts := _hosts_of_older_processes(connection):
        if time.monotonic() > deadline:
            raise Unavailable(
                f"An older Backchannel is still connected to the database, from {', '.join(hosts)}. "
                "Stop its servers and commands, then try again. Nothing was changed."
            )
        time.sleep(0.2)


def _hosts_of_older_processes(connection: psycopg.Connection[Any]) -> list[str]:
    # Postgres would otherwise show the same activity for the whole transaction.
    connection.execute("SELECT pg_stat_clear_snapshot()")
    return [host for (host,) in connection.execute(_OLDER, {"direct_pid": connection.info.backend_pid})]
