"""The mutation that submits a report."""

from dataclasses import replace
from datetime import datetime
from hashlib import sha256
from typing import Annotated

import strawberry

from domain.feedback.intake import Receipt
from domain.feedback.models import Category, Severity
from resolvers.context import Context
from resolvers.feedback.intake import submit_feedback
from schema.common.context import Info
from schema.common.declare import InputObject, argument, field, input_type, optional, resolved
from schema.common.scalars import JSON


@input_type("A new report. Text is trimmed, and a blank optional field counts as absent.")
class FeedbackInput(InputObject):
    category: Category = field("The kind of problem.")
    description: str = field("What is wrong, in enough detail to investigate. 100,000 characters at most.")
    severity: Severity | None = optional("How much it matters. MEDIUM if absent.")
    ticker: str | None = optional("The symbol of the holding concerned.")
    portfolio_name: str | None = optional("The portfolio concerned.")
    tool_name: str | None = optional("The tool whose result was wrong.")
    problem_summary: str | None = optional("The fault as a changelog would name it: ten words, none about this case.")
    problem_subject: str | None = optional("The one field, argument or feature at fault, in one to three words.")
    problem_symptom: str | None = optional("A `Symptom`, in any case. Any other word is stored as OTHER.")
    problem_key: str | None = optional("Set by code. A project's reports with the same key share an issue.")
    observed_value: JSON | None = optional("What came back.")
    expected_value: JSON | None = optional("What should have come back.")
    session_id: str | None = optional("Ties one conversation's reports together. Filled in if absent.")
    client_type: str | None = optional("The reporting program. If absent, the `X-Client-Type` header or `unknown`.")
    timestamp: datetime | None = optional("When the problem was seen. Dropped, and noted in `repairs`, if unreadable.")
    release: str | None = optional("The version of the server that the report is about.")
    context: JSON | None = optional("Any further dimensions, as an object.")
    idempotency_key: str | None = optional("A repeat with this key within 7 days stores nothing, and gets the same id.")


@strawberry.type(description="Proof that a report has been committed.")
class FeedbackReceipt:
    id: strawberry.ID = field("The report's id.")
    session_id: str = field("The session that it was filed under.")
    repairs: list[str] = field("What intake had to alter; empty when nothing.")


@strawberry.type
class IntakeMutations:
    @resolved(
        "Stores a report. Needs `submit`. It returns a receipt only, since such a key can read no report.",
        FeedbackReceipt,
    )
    async def submit_feedback(self, info: Info, input: Annotated[FeedbackInput, argument("The report.")]) -> Receipt:
        info.context.submissions += 1
        return await submit_feedback(_for_submission(info.context.ctx, info.context.submissions), input)


def _for_submission(ctx: Context, number: int) -> Context:
    """Derive a separate idempotency key for each report, since the header covers the whole request."""
    if number == 1 or not ctx.origin.idempotency_key:
        return ctx
    key = sha256(f"{number}:{ctx.origin.idempotency_key}".encode()).hexdigest()
    return replace(ctx, origin=replace(ctx.origin, idempotency_key=key))
