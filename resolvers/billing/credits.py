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
from resolvers.access.projects import operator_context
from resolvers.context import Context, Services
from resolvers.operation import operation


@operation(Scope.QUERY)
async def get_account(ctx: Context) -> Account:
    """Get the project's balance and ways to pay."""
    project_id, config = ctx.project_id, ctx.services.policy.billing
    async with ctx.db.session() as session:
        funds = await credits.read_funds(session, project_id)
    return Account(
        enabled=config is not None,
        balance=funds.balance,
        held=funds.held,
        methods=config.methods if config else [],
        sells_credits=bool(config and config.stripe),
        has_card=bool(config and config.card and funds.customer),
    )


@operation(Scope.QUERY)
async def get_usage(ctx: Context, request: UsageRequest) -> list[ToolUsage]:
    """Count the project's calls of each reputation tool, costliest first."""
    async with ctx.db.session() as session:
        return await usage_by_tool(session, ctx.project_id, timedelta(days=request.days))


@operation(Scope.ADMIN)
async def list_ledger(ctx: Context, request: PageRequest) -> Page[LedgerEntry]:
    """List every change of the project's balance, newest first."""
    project_id = ctx.project_id
    keyset = request.keyset(
        lambda cursor, name: tuple(decode_cursor(cursor, "ledger", project_id, count=1, field=name))
    )
    async with ctx.db.session() as session:
        rows = await credits.newest_entries(session, project_id, keyset)
    return Page.of(rows, request, lambda entry: encode_cursor("ledger", project_id, entry.seq), None)


async def grant_credits(services: Services, project: str, amount: int) -> int:
    """Add credits, or revoke them if the amount is negative, and return the new balance.

    This takes no `Context` because only the operator may call it: a project's admin must not create credits.
    """
    project_id = (await operator_context(services, project)).require().project_id
    async with services.db.transaction() as session:
        funds = await credits.lock_funds(session, project_id)
        if amount < 0 and funds.available < -amount:
            raise InvalidInput(f"Cannot take back {format_usdc(-amount)} USDC: the project has {funds}.", "amount")
        return await credits.append_entry(session, project_id, LedgerKind.GRANT, amount)
