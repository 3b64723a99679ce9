"""Search all that a database holds."""

import re
import subprocess

import psycopg

from db.embedded.binaries import bundled_folders, installed_folders


def tables_with(server, text):
    """The tables whose part of a `pg_dump` has the text, in any letter case, also in binary columns."""
    with psycopg.connect(server.database_url) as connection:
        oldest = connection.info.server_version // 10_000
    programs = (folder / "pg_dump" for folder in [*bundled_folders(), *installed_folders()])
    program = next(each for each in programs if int(re.search(r"\d+", _run(each, "--version"))[0]) >= oldest)
    dump = _run(program, "--data-only", "--dbname", server.database_url)
    tables = re.findall(r"^COPY public\.(\w+) .*?\n(.*?)^\\\.$", dump, re.MULTILINE | re.DOTALL)
    assert tables
    spellings = {text.lower(), *(each.encode().hex() for each in (text, text.lower()))}
    return {name for name, rows in tables if any(each in rows.lower() for each in spellings)}


def _run(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout
