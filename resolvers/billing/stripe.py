"""Sales through Stripe Checkout. Only Stripe's signed webhook events change a balance or start a subscription."""

import asyncio
import logging

from db.access.projects import project_name
from db.billing import checkouts, meter
from db.billing import stripe as stripe_db
from db.billing.credits import append_entry, read_funds
from db.core.database import Database
from db.core.session import Session
from domain.access.keys import Scope
from domain.access.sessions import project_path
from domain.billing.checkouts import CheckoutState, CheckoutStatus
from domain.billing.config import CardPlan
from domain.billing.credits import Checkout, LedgerKind, Purchase
from domain.billing.stripe_events import (
    MeterErrorReport,
    PaidCheckout,
    Reversal,
    Subscription,
    UnpaidCheckout,
    reversed_amounts,
)
from domain.common.errors import InvalidInput, NotFound, Unavailable
from providers.payments.stripe_api import Stripe
from resolvers.billing.service import PaymentService
from resolvers.context import Context, Services
from resolvers.operation import Effect, operation

logger = logging.getLogger("backchannel")

# Stripe redirects the buyer to this dashboard page.
BILLING_PATH = "/billing"
_OUTBOX_CHECKS = 40
_OUTBOX_CHECK_INTERVAL = 0.25


@operation(Scope.ADMIN, Effect.ADDS)
async def buy_credits(ctx: Context, purchase: Purchase) -> Checkout:
    """Open a page on which to buy credits. They arrive once Stripe has the money."""
    caller = ctx.require()
    checkout = await _stripe(ctx.services).create_credits_checkout(caller.project, purchase.amount, _return_url(ctx))
    async with ctx.db.transaction() as session:
        await stripe_db.add_purchase(session, checkout.session_id, caller.project_id, purchase.amount)
        await checkouts.add_checkout(session, caller.project_id, *checkout, is_subscription=False)
    return Checkout(url=checkout.url)


@operation(Scope.ADMIN, Effect.ADDS)
async def subscribe_by_card(ctx: Context) -> Checkout:
    """Open a page on which to give a card for what credits do not cover."""
    caller, policy = ctx.require(), ctx.services.policy
    stripe = _stripe(ctx.services)
    if not (policy.billing and (plan := policy.billing.card)):
        raise NotFound("This server offers no subscription: its operator has not set BACKCHANNEL_STRIPE_PRICE.")
    async with ctx.db.session() as session:
        if (await read_funds(session, caller.project_id)).customer:
            raise InvalidInput("The project already pays by card.")
        # The caller's copy of the name may be from just before a rename.
        name = await project_name(session, caller.project_id)
    urls = {each.state: each.url for each in await list_checkouts(ctx) if each.is_subscription}
    if CheckoutState.PROCESSING in urls:
        raise InvalidInput("The project has subscribed already, and is waiting for Stripe to confirm it.")
    # An open page is reused, so that only one can be paid.
    if CheckoutState.OPEN in urls:
        return Checkout(url=urls[CheckoutState.OPEN])
    checkout = await stripe.create_subscription_checkout(name, plan, _return_url(ctx))
    async with ctx.db.session() as session:
        await checkouts.add_checkout(session, caller.project_id, *checkout, is_subscription=True)
    return Checkout(url=checkout.url)


def _return_url(ctx: Context) -> str:
    return ctx.services.policy.public_url + project_path(ctx.require().project) + BILLING_PATH


@operation(Scope.ADMIN)
async def list_checkouts(ctx: Context) -> list[CheckoutStatus]:
    """List the project's recent checkouts, the latest to change first."""
    async with ctx.db.session() as session:
        return await checkouts.recent_checkouts(session, ctx.project_id)


@operation(Scope.ADMIN, Effect.DELETES, "cancelled")
async def cancel_subscription(ctx: Context) -> bool:
    """Stop paying by card now, and have Stripe invoice the usage so far."""
    project_id, stripe = ctx.project_id, _stripe(ctx.services)
    # A disconnect must not leave the subscription detached but not cancelled.
    await _payments(ctx.services).run_shielded(_cancel(ctx.services.db, stripe, project_id))
    return True


async def _cancel(db: Database, stripe: Stripe, project_id: int) -> None:
    """Stop new usage, and let the outbox send the rest, since usage that follows the final invoice is never billed."""
    async with db.session() as session:
        remaining = await stripe_db.detach_subscriptions(session, project_id)
    if not remaining:
        raise InvalidInput("The project does not pay by card.")
    try:
        await _wait_for_outbox(db, project_id)
        while remaining:
            await stripe.cancel_subscription(remaining[-1].id)
            remaining.pop()
    finally:
        for subscription in remaining:
            async with db.session() as session:
                await stripe_db.reattach_subscription(session, project_id, subscription)


async def _wait_for_outbox(db: Database, project_id: int) -> None:
    for _ in range(_OUTBOX_CHECKS):
        async with db.session() as session:
            if not await meter.has_usage_to_send(session, project_id):
                return
        await asyncio.sleep(_OUTBOX_CHECK_INTERVAL)
    raise Unavailable("Some usage has not reached Stripe yet, so the subscription was not cancelled.", 30)


async def receive_event(services: Services, body: bytes, signature: str | None) -> None:
    """Apply a webhook event. It is committed before this returns, so Stripe resends any that a crash interrupts."""
    stripe = _stripe(services)
    if (snapshot := await stripe.verify_event(body, signature)) is None:
        return
    rejected = await stripe.fetch_rejected_usage(snapshot) if isinstance(snapshot, MeterErrorReport) else {}
    async with services.db.transaction() as session:
        match snapshot:
            case Subscription():
                await _save_subscription(session, snapshot, _payments(services).config.card)
            case UnpaidCheckout():
                await checkouts.advance_session(session, snapshot.session_id, snapshot.state)
            case MeterErrorReport():
                for batch_id, cause in rejected.items():
                    logger.warning("Stripe rejected a meter event", extra={"batch": batch_id, "cause": cause})
                    await meter.mark_rejected(session, batch_id, cause)
            case _:
                await _reconcile_payment(session, snapshot)


async def _save_subscription(session: Session, subscription: Subscription, plan: CardPlan | None) -> None:
    owner = await stripe_db.find_owner(session, subscription)
    # Without our price, the usage that we report would never reach an invoice.
    can_pay = bool(owner and not owner.deleted_at and plan and plan.price in subscription.prices)
    is_newest = await stripe_db.save_subscription(session, subscription, owner, pays=can_pay and subscription.is_paying)
    if is_newest and owner and can_pay:
        await checkouts.advance_subscription(session, owner.id, subscription.checkout_state)


async def _reconcile_payment(session: Session, snapshot: PaidCheckout | Reversal) -> None:
    """Record the change, then adjust the ledger to match everything known about the payment."""
    payment = snapshot.payment_intent
    await stripe_db.lock_payment(session, payment)
    if isinstance(snapshot, Reversal):
        await stripe_db.save_reversal(session, snapshot)
    elif new := await stripe_db.mark_paid(session, snapshot):
        await append_entry(session, new.project_id, LedgerKind.PURCHASE, new.amount, payment)
        await checkouts.advance_session(session, snapshot.session_id, CheckoutState.CONFIRMED)
    if (purchase := await stripe_db.find_purchase(session, payment)) is None:
        return
    refunded, disputed = reversed_amounts(purchase.amount, await stripe_db.list_reversals(session, payment))
    changes = {LedgerKind.REFUND: purchase.refunded - refunded, LedgerKind.DISPUTE: purchase.disputed - disputed}
    for kind, change in changes.items():
        if change:
            await append_entry(session, purchase.project_id, kind, change, payment)
    await stripe_db.set_reversed_amounts(session, payment, refunded, disputed)


def _payments(services: Services) -> PaymentService:
    if services.payments is None:
        raise NotFound("This server sells nothing: BACKCHANNEL_BILLING is off, so queries are free.")
    return services.payments


def _stripe(services: Services) -> Stripe:
    if (stripe := _payments(services).stripe) is None:
        raise NotFound("This server takes no cards: BACKCHANNEL_STRIPE_KEY is not set. Ask its operator for credits.")
    return stripe
