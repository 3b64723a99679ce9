"""Add each report's ticker, portfolio, client and release to its search entry."""

import logging
from typing import Any, cast
from uuid import UUID

import psycopg
from alembic import op

from domain.feedback.search.entries import label_lines

revision = "0041"
down_revision = "0040"

# Progress is logged as a warning, which every command prints.
logger = logging.getLogger("backchannel")

_REPORTS = """
    SELECT id, ticker, portfolio_name, client_type, release FROM mcp_feedback
    WHERE project_id = %s AND id > %s ORDER BY id LIMIT 2000
"""
# An entry that is near the size limit of a tsvector is left as it is.
_EXTEND = """
    UPDATE feedback_search s SET terms = given.lines || s.terms
    FROM unnest(%(ids)s::uuid[], %(lines)s::text[]) AS given (id, lines)
    WHERE s.project_id = %(project)s AND s.feedback_id = ANY(%(ids)s::uuid[]) AND s.feedback_id = given.id
        AND given.lines <> '' AND octet_length(given.lines) + octet_length(s.terms) <= 1000000
"""


def upgrade() -> None:
    connection = cast(psycopg.Connection[Any], op.get_bind().connection.driver_connection)
    for project_id, name in connection.execute("SELECT id, name FROM projects").fetchall():
        after = UUID(int=0)
        while rows := connection.execute(_REPORTS, (project_id, after), prepare=False).fetchall():
            if not after.int:
                logger.warning("Upgrading the search index of the project %s.", name)
            ids, lines = [row[0] for row in rows], [label_lines(*row[1:]) for row in rows]
            connection.execute(_EXTEND, {"project": project_id, "ids": ids, "lines": lines}, prepare=False)
            after = ids[-1]
