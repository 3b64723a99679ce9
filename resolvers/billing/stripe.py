"""Sales through Stripe Checkout. Only Stripe's signed webhook events change a balance or a subscription."""

from db.billing import stripe as stripe_db
from db.billing.credits import append_entry, read_funds
from db.core.session import Session
from domain.access.keys import Scope
from domain.access.sessions import project_path
from domain.billing.credits import LedgerKind, Purchase
from domain.billing.stripe_events import PaidCheckout, Reversal, Subscription, reversed_amounts
from domain.common.errors import InvalidInput, NotFound
from providers.payments.stripe_api import Stripe
from resolvers.context import Context, Services

# Stripe redirects the buyer to this dashboard page.
BILLING_PATH = "/billing"


async def buy_credits(ctx: Context, purchase: Purchase) -> str:
    """Return the URL of the Checkout page for the purchase."""
    caller = ctx.require(Scope.ADMIN)
    checkout = await _stripe(ctx.services).create_credits_checkout(caller.project, purchase.amount, _return_url(ctx))
    async with ctx.db.session() as session:
        await stripe_db.add_purchase(session, checkout.session_id, caller.project_id, purchase.amount)
    return checkout.url


async def subscribe_by_card(ctx: Context) -> str:
    """Return the URL of the Checkout page for the subscription."""
    caller, policy = ctx.require(Scope.ADMIN), ctx.services.policy
    stripe = _stripe(ctx.services)
    if not (policy.billing and policy.billing.card):
        raise NotFound("This server offers no subscription: its operator has not set BACKCHANNEL_STRIPE_PRICE.")
    async with ctx.db.session() as session:
        if (await read_funds(session, caller.project_id)).customer:
            raise InvalidInput("The project already pays by card.")
    return (await stripe.create_subscription_checkout(caller.project, policy.billing.card, _return_url(ctx))).url


def _return_url(ctx: Context) -> str:
    return ctx.services.policy.public_url + project_path(ctx.require().project) + BILLING_PATH


async def receive_event(services: Services, body: bytes, signature: str | None) -> None:
    """Apply a webhook event. It is committed before this returns, so Stripe resends any that a crash interrupts."""
    snapshot = await _stripe(services).verify_event(body, signature)
    if isinstance(snapshot, Subscription):
        plan = services.policy.billing.card if services.policy.billing else None
        # Without our price, the usage that we report would never reach an invoice.
        pays = snapshot.is_paying and plan is not None and plan.price in snapshot.prices
        async with services.db.session() as session:
            await stripe_db.save_subscription(session, snapshot, snapshot.project if pays else None)
    elif snapshot is not None:
        async with services.db.transaction() as session:
            await _reconcile_payment(session, snapshot)


async def _reconcile_payment(session: Session, snapshot: PaidCheckout | Reversal) -> None:
    """Record the change, then adjust the ledger to match everything known about the payment."""
    payment = snapshot.payment_intent
    await stripe_db.lock_payment(session, payment)
    if isinstance(snapshot, Reversal):
        await stripe_db.save_reversal(session, snapshot)
    elif new := await stripe_db.mark_paid(session, snapshot):
        await append_entry(session, new.project_id, LedgerKind.PURCHASE, new.amount, payment)
    if (purchase := await stripe_db.find_purchase(session, payment)) is None:
        return
    refunded, disputed = reversed_amounts(purchase.amount, await stripe_db.list_reversals(session, payment))
    changes = {LedgerKind.REFUND: purchase.refunded - refunded, LedgerKind.DISPUTE: purchase.disputed - disputed}
    for kind, change in changes.items():
        if change:
            await append_entry(session, purchase.project_id, kind, change, payment)
    await stripe_db.set_reversed_amounts(session, payment, refunded, disputed)


def _stripe(services: Services) -> Stripe:
    if services.payments is None:
        raise NotFound("This server sells nothing: BACKCHANNEL_BILLING is off, so queries are free.")
    if services.payments.stripe is None:
        raise NotFound("This server takes no cards: BACKCHANNEL_STRIPE_KEY is not set. Ask its operator for credits.")
    return services.payments.stripe
