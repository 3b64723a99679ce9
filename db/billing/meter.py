"""The outbox of usage for Stripe's meter."""

from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from db.core.session import Session

# Stripe knows a repeated identifier for 24 hours. After that, sending again could bill twice.
TOO_OLD_TO_REPEAT = "coalesce(unsure_since < now() - interval '23 hours', false)"

_OF_BATCH = "project_id = %(project)s AND id = %(id)s"


@dataclass(frozen=True, slots=True)
class Batch:
    project_id: int
    id: UUID
    customer: str
    amount: int
    attempts: int
    # Whether an earlier attempt may have reached Stripe.
    was_unsure: bool


async def owe_by_card(session: Session, project_id: int, customer: str, call_id: UUID, amount: int) -> None:
    query = """
        INSERT INTO meter_outbox AS open (project_id, id, customer, amount) VALUES (%s, %s, %s, %s)
        ON CONFLICT (project_id, customer) WHERE attempts = 0 DO UPDATE SET amount = open.amount + excluded.amount
    """
    await session.run_sql(query, [project_id, call_id, customer, amount])


async def lease_batches(session: Session, lease: timedelta, limit: int) -> list[Batch]:
    """Each customer's oldest, if it is due. So an outage leaves two rows, however long it lasts."""
    query = f"""
        WITH oldest AS (
            SELECT DISTINCT ON (project_id, customer) project_id, id FROM meter_outbox
            WHERE sent_at IS NULL AND NOT {TOO_OLD_TO_REPEAT} ORDER BY project_id, customer, created_at
        ), due AS (
            SELECT project_id, id, unsure_since IS NOT NULL AS was_unsure
            FROM meter_outbox m JOIN oldest USING (project_id, id) WHERE sent_at IS NULL AND due_at <= now()
            ORDER BY due_at LIMIT %s FOR UPDATE OF m SKIP LOCKED
        )
        UPDATE meter_outbox m
        SET attempts = attempts + 1, due_at = now() + %s, unsure_since = coalesce(unsure_since, now())
        FROM due WHERE (m.project_id, m.id) = (due.project_id, due.id)
        RETURNING m.project_id, m.id, customer, amount, attempts, was_unsure
    """
    return [Batch(**row) for row in await session.fetch_all(query, [limit, lease])]


async def mark_sent(session: Session, batch: Batch) -> None:
    query = f"UPDATE meter_outbox SET sent_at = now(), last_error = NULL WHERE {_OF_BATCH}"
    await session.run_sql(query, {"project": batch.project_id, "id": batch.id})


async def mark_failed(session: Session, batch: Batch, error: str, retry_in: timedelta, *, unsure: bool) -> None:
    query = f"""
        UPDATE meter_outbox SET last_error = %(error)s, due_at = now() + %(retry_in)s,
            unsure_since = CASE WHEN %(unsure)s THEN unsure_since END
        WHERE {_OF_BATCH} AND attempts = %(attempts)s AND sent_at IS NULL
    """
    outcome = {"error": error, "retry_in": retry_in, "unsure": unsure or batch.was_unsure}
    await session.run_sql(query, {"project": batch.project_id, "id": batch.id, "attempts": batch.attempts} | outcome)
