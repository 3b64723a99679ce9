"""Logs as JSON lines on stderr, with neither keys nor report text."""

import json
import logging
import traceback
from datetime import UTC, datetime

from domain.feedback.redaction import redact

_STANDARD_ATTRIBUTES = frozenset(vars(logging.makeLogRecord({}))) | {"message", "color_message"}


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage().strip(),
            **{name: value for name, value in vars(record).items() if name not in _STANDARD_ATTRIBUTES},
        }
        if record.exc_info and (error := record.exc_info[1]):
            entry["error"] = _describe(error)
        return redact(json.dumps(entry, default=str))


def _describe(error: BaseException) -> dict[str, object]:
    """Its type and where it arose. An exception's own message often quotes the data that caused it."""
    frames = traceback.extract_tb(error.__traceback__)
    described: dict[str, object] = {
        "type": f"{type(error).__module__}.{type(error).__qualname__}",
        "stack": [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames],
    }
    if cause := (error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__):
        described["cause"] = _describe(cause)
    return described


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("backchannel").setLevel(logging.INFO)
    # These quote the requests or rows that they complain of. What matters of it is logged where it is handled.
    for talkative in ("psycopg", "strawberry.execution", "mcp"):
        logging.getLogger(talkative).setLevel(logging.CRITICAL)
