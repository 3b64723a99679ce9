"""A project can be marked as deleted."""

from alembic import op

revision = "0037"
down_revision = "0036"


def upgrade() -> None:
    op.execute("ALTER TABLE projects ADD deleted_at timestamptz, ADD is_purged boolean NOT NULL DEFAULT false")
