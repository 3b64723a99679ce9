"""Selling through Stripe Checkout. Opening a session gives nothing: only Stripe's signed events change the books."""

from db.billing import stripe as records
from db.billing.credits import append_entry, read_funds
from db.core.session import Session
from domain.access.keys import Scope
from domain.billing.credits import LedgerKind, Purchase
from domain.billing.stripe_events import PaidSession, Reversal, Subscription, taken_back
from domain.common.errors import InvalidInput, NotFound
from providers.payments.stripe_api import Stripe
from resolvers.context import Context, Services

# The dashboard's page, to which Stripe sends the buyer back.
BILLING_PATH = "/billing"


async def buy_credits(ctx: Context, purchase: Purchase) -> str:
    """Returns the address of the page to pay on."""
    caller, back = ctx.require(Scope.ADMIN), ctx.services.policy.public_url + BILLING_PATH
    checkout = await _stripe(ctx.services).sell_credits(caller.project, purchase.amount, back)
    async with ctx.db.session() as session:
        await records.add_purchase(session, checkout.session_id, caller.project_id, purchase.amount)
    return checkout.url


async def subscribe_by_card(ctx: Context) -> str:
    """Returns the address of the page on which to give the card."""
    caller, policy = ctx.require(Scope.ADMIN), ctx.services.policy
    stripe = _stripe(ctx.services)
    if not (policy.billing and policy.billing.card):
        raise NotFound("This server offers no subscription: its operator has not set BACKCHANNEL_STRIPE_PRICE.")
    async with ctx.db.session() as session:
        if (await read_funds(session, caller.project_id)).customer:
            raise InvalidInput("The project already pays by card.")
    return (await stripe.sell_subscription(caller.project, policy.billing.card, policy.public_url + BILLING_PATH)).url


async def receive_event(services: Services, body: bytes, signature: str | None) -> None:
    """Returns once the event's effect is committed, so that Stripe sends again any that a crash cuts short."""
    fact = await _stripe(services).read_event(body, signature)
    if isinstance(fact, Subscription):
        plan = services.policy.billing.card if services.policy.billing else None
        # Without our price, the usage that we report would never reach an invoice.
        pays = fact.is_paying and plan is not None and plan.price in fact.prices
        async with services.db.session() as session:
            await records.keep_subscription(session, fact, fact.project if pays else None)
    elif fact is not None:
        async with services.db.transaction() as session:
            await _book(session, fact)


async def _book(session: Session, fact: PaidSession | Reversal) -> None:
    """Brings the ledger into line with all that is known of the payment."""
    payment = fact.payment_intent
    await records.lock_payment(session, payment)
    if isinstance(fact, Reversal):
        await records.keep_reversal(session, fact)
    elif new := await records.mark_paid(session, fact):
        await append_entry(session, new.project_id, LedgerKind.PURCHASE, new.amount, payment)
    if (purchase := await records.find_paid(session, payment)) is None:
        return
    refunded, disputed = taken_back(purchase.amount, await records.reversals_of(session, payment))
    changes = {LedgerKind.REFUND: purchase.refunded - refunded, LedgerKind.DISPUTE: purchase.disputed - disputed}
    for kind, change in changes.items():
        if change:
            await append_entry(session, purchase.project_id, kind, change, payment)
    await records.mark_taken_back(session, payment, refunded, disputed)


def _stripe(services: Services) -> Stripe:
    if services.payments is None:
        raise NotFound("This server sells nothing: BACKCHANNEL_BILLING is off, so queries are free.")
    if services.payments.stripe is None:
        raise NotFound("This server takes no cards: BACKCHANNEL_STRIPE_KEY is not set. Ask its operator for credits.")
    return services.payments.stripe
