"""Seeded reports of the kind that agents send: a few loud problems, many quiet ones, and some that come only once."""

from collections.abc import Iterator
from itertools import accumulate, product
from random import Random
from string import ascii_uppercase

from domain.feedback.models import Category, Severity, Status

TOOLS = [f"{verb}_{noun}" for verb, noun in product(("get", "list", "sync"), ("quote", "holdings", "trades", "income"))]
CLIENTS = ["claude-code", "claude-desktop", "cursor", "vscode", "unknown"]
RELEASES = [f"1.{minor}.{patch}" for minor, patch in product(range(3, 7), range(3))]
REGIONS = ["eu-west", "eu-north", "us-east", "us-west", "ap-south"]
PORTFOLIOS = [f"Portfolio {number}" for number in range(200)]
TICKERS = ["".join(Random(number).choices(ascii_uppercase, k=4)) for number in range(500)]
CATEGORIES = [category.value for category in Category]
SEVERITIES = [severity.value for severity in Severity]
STATUSES = [status.value for status in Status]
REPORTS_PER_SESSION = 25

_FIELDS = ["price", "dividend", "volume", "currency", "balance", "yield", "quantity", "fee"]
_WORDINGS = {
    "data_anomaly": "The {field} of {ticker} jumped from {small} to {large} between two calls a minute apart.",
    "sync_delay": "The {field} for {ticker} was last refreshed {small} hours ago, although the market is open.",
    "calculation_error": "In {portfolio}, the rows' {field} adds up to {large}, but the total says {small}.",
    "missing_data": "{tool} returned null for {field} on {ticker}, so I could not answer the user's question.",
    "schema_change": "The answer no longer has a {field} key. Request {request} had {small} keys in all.",
    "tool_error": "{tool} failed while reading {field}: upstream timed out after {large} ms (request {request}).",
    "observation": "The user asked for {field} over {small} days, which took {large} rows and several calls.",
}
_PROBLEMS = Random(0).sample(list(product(TOOLS, _FIELDS, _WORDINGS)), 400)
_LOUDNESS = list(accumulate(1 / rank for rank in range(1, len(_PROBLEMS) + 1)))
_SYLLABLES = [consonant + vowel for consonant, vowel in product("bdgklmnprtvz", "aiou")]
_ONE_OFFS = 0.01


def session(seed: int, number: int) -> str:
    return f"session-{seed}-{number // REPORTS_PER_SESSION}"


def submissions(seed: int, count: int) -> Iterator[dict[str, object]]:
    chance = Random(seed)
    for number in range(count):
        [(tool, field, category)] = chance.choices(_PROBLEMS, cum_weights=_LOUDNESS)
        ticker, portfolio = chance.choice(TICKERS), chance.choice(PORTFOLIOS)
        small, large = chance.randrange(2, 99), round(chance.uniform(100, 90_000), 2)
        if chance.random() < _ONE_OFFS:
            description = " ".join("".join(chance.choices(_SYLLABLES, k=3)) for _ in range(14))
        else:
            names = {"tool": tool, "field": field, "ticker": ticker, "portfolio": portfolio}
            request = f"{chance.getrandbits(48):012x}"
            description = _WORDINGS[category].format(small=small, large=large, request=request, **names)
        report = {
            "category": category,
            "severity": chance.choices(SEVERITIES, (4, 5, 1))[0],
            "description": description,
            "tool_name": tool,
            "ticker": ticker,
            "session_id": session(seed, number),
            "client_type": chance.choice(CLIENTS),
        }
        if chance.random() < 0.5:
            report |= {"portfolio_name": portfolio, "release": chance.choice(RELEASES)}
        if chance.random() < 0.5:
            report |= {"observed_value": {field: small}, "expected_value": {field: large}}
        if chance.random() < 0.25:
            report["context"] = {"region": chance.choice(REGIONS)}
        yield report
