"""The billing page: the project's credits, usage and purchases."""

from starlette.requests import Request

from dashboard.page import Page, Section, View
from domain.access.keys import Scope
from domain.billing.credits import USAGE_DAYS, UsageRequest
from domain.billing.money import USDC, format_usdc
from domain.common.paging import PageRequest
from resolvers.billing.credits import get_account, get_usage, list_ledger
from resolvers.billing.stripe import BILLING_PATH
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
        "is_back_from_stripe": "checkout" in request.query_params,
    }
    return View(
        "billing.html", values | {"days": USAGE_DAYS, "amounts": _AMOUNTS, "tiers": _TIERS, "usdc": format_usdc}
    )


_SECTION = Section("Billing", BILLING_PATH, "card", (Scope.QUERY,), needs_billing=True)
PAGES = [Page(BILLING_PATH, _SECTION, show_billing)]
