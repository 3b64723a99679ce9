"""Checks of the payment methods and of the billing tables."""

import asyncio
from collections.abc import Iterator

from backchannel.billing_check import check_billing
from backchannel.doctor.findings import Finding, fail, ok, warn
from backchannel.settings import Settings
from db.billing.audit import Audit
from db.core.session import Row
from domain.billing.config import X402Config
from domain.billing.money import format_usdc
from domain.common.errors import BackchannelError
from providers.payments.x402_facilitator import Facilitator


def check_payment_methods(settings: Settings) -> Iterator[Finding]:
    config = settings.billing_terms()
    if not settings.billing:
        if config.stripe or config.x402:
            yield warn("A way to pay is configured, but queries are free.", "Set BACKCHANNEL_BILLING=on to charge.")
        return
    try:
        check_billing(settings)
        if config.x402:
            asyncio.run(_connect_to_facilitator(config.x402))
    except BackchannelError as error:
        yield fail(error.message, "See docs/payments.md for the settings of each way to pay.")
        return
    yield ok(f"Billing is on, and takes: {', '.join(config.methods)}.")
    if config.stripe and not settings.public_url:
        yield warn(
            "Stripe is configured without BACKCHANNEL_PUBLIC_URL, so it will send buyers back to the bound address.",
            "Set it to the address at which Stripe and buyers reach this server.",
        )
    if config.card and not settings.stripe_meter_webhook_secret:
        yield warn(
            "Usage that Stripe accepts and later rejects will go unnoticed.",
            "Set BACKCHANNEL_STRIPE_METER_WEBHOOK_SECRET, as docs/payments.md describes.",
        )


def check_billing_audit(audit: Audit) -> Iterator[Finding]:
    for tables in audit.discrepancies:
        yield fail(f"The {tables} disagree.", "Rows have been changed by hand, or lost. Compare them with a backup.")
    if not audit.discrepancies:
        yield ok("The books balance.")
    for batch in audit.stuck_usage:
        usage = _describe_usage(batch)
        if batch["given_up"]:
            yield warn(
                f"Stripe never confirmed {usage}, and it is too late to repeat it safely.",
                "Look for it in Stripe, add it there if it is missing, and set its sent_at in meter_outbox.",
            )
        else:
            yield warn(f"{usage} is still unsent: {batch['last_error']}", "Mend that; a running server keeps trying.")
    for batch in audit.rejected_usage:
        yield warn(
            f"Stripe rejected {_describe_usage(batch)}, so it is not billed: {batch['rejection']}",
            "Mend that, add the usage in Stripe, and clear its rejection in meter_outbox.",
        )
    for payment in audit.unresolved_payments:
        yield warn(
            f"An x402 payment of {format_usdc(payment['amount'])} USDC from {payment['payer']} may have been taken "
            f"with no answer given: {payment['fingerprint']}, transaction {payment['transaction'] or 'unknown'}",
            "Look for it on the chain, refund it if it is there, and delete its row from x402_payments.",
        )


def _describe_usage(batch: Row) -> str:
    return f"{format_usdc(batch['amount'])} USDC of usage by {batch['customer']} (meter event {batch['id']})"


async def _connect_to_facilitator(config: X402Config) -> None:
    facilitator = Facilitator(config)
    try:
        await facilitator.load()
    finally:
        await facilitator.close()
