import sqlite3


class Occurrences:
    """A counter of keys that lives in a temporary SQLite database, so that memory use stays constant."""

    def __init__(self) -> None:
        self._counts = sqlite3.connect("")
        self._counts.execute("CREATE TABLE seen (key BLOB PRIMARY KEY, times INTEGER) WITHOUT ROWID")

    def count(self, key: bytes) -> int:
        self._counts.execute("INSERT OR IGNORE INTO seen VALUES (?, 0)", [key])
        self._counts.execute("UPDATE seen SET times = times + 1 WHERE key = ?", [key])
        return int(self._counts.execute("SELECT times FROM seen WHERE key = ?", [key]).fetchone()[0])

    def close(self) -> None:
        self._counts.close()
