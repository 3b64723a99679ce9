"""The items that background jobs have set aside."""

from alembic import op

revision = "0013"
down_revision = "0012"

_TABLE = """
CREATE TABLE set_aside_items (
    project_id integer NOT NULL,
    job text NOT NULL,
    item_id text NOT NULL,
    cause text NOT NULL,
    attempts bigint NOT NULL DEFAULT 1,
    failed_at timestamptz NOT NULL DEFAULT now(),
    retry_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (project_id, job, item_id)
)
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_TABLE)
