"""Record what a bulk change set, and whether it has been undone."""

from alembic import op

revision = "0040"
down_revision = "0039"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE changes ADD COLUMN status text, ADD COLUMN other_fields text[] NOT NULL DEFAULT '{}',
            ADD COLUMN undone boolean NOT NULL DEFAULT false
    """)
