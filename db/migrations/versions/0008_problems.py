"""The fields in which a report names its problem. Nullable columns are added without rewriting the table."""

from alembic import op

revision = "0008"
down_revision = "0007"

_COLUMNS = """
ALTER TABLE mcp_feedback
    ADD COLUMN problem_summary text,
    ADD COLUMN problem_subject text,
    ADD COLUMN problem_symptom text,
    ADD COLUMN problem_key text;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_COLUMNS)
