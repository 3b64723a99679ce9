"""The record of revocations and removals, which outlives a restore."""

from alembic import op

revision = "0026"
down_revision = "0025"


def upgrade() -> None:
    op.execute("CREATE TABLE removals (kind text NOT NULL, id text NOT NULL, PRIMARY KEY (kind, id))")
    # A configured key may have been revoked only because the setting changed, and then it may be configured again.
    op.execute(
        "INSERT INTO removals SELECT 'key', encode(digest, 'hex') FROM api_keys "
        "WHERE revoked_at IS NOT NULL AND source IS DISTINCT FROM 'setting'"
    )
