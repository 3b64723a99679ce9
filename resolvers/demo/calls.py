"""Generate the demo's calls: steady traffic that fails more while a problem lasts, and the calls behind each report."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from random import Random
from typing import Any

from db.calls.rollups import sum_calls
from domain.calls.health import CallFilter
from domain.calls.intake import MAX_CALLS_PER_REQUEST, CallOutcome
from domain.feedback.models import MISTAKES, Category
from resolvers.context import Context
from resolvers.demo.problems import PROBLEMS, release_on
from resolvers.demo.reports import CLIENTS, HISTORY, HOUR, demo_start, reports_in_hour, traffic_factor

# Each tool's share of the calls, and its median duration in milliseconds.
_TOOLS = {
    "get_quote": (9, 80),
    "get_portfolio": (6, 210),
    "get_holding": (6, 45),
    "list_trades": (4, 130),
    "get_performance": (4, 900),
    "search_symbols": (3, 60),
    "get_price_history": (3, 340),
    "list_dividends": (2, 95),
    "get_allocation": (1, 150),
    "get_tax_report": (1, 2400),
}
_SHARES = [share for share, _ in _TOOLS.values()]
_FAULTS = [each for each in PROBLEMS if each.category is Category.TOOL_ERROR and each.recovery is None]
_RECOVERY = {each.tool: each.recovery for each in PROBLEMS if each.recovery}
_CALLS_PER_HOUR = 35
_USUAL_ERROR_RATE = 0.01
_ERROR_RATE_OF_A_PROBLEM = 0.18


def _call(random: Random, at: datetime, start: datetime, tool: str | None = None, **fields: Any) -> dict[str, Any]:
    tool, day = tool or random.choices(list(_TOOLS), _SHARES)[0], (at - start) / timedelta(days=1)
    is_broken = any(fault.tool == tool and fault.occurs_on(day) for fault in _FAULTS)
    fails = random.random() < (_ERROR_RATE_OF_A_PROBLEM if is_broken else _USUAL_ERROR_RATE)
    return {
        "id": f"{random.getrandbits(64):016x}",
        "tool_name": tool,
        "started_at": at,
        "duration_ms": round(_TOOLS[tool][1] * random.lognormvariate(0, 0.5) * (1.8 if is_broken else 1), 1),
        "outcome": CallOutcome.ERROR if fails else CallOutcome.OK,
        "client_type": random.choice(CLIENTS),
        "release": release_on(day),
        "environment": None,
    } | fields


def calls_behind(random: Random, report: dict[str, Any], at: datetime, start: datetime) -> list[dict[str, Any]]:
    """Return the calls of the report's session that led up to it, and after a mistake the next one."""
    session, tool = {name: report[name] for name in ("session_id", "client_type")}, report["tool_name"]
    outcomes = {-3: CallOutcome.ERROR if report["category"] == Category.TOOL_ERROR else CallOutcome.OK}
    if report.get("failure_kind") in MISTAKES:
        next_outcome = CallOutcome.OK if random.random() < _RECOVERY[tool] else CallOutcome.MISTAKE
        outcomes = {-3: CallOutcome.MISTAKE, 2: next_outcome}
    return [
        _call(random, at - timedelta(seconds=6), start, **session),
        *(
            _call(random, at + timedelta(seconds=seconds), start, tool, outcome=outcome, **session)
            for seconds, outcome in outcomes.items()
        ),
    ]


async def seed_calls(ctx: Context) -> None:
    """Generate the calls from the last hour that has any up to now. Those already stored are repeats."""
    project_id, now = ctx.require().project_id, datetime.now(UTC)
    period = CallFilter(since=now - HISTORY)
    async with ctx.db.session() as session:
        hours = await sum_calls(session, project_id, period, HOUR, durations=False)
    history = _history(max(hours, default=(period.first_hour(),))[0], now, demo_start(ctx))
    while batch := list(islice((call for call in history if call["started_at"] <= now), MAX_CALLS_PER_REQUEST)):
        await ctx.services.call_writer.write(project_id, batch)


def _history(hour: datetime, until: datetime, start: datetime) -> Iterator[dict[str, Any]]:
    while hour < until:
        random = Random(f"calls {hour.timestamp()}")
        for _ in range(round(_CALLS_PER_HOUR * traffic_factor(hour) * random.uniform(0.8, 1.2))):
            yield _call(random, hour + HOUR * random.random(), start)
        for at, report in reports_in_hour(hour, start):
            yield from calls_behind(random, report, at, start)
        hour += HOUR
