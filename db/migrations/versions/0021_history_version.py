"""The version that makes an import or a revocation invalidate an agent's cached analyses."""

from alembic import op

revision = "0021"
down_revision = "0020"

_CHANGES = """
ALTER TABLE agents ADD history_version uuid DEFAULT gen_random_uuid() NOT NULL;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_CHANGES)
