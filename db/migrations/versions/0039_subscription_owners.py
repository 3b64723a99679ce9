"""Tie each Stripe subscription to a project's id, since a project's name can now change."""

from alembic import op

revision = "0039"
down_revision = "0038"

_ENDED_STAGE = 3


def upgrade() -> None:
    op.execute("ALTER TABLE stripe_subscriptions ADD project_ids jsonb NOT NULL DEFAULT '{}'")
    # Nothing stored says whose a lapsed subscription is, so it gets every name that its next event could have.
    op.execute(f"""
        UPDATE stripe_subscriptions s SET project_ids = (
            SELECT coalesce(jsonb_object_agg(name, id), '{{}}') FROM projects p
            WHERE p.id = coalesce(s.project_id, p.id)
        ) WHERE stage < {_ENDED_STAGE}
    """)
