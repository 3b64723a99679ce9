"""Balances, their ledger, and holds. A hold is not an entry, so one that a crash leaves behind simply lapses."""

from datetime import timedelta
from uuid import UUID

from db.core.session import Session
from domain.billing.credits import Funds, LedgerEntry, LedgerKind

_BALANCE = "coalesce((SELECT balance FROM credit_accounts WHERE project_id = %(project)s), 0)"
_HELD = "SELECT coalesce(sum(amount), 0)::bigint FROM credit_holds WHERE project_id = %(project)s"
_CUSTOMER = "(SELECT min(customer) FROM stripe_subscriptions WHERE project_id = %(project)s)"
_OF_CALL = "project_id = %s AND call_id = %s"


async def read_funds(session: Session, project_id: int) -> Funds:
    query = f"SELECT {_BALANCE} AS balance, ({_HELD} AND expires_at > now()) AS held, {_CUSTOMER} AS customer"
    [row] = await session.fetch_all(query, {"project": project_id})
    return Funds(**row)


async def lock_funds(session: Session, project_id: int) -> Funds:
    """Lapsed holds are deleted, not merely passed over, so a hold that its call still finds has always been counted."""
    # Makes the row or locks it, and writes nothing to one that exists.
    lock = """
        INSERT INTO credit_accounts (project_id) VALUES (%s)
        ON CONFLICT (project_id) DO UPDATE SET last_seq = excluded.last_seq WHERE false
    """
    await session.run_sql(lock, [project_id])
    # A statement of its own, to see what was committed while the lock was awaited.
    query = f"""
        WITH lapsed AS (
            DELETE FROM credit_holds WHERE project_id = %(project)s AND expires_at <= now() RETURNING call_id
        )
        SELECT {_BALANCE} AS balance, ({_HELD} AND call_id NOT IN (TABLE lapsed)) AS held, {_CUSTOMER} AS customer
    """
    [row] = await session.fetch_all(query, {"project": project_id})
    return Funds(**row)


async def append_entry(
    session: Session, project_id: int, kind: LedgerKind, amount: int, reference: str | None = None
) -> int:
    """The only way in which a balance changes. Returns the new one."""
    query = """
        WITH account AS (
            INSERT INTO credit_accounts AS a (project_id, balance, last_seq) VALUES (%(project)s, %(amount)s, 1)
            ON CONFLICT (project_id) DO UPDATE SET balance = a.balance + %(amount)s, last_seq = a.last_seq + 1
            RETURNING *
        )
        INSERT INTO credit_ledger (project_id, seq, kind, amount, balance, reference)
        SELECT project_id, last_seq, %(kind)s, %(amount)s, balance, %(reference)s FROM account RETURNING balance
    """
    entry = {"project": project_id, "kind": kind.value, "amount": amount, "reference": reference}
    [row] = await session.fetch_all(query, entry)
    return int(row["balance"])


async def newest_entries(session: Session, project_id: int, limit: int, before: int | None) -> list[LedgerEntry]:
    query = "SELECT * FROM credit_ledger WHERE project_id = %s AND seq < %s ORDER BY seq DESC LIMIT %s"
    rows = await session.fetch_all(query, [project_id, 2**63 - 1 if before is None else before, limit])
    return [LedgerEntry.model_validate(row) for row in rows]


async def add_hold(session: Session, project_id: int, call_id: UUID, amount: int, lease: timedelta) -> None:
    """Needs the funds locked."""
    query = "INSERT INTO credit_holds (project_id, call_id, amount, expires_at) VALUES (%s, %s, %s, now() + %s)"
    await session.run_sql(query, [project_id, call_id, amount, lease])


async def extend_hold(session: Session, project_id: int, call_id: UUID, lease: timedelta) -> None:
    query = f"UPDATE credit_holds SET expires_at = now() + %s WHERE {_OF_CALL}"
    await session.run_sql(query, [lease, project_id, call_id])


async def remove_hold(session: Session, project_id: int, call_id: UUID) -> bool:
    """False if it has lapsed."""
    return (await session.run_sql(f"DELETE FROM credit_holds WHERE {_OF_CALL}", [project_id, call_id])).rowcount > 0
