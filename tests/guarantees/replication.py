"""A primary and its streaming standby, on loopback."""

import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from db.embedded.account import Account
from db.embedded.binaries import find_binaries
from tests.support.servers import eventually, free_port


class Node:
    def __init__(self, folder):
        self.data, self.port = folder, free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self._account = Account.for_folder(folder.parent)

    def run(self, program, *arguments):
        command = [find_binaries(self._account) / program, *map(str, arguments)]
        finished = subprocess.run(command, capture_output=True, text=True, timeout=90, **self._account.process_options)
        assert finished.returncode == 0, finished.stderr

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync=off"
        self.run("pg_ctl", "start", "-D", self.data, "-l", self.data / "log", "-o", options)

    def sql(self, query):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(query)
            return cursor.fetchall() if cursor.description else None

    def configure(self, name, value):
        self.sql(f"ALTER SYSTEM SET {name} = '{value}'")
        self.sql("SELECT pg_reload_conf()")

    def kill(self):
        """`kill -9`, of every process."""
        with suppress(FileNotFoundError, psutil.NoSuchProcess):
            postmaster = psutil.Process(int((self.data / "postmaster.pid").read_text().split()[0]))
            postmaster.suspend()
            for process in [*postmaster.children(), postmaster]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            (self.data / "postmaster.pid").unlink()


class Pair:
    def __init__(self, folder):
        self.primary, self.standby = Node(folder / "primary"), Node(folder / "standby")
        # The standby comes first, where a client that takes any host would stay.
        self.url = f"postgresql://postgres@127.0.0.1:{self.standby.port},127.0.0.1:{self.primary.port}/postgres"

    def start(self):
        self.primary.run("initdb", "-D", self.primary.data, "-U", "postgres", "-E", "UTF8", "--no-sync")
        self.primary.start()
        self.standby.run("pg_basebackup", "-d", self.primary.url, "-D", self.standby.data, "-R", "-N", "-c", "fast")
        self.standby.start()

    def make_synchronous(self):
        self.primary.configure("synchronous_standby_names", "*")
        eventually(lambda: self.primary.sql("SELECT sync_state FROM pg_stat_replication") == [("sync",)])

    def stop_replication(self):
        """Let the standby receive all that has been committed so far, and nothing later."""
        [(now,)] = self.primary.sql("SELECT pg_current_wal_lsn()")
        eventually(lambda: self.standby.sql(f"SELECT pg_last_wal_replay_lsn() >= '{now}'") == [(True,)])
        self.standby.configure("primary_conninfo", "")
        eventually(lambda: not self.standby.sql("SELECT pid FROM pg_stat_wal_receiver"))

    def fail_over(self):
        self.primary.kill()
        assert self.standby.sql("SELECT pg_promote()") == [(True,)]


@contextmanager
def replicated_postgres():
    with tempfile.TemporaryDirectory() as folder:
        Account.for_folder(Path(folder)).chown(Path(folder))
        pair = Pair(Path(folder))
        try:
            pair.start()
            yield pair
        finally:
            pair.primary.kill()
            pair.standby.kill()
