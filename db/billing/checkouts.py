"""The progress of Checkout sessions. Events come in any order, so a state only moves forward."""

from sqlalchemy import Update, case, func, insert, or_, update
from sqlmodel import col, select

from db.core.scope import in_project
from db.core.session import Session
from db.tables.billing import CheckoutRow
from domain.billing.checkouts import LIFETIMES, CheckoutState, CheckoutStatus

_STATE, _CHANGED_AT = col(CheckoutRow.state), col(CheckoutRow.changed_at)
# A session that has stayed unfinished for too long has ended unpaid.
_IS_LAPSED = or_(*(_STATE.in_([state]) & (func.now() - age > _CHANGED_AT) for state, age in LIFETIMES.items()))
_CURRENT_STATE = case(
    (~_IS_LAPSED, _STATE), (_STATE == CheckoutState.OPEN, CheckoutState.EXPIRED), else_=CheckoutState.FAILED
)
_MAX_LISTED = 100


async def add_checkout(session: Session, project_id: int, session_id: str, url: str, *, is_subscription: bool) -> None:
    row = insert(CheckoutRow).values(project_id=project_id, session_id=session_id, url=url)
    await session.exec(row.values(is_subscription=is_subscription, state=CheckoutState.OPEN))


async def recent_checkouts(session: Session, project_id: int) -> list[CheckoutStatus]:
    """Return the project's checkouts, the most recently changed first."""
    query = select(CheckoutRow, _CURRENT_STATE).where(in_project(CheckoutRow, project_id))
    rows = await session.exec(query.order_by(_CHANGED_AT.desc()).limit(_MAX_LISTED))
    return [CheckoutStatus(**row.model_dump(exclude={"state"}), id=row.session_id, state=state) for row, state in rows]


async def advance_session(session: Session, session_id: str, state: CheckoutState) -> None:
    await session.exec(_advance(state).filter_by(session_id=session_id))


async def advance_subscription(session: Session, project_id: int, state: CheckoutState) -> None:
    """Advance the project's one unfinished subscription checkout. Subscription events don't name their session."""
    await session.exec(_advance(state).filter_by(project_id=project_id, is_subscription=True).where(~_IS_LAPSED))


def _advance(state: CheckoutState) -> Update:
    earlier = [each for each in LIFETIMES if each is not state]
    return update(CheckoutRow).where(_STATE.in_(earlier)).values(state=state, changed_at=func.now())
