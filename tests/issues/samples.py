"""Model-written reports in the style of agents."""


def problem(summary, subject, symptom="missing", **fields):
    return {"problem_summary": summary, "problem_subject": subject, "problem_symptom": symptom, **fields}


# Three accounts of one problem, each as its description and its other fields.
NO_PRICE = [
    ("price is null", problem("Quotes come back without a price", "price", tool_name="get_quote")),
    ("The price came back empty", problem("Quote price is missing", "price", tool_name="get_quote")),
    ("I could not value the holding", problem("Price is missing from quotes", "quote price", tool_name="get_quote")),
]
