"""The endpoints that take reports, calls and messages. They leave each item to its resolver to parse."""

from typing import Literal
from uuid import UUID

from pydantic import BaseModel, Field, SkipValidation
from starlette.requests import Request

from domain.access.keys import Scope
from domain.calls.intake import MAX_CALLS_PER_REQUEST, CallBatch, CallReceipt
from domain.common.errors import BackchannelError
from domain.common.inputs import read_batch
from domain.feedback.intake import Receipt, Submission
from domain.messages import MessageInput, MessageReceipt
from resolvers.calls.intake import submit_calls
from resolvers.context import Context
from resolvers.feedback.intake import submit_batch, submit_feedback
from resolvers.messages import submit_message
from resolvers.runtime.pacing import paced
from rest.endpoints import endpoint
from transport.bodies import read_json
from transport.responses import error_body, report_error

_MAX_REPORTS_PER_REQUEST = 1000
_BATCH_HEADERS = {"X-Session-Id": "Stands in for `session_id`.", "X-Client-Type": "Stands in for `client_type`."}
_SUBMIT_HEADERS = {"Idempotency-Key": "Stands in for `idempotency_key`.", **_BATCH_HEADERS}


class Accepted(BaseModel):
    """The report has been committed."""

    accepted: bool
    feedback_id: UUID
    id: UUID = Field(description="The same as `feedback_id`.")
    session_id: str


class Refused(BaseModel):
    """The report has not been stored, for a reason that a single request would give as its error."""

    accepted: Literal[False]
    error: str
    code: str
    field: str | None = None


class ReportBatch(BaseModel):
    reports: list[SkipValidation[Submission]] = Field(max_length=_MAX_REPORTS_PER_REQUEST)


class BatchResults(BaseModel):
    results: list[Accepted | Refused] = Field(description="One for each report, in the same order.")


@endpoint(
    "POST",
    "/api/feedback",
    "submit_feedback",
    "Submit a report",
    Scope.SUBMIT,
    body=Submission,
    result=Accepted,
    status=202,
    headers=_SUBMIT_HEADERS,
)
async def submit_one(ctx: Context, request: Request) -> dict[str, object]:
    receipt = await submit_feedback(ctx, await read_json(request))
    return receipt.acknowledgement()


@endpoint(
    "POST",
    "/api/feedback/batch",
    "submit_feedback_batch",
    "Submit many reports",
    Scope.SUBMIT,
    body=ReportBatch,
    result=BatchResults,
    status=202,
    headers=_BATCH_HEADERS,
)
async def submit_many(ctx: Context, request: Request) -> dict[str, object]:
    batch = read_batch(await read_json(request), "reports", _MAX_REPORTS_PER_REQUEST)
    return {"results": list(map(_result, await submit_batch(ctx, batch)))}


def _result(outcome: Receipt | BackchannelError) -> dict[str, object]:
    if isinstance(outcome, Receipt):
        return outcome.acknowledgement()
    return {"accepted": False, **error_body(report_error(outcome))}


@endpoint(
    "POST",
    "/api/calls",
    "submit_calls",
    "Count tool calls",
    Scope.SUBMIT,
    body=CallBatch,
    result=CallReceipt,
    status=202,
    quota="calls",
)
async def count_calls(ctx: Context, request: Request) -> CallReceipt:
    return await submit_calls(ctx, paced(read_batch(await read_json(request), "calls", MAX_CALLS_PER_REQUEST)))


@endpoint(
    "POST",
    "/api/visitors/{project}",
    "submit_message",
    "Leave a message",
    body=MessageInput,
    result=MessageReceipt,
    status=202,
)
async def leave_message(ctx: Context, request: Request) -> MessageReceipt:
    message = MessageInput.parse(await read_json(request))
    return MessageReceipt(id=await submit_message(ctx, request.path_params["project"], message))
