"""The bugs of a fictional portfolio server, and agents' mistakes in calling it, as they would be reported."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from math import inf
from random import Random
from typing import Any

from backchannel_client.definition import DEFINITION
from domain.feedback.models import Category, FailureKind, Severity, Symptom

_UNKNOWN_TOOL: dict[str, Any] = DEFINITION["failures"]["unknown_tool"]
_TICKERS = ("AAPL", "MSFT", "NVDA", "BHP.AX", "CSL.AX", "VWRL.L", "ASML.AS", "SAP.DE", "SHOP.TO", "VTI")


@dataclass(frozen=True, slots=True)
class Details:
    """The random values that vary between reports of one problem."""

    ticker: str
    units: int
    price: float
    hours: int
    day: str

    @classmethod
    def draw(cls, random: Random, at: datetime) -> "Details":
        return cls(
            ticker=random.choice(_TICKERS),
            units=random.randrange(20, 900),
            price=round(random.uniform(18, 420), 2),
            hours=random.randrange(3, 30),
            day=f"{at - timedelta(days=random.randrange(1, 6)):%Y-%m-%d}",
        )


@dataclass(frozen=True, slots=True)
class Problem:
    tool: str | None
    category: Category
    severity: Severity
    # A format string over the fields of `Details`.
    description: str
    weight: float
    # The ranges of days on which the problem occurs. Day 0 is the demo's first start.
    active_days: tuple[tuple[float, float], ...] = ((-99, inf),)
    values: Callable[[Details], tuple[Any, Any]] = lambda _: (None, None)
    # The update that the fictional owner applies to the issue.
    triage: dict[str, str] = field(default_factory=dict)
    # The summary, subject and symptom, unless the agents that report it give none.
    named: tuple[str, str, Symptom] | None = None
    # The fields that a client adds when it reports a failed call.
    failure: Callable[[Random], dict[str, Any]] = lambda _: {}
    # For a mistake, the chance that the agent's next call succeeds.
    recovery: float | None = None

    def occurs_on(self, day: float) -> bool:
        return any(first <= day < last for first, last in self.active_days)


def release_on(day: float) -> str:
    return next(name for name, until in (("2.3.0", -19), ("2.4.0", -8), ("2.4.1", -2), ("2.5.0", inf)) if day < until)


def _holding(it: Details, units: int) -> dict[str, Any]:
    return {
        "ticker": it.ticker,
        "units": units,
        "price": {"amount": it.price, "currency": "USD"},
        "market_value": round(units * it.price, 2),
        "last_split": {"date": it.day, "ratio": "2:1"},
    }


_CRASH = {
    "failure_kind": FailureKind.CRASH,
    "argument_types": {"ticker": "string", "portfolio": "string", "as_of": "null"},
    "stack": [
        {"file": "mcp/server/mcpserver/server.py", "function": "call_tool", "line": 412},
        {"file": "mcp/server/mcpserver/tools/base.py", "function": "run", "line": 109},
        {"file": "portfolio/tools.py", "function": "get_holding", "line": 58, "in_app": True},
        {"file": "portfolio/holdings.py", "function": "summarize", "line": 131, "in_app": True},
        {"file": "portfolio/lots.py", "function": "average_cost", "line": 27, "in_app": True},
    ],
    "context": {"automatic": True, "exception_type": "KeyError"},
}


def _mistake(
    tool: str | None,
    error: str,
    weight: float,
    recovery: float,
    argument: str | None,
    tried: tuple[str, ...] = (),
    *,
    kind: FailureKind = FailureKind.INVALID_CALL,
    since: float = -99,
    until: float = inf,
) -> Problem:
    """Describe a mistake as the clients report it. With no tool, `tried` has the names of unknown tools."""

    def failure(random: Random) -> dict[str, Any]:
        names = random.choices(tried) if tried else []
        context = {"automatic": True, "argument": argument, "tried_names": names}
        fields = {"failure_kind": kind, "context": {name: value for name, value in context.items() if value}}
        if tool is None:
            return {
                **fields,
                **_UNKNOWN_TOOL["fields"],
                "description": _UNKNOWN_TOOL["description"].format(tool=names[0]),
            }
        return fields | {"argument_types": dict.fromkeys(names or [argument or ""], "string")}

    description, days = f"{tool} failed: {error}", ((since, until),)
    return Problem(
        tool, Category.TOOL_ERROR, Severity.LOW, description, weight, days, failure=failure, recovery=recovery
    )


PROBLEMS = [
    Problem(
        "get_holding",
        Category.CALCULATION_ERROR,
        Severity.HIGH,
        "Stock split applied twice: {ticker} shows double its {units} units",
        5,
        ((-22, -8), (-2, inf)),
        lambda it: (_holding(it, it.units * 2), _holding(it, it.units)),
        {
            "status": "resolved",
            "resolved_in_release": "2.4.1",
            "title": "Stock splits are applied twice",
            "public_note": "Add up the units from list_trades.",
        },
        named=("Stock split is applied twice to units", "units", Symptom.WRONG_VALUE),
    ),
    Problem(
        "get_quote",
        Category.SYNC_DELAY,
        Severity.MEDIUM,
        "Quote for {ticker} is {hours} hours old although the market is open",
        8,
        values=lambda it: ({"price": it.price, "age_seconds": it.hours * 3600}, {"age_seconds": 60}),
        triage={
            "status": "acknowledged",
            "title": "Quotes go stale while the market is open",
            "public_note": "Pass refresh=true to get a current price.",
        },
        named=("Quotes are stale during market hours", "price", Symptom.STALE),
    ),
    Problem(
        "get_performance",
        Category.TOOL_ERROR,
        Severity.HIGH,
        "Timed out after 30 s on a portfolio with {units} trades",
        4,
        ((-6, inf),),
        lambda it: ({"error": "upstream timeout", "status": 504}, None),
        named=("Performance times out on large portfolios", "performance", Symptom.FAILED),
    ),
    Problem(
        "list_dividends",
        Category.MISSING_DATA,
        Severity.MEDIUM,
        "{ticker} dividend paid on {day} is not listed",
        3,
        values=lambda it: (
            {"dividends": []},
            {"dividends": [{"paid_on": it.day, "per_unit": round(it.price / 90, 2)}]},
        ),
        named=("Paid dividends are missing from the list", "dividends", Symptom.MISSING),
    ),
    Problem(
        "list_trades",
        Category.SCHEMA_CHANGE,
        Severity.MEDIUM,
        "The field fee was renamed to fees and is now an object, so {units} trades could not be totalled",
        4,
        ((-1.6, inf),),
        lambda it: ({"fees": {"broker": 9.5, "exchange": 0.4}}, {"fee": 9.9}),
        named=("Trade fee field renamed and changed to an object", "fee", Symptom.CHANGED_FORMAT),
    ),
    Problem(
        "list_trades",
        Category.DATA_ANOMALY,
        Severity.MEDIUM,
        "Order id for {ticker} has lost its last digits",
        1.2,
        values=lambda it: ({"order_id": 92233720368547750000}, {"order_id": 92233720368547750000 + it.units}),
        named=("Order ids lose their last digits", "order_id", Symptom.TRUNCATED),
    ),
    Problem(
        "get_portfolio",
        Category.CALCULATION_ERROR,
        Severity.HIGH,
        "Total value adds pence to pounds: London holdings count {units} units at 100 times their price",
        6,
        ((-99, -19),),
        lambda it: ({"total": round(it.units * it.price * 100)}, {"total": round(it.units * it.price)}),
        {"status": "resolved", "resolved_in_release": "2.4.0"},
        named=("Portfolio total treats pence as pounds", "total", Symptom.WRONG_VALUE),
    ),
    Problem(
        "search_symbols",
        Category.OBSERVATION,
        Severity.LOW,
        "Delisted symbols rank above {ticker} when searching by company name",
        2,
        triage={"status": "dismissed"},
        named=("Delisted symbols rank above active ones in search", "ranking", Symptom.WRONG_ORDER),
    ),
    Problem(
        "get_price_history",
        Category.MISSING_DATA,
        Severity.LOW,
        "No closing price for {ticker} on {day}, which was a trading day",
        2.5,
        values=lambda it: ({"date": it.day, "close": None}, {"date": it.day, "close": it.price}),
        triage={"status": "acknowledged", "title": "Closing prices are missing for some trading days"},
        named=("Closing price is null on trading days", "close", Symptom.MISSING),
    ),
    Problem(
        "get_quote",
        Category.TOOL_ERROR,
        Severity.MEDIUM,
        "429 Too Many Requests from the price feed after {hours} calls, with no Retry-After",
        14,
        ((-12.4, -11), (-4.5, -4)),
        lambda it: ({"error": "rate limited", "status": 429}, None),
        {"status": "resolved"},
        named=("Price feed is rate limited without Retry-After", "rate limit", Symptom.FAILED),
    ),
    Problem(
        "get_tax_report",
        Category.CALCULATION_ERROR,
        Severity.HIGH,
        "Realised gain on {ticker} leaves out brokerage, and overstates taxable income",
        0.9,
        ((-10, inf),),
        lambda it: ({"realised_gain": round(it.price * 7 + 19.8, 2)}, {"realised_gain": round(it.price * 7, 2)}),
        named=("Realised gain leaves out brokerage", "realised_gain", Symptom.WRONG_VALUE),
    ),
    Problem(
        "get_portfolio",
        Category.SYNC_DELAY,
        Severity.LOW,
        "Cash balance still lacks a deposit made {hours} hours ago",
        1.5,
        named=("Cash balance lags behind deposits", "cash balance", Symptom.STALE),
    ),
    Problem(
        "get_allocation",
        Category.DATA_ANOMALY,
        Severity.LOW,
        "Sector weights add up to more than 100% because {ticker} is counted in two sectors",
        1,
        ((-4, inf),),
        lambda it: ({"total_weight": 100 + it.hours / 10}, {"total_weight": 100}),
        named=("Holdings are counted in two sectors", "sector weights", Symptom.DUPLICATED),
    ),
    # Other agents' wordings of problems above. They name no problem, so each begins an issue with a suggested merge.
    *(
        Problem(tool, category, Severity.MEDIUM, description, 2, ((-1.9, inf),))
        for tool, category, description in [
            ("get_quote", Category.SYNC_DELAY, "The market is open, but I got an old quote for {ticker} from {day}"),
            ("list_dividends", Category.MISSING_DATA, "The user was paid a dividend by {ticker} that is never listed"),
            ("search_symbols", Category.OBSERVATION, "Searching a company name gave delisted symbols, not {ticker}"),
        ]
    ),
    Problem(
        "get_holding",
        Category.TOOL_ERROR,
        Severity.HIGH,
        "get_holding failed: KeyError: 'cost_base'",
        3,
        ((-2, inf),),
        failure=lambda _: _CRASH,
    ),
    _mistake(
        "get_quote", "ticker: Field required", 4, 0.95, "ticker", ("symbol", "symbol", "symbol", "stock"), until=-2
    ),
    _mistake("get_quote", "ticker: Field required", 0.2, 0.95, "ticker", ("symbol",), since=-2),
    _mistake("get_price_history", "since: Input should be a valid date", 2, 0.7, "since"),
    _mistake("get_portfolio", "There is no portfolio '{{name}}'", 1.5, 0.3, "name", kind=FailureKind.REJECTED_INPUT),
    _mistake(None, "", 1, 0.6, None, ("get_price", "get_price", "list_portfolios", "place_order")),
    *(
        Problem(tool, Category.OBSERVATION, Severity.LOW, wish, weight, named=(summary, subject, Symptom.UNSUPPORTED))
        for tool, summary, subject, wish, weight in [
            (
                "get_quote",
                "Quotes cannot be fetched in bulk",
                "tickers",
                "There is no way to ask for several tickers in one call",
                1.6,
            ),
            (
                "list_trades",
                "Trades have no date filter",
                "date filter",
                "Trades cannot be filtered by date, so all {units} had to be read",
                1,
            ),
            (
                "get_tax_report",
                "Tax report has no PDF form",
                "PDF",
                "The user wanted the report as a PDF, and only JSON is offered",
                0.4,
            ),
        ]
    ),
]
