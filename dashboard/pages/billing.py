"""The billing page: the project's credits, usage and purchases."""

from datetime import UTC, datetime, timedelta

from starlette.requests import Request

from dashboard.page import Page, Section, View
from domain.access.keys import Scope
from domain.billing.checkouts import CheckoutState, CheckoutStatus
from domain.billing.credits import USAGE_DAYS, UsageRequest
from domain.billing.money import USDC, format_usdc
from domain.common.paging import PageRequest
from resolvers.billing.credits import get_account, get_usage, list_ledger
from resolvers.billing.stripe import BILLING_PATH, list_checkouts
from resolvers.context import Context
from resolvers.reputation.tools import TOOLS

_AMOUNTS = [dollars * USDC for dollars in (5, 20, 100, 500)]
_FAILURES_SHOWN_FOR = timedelta(days=30)
_TIERS = {tool.name: tool.tier for tool in TOOLS}


async def show_billing(ctx: Context, request: Request) -> View:
    entries = PageRequest.parse({"first": 10, "after": request.query_params.get("after")})
    values = {
        "account": await get_account(ctx),
        "usage": await get_usage(ctx, UsageRequest.parse({})),
        "ledger": await list_ledger(ctx, entries) if ctx.allows(Scope.ADMIN) else None,
        "checkouts": await _checkouts_to_show(ctx, request) if ctx.allows(Scope.ADMIN) else [],
    }
    return View(
        "billing.html", values | {"days": USAGE_DAYS, "amounts": _AMOUNTS, "tiers": _TIERS, "usdc": format_usdc}
    )


async def _checkouts_to_show(ctx: Context, request: Request) -> list[tuple[CheckoutStatus, bool]]:
    """Return the checkout that the buyer has come back from, those that Stripe is processing, and recent failures.

    With each comes whether a later one has been paid.
    """
    shown, is_superseded, oldest = [], False, datetime.now(UTC) - _FAILURES_SHOWN_FOR
    for each in await list_checkouts(ctx):
        is_just_left = each.id == request.query_params.get("checkout")
        # Stripe redirects here only after checkout is complete, but its webhook may not have arrived yet.
        state = CheckoutState.PROCESSING if is_just_left and each.state is CheckoutState.OPEN else each.state
        is_recent_failure = state is CheckoutState.FAILED and each.changed_at > oldest
        if is_just_left or is_recent_failure or state is CheckoutState.PROCESSING:
            shown.append((each.model_copy(update={"state": state}), is_superseded and not is_just_left))
        is_superseded |= state in (CheckoutState.PROCESSING, CheckoutState.CONFIRMED)
    return shown


_SECTION = Section("Billing", BILLING_PATH, "card", (Scope.QUERY,), needs_billing=True, is_setting=True)
PAGES = [Page(BILLING_PATH, _SECTION, show_billing)]
