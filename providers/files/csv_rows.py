"""Rows of a CSV file."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self, TextIO

from domain.common.errors import InvalidInput
from domain.transfer.rows import MAX_ROW_CHARACTERS, DateOrder, Layout, Notation, Refusal, Row, column_key
from providers.files.encoding import DAMAGE, DAMAGED

_SEPARATORS = ",;\t|"
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_BAD_QUOTES = 'A quote is not closed where its cell ends. Put the whole cell in quotes, and double each " inside it.'


@dataclass(frozen=True, slots=True)
class Header:
    line: int
    separator: str
    names: list[str]


def find_header(lines: list[str], layout: Layout) -> Header | None:
    """The first line that names two known columns. Titles and export details may stand above it."""
    separators = _SEPARATORS
    for number, line in enumerate(lines, 1):
        if declared := _SEP_LINE.fullmatch(line):
            separators = declared[1] + _SEPARATORS
        for separator in separators.replace('"', ""):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = [cell.strip() for cell in cells]
            if sum(column_key(name) in layout.columns for name in names) >= 2:
                while not names[-1]:
                    names.pop()
                return Header(number, separator, [name or f"column {n}" for n, name in enumerate(names, 1)])
    return None


class _Lines:
    """Numbers the lines, and can hand back those that an unclosed quote has swallowed."""

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self._returned: deque[str] = deque()
        self.taken: list[str] = []
        self.first = 1

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        line = self._returned.popleft() if self._returned else self._text.readline(MAX_ROW_CHARACTERS)
        if not line:
            raise StopIteration
        if len(line) == MAX_ROW_CHARACTERS:
            raise InvalidInput(f"Line {self.first + len(self.taken)} is over {MAX_ROW_CHARACTERS:,} characters long.")
        self.taken.append(line)
        return line

    def start_row(self) -> None:
        self.first += len(self.taken)
        self.taken = []

    def keep_first_only(self) -> None:
        self._returned.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]


def csv_rows(text: TextIO, header: Header, layout: Layout, date_order: DateOrder | None) -> Iterator[Row | Refusal]:
    keys = [column_key(name) for name in header.names]
    _check_header(header, keys, layout)
    notation = Notation(untyped=True, continental=header.separator != ",", date_order=date_order)
    lines = _Lines(text)
    for _ in range(header.line):
        next(lines)
    for cells in _records(lines, header.separator):
        place, raw = f"line {lines.first}", "".join(lines.taken)
        if raw.startswith("```") and len(raw.split()) == 1 and header.separator not in raw:
            continue
        if cells is None:
            yield Refusal(place, _BAD_QUOTES)
        elif not "".join(cells).strip(" \t\u00a0\x1a") or _repeats(cells, keys):
            continue
        elif DAMAGE in raw:
            yield Refusal(place, DAMAGED)
        elif len(cells) < len(keys) or any(cell.strip() for cell in cells[len(keys) :]):
            yield Refusal(place, _miscounted(len(cells), header))
        else:
            yield Row(place, dict(zip(header.names, cells, strict=False)), notation, len(raw))


def _check_header(header: Header, keys: list[str], layout: Layout) -> None:
    try:
        key, count = Counter(keys).most_common(1)[0]
        if count > 1:
            raise InvalidInput(f"There are {count} columns named {header.names[keys.index(key)]!r}. Keep one.")
        layout.check_header(keys)
    except InvalidInput as error:
        raise InvalidInput(f"The header on line {header.line} can't be used. {error.message}") from None


def _records(lines: _Lines, separator: str) -> Iterator[list[str] | None]:
    """None stands for a line whose quotes are wrong."""
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        lines.start_row()
        try:
            yield next(reader)
        except StopIteration:
            return
        except csv.Error:
            lines.keep_first_only()
            yield _unpadded(lines.taken[0], separator)


def _unpadded(line: str, separator: str) -> list[str] | None:
    """The cells of a line whose only fault is spaces after closing quotes."""
    line = re.sub(rf'("(?:[^"]|"")*+") *(?={re.escape(separator)}|\s*$)', r"\1", line)
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return None


def _repeats(cells: list[str], keys: list[str]) -> bool:
    """Whether this is the header again, as in files that were joined."""
    return len(cells) >= len(keys) and all(
        len(cell) < 100 and column_key(cell) == key for cell, key in zip(cells, keys, strict=False)
    )


def _miscounted(count: int, header: Header) -> str:
    fix = (
        f"Put quotes around a cell that holds {header.separator!r}"
        if count > len(header.names)
        else "Add the empty cells, or put quotes around a cell that holds a line break"
    )
    return f"The row has {count} cells, and the header {len(header.names)}. {fix}."
