"""Model-written reports in the style of agents."""

SEED_FIELDS = {
    "category": "calculation_error",
    "tool_name": "get_portfolio_stock",
    "ticker": "GNP",
    "observed_value": {"units": 5594, "net_return_pct": -19.45},
}
MID_SYNC = [
    "Right after a trade synced, GNP has net_return_pct of -19.45% and 5,594 units, though its 4 buys add up to 7,470.",
    "The unit count for GNP (5,594) doesn't match the trades, which total 7,470.",
    "Return percentage looks wrong following a new purchase; the holding seems only partly updated.",
    "GNP position is out of step with its trade history.",
    "net_return_pct is -19.45 but should be about +7.4 given the buys on record.",
    "Holdings lag behind the trades array, so the computed return is negative.",
    "I think this was read mid-sync: the latest buy is listed but is missing from the units.",
    "User says they hold 7,470 shares. The tool says 5,594 and shows a loss.",
    "Numbers don't reconcile for this stock.",
    "Stale quantity after today's order makes the performance figure nonsense.",
    "Sum of trade quantities != units. Return is computed from the smaller number.",
]
FIELDS = ["price", "dividend", "dividend_yield", "volume", "high_52w", "low_52w", "EPS", "quote.open"]

# For each tool, its problems; for each problem, ways of saying it.
PROSE = {
    "get_quote": [
        [
            "price is null",
            "The price field came back empty.",
            "get_quote returned null for price",
            "Missing price in the response",
            "Price is not populated, so I could not value the holding.",
        ],
        ["dividend is null", "The dividend is missing from the result", "No value for dividend"],
        ["dividend yield is null", "dividend_yield came back empty", "dividendYield is missing"],
        ["price is stale", "The price looks out of date.", "Outdated price returned again", "Price is not updating"],
        ["price is negative"],
        ["The request timed out after 30s", "get_quote times out", "Timeout when calling get_quote"],
    ],
    "search_orders": [
        [
            "The status filter is ignored",
            "search_orders ignores the status filter, I get cancelled orders too",
            "Status filter seems to be ignored.",
        ],
        ["The date filter is ignored", "It ignores the date filter"],
        [
            "The second page repeats the last order of the first page",
            "Last order of the first page is repeated on the second page",
        ],
        [
            "Order totals exclude shipping and tax although the description says they are included",
            "The description says order totals include shipping and tax, but they exclude both",
        ],
        ["Results are sorted by creation date"],
        ["Results are not sorted by creation date"],
    ],
    "read_file": [
        ["File content is truncated at 4096 bytes", "The file content gets cut off after 4 KB"],
        ["Permission denied for /etc/app/a.conf", "permission denied for /srv/b.txt"],
        ["Line numbers are wrong for files with CRLF endings", "Incorrect line numbers when the file has CRLF endings"],
    ],
}
