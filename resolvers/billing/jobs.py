"""Billing's background jobs. Any number of processes may run them."""

import asyncio
import logging
from contextlib import suppress
from datetime import timedelta

from db.billing import meter
from db.core.database import Database
from domain.billing.config import CardPlan
from domain.common.errors import Unavailable
from providers.payments.stripe_api import ANSWER_WITHIN, NotReported, Stripe
from resolvers.context import Services

logger = logging.getLogger("backchannel")

_LEASE = timedelta(seconds=3 * ANSWER_WITHIN)
# Well inside Stripe's rate limits, and gathers a busy project's calls into one event.
_SEND_EVERY = 2.0
_SEND_AT_ONCE = 20
_LONGEST_BACK_OFF = 600


async def load_providers(services: Services) -> None:
    """Spares the first payer the wait for set-up. A failure is logged, and a payer's call tries again."""
    till = services.payments
    if till and till.stripe:
        await till.stripe.load()
    if till and till.facilitator:
        with suppress(Unavailable):
            await till.facilitator.load()


async def report_card_usage(services: Services) -> None:
    till = services.payments
    while till and till.stripe and (plan := till.terms.card):
        async with services.db.session() as session:
            batches = await meter.lease_batches(session, _LEASE, _SEND_AT_ONCE)
        await asyncio.gather(*(_report(services.db, till.stripe, plan, batch) for batch in batches))
        await asyncio.sleep(_SEND_EVERY)


async def _report(db: Database, stripe: Stripe, plan: CardPlan, batch: meter.Batch) -> None:
    try:
        await stripe.report_usage(plan, batch.customer, batch.amount, str(batch.id))
    except NotReported as failure:
        logger.warning("usage did not reach Stripe's meter", extra={"batch": batch.id, "cause": str(failure)})
        retry_in = timedelta(seconds=min(2 ** (batch.attempts - 1), _LONGEST_BACK_OFF))
        async with db.session() as session:
            await meter.mark_failed(session, batch, str(failure), retry_in, unsure=failure.unsure)
    else:
        async with db.session() as session:
            await meter.mark_sent(session, batch)
