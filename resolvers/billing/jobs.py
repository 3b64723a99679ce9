"""Billing's background jobs. Any number of processes may run them."""

import asyncio
import logging
from contextlib import suppress
from datetime import timedelta
from functools import partial

from db.billing import meter
from db.core.database import Database
from domain.billing.config import CardPlan
from domain.common.errors import Unavailable
from domain.jobs import Job
from providers.payments.stripe_api import REQUEST_TIMEOUT, Stripe, UsageNotReported
from resolvers.context import Services
from resolvers.runtime.set_aside import process_item

logger = logging.getLogger("backchannel")

_LEASE = timedelta(seconds=3 * REQUEST_TIMEOUT)
_MAX_CONCURRENT_SENDS = 20
_MAX_BACKOFF = 600


async def load_providers(services: Services) -> None:
    """Load the payment SDKs before the first paid call. A failure is logged, and the next call retries."""
    payments = services.payments
    if payments and payments.stripe:
        await payments.stripe.load()
    if payments and payments.facilitator:
        with suppress(Unavailable):
            await payments.facilitator.load()


async def report_card_usage(services: Services) -> None:
    payments = services.payments
    if payments and payments.stripe and (plan := payments.config.card):
        async with services.db.session() as session:
            batches = await meter.lease_batches(session, _LEASE, _MAX_CONCURRENT_SENDS)
        report = partial(_report, services.db, payments.stripe, plan)
        await asyncio.gather(
            *(
                process_item(services.db, Job.USAGE_REPORT, each.project_id, each.id, partial(report, each))
                for each in batches
            )
        )


async def _report(db: Database, stripe: Stripe, plan: CardPlan, batch: meter.UsageBatch) -> None:
    try:
        await stripe.report_usage(plan, batch.customer, batch.amount, batch.id, batch.attempts)
    except UsageNotReported as failure:
        logger.warning("usage did not reach Stripe's meter", extra={"batch": batch.id, "cause": str(failure)})
        retry_in = timedelta(seconds=min(2 ** (batch.attempts - 1), _MAX_BACKOFF))
        async with db.session() as session:
            await meter.mark_failed(session, batch, str(failure), retry_in, maybe_received=failure.maybe_received)
    else:
        async with db.session() as session:
            await meter.mark_sent(session, batch)
