"""JSON responses, and the mapping of errors to HTTP."""

from collections.abc import Mapping

from starlette.responses import Response

from domain.common.errors import BackchannelError, RetryLater, Unauthenticated, public_error
from domain.common.jsontext import dumps
from domain.feedback.repairs import storable
from resolvers.runtime.metrics import REFUSALS

HTTP_STATUS = {
    "INVALID_INPUT": 400,
    "INVALID_PERIOD": 400,
    "UNAUTHENTICATED": 401,
    "PAYMENT_REQUIRED": 402,
    "FORBIDDEN": 403,
    "NOT_FOUND": 404,
    "INVALID_AGENT_ID": 404,
    "CURSOR_EXPIRED": 410,
    "TOO_LARGE": 413,
    "INSUFFICIENT_DATA": 422,
    "RATE_LIMITED": 429,
    "INTERNAL": 500,
    "LLM_ERROR": 502,
    "UNAVAILABLE": 503,
}


def json_response(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(dumps(content), status, headers, media_type="application/json")


def report_error(error: BaseException) -> BackchannelError:
    """Convert an error to the one shown to the caller, and count it in the metrics. Call this once per error."""
    shown = public_error(error)
    REFUSALS.labels(shown.code).inc()
    return shown


def error_headers(error: BackchannelError) -> dict[str, str]:
    if isinstance(error, RetryLater):
        return {"Retry-After": str(error.retry_after)}
    return {"WWW-Authenticate": "Bearer"} if isinstance(error, Unauthenticated) else {}


def error_body(error: BackchannelError) -> dict[str, object]:
    body: dict[str, object] = {"error": storable(error.message), "code": error.code, **error.details}
    return body if error.field is None else body | {"field": error.field}


def error_response(error: BaseException) -> Response:
    shown = report_error(error)
    return json_response(error_body(shown), HTTP_STATUS[shown.code], error_headers(shown))
