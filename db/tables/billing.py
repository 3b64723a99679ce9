"""Billing tables. Amounts are micro-USDC. Stripe and x402 rows are keyed by their external ids, not by project."""

from datetime import datetime
from uuid import UUID

from sqlalchemy import Column, Index
from sqlalchemy import text as sql
from sqlalchemy.dialects.postgresql import JSONB
from sqlmodel import Field, SQLModel

from db.tables.columns import big_integer, optional_timestamp, project_key, text, timestamp_now


class CreditAccountRow(SQLModel, table=True):
    """A transaction locks this row before it changes the project's credits or holds."""

    __tablename__ = "credit_accounts"

    project_id: int = project_key()
    balance: int = big_integer(default="0")
    last_seq: int = big_integer(default="0")


class LedgerRow(SQLModel, table=True):
    """The ledger is append-only."""

    __tablename__ = "credit_ledger"

    project_id: int = project_key()
    seq: int = big_integer(primary_key=True)
    kind: str = text()
    amount: int = big_integer()
    # The balance after this entry.
    balance: int = big_integer()
    # A charge's id in `usage_logs`, or Stripe's id of the payment.
    reference: str | None = text(nullable=True)
    created_at: datetime = timestamp_now()


class HoldRow(SQLModel, table=True):
    """Credits reserved for a running call. The table is unlogged: a charge with no hold rechecks the balance."""

    __tablename__ = "credit_holds"
    __table_args__ = ({"prefixes": ["UNLOGGED"]},)

    project_id: int = project_key()
    call_id: UUID = Field(primary_key=True)
    amount: int = big_integer()
    expires_at: datetime = timestamp_now()


class PurchaseRow(SQLModel, table=True):
    """A Stripe Checkout session that this server created to sell credits."""

    __tablename__ = "stripe_purchases"
    __table_args__ = (Index("stripe_purchases_payment", "payment_intent", unique=True),)

    session_id: str = text(primary_key=True)
    project_id: int
    amount: int = big_integer()
    # Null until it is paid and credited.
    payment_intent: str | None = text(nullable=True)
    # The amounts already deducted in the ledger.
    refunded: int = big_integer(default="0")
    disputed: int = big_integer(default="0")
    created_at: datetime = timestamp_now()


class CheckoutRow(SQLModel, table=True):
    """How far a Checkout session has got, for credits or for a subscription. No money depends on it."""

    __tablename__ = "stripe_checkouts"

    project_id: int = project_key()
    session_id: str = text(primary_key=True)
    is_subscription: bool
    url: str = text()
    state: str = text()
    changed_at: datetime = timestamp_now()


class ReversalRow(SQLModel, table=True):
    """The latest state of a refund or dispute, whose event may arrive before that of the purchase."""

    __tablename__ = "stripe_reversals"

    payment_intent: str = text(primary_key=True)
    id: str = text(primary_key=True)
    kind: str = text()
    amount: int = big_integer()
    as_of: int = big_integer()
    stage: int = big_integer()


class SubscriptionRow(SQLModel, table=True):
    __tablename__ = "stripe_subscriptions"
    __table_args__ = (Index("stripe_subscriptions_project", "project_id"),)

    id: str = text(primary_key=True)
    # The project that it pays for now, if any.
    project_id: int | None
    customer: str = text()
    as_of: int = big_integer()
    stage: int = big_integer()
    # Stripe's events name a project. This maps that name to the project which had it first, so it outlasts a rename.
    project_ids: dict[str, int] = Field(sa_column=Column(JSONB, nullable=False, server_default="{}"))


class MeterOutboxRow(SQLModel, table=True):
    """Usage to bill to a card. A row accumulates calls until the first attempt to send it."""

    __tablename__ = "meter_outbox"
    __table_args__ = (
        Index("meter_outbox_open", "project_id", "customer", unique=True, postgresql_where=sql("attempts = 0")),
        Index("meter_outbox_unsent", "project_id", "customer", "created_at", postgresql_where=sql("sent_at IS NULL")),
    )

    project_id: int = project_key()
    # The id of the first call, which is also the identifier of the meter event.
    id: UUID = Field(primary_key=True)
    customer: str = text()
    amount: int = big_integer()
    created_at: datetime = timestamp_now()
    attempts: int = big_integer(default="0")
    due_at: datetime = timestamp_now()
    # The time of the first attempt that Stripe may have accepted without confirming it.
    unsure_since: datetime | None = optional_timestamp()
    last_error: str | None = text(nullable=True)
    sent_at: datetime | None = optional_timestamp()
    # Why Stripe found the event invalid, after it had accepted it.
    rejection: str | None = text(nullable=True)


class X402PaymentRow(SQLModel, table=True):
    __tablename__ = "x402_payments"

    fingerprint: str = text(primary_key=True)
    digest: bytes
    state: str = text()
    # The call that holds the lease. After settlement, this is an id in `usage_logs`.
    call_id: UUID
    leased_until: datetime = timestamp_now()
    payer: str | None = text(nullable=True)
    amount: int = big_integer()
    transaction: str | None = text(nullable=True)
    created_at: datetime = timestamp_now()
