"""Drop the revision of issues. Its sequence still numbers issues and their activity."""

from alembic import op

revision = "0023"
down_revision = "0022"


def upgrade() -> None:
    op.execute("ALTER TABLE issues DROP COLUMN revision")
    op.execute("ALTER SEQUENCE issue_revisions RENAME TO issue_numbers")
