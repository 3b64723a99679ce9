"""Disabled alert targets, rejected meter events and the progress of checkouts."""

from alembic import op

revision = "0020"
down_revision = "0019"

_CHANGES = """
ALTER TABLE alert_targets ADD COLUMN disabled boolean NOT NULL DEFAULT false;

ALTER TABLE meter_outbox ADD COLUMN rejection text;

CREATE TABLE stripe_checkouts (
    project_id integer NOT NULL,
    session_id text NOT NULL,
    is_subscription boolean NOT NULL,
    url text NOT NULL,
    state text NOT NULL,
    changed_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (project_id, session_id)
);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_CHANGES)
