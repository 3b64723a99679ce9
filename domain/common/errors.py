"""The errors that callers may see. Each interface renders them in its own format."""

import logging
from typing import ClassVar, Self

logger = logging.getLogger("backchannel")


class BackchannelError(Exception):
    code: ClassVar[str]

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.field = field
        # Values for programs to read, which stand beside the code.
        self.details: dict[str, object] = {}

    def with_progress(self, sentence: str, **details: object) -> Self:
        """Add how far the work got before it failed."""
        self.message, self.details = f"{self.message} {sentence}", details
        return self


class RetryLater(BackchannelError):
    def __init__(self, message: str, retry_after: int = 1) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class InvalidInput(BackchannelError):
    code = "INVALID_INPUT"


class Unauthenticated(BackchannelError):
    code = "UNAUTHENTICATED"


class PaymentRequired(BackchannelError):
    code = "PAYMENT_REQUIRED"


class Forbidden(BackchannelError):
    code = "FORBIDDEN"


class NotFound(BackchannelError):
    code = "NOT_FOUND"


class TooLarge(BackchannelError):
    code = "TOO_LARGE"


class RateLimited(RetryLater):
    code = "RATE_LIMITED"


class Unavailable(RetryLater):
    code = "UNAVAILABLE"


class TimedOut(Unavailable):
    """Work passed its time limit. The cause may be the work itself, and not an outage."""


class DiskFull(Unavailable):
    """The database has no room for a write. Reads may still succeed."""


class ReadOnly(Unavailable):
    """The database refuses writes, as a standby does. Reads may still succeed."""


class WrongSchema(Unavailable):
    """The database's schema is older or newer than this version's."""


class CursorExpired(BackchannelError):
    code = "CURSOR_EXPIRED"


class InvalidAgentId(BackchannelError):
    code = "INVALID_AGENT_ID"


class InvalidPeriod(BackchannelError):
    code = "INVALID_PERIOD"


class InsufficientData(BackchannelError):
    code = "INSUFFICIENT_DATA"


class LlmError(BackchannelError):
    code = "LLM_ERROR"


class Internal(BackchannelError):
    code = "INTERNAL"


def public_error(error: BaseException) -> BackchannelError:
    """Return an error that is safe to show to a caller. An unexpected one is logged and replaced."""
    if isinstance(error, BackchannelError):
        return error
    logger.error("unexpected error", exc_info=error)
    return Internal("Something went wrong on the server.")
