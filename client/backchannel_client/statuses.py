"""Find the HTTP statuses and error codes in a text. Unlike other numbers, they say what went wrong."""

import re

from backchannel_client.definition import DEFINITION

_PATTERNS = (
    re.compile(DEFINITION["kinds"]["status_after_word"], re.ASCII | re.IGNORECASE),
    re.compile(DEFINITION["kinds"]["status_before_word"], re.ASCII),
)


def find_statuses(text: str) -> dict[int, str]:
    """Return each status by its offset."""
    return {found.start(1): found[1] for pattern in _PATTERNS for found in pattern.finditer(text)}
