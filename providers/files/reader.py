"""Decode a file, detect its format from its content, and yield its rows in batches."""

import codecs
import re
import shutil
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from io import SEEK_END, TextIOWrapper
from itertools import chain, filterfalse, islice
from tempfile import TemporaryFile
from typing import BinaryIO, TypeVar

import chardet

from domain.common.errors import BackchannelError, InvalidInput
from domain.transfer.rows import UNDECODABLE, DateOrder, ImportStep, Layout, ReadOptions, Refusal, Row
from providers.files.csv_rows import csv_rows, find_header
from providers.files.json_rows import json_rows

T = TypeVar("T")

_SAMPLE_LINES, _SAMPLE_LINE_BYTES = 500, 4096
_AROUND_NON_ASCII = re.compile(rb"(?:.{0,32}[\x80-\xff])++.{0,32}", re.DOTALL)
_HEAD_CHARACTERS = 64 * 1024
_BATCH_CHARACTERS = 8 * 1024 * 1024
_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*[{\]])')
_CONVERT_HINT = "Is it a workbook or an archive? Save it as CSV, or unpack it. If it is text, pass --encoding."

codecs.register_error("mark_undecodable", lambda error: (UNDECODABLE, getattr(error, "end", 0)))


@dataclass(slots=True)
class Batch:
    entries: list[Row | Refusal] = field(default_factory=list)
    step: ImportStep = field(default_factory=ImportStep)

    def convert(self, read: Callable[[Row], T]) -> list[T]:
        """Apply `read` to each row, and record the refusals in `step`, in file order."""
        converted = []
        for entry in self.entries:
            if isinstance(entry, Refusal):
                self.step.refusals.append(entry)
                continue
            try:
                converted.append(read(entry))
            except BackchannelError as error:
                self.step.refusals.append(Refusal(entry.place, error.message))
        return converted


def read_batches(file: BinaryIO, layout: Layout, options: ReadOptions, size: int) -> Generator[Batch]:
    """Yield batches, of which the last may be empty. Raise InvalidInput if the whole file is unreadable."""
    with ExitStack() as stack:
        if not file.seekable():
            # The file is read more than once, so a pipe is copied to disk.
            copy = stack.enter_context(TemporaryFile())
            shutil.copyfileobj(file, copy)
            file = copy
        length = file.seek(0, SEEK_END)
        first = batch = Batch()
        characters = 0
        notify = first.step.notices.append
        encoding = options.encoding or _detect_encoding(file)
        try:
            text = TextIOWrapper(file, encoding, errors="mark_undecodable")
        except LookupError:
            raise InvalidInput(f"{encoding!r} is not a known encoding. Try one like cp1252, cp1251 or gbk.") from None
        # Otherwise the wrapper would close the caller's file.
        stack.callback(lambda: file.closed or text.detach())
        if not codecs.lookup(encoding).name.startswith("utf-8"):
            notify(f"The file was read as {encoding}. If that is wrong, name its encoding with --encoding.")
        for entry in _entries(text, layout, options.date_order, notify):
            batch.entries.append(entry)
            characters += entry.characters if isinstance(entry, Row) else 0
            if len(batch.entries) == size or characters >= _BATCH_CHARACTERS:
                batch.step.fraction_read = file.tell() / length
                yield batch
                batch, characters = Batch(), 0
        if batch is first and not batch.entries:
            notify("The file holds no rows.")
        batch.step.fraction_read = 1.0
        yield batch


def _detect_encoding(file: BinaryIO) -> str:
    file.seek(0)
    sample = file.read(_SAMPLE_LINE_BYTES) + file.readline(_SAMPLE_LINE_BYTES)
    # UTF-16 and UTF-32 show as NULs from the first letter on. In any other encoding, ASCII text is no evidence.
    if b"\0" not in sample[:4]:
        lines = chain([sample], filterfalse(bytes.isascii, iter(lambda: file.readline(_SAMPLE_LINE_BYTES), b"")))
        sample = b"".join(_AROUND_NON_ASCII.findall(b"".join(islice(lines, _SAMPLE_LINES))))
        # chardet rules UTF-8 out for one stray byte, though that should cost only its row.
        as_utf_8 = sample.decode(errors="replace")
        if len(re.findall(r"[^\0-\x7f]", as_utf_8)) >= 2 * as_utf_8.count("\ufffd"):
            return "utf-8"
    detected = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True)
    if detected["encoding"] is None:
        raise InvalidInput(f"The file looks like {detected['mime_type']}, not text. {_CONVERT_HINT}")
    return detected["encoding"]


def _rewind(text: TextIOWrapper, newline: str | None) -> TextIOWrapper:
    """Seek to the start, past any byte order mark, and set how line ends are translated."""
    text.seek(0)
    text.reconfigure(newline=newline)
    if text.read(1) != "\ufeff":
        text.seek(0)
    return text


def _entries(
    text: TextIOWrapper, layout: Layout, date_order: DateOrder | None, notify: Callable[[str], None]
) -> Iterator[Row | Refusal]:
    try:
        head = _rewind(text, None).read(_HEAD_CHARACTERS)
    except UnicodeError as error:
        raise InvalidInput(f"The file can't be read as {text.encoding}: {error}. Leave out --encoding.") from None
    lines = head.split("\n")
    if not _JSON_START.match(head) and (header := find_header(lines, layout)):
        above = [line for line in lines[: header.line - 1] if re.search(r"\w", line) and "sep=" not in line.lower()]
        if above:
            notify(f"The header is on line {header.line}. The text above it was skipped.")
        return csv_rows(_rewind(text, ""), header, layout, date_order)
    if not head.strip() or any(line.lstrip().startswith(("{", "[")) for line in lines):
        return json_rows(_rewind(text, None), layout, date_order)
    first = next(line for line in lines if line.strip())
    raise InvalidInput(
        f"The file is not JSON, and has no CSV header with the needed columns. Read as {text.encoding}, it starts "
        f"with {first[:80]!r}. A header needs {layout.needs}, separated by commas, semicolons or tabs. {_CONVERT_HINT}"
    )
