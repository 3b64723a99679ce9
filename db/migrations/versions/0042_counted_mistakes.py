"""Count the mistakes among the reports of each kind. No released format holds one."""

from alembic import op

revision = "0042"
down_revision = "0041"


def upgrade() -> None:
    op.execute("ALTER TABLE feedback_counts ADD mistakes bigint NOT NULL DEFAULT 0")
