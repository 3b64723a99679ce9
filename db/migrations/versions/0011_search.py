"""Move what is searched to a table of its own, so that changing a report rewrites no GIN entry. Add report sizes."""

import logging
import time
from typing import Any, cast

import psycopg
from alembic import op

from domain.common.jsontext import loads
from domain.feedback.search.entries import search_entry

revision = "0011"
down_revision = "0010"

# Progress is logged as a warning, which every command prints.
logger = logging.getLogger("backchannel")

_ROWS_PER_FETCH = 500
_SECONDS_BETWEEN_LINES = 5

_TABLES = """
ALTER TABLE mcp_feedback DROP COLUMN words;
DROP INDEX mcp_feedback_context;
ALTER TABLE mcp_feedback ADD COLUMN content_bytes integer NOT NULL GENERATED ALWAYS AS (
    octet_length(description) + octet_length(context::text)
    + coalesce(octet_length(observed_value::text), 0) + coalesce(octet_length(expected_value::text), 0)
) STORED;

CREATE TABLE feedback_search (
    project_id integer NOT NULL,
    feedback_id uuid NOT NULL,
    terms text NOT NULL,
    lexemes tsvector NOT NULL GENERATED ALWAYS AS (
        array_to_tsvector(array_remove(string_to_array(terms, ' '), ''))
    ) STORED
);
"""
_INDEXES = """
ALTER TABLE feedback_search ADD PRIMARY KEY (project_id, feedback_id);
CREATE INDEX feedback_search_lexemes ON feedback_search USING gin (lexemes) WITH (gin_pending_list_limit = 1024);
"""
_REPORTS = """
SELECT project_id, id::text, description, problem_summary, nullif(context, '{}')::text, tool_name FROM mcp_feedback
"""


def upgrade() -> None:
    connection = cast(psycopg.Connection[Any], op.get_bind().connection.driver_connection)
    connection.execute("SET LOCAL statement_timeout = 0")
    [(total,)] = connection.execute("SELECT count(*) FROM mcp_feedback")

    def show(step: str) -> None:
        if total:
            logger.warning("Upgrading %s reports, %s.", f"{total:,}", step)

    show("step 1 of 3: rewriting their table")
    connection.execute(_TABLES)
    done, shown_at = 0, -float("inf")
    with connection.cursor("reports") as reports:
        reports.execute(_REPORTS)
        while rows := reports.fetchmany(_ROWS_PER_FETCH):
            if time.monotonic() - shown_at >= _SECONDS_BETWEEN_LINES:
                show(f"step 2 of 3: reading their words, {done / total:.0%} done")
                shown_at = time.monotonic()
            with connection.cursor().copy("COPY feedback_search (project_id, feedback_id, terms) FROM STDIN") as copy:
                for project_id, id, description, summary, context, tool_name in rows:
                    entry = search_entry(description, summary, context and loads(context), tool_name)
                    copy.write_row((project_id, id, entry))
            done += len(rows)
    show("step 3 of 3: building the search index")
    connection.execute(_INDEXES)
    # Statistics of empty tables would mislead the planner once they fill.
    if total:
        connection.execute("ANALYZE mcp_feedback, feedback_search")
