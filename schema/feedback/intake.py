"""The mutation that submits a report."""

from dataclasses import replace
from hashlib import sha256
from typing import Annotated

import strawberry

from domain.common.inputs import Input
from domain.feedback.intake import Receipt, Submission
from domain.feedback.models import StackFrame
from resolvers.context import Context
from resolvers.feedback.intake import submit_feedback
from schema.common.context import Info
from schema.common.declare import argument, field, resolved
from schema.common.models import InputObject, derived_from


class _Frame(StackFrame, Input):
    """One frame of a stack. It needs a file, a function or both."""


@derived_from(_Frame)
class StackFrameInput(InputObject):
    pass


@derived_from(Submission)
class FeedbackInput(InputObject):
    """A new report. Text is trimmed, and a blank optional field counts as absent."""

    problem_symptom: str | None = strawberry.field(
        default=strawberry.UNSET, description="A `Symptom`, in any case. Any other word is stored as OTHER."
    )
    stack: list[StackFrameInput] | None = strawberry.field(
        default=strawberry.UNSET, description=Submission.model_fields["stack"].description
    )


@strawberry.type(description="Proof that a report has been committed.")
class FeedbackReceipt:
    id: strawberry.ID = field("The report's id.")
    session_id: str = field("The session that it was filed under.")
    repairs: list[str] = field("What intake had to alter; empty when nothing.")


@strawberry.type
class IntakeMutations:
    @resolved(
        "Stores a report. Needs `submit`. It returns a receipt only, since such a key can read no report.",
        graphql_type=FeedbackReceipt,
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
