"""Credit balances, the ledger and holds. A hold is not a ledger entry, so one left by a crash simply expires."""

from datetime import timedelta
from uuid import UUID

from sqlalchemy import func, update
from sqlmodel import select

from db.core.keyset import in_keyset
from db.core.scope import PROJECT_SQL, in_project
from db.core.session import Session
from db.tables.billing import HoldRow, LedgerRow
from domain.billing.credits import Funds, LedgerEntry, LedgerKind
from domain.common.paging import Keyset

# Every paid call runs these, mostly under the account lock. They are SQL text because SQLAlchemy triples their CPU.
_FUNDS = f"""
    SELECT coalesce((SELECT balance FROM credit_accounts WHERE project_id = {PROJECT_SQL}), 0),
        coalesce(sum(amount), 0)::bigint,
        (SELECT min(customer) FROM stripe_subscriptions WHERE project_id = {PROJECT_SQL})
    FROM credit_holds WHERE project_id = {PROJECT_SQL}
"""
# This creates the row or locks it, and never writes to an existing one.
_LOCK_ACCOUNT = """
    INSERT INTO credit_accounts (project_id) VALUES (%s)
    ON CONFLICT (project_id) DO UPDATE SET last_seq = excluded.last_seq WHERE false
"""
_EXPIRE_HOLDS_AND_READ_FUNDS = f"""
    WITH expired AS (
        DELETE FROM credit_holds WHERE project_id = {PROJECT_SQL} AND expires_at <= now() RETURNING call_id
    ) {_FUNDS} AND call_id NOT IN (TABLE expired)
"""
_APPEND_ENTRY = """
    WITH account AS (
        INSERT INTO credit_accounts AS a (project_id, balance, last_seq) VALUES (%(project)s, %(amount)s, 1)
        ON CONFLICT (project_id) DO UPDATE SET balance = a.balance + %(amount)s, last_seq = a.last_seq + 1 RETURNING *
    )
    INSERT INTO credit_ledger (project_id, seq, kind, amount, balance, reference)
    SELECT project_id, last_seq, %(kind)s, %(amount)s, balance, %(reference)s FROM account RETURNING balance
"""
_ADD_HOLD = "INSERT INTO credit_holds (project_id, call_id, amount, expires_at) VALUES (%s, %s, %s, now() + %s)"
_REMOVE_HOLD = f"DELETE FROM credit_holds WHERE project_id = {PROJECT_SQL} AND call_id = %(call)s"


async def read_funds(session: Session, project_id: int) -> Funds:
    [row] = await session.fetch_tuples(f"{_FUNDS} AND expires_at > now()", {"project": project_id})
    return Funds(*row)


async def lock_funds(session: Session, project_id: int) -> Funds:
    """Lock the account and read its funds. Expired holds are deleted, since another call may now spend their money."""
    await session.run_sql(_LOCK_ACCOUNT, [project_id])
    # A second statement is needed to see what was committed during the wait for the lock.
    [row] = await session.fetch_tuples(_EXPIRE_HOLDS_AND_READ_FUNDS, {"project": project_id})
    return Funds(*row)


async def append_entry(
    session: Session, project_id: int, kind: LedgerKind, amount: int, reference: str | None = None
) -> int:
    """Add a ledger entry, and return the new balance. No other function changes a balance."""
    entry = {"project": project_id, "kind": kind.value, "amount": amount, "reference": reference}
    return int((await session.fetch_values(_APPEND_ENTRY, entry))[0])


async def newest_entries(session: Session, project_id: int, keyset: Keyset) -> list[LedgerEntry]:
    query = select(LedgerRow).where(in_project(LedgerRow, project_id))
    rows = await session.exec(in_keyset(query, [LedgerRow.seq], keyset))
    return [LedgerEntry.model_validate(row, from_attributes=True) for row in rows]


async def add_hold(session: Session, project_id: int, call_id: UUID, amount: int, lease: timedelta) -> None:
    """Reserve credits for a call. The caller must have called `lock_funds` in this transaction."""
    await session.run_sql(_ADD_HOLD, [project_id, call_id, amount, lease])


async def extend_hold(session: Session, project_id: int, call_id: UUID, lease: timedelta) -> None:
    hold = update(HoldRow).where(in_project(HoldRow, project_id)).filter_by(call_id=call_id)
    await session.exec(hold.values(expires_at=func.now() + lease))


async def remove_hold(session: Session, project_id: int, call_id: UUID) -> bool:
    """Return False if the hold had already expired and been deleted."""
    return (await session.run_sql(_REMOVE_HOLD, {"project": project_id, "call": call_id})).rowcount > 0
