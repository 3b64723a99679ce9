"""The rows, options and progress of an import."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from domain.common.inputs import Choice, normalize_name

# This is far above any storable row. It limits how much one unclosed quote reads into memory.
MAX_ROW_CHARACTERS = 16 * 1024 * 1024
# This lone surrogate replaces bytes that do not decode. Valid text never contains one.
UNDECODABLE = "\udfff"


class DateOrder(Choice):
    DAY_FIRST = "dmy"
    MONTH_FIRST = "mdy"


@dataclass(frozen=True, slots=True)
class ReadOptions:
    encoding: str | None = None
    date_order: DateOrder | None = None


@dataclass(frozen=True, slots=True)
class Notation:
    """How a file writes its values."""

    # Every value is text, as in CSV.
    untyped: bool = False
    # The file may come from a locale in which 1.234 means 1234.
    decimal_comma: bool = False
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
    """The columns that an import expects, with names normalized by `column_key`."""

    columns: Collection[str]
    # Raises InvalidInput for a CSV header under which no row could be read.
    check_header: Callable[[Collection[str]], object]
    # Completes "The header needs …".
    needs: str


@dataclass(slots=True)
class ImportStep:
    """The outcome of one committed batch of rows."""

    stored: int = 0
    unchanged: int = 0
    refusals: list[Refusal] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    fraction_read: float = 0.0
    # The kinds of record found so far, for an import that accepts several.
    kinds: tuple[str, ...] = ()


def make_row(place: str, fields: dict[str, Any], notation: Notation, raw: str) -> Row | Refusal:
    """Build a row, or refuse it if its source text `raw` had undecodable bytes."""
    if UNDECODABLE in raw:
        return Refusal(place, "The row has bytes that do not fit the file's encoding. Fix them, or pass --encoding.")
    return Row(place, fields, notation, len(raw))


@lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    return normalize_name(normalize("NFKC", name)).lstrip("\ufeff")
