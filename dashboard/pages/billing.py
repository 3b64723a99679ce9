"""The billing page: the project's credits, usage and purchases."""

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


async def _checkouts_to_show(ctx: Context, request: Request) -> list[CheckoutStatus]:
    """Return the checkout that the buyer has just left, and any that Stripe is still processing."""
    recent = await list_checkouts(ctx)
    just_left = recent[:1] if "checkout" in request.query_params else []
    # Stripe redirects here only after checkout is complete, but its webhook may not have arrived yet.
    finished = [
        each.model_copy(update={"state": CheckoutState.PROCESSING}) if each.state is CheckoutState.OPEN else each
        for each in just_left
    ]
    return finished + [each for each in recent[len(just_left) :] if each.state is CheckoutState.PROCESSING]


_SECTION = Section("Billing", BILLING_PATH, "card", (Scope.QUERY,), needs_billing=True)
PAGES = [Page(BILLING_PATH, _SECTION, show_billing)]
