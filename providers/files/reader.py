"""Tells a file's format from what it holds, whatever its name, and hands its rows over in batches."""

import re
import shutil
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from io import SEEK_END, TextIOWrapper
from tempfile import TemporaryFile
from typing import BinaryIO, TypeVar

from domain.common.errors import BackchannelError, InvalidInput
from domain.transfer.rows import DateOrder, ImportStep, Layout, ReadOptions, Refusal, Row
from providers.files.csv_rows import csv_rows, find_header
from providers.files.encoding import as_text, detect_encoding
from providers.files.json_rows import json_rows

T = TypeVar("T")

_HEAD_CHARACTERS = 64 * 1024
_BATCH_CHARACTERS = 8 * 1024 * 1024
_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*[{\]])')


@dataclass(slots=True)
class Batch:
    entries: list[Row | Refusal] = field(default_factory=list)
    step: ImportStep = field(default_factory=ImportStep)

    def convert(self, read: Callable[[Row], T]) -> list[T]:
        """What `read` makes of each row. The rows that it refuses go into the step, in the file's order."""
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
    """Raises InvalidInput when the file as a whole can't be read. The last batch may be empty."""
    with ExitStack() as stack:
        if not file.seekable():
            # The encoding can only be told from the whole, so a pipe is read twice by way of the disk.
            copy = stack.enter_context(TemporaryFile())
            shutil.copyfileobj(file, copy)
            file = copy
        length = file.seek(0, SEEK_END)
        first = batch = Batch()
        characters = 0
        notify = first.step.notices.append
        text = as_text(file, detect_encoding(file, options.encoding, notify))
        # Or the wrapper would close a file that is the caller's.
        stack.callback(lambda: file.closed or text.detach())
        for entry in _entries(text, layout, options.date_order, notify):
            batch.entries.append(entry)
            characters += entry.characters if isinstance(entry, Row) else 0
            if len(batch.entries) == size or characters >= _BATCH_CHARACTERS:
                batch.step.share_read = file.tell() / length
                yield batch
                batch, characters = Batch(), 0
        if batch is first and not batch.entries:
            notify("The file holds no rows.")
        batch.step.share_read = 1.0
        yield batch


def _rewind(text: TextIOWrapper, newline: str | None) -> TextIOWrapper:
    text.seek(0)
    text.reconfigure(newline=newline)
    if text.read(1) != "\ufeff":
        text.seek(0)
    return text


def _entries(
    text: TextIOWrapper, layout: Layout, date_order: DateOrder | None, notify: Callable[[str], None]
) -> Iterator[Row | Refusal]:
    head = _rewind(text, None).read(_HEAD_CHARACTERS)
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
        f"The file is not JSON, and has no CSV header with the needed columns. It starts with {first[:80]!r}. "
        f"A header needs {layout.needs}, separated by commas, semicolons or tabs."
    )
