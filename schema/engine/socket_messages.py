"""Message types and parsing for the two GraphQL WebSocket subprotocols."""

from dataclasses import dataclass
from typing import Any

from domain.common.errors import BackchannelError
from domain.common.jsontext import loads
from domain.feedback.repairs import storable

_MAX_ID_LENGTH = 256


@dataclass(frozen=True, slots=True)
class Subprotocol:
    start: str
    stop: str
    result: str
    legacy: bool


SUBPROTOCOLS = {
    "graphql-transport-ws": Subprotocol(start="subscribe", stop="complete", result="next", legacy=False),
    "graphql-ws": Subprotocol(start="start", stop="stop", result="data", legacy=True),
}


class Close(Exception):
    """Raised to close the socket with this code and reason."""

    def __init__(self, code: int, reason: str) -> None:
        self.code, self.reason = code, reason


def read_message(text: str | bytes) -> dict[str, Any]:
    try:
        message = loads(text)
    except BackchannelError:
        message = None
    if not isinstance(message, dict) or "type" not in message:
        raise Close(4400, "A message must be a JSON object with a type.")
    return message


def find_authorization(payload: object) -> str | None:
    """Find the authorization value, in any letter case, at the top of the payload or under `headers`."""
    if not isinstance(payload, dict):
        return None
    headers = payload.get("headers")
    given = {**(headers if isinstance(headers, dict) else {}), **payload}
    return next(
        (value for name, value in given.items() if name.lower() == "authorization" and isinstance(value, str)), None
    )


def read_id(message: dict[str, Any]) -> str | int:
    given = message.get("id")
    if type(given) is int or (isinstance(given, str) and len(given) <= _MAX_ID_LENGTH and storable(given) == given):
        return given
    raise Close(4400, f"An operation's id must be text of {_MAX_ID_LENGTH} characters at most.")
