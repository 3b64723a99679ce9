"""A project's balance, ledger and usage."""

from datetime import timedelta

from db.billing import credits
from db.reputation.usage import usage_by_tool
from domain.access.keys import Scope
from domain.billing.credits import Account, LedgerEntry, LedgerKind, ToolUsage, UsageRequest
from domain.billing.money import format_usdc
from domain.common.cursors import decode_cursor, encode_cursor
from domain.common.errors import InvalidInput
from domain.common.paging import Page, PageRequest
from resolvers.access.projects import as_operator
from resolvers.context import Context, Services


async def get_account(ctx: Context) -> Account:
    project_id, terms = ctx.require(Scope.QUERY).project_id, ctx.services.policy.billing
    async with ctx.db.session() as session:
        funds = await credits.read_funds(session, project_id)
    return Account(
        enabled=terms is not None,
        balance=funds.balance,
        held=funds.held,
        methods=terms.methods if terms else [],
        sells_credits=bool(terms and terms.stripe),
        has_card=bool(terms and terms.card and funds.customer),
    )


async def get_usage(ctx: Context, request: UsageRequest) -> list[ToolUsage]:
    """Costliest first."""
    project_id = ctx.require(Scope.QUERY).project_id
    async with ctx.db.session() as session:
        return await usage_by_tool(session, project_id, timedelta(days=request.days))


async def list_ledger(ctx: Context, request: PageRequest) -> Page[LedgerEntry]:
    """Newest first. Pages go forwards only."""
    project_id = ctx.require(Scope.ADMIN).project_id
    before = decode_cursor(request.after, "ledger", project_id, count=1, field="after")[0] if request.after else None
    async with ctx.db.session() as session:
        rows = await credits.newest_entries(session, project_id, request.size + 1, before)
    return Page.of(rows, request, lambda entry: encode_cursor("ledger", project_id, entry.seq), None)


async def grant_credits(services: Services, project: str, amount: int) -> int:
    """Returns the new balance. A negative amount takes credits back.

    It takes no context, because it is for the operator alone: a project's admin must not be able to make money.
    """
    project_id = (await as_operator(services, project)).require().project_id
    async with services.db.transaction() as session:
        funds = await credits.lock_funds(session, project_id)
        if amount < 0 and funds.available < -amount:
            raise InvalidInput(f"Cannot take back {format_usdc(-amount)} USDC: the project has {funds}.", "amount")
        return await credits.append_entry(session, project_id, LedgerKind.GRANT, amount)
