"""Opaque cursors: a few integers, tied to one project and one purpose."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from datetime import datetime
from struct import Struct
from uuid import UUID

from domain.common.errors import CursorExpired, InvalidInput
from domain.common.times import from_microseconds, to_microseconds

_BIGINT = range(-(2**63), 2**63)
_HALVES = Struct(">qq")


def encode_cursor(purpose: str, project_id: int, *numbers: int) -> str:
    return urlsafe_b64encode(f"{purpose}:{project_id}:{':'.join(map(str, numbers))}".encode()).decode().rstrip("=")


def decode_cursor(cursor: str, purpose: str, project_id: int, *, count: int, field: str) -> list[int]:
    try:
        given_purpose, *parts = urlsafe_b64decode(cursor + "==").decode().split(":")
        given_project, *numbers = map(int, parts)
    except ValueError:
        raise bad_cursor(field) from None
    if (given_purpose, given_project) != (purpose, project_id) or any(number not in _BIGINT for number in numbers):
        raise bad_cursor(field)
    if len(numbers) != count:
        raise CursorExpired("This cursor is from another version of Backchannel. Read the list again.", field)
    return numbers


def decode_time(microseconds: int, field: str) -> datetime:
    """Read a cursor's number as a time."""
    try:
        return from_microseconds(microseconds)
    except OverflowError:
        raise bad_cursor(field) from None


def bad_cursor(field: str) -> InvalidInput:
    return InvalidInput(
        f"{field} must be a cursor that this project gave out for the same list, sort or stream.", field
    )


def encode_time_and_id(purpose: str, project_id: int, moment: datetime, id: UUID) -> str:
    return encode_cursor(purpose, project_id, to_microseconds(moment), *_HALVES.unpack(id.bytes))


def decode_time_and_id(purpose: str, project_id: int, cursor: str, field: str) -> tuple[datetime, UUID]:
    microseconds, *halves = decode_cursor(cursor, purpose, project_id, count=3, field=field)
    return decode_time(microseconds, field), UUID(bytes=_HALVES.pack(*halves))
