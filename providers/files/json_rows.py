"""Read the rows of a JSON file: a sequence of objects, an array, or the `items` of saved REST pages.

Each row is parsed by `raw_decode`. A streaming parser such as ijson could neither give a row's line number nor
resume after an invalid row.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from domain.common.jsontext import LENIENT_DECODER
from domain.transfer.rows import MAX_ROW_CHARACTERS, DateOrder, Layout, Notation, Refusal, Row, column_key, make_row

_READ_SIZE = 64 * 1024

# Besides white space and commas: what concatenation, an editor or a Markdown code fence leaves between values.
_BETWEEN_ROWS = re.compile(r"[\s,\ufeff\x1a\x1e]+|(?://|```)[^\r\n]*")
_TRAILING_COMMA = re.compile(r",\s*(?=[}\]])")
# A syntax error in the buffer's last token may only mean that the token continues in the file.
_LAST_TOKEN = re.compile(r'(?:"(?:[^"\\]++|\\.?)*+|.{0,16})\Z', re.DOTALL)
_SCALAR_MEMBER = r'\s*"([^"\\]*)"\s*:\s*(?:"(?:[^"\\]|\\.)*+"|[\w.+-]+)\s*'
_PAGE_START = re.compile(rf'\{{(?P<members>(?:{_SCALAR_MEMBER},)*+)\s*"items"\s*:\s*\[(?=\s*[{{\]])')
_LIST_END = re.compile(rf"\](?:(?:\s*,{_SCALAR_MEMBER})*+\s*,?\s*\}})?")


class _Buffer:
    """A sliding window over the text, with the line and column of the current position."""

    def __init__(self, source: TextIO) -> None:
        self._source = source
        self.text = ""
        self.position, self.line, self.column = 0, 1, 0

    def fill(self, size: int = _READ_SIZE) -> bool:
        """Drop the consumed text and read more. Return False at the end of the file."""
        if more := self._source.read(size):
            self.text, self.position = self.text[self.position :] + more, 0
        return bool(more)

    def has_more(self) -> bool:
        if len(self.text) - self.position < _READ_SIZE // 2:
            self.fill()
        return self.position < len(self.text)

    def consume(self, end: int) -> str:
        consumed, self.position = self.text[self.position : end], end
        self.line += consumed.count("\n")
        self.column = len(consumed) - consumed.rindex("\n") - 1 if "\n" in consumed else self.column + len(consumed)
        return consumed

    def skip(self, pattern: re.Pattern[str]) -> bool:
        found = pattern.match(self.text, self.position)
        return bool(found and self.consume(found.end()))

    def skip_invalid_row(self, indent: int) -> None:
        """Advance to the next line that opens an object or closes a list, and is indented no deeper."""
        next_row = re.compile(rf"\n[ \t]{{0,{indent}}}(?=[{{\]])" if indent else r"\n(?=[^\s}])")
        while not (found := next_row.search(self.text, self.position)):
            # Keep the buffer's end, where a match may begin.
            self.consume(max(self.position, len(self.text) - indent - 1))
            if not self.fill():
                break
        self.consume(found.end() if found else len(self.text))

    def decode(self) -> tuple[Any, str]:
        """Consume one value and return it with its text, or raise ValueError with a message for the user."""
        while True:
            try:
                value, end = LENIENT_DECODER.raw_decode(self.text, self.position)
                return value, self.consume(end)
            except RecursionError:
                raise ValueError("The JSON is nested too deeply.") from None
            except json.JSONDecodeError as error:
                if self._blank_trailing_comma(error.pos):
                    continue
                buffered, incomplete = len(self.text) - self.position, _LAST_TOKEN.match(self.text, error.pos)
                if incomplete and buffered >= MAX_ROW_CHARACTERS:
                    raise ValueError(f"The row is over {MAX_ROW_CHARACTERS:,} characters long.") from None
                if not (incomplete and self.fill(max(buffered, _READ_SIZE))):
                    excerpt = self.text[max(self.position, error.pos - 30) : error.pos + 10]
                    cause = error.msg.removesuffix(" at").removesuffix(" starting")
                    raise ValueError(f"The text is not valid JSON: {cause}, near {excerpt!r}.") from None

    def _blank_trailing_comma(self, error_at: int) -> bool:
        """Replace a trailing comma by a space. Python reports the comma or the bracket, depending on its version."""
        comma = self.text.rfind(",", self.position, error_at + 1)
        found = _TRAILING_COMMA.match(self.text, comma) if comma >= 0 else None
        if found is None or error_at > found.end():
            return False
        self.text = f"{self.text[:comma]} {self.text[comma + 1 :]}"
        return True


def json_rows(source: TextIO, layout: Layout, date_order: DateOrder | None) -> Iterator[Row | Refusal]:
    """Yield each row or its refusal. `source` must translate every line end to LF."""
    buffer, notation = _Buffer(source), Notation(date_order=date_order)
    in_list, item = False, 0
    while buffer.has_more():
        if buffer.skip(_BETWEEN_ROWS):
            continue
        if not in_list and (start := _list_start(buffer, layout)):
            buffer.consume(start)
            in_list, item = True, 0
        elif in_list and buffer.skip(_LIST_END):
            in_list = False
        else:
            item += 1
            place = f"line {buffer.line}, item {item}" if in_list else f"line {buffer.line}"
            yield _read_row(buffer, place, notation, in_list)
    if in_list:
        yield Refusal(f"line {buffer.line}", "The list was not read to its closing bracket, so rows may be missing.")


def _list_start(buffer: _Buffer, layout: Layout) -> int | None:
    """Return the position of the first item, if an array or a REST page opens here."""
    if buffer.text[buffer.position] == "[":
        return buffer.position + 1
    page = _PAGE_START.match(buffer.text, buffer.position)
    if page and not any(column_key(name) in layout.columns for name in re.findall(_SCALAR_MEMBER, page["members"])):
        return page.end()
    return None


def _read_row(buffer: _Buffer, place: str, notation: Notation, in_list: bool) -> Row | Refusal:
    try:
        value, raw = buffer.decode()
    except ValueError as error:
        buffer.skip_invalid_row(min(max(buffer.column, in_list), 80))
        return Refusal(place, str(error))
    if not isinstance(value, dict):
        return Refusal(place, "A row must be a JSON object.")
    return make_row(place, value, notation, raw)
