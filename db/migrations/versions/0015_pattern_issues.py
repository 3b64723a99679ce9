"""An index that finds an issue's patterns."""

from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.execute("CREATE INDEX patterns_issue ON patterns (project_id, issue_id, id) WHERE issue_id IS NOT NULL")
