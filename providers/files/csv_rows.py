"""Find the header of a CSV file, and read its rows."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self, TextIO

from domain.common.errors import InvalidInput
from domain.transfer.rows import MAX_ROW_CHARACTERS, DateOrder, Layout, Notation, Refusal, Row, column_key, make_row

_SEPARATORS = ",;\t|"
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_BAD_QUOTES = 'A quote is not closed where its cell ends. Put the whole cell in quotes, and double each " inside it.'


@dataclass(frozen=True, slots=True)
class Header:
    line: int
    separator: str
    names: list[str]


def find_header(lines: list[str], layout: Layout) -> Header | None:
    """Return the first line that names two known columns. Titles may come before it."""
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
    """A line iterator that tracks the current row's lines, and can push them back after an unclosed quote."""

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self._pushed_back: deque[str] = deque()
        self.row_lines: list[str] = []
        self.row_start = 1

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        line = self._pushed_back.popleft() if self._pushed_back else self._text.readline(MAX_ROW_CHARACTERS)
        if not line:
            raise StopIteration
        if len(line) == MAX_ROW_CHARACTERS:
            number = self.row_start + len(self.row_lines)
            raise InvalidInput(f"Line {number} is over {MAX_ROW_CHARACTERS:,} characters long.")
        self.row_lines.append(line)
        return line

    def start_row(self) -> None:
        self.row_start += len(self.row_lines)
        self.row_lines = []

    def push_back_all_but_first(self) -> None:
        self._pushed_back.extendleft(reversed(self.row_lines[1:]))
        del self.row_lines[1:]


def csv_rows(text: TextIO, header: Header, layout: Layout, date_order: DateOrder | None) -> Iterator[Row | Refusal]:
    keys = [column_key(name) for name in header.names]
    _check_header(header, keys, layout)
    notation = Notation(untyped=True, decimal_comma=header.separator != ",", date_order=date_order)
    names, lines = _numbered(header.names), _Lines(text)
    for _ in range(header.line):
        next(lines)
    for cells in _records(lines, header.separator):
        place, raw = f"line {lines.row_start}", "".join(lines.row_lines)
        if raw.startswith("```") and len(raw.split()) == 1 and header.separator not in raw:
            continue
        if cells is None:
            yield Refusal(place, _BAD_QUOTES)
        elif not "".join(cells).strip(" \t\u00a0\x1a") or _is_header(cells, keys):
            continue
        elif len(cells) < len(keys) or any(cell.strip() for cell in cells[len(keys) :]):
            yield Refusal(place, _cell_count_message(len(cells), header))
        else:
            yield make_row(place, dict(zip(names, cells, strict=False)), notation, raw)


def _check_header(header: Header, keys: list[str], layout: Layout) -> None:
    try:
        key, count = Counter(key for key in keys if key in layout.columns).most_common(1)[0]
        if count > 1:
            raise InvalidInput(f"There are {count} columns named {header.names[keys.index(key)]!r}. Keep one.")
        layout.check_header(keys)
    except InvalidInput as error:
        raise InvalidInput(f"The header on line {header.line} can't be used. {error.message}") from None


def _numbered(names: list[str]) -> list[str]:
    """Tell repeated columns apart, as `Labels` and `Labels (2)`. Jira writes a column for each label."""
    distinct: dict[str, None] = {}
    times = Counter[str]()
    for name in names:
        numbered = name
        while numbered in distinct:
            times[name] += 1
            numbered = f"{name} ({times[name] + 1})"
        distinct[numbered] = None
    return list(distinct)


def _records(lines: _Lines, separator: str) -> Iterator[list[str] | None]:
    """Yield the cells of each row, or None for a line with invalid quoting."""
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        lines.start_row()
        try:
            yield next(reader)
        except StopIteration:
            return
        except csv.Error:
            lines.push_back_all_but_first()
            yield _parse_padded(lines.row_lines[0], separator)


def _parse_padded(line: str, separator: str) -> list[str] | None:
    """Parse a line again without the spaces after its closing quotes, which `csv` rejects."""
    line = re.sub(rf'("(?:[^"]|"")*+") *(?={re.escape(separator)}|\s*$)', r"\1", line)
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return None


def _is_header(cells: list[str], keys: list[str]) -> bool:
    """Detect a repeated header, as concatenated files have."""
    return len(cells) >= len(keys) and all(
        len(cell) < 100 and column_key(cell) == key for cell, key in zip(cells, keys, strict=False)
    )


def _cell_count_message(count: int, header: Header) -> str:
    fix = (
        f"Put quotes around a cell that holds {header.separator!r}"
        if count > len(header.names)
        else "Add the empty cells, or put quotes around a cell that holds a line break"
    )
    return f"The row has {count} cells, and the header {len(header.names)}. {fix}."
