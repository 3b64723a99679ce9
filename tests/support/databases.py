"""Make and drop databases, on one Postgres or on every node of a Citus cluster."""

from unittest.mock import patch
from uuid import uuid4

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from db.migrations import migrate
from db.sharding import tables
from db.sharding.distribute import distribute
from db.sharding.tables import has_citus

_NODES = "SELECT nodename, nodeport FROM pg_dist_node WHERE noderole = 'primary' ORDER BY groupid"
_DISCONNECT = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s"


def _run(url, statement, parameters=None):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(statement, parameters)


class Databases:
    """If the database at `url` is that of a Citus coordinator, each new one gets the same nodes."""

    def __init__(self, url):
        self._url = url
        self.names = []
        with psycopg.connect(url) as connection:
            # The coordinator is first.
            self.nodes = connection.execute(_NODES).fetchall() if has_citus(connection) else []

    def _on_each_node(self, **options):
        workers = [{"host": host, "port": port} for host, port in self.nodes[1:]]
        return [make_conninfo(self._url, **node, **options) for node in [{}, *workers]]

    def create(self, original=None):
        template = conninfo_to_dict(original)["dbname"] if original else "template1"
        self.names.append(name := f"test_{uuid4().hex}")
        for node in self._on_each_node():
            if original and self.nodes:
                # Citus keeps a background connection to each database that has been used.
                _run(node, f"ALTER DATABASE {template} ALLOW_CONNECTIONS false")
                _run(node, _DISCONNECT, [template])
            _run(node, f"CREATE DATABASE {name} TEMPLATE {template}")
            if self.nodes:
                # Tests make statements fail with triggers.
                _run(node, f"ALTER DATABASE {name} SET citus.enable_unsafe_triggers = on")
        url = make_conninfo(self._url, dbname=name)
        if self.nodes and not original:
            for node in self._on_each_node(dbname=name):
                _run(node, "CREATE EXTENSION citus")
            _run(url, "SELECT citus_set_coordinator_host(%s, %s)", self.nodes[0])
            # Adding a node rewrites its roles, which all databases share, so the test processes take turns.
            with psycopg.connect(self._url, autocommit=True) as turn:
                turn.execute("SELECT pg_advisory_lock(hashtext('citus_add_node'))")
                for worker in self.nodes[1:]:
                    _run(url, "SELECT citus_add_node(%s, %s)", worker)
        return url

    def shard(self, url):
        """Without Citus, this only migrates."""
        (distribute if self.nodes else migrate)(url)
        return url

    def shard_unmigrated(self, url):
        """On Citus, shard the tables that an older format has, so that the later migrations meet shards."""
        if self.nodes:
            with psycopg.connect(url) as connection:
                existing = {name for (name,) in connection.execute("SELECT tablename FROM pg_tables")}
                names = [name for name in tables.tables_to_shard() if name in existing]
                connection.execute(tables.ONE_CONNECTION_PER_NODE)
                with patch.object(tables, "tables_to_shard", lambda: names):
                    tables.shard_tables(connection, 2)

    def drop(self, name):
        self.names.remove(name)
        for node in self._on_each_node():
            _run(node, f"DROP DATABASE {name} WITH (FORCE)")
