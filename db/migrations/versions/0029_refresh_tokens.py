"""Give each refresh token a row, so that a grant can have several. The row that they shared becomes their series."""

from alembic import op

revision = "0029"
down_revision = "0028"


def upgrade() -> None:
    op.execute("ALTER TABLE oauth_tokens ADD COLUMN used boolean NOT NULL DEFAULT false")
    op.execute("UPDATE oauth_tokens SET used = true WHERE unused_digest IS NULL")
    op.execute("UPDATE oauth_tokens SET kind = 'series' WHERE kind = 'refresh'")
    op.execute("""
        INSERT INTO oauth_tokens (project_id, key_id, digest, kind, scopes, expires_at)
        SELECT project_id, key_id, unused_digest, 'refresh', scopes, expires_at FROM oauth_tokens
        WHERE kind = 'series' AND NOT used
    """)
    op.execute("ALTER TABLE oauth_tokens DROP COLUMN unused_digest")
