"""The cursors of a list of issues."""

from datetime import datetime

from domain.common.cursors import decode_cursor, decode_time, encode_cursor
from domain.common.times import to_microseconds
from domain.issues.models import IssueSort

SortKey = tuple[datetime | int, ...]

_KEY_TYPES: dict[IssueSort, tuple[type, ...]] = {
    IssueSort.LAST_SEEN_DESC: (datetime, int),
    IssueSort.COUNT_DESC: (int, int),
    IssueSort.SESSIONS_DESC: (int, int),
    IssueSort.USERS_DESC: (int, int),
    IssueSort.SEVERITY_DESC: (int, datetime, int),
    IssueSort.RECENT_SESSIONS_DESC: (int, datetime, int),
}


def cursor_of_key(sort: IssueSort, project_id: int, key: SortKey) -> str:
    numbers = (to_microseconds(part) if isinstance(part, datetime) else part for part in key)
    return encode_cursor(_purpose(sort), project_id, *numbers)


def key_of_cursor(sort: IssueSort, project_id: int, cursor: str, field: str) -> SortKey:
    types = _KEY_TYPES[sort]
    numbers = decode_cursor(cursor, _purpose(sort), project_id, count=len(types), field=field)
    return tuple(decode_time(n, field) if kind is datetime else n for kind, n in zip(types, numbers, strict=True))


def _purpose(sort: IssueSort) -> str:
    # Reports have a sort of this name too, with a key of the same shape.
    return f"issues_{sort}" if sort is IssueSort.SEVERITY_DESC else sort
