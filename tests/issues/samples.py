"""Model-written reports in the style of agents."""


def problem(summary, subject, symptom="missing", **fields):
    return {"problem_summary": summary, "problem_subject": subject, "problem_symptom": symptom, **fields}


# Three accounts of one problem, each as its description and its other fields.
NO_PRICE = [
    ("price is null", problem("Quotes come back without a price", "price", tool_name="get_quote")),
    ("The price came back empty", problem("Quote price is missing", "price", tool_name="get_quote")),
    ("I could not value the holding", problem("Price is missing from quotes", "quote price", tool_name="get_quote")),
]

# Two accounts of one problem that share too little to join, and a third that fits both.
BRIDGED = [
    ("Its last page has no rows", problem("Pagination drops rows", "pagination", tool_name="list_orders")),
    ("The newest orders never arrive", problem("Newest orders are omitted", "newest orders", tool_name="list_orders")),
    (
        "The last page has no rows, so the newest orders never arrive",
        problem(
            "Pagination drops rows: newest orders are omitted", "pagination of newest orders", tool_name="list_orders"
        ),
    ),
]
