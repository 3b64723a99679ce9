"""Log JSON lines to stderr, without keys or report text."""

import json
import logging
import traceback
from datetime import UTC, datetime

from backchannel_client.redaction import redact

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
    """Return an exception's type and stack. Its message is omitted, because it often quotes the data."""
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
    # These loggers quote requests, rows or URLs. Their errors are logged, without the data, where they are handled.
    for name in ("psycopg", "strawberry.execution", "mcp", "apprise", "urllib3"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
