"""Rows of a JSON file: objects one a line, in an array, or among the `items` of saved REST pages."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from domain.common.jsontext import parse_number
from domain.transfer.rows import MAX_ROW_CHARACTERS, DateOrder, Layout, Notation, Refusal, Row, column_key
from providers.files.encoding import DAMAGE, DAMAGED

_WINDOW = 64 * 1024
_DECODER = json.JSONDecoder(parse_float=parse_number, parse_int=parse_number, strict=False)

# Also what joining files, or copying from a chat or an editor, leaves between values.
_FILLER = re.compile(r"[\s,\ufeff\x1a\x1e]+|(?://|```)[^\r\n]*")
_LAST_COMMA = re.compile(r",\s*(?=[}\]])")
_SCALAR_MEMBER = r'\s*"([^"\\]*)"\s*:\s*(?:"(?:[^"\\]|\\.)*+"|[\w.+-]+)\s*'
_PAGE_START = re.compile(rf'\{{(?P<members>(?:{_SCALAR_MEMBER},)*+)\s*"items"\s*:\s*\[(?=\s*[{{\]])')
_PAGE_END = re.compile(rf"\](?:\s*,{_SCALAR_MEMBER})*+\s*,?\s*\}}")


class _Window:
    """The part of the text that is being read."""

    def __init__(self, source: TextIO) -> None:
        self._source = source
        self.text = ""
        self.at = 0
        self.line = 1
        self.column = 0

    def extend(self, ahead: int) -> bool:
        """Try to hold this much more text. False at the end of the file."""
        more = self._source.read(ahead)
        if more:
            self.text, self.at = self.text[self.at :] + more, 0
        return bool(more)

    def has_more(self) -> bool:
        if len(self.text) - self.at < _WINDOW // 2:
            self.extend(_WINDOW)
        return self.at < len(self.text)

    def move_to(self, end: int) -> None:
        if breaks := self.text.count("\n", self.at, end):
            self.line += breaks
            self.column = end - self.text.rindex("\n", self.at, end) - 1
        else:
            self.column += end - self.at
        self.at = end

    def skip(self, pattern: re.Pattern[str]) -> bool:
        if found := pattern.match(self.text, self.at):
            self.move_to(found.end())
        return bool(found)

    def skip_to_object(self, indent: int) -> None:
        """Go on to the next line that opens an object or closes a list, no deeper than the one that failed."""
        landmark = re.compile(rf"\n[ \t]{{0,{indent}}}(?=[{{\]])" if indent else r"\n(?=[^\s}])")
        while not (found := landmark.search(self.text, self.at)):
            # The line that the window ends in may prove to be the one.
            self.move_to(max(self.at, len(self.text) - indent - 1))
            if not self.extend(_WINDOW):
                self.move_to(len(self.text))
                return
        self.move_to(found.end())

    def decode(self) -> tuple[Any, int]:
        """The value that starts here and where it ends, or ValueError with the reason."""
        while True:
            try:
                return _DECODER.raw_decode(self.text, self.at)
            except RecursionError:
                raise ValueError("The JSON is nested too deeply.") from None
            except json.JSONDecodeError as error:
                if self._drop_last_comma(error.pos):
                    continue
                held = len(self.text) - self.at
                may_go_on = error.msg.startswith("Unterminated") or error.pos > len(self.text) - 16
                if may_go_on and held >= MAX_ROW_CHARACTERS:
                    raise ValueError(f"The row is over {MAX_ROW_CHARACTERS:,} characters long.") from None
                if not (may_go_on and self.extend(max(held, _WINDOW))):
                    start = self.text[max(self.at, error.pos - 30) : error.pos + 10]
                    cause = error.msg.removesuffix(" at").removesuffix(" starting")
                    raise ValueError(f"The text is not valid JSON: {cause}, near {start!r}.") from None

    def _drop_last_comma(self, fault: int) -> bool:
        """A comma before a closing bracket has one meaning. Python reports either as the fault, by version."""
        comma = self.text.rfind(",", self.at, fault + 1)
        found = _LAST_COMMA.match(self.text, comma) if comma >= 0 else None
        if found is None or fault > found.end():
            return False
        self.text = f"{self.text[:comma]} {self.text[comma + 1 :]}"
        return True


def json_rows(source: TextIO, layout: Layout, date_order: DateOrder | None) -> Iterator[Row | Refusal]:
    """`source` must give every line end as LF."""
    window, notation = _Window(source), Notation(date_order=date_order)
    in_list, item = False, 0
    while window.has_more():
        if window.skip(_FILLER):
            continue
        if not in_list and (opening := _list_opening(window, layout)):
            window.move_to(opening)
            in_list, item = True, 0
        elif in_list and window.text[window.at] == "]":
            if not window.skip(_PAGE_END):
                window.move_to(window.at + 1)
            in_list = False
        else:
            item += 1
            place = f"line {window.line}, item {item}" if in_list else f"line {window.line}"
            yield _row(window, place, notation, in_list)
    if in_list:
        yield Refusal(f"line {window.line}", "The list was not read to its closing bracket, so rows may be missing.")


def _list_opening(window: _Window, layout: Layout) -> int | None:
    """Where the rows start, if an array or a page starts here."""
    if window.text[window.at] == "[":
        return window.at + 1
    page = _PAGE_START.match(window.text, window.at)
    if page and not any(column_key(name) in layout.columns for name in re.findall(_SCALAR_MEMBER, page["members"])):
        return page.end()
    return None


def _row(window: _Window, place: str, notation: Notation, in_list: bool) -> Row | Refusal:
    try:
        value, end = window.decode()
    except ValueError as error:
        window.skip_to_object(min(max(window.column, in_list), 80))
        return Refusal(place, str(error))
    characters, damaged = end - window.at, window.text.find(DAMAGE, window.at, end) >= 0
    window.move_to(end)
    if damaged:
        return Refusal(place, DAMAGED)
    if not isinstance(value, dict):
        return Refusal(place, "A row must be a JSON object.")
    return Row(place, value, notation, characters)
