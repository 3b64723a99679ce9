"""Disabled alert targets."""

from alembic import op

revision = "0020"
down_revision = "0019"

_CHANGES = """
ALTER TABLE alert_targets ADD COLUMN disabled boolean NOT NULL DEFAULT false;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_CHANGES)
