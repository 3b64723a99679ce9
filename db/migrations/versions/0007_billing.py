"""Credits, and the records of Stripe and x402."""

from alembic import op

revision = "0007"
down_revision = "0006"

_TABLES = """
CREATE TABLE credit_accounts (
    project_id integer PRIMARY KEY,
    balance bigint NOT NULL DEFAULT 0,
    last_seq bigint NOT NULL DEFAULT 0
);

CREATE TABLE credit_ledger (
    project_id integer NOT NULL,
    seq bigint NOT NULL,
    kind text NOT NULL,
    amount bigint NOT NULL,
    balance bigint NOT NULL,
    reference text,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (project_id, seq)
);

CREATE UNLOGGED TABLE credit_holds (
    project_id integer NOT NULL,
    call_id uuid NOT NULL,
    amount bigint NOT NULL,
    expires_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (project_id, call_id)
);

CREATE TABLE stripe_purchases (
    session_id text PRIMARY KEY,
    project_id integer NOT NULL,
    amount bigint NOT NULL,
    payment_intent text,
    refunded bigint NOT NULL DEFAULT 0,
    disputed bigint NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX stripe_purchases_payment ON stripe_purchases (payment_intent);

CREATE TABLE stripe_reversals (
    payment_intent text NOT NULL,
    id text NOT NULL,
    kind text NOT NULL,
    amount bigint NOT NULL,
    as_of bigint NOT NULL,
    stage bigint NOT NULL,
    PRIMARY KEY (payment_intent, id)
);

CREATE TABLE stripe_subscriptions (
    id text PRIMARY KEY,
    project_id integer,
    customer text NOT NULL,
    as_of bigint NOT NULL,
    stage bigint NOT NULL
);
CREATE INDEX stripe_subscriptions_project ON stripe_subscriptions (project_id);

CREATE TABLE meter_outbox (
    project_id integer NOT NULL,
    id uuid NOT NULL,
    customer text NOT NULL,
    amount bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    attempts bigint NOT NULL DEFAULT 0,
    due_at timestamptz NOT NULL DEFAULT now(),
    unsure_since timestamptz,
    last_error text,
    sent_at timestamptz,
    PRIMARY KEY (project_id, id)
);
CREATE UNIQUE INDEX meter_outbox_open ON meter_outbox (project_id, customer) WHERE attempts = 0;
CREATE INDEX meter_outbox_unsent ON meter_outbox (project_id, customer, created_at) WHERE sent_at IS NULL;

CREATE TABLE x402_payments (
    fingerprint text PRIMARY KEY,
    digest bytea NOT NULL,
    state text NOT NULL,
    call_id uuid NOT NULL,
    leased_until timestamptz NOT NULL DEFAULT now(),
    payer text,
    amount bigint NOT NULL,
    transaction text,
    created_at timestamptz NOT NULL DEFAULT now()
);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_TABLES)
