"""The rows of a file on their way in, and how an import is getting on."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from domain.common.inputs import Choice, squashed

# Far above any row that could be stored. It bounds what one unclosed quote can pull into memory.
MAX_ROW_CHARACTERS = 16 * 1024 * 1024


class DateOrder(Choice):
    DAY_FIRST = "dmy"
    MONTH_FIRST = "mdy"


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """What a file may not say for itself."""

    encoding: str | None = None
    date_order: DateOrder | None = None


@dataclass(frozen=True, slots=True)
class Notation:
    """How a file writes its values."""

    # Every value is text, as in CSV.
    untyped: bool = False
    # Saved where 1.234 may well mean a thousand and more.
    continental: bool = False
    date_order: DateOrder | None = None


@dataclass(frozen=True, slots=True)
class Row:
    place: str
    fields: dict[str, Any]
    notation: Notation
    characters: int


@dataclass(frozen=True, slots=True)
class Refusal:
    place: str
    reason: str


@dataclass(frozen=True, slots=True)
class Layout:
    """What an import looks for in a file. Names are in the spelling of `column_key`."""

    columns: Collection[str]
    # Raises InvalidInput for a CSV header under which no row could be read.
    check_header: Callable[[Collection[str]], object]
    # Completes "The header needs …".
    needs: str


@dataclass(slots=True)
class ImportStep:
    """What became of one batch of rows, which is committed by now."""

    stored: int = 0
    unchanged: int = 0
    refusals: list[Refusal] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    share_read: float = 0.0
    # What the file has been found to hold so far, where it could hold several things.
    kinds: tuple[str, ...] = ()


@lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    return squashed(normalize("NFKC", name)).lstrip("\ufeff")
