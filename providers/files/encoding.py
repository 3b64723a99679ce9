"""Tells how a file's bytes stand for text."""

import codecs
import re
from collections.abc import Callable, Iterator
from io import TextIOWrapper
from typing import BinaryIO

from domain.common.errors import InvalidInput

_CHUNK = 1024 * 1024
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "an Excel workbook or a ZIP archive. Save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save it as CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"PGDMP": "a Postgres dump. `backchannel restore` reads backups",
}

# Western text has its accents one or two at a time, and its symbols outside words. Other code pages, read as
# Windows-1252, have long runs of them, or bytes that it leaves unassigned or that nobody types.
_NOT_WESTERN = re.compile(
    rb"[\xc0-\xff]{3}|([\x80-\xff])(?!\1)[\x80-\xff]{3}|[\x81-\x83\x88\x8d\x8f\x90\x98\x9d\xa4\xa6\xa8\xaf\xb8]"
    rb"|[\xa1-\xa3\xa5\xb1\xb3\xb9\xbc-\xbf](?<=[A-Za-z].)[a-z]|\xb3(?<=[a-z]{2}.)|[\xc2\xc3][\x80-\xbf]"
)

# No decoder yields a lone surrogate, so one can mark the bytes that it could not read. Only their row is refused.
DAMAGE = "\udfff"
DAMAGED = "The row has bytes that do not fit the file's encoding. Mend them, or name the encoding with --encoding."
_MARK_DAMAGE = "backchannel.mark_damage"
codecs.register_error(_MARK_DAMAGE, lambda error: (DAMAGE, getattr(error, "end", 0)))


def as_text(file: BinaryIO, encoding: str) -> TextIOWrapper:
    """Line ends of any kind end a line, and are kept as they are."""
    try:
        return TextIOWrapper(file, encoding, errors=_MARK_DAMAGE, newline="")
    except LookupError:
        raise InvalidInput(f"{encoding!r} is not a known encoding. Try one like cp1252, cp1251 or gbk.") from None


def detect_encoding(file: BinaryIO, named: str | None, notify: Callable[[str], None]) -> str:
    """A byte order mark outranks the encoding that the user named. The file is left at any position."""
    file.seek(0)
    head = file.read(4096)
    for signature, what in _NOT_TEXT.items():
        if head.startswith(signature):
            raise InvalidInput(f"The file is {what}.")
    if marked := next((encoding for mark, encoding in _MARKS if head.startswith(mark)), None):
        return marked
    wide = _wide_encoding(head)
    if named:
        # Without a mark, plain "utf-16" doesn't say which byte comes first.
        return wide if wide and re.fullmatch(r"utf[-_]?(16|32)", named.lower()) else named
    return wide or _narrow_encoding(file, notify)


def _wide_encoding(head: bytes) -> str | None:
    """Column names are ASCII, so the zero bytes between their letters give a wide encoding away."""
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        text = head.decode(encoding, "replace")
        if b"\x00" in head and len(re.findall(r"[ -~]", text)) > len(text) / 4:
            return encoding
    return None


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    file.seek(0)
    while chunk := file.read(_CHUNK):
        yield chunk


def _narrow_encoding(file: BinaryIO, notify: Callable[[str], None]) -> str:
    decoder = codecs.getincrementaldecoder("utf-8")(_MARK_DAMAGE)
    damaged = sound = 0
    for chunk in _chunks(file):
        text = decoder.decode(chunk)
        damaged += (marks := text.count(DAMAGE))
        sound += len(text) - len(text.encode("ascii", "ignore")) - marks
    # Other encodings form valid UTF-8 by chance now and then, but never mostly.
    if sound >= 2 * damaged:
        return "utf-8"
    line = 1
    for chunk in _chunks(file):
        if foreign := _NOT_WESTERN.search(chunk):
            line += chunk.count(b"\n", 0, foreign.start())
            raise InvalidInput(
                f"The file is not UTF-8, and line {line} has {foreign[0]!r}, which depends on the code page. Save it "
                "as UTF-8, or name the code page with --encoding (such as cp1250, cp1251, cp1252, cp932, gbk or cp949)."
            )
        line += chunk.count(b"\n")
    notify("The file is not UTF-8, and was read as Windows-1252. --encoding names another code page.")
    return "cp1252"
