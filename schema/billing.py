"""GraphQL fields for a project's credits, usage and purchases."""

from datetime import datetime
from typing import Annotated

import strawberry

from domain.billing import credits as model
from domain.billing.config import PaymentMethod
from domain.billing.credits import USAGE_DAYS, LedgerKind
from resolvers.billing.credits import get_account, get_usage, list_ledger
from resolvers.billing.stripe import buy_credits, cancel_subscription, subscribe_by_card
from schema.common.context import Info
from schema.common.declare import TABLE_SCAN, argument, field, resolved
from schema.common.enums import describe_enum
from schema.common.paging import After, Before, Connection, First, Last, read_page_request
from schema.common.scalars import BigInt

describe_enum(
    PaymentMethod,
    "A way to pay for the reputation tools.",
    CREDITS="From the project's prepaid balance.",
    CARD="On the invoice of the project's Stripe subscription, when credits fall short.",
    X402="With a payment that comes with the call, over REST or MCP.",
)
describe_enum(
    LedgerKind,
    "Why a balance changed.",
    GRANT="The operator gave credits, or took them back.",
    PURCHASE="Credits were bought through Stripe.",
    CHARGE="A call was answered.",
    REFUND="A purchase was refunded, or its refund failed.",
    DISPUTE="A purchase was disputed, or its dispute ended in the seller's favour.",
)


@strawberry.type(description="How a project pays for the reputation tools. Money is micro-USDC: 1000000 is one USDC.")
class Billing:
    enabled: bool = field("False when queries are free.")
    balance: BigInt = field("The credits left. A refund or a dispute can take it below zero.")
    held: BigInt = field("The part of the balance that is set aside for answers being computed.")
    methods: list[PaymentMethod] = field("The ways to pay that the server takes.")
    sells_credits: bool = field("Whether `buyCredits` is on offer.")
    has_card: bool = field("Whether the project has a subscription in force.")


@strawberry.type(description="A project's calls of one reputation tool.")
class ToolUsage:
    tool: str = field("The tool's name.")
    calls: BigInt = field("How many there were.")
    cached: BigInt = field("How many were answered from the cache.")
    failed: BigInt = field("How many failed or were refused, and so cost nothing.")
    cost: BigInt = field("What they cost in micro-USDC, by all ways of paying.")


@strawberry.type(description="A change of a project's balance. No entry is ever altered.")
class LedgerEntry:
    seq: BigInt = field("Its place in the project's ledger, from 1.")
    kind: LedgerKind = field("Why it was made.")
    amount: BigInt = field("The change in micro-USDC; negative when credits were taken.")
    balance: BigInt = field("The balance after it.")
    reference: str | None = field("A charge's id in the usage log, or Stripe's id of the payment.")
    created_at: datetime = field("When it was made.")


@strawberry.type(description="A page of the ledger.")
class LedgerConnection(Connection[LedgerEntry]):
    pass


@strawberry.type(description="A Stripe Checkout session.")
class Checkout:
    url: str = field("The page to open in a browser. It leads back to the dashboard.")


@strawberry.type
class BillingQueries:
    @resolved("The project's balance and ways to pay. Needs `query`.", Billing)
    async def billing(self, info: Info) -> model.Account:
        return await get_account(info.context.ctx)

    @resolved(
        "The project's calls of the reputation tools, costliest first. Needs `query`.", list[ToolUsage], TABLE_SCAN
    )
    async def usage(
        self, info: Info, days: Annotated[int | None, argument("How far back to count: 1 to 366.")] = USAGE_DAYS
    ) -> list[model.ToolUsage]:
        return await get_usage(info.context.ctx, model.UsageRequest.parse({"days": days}))

    @resolved("Every change of the project's balance, newest first. Needs `admin`.")
    async def ledger(
        self,
        info: Info,
        first: First = strawberry.UNSET,
        after: After = strawberry.UNSET,
        last: Last = strawberry.UNSET,
        before: Before = strawberry.UNSET,
    ) -> LedgerConnection:
        return LedgerConnection(page=await list_ledger(info.context.ctx, read_page_request(first, after, last, before)))


@strawberry.type
class BillingMutations:
    @resolved(
        "Opens a page on which to buy credits. They arrive once Stripe has the money. Needs `admin`.", None, TABLE_SCAN
    )
    async def buy_credits(
        self, info: Info, amount: Annotated[BigInt, argument("Micro-USDC, in whole cents: 0.50 to 10,000 USDC.")]
    ) -> Checkout:
        return Checkout(url=await buy_credits(info.context.ctx, model.Purchase.parse({"amount": amount})))

    @resolved("Opens a page on which to give a card for what credits do not cover. Needs `admin`.", None, TABLE_SCAN)
    async def subscribe_by_card(self, info: Info) -> Checkout:
        return Checkout(url=await subscribe_by_card(info.context.ctx))

    @resolved("Stops paying by card now, and has Stripe invoice the usage so far. Needs `admin`.", None, TABLE_SCAN)
    async def cancel_subscription(self, info: Info) -> bool:
        await cancel_subscription(info.context.ctx)
        return True
