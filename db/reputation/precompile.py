"""Compiles the statements that every tool call runs, since `Session.exec` would add about 70% to their CPU time."""

from sqlalchemy import URL, ClauseElement

_DIALECT = URL.create("postgresql+psycopg").get_dialect()()


def precompile(statement: ClauseElement) -> str:
    """Return SQL for `Session.run_sql`. Every value in the statement must be a named `bindparam`."""
    return str(statement.compile(dialect=_DIALECT))
