"""Undo the escapes in which an error may quote a value: JSON's, Python's, C's, a URL's and HTML's."""

import re
from collections.abc import Iterator, Sequence

from backchannel_client.definition import DEFINITION

_RULES = DEFINITION["masking"]
_ESCAPE = re.compile(_RULES["escape"])


def decoded(text: str) -> str:
    for _ in range(_RULES["decodings"]):
        text = _ESCAPE.sub(_character, text)
    return text


def decodings(text: str) -> Iterator[tuple[str, Sequence[int]]]:
    """Yield the text as written, then with one more level of escapes undone each time.

    Each comes with the offset in `text` of every character, and of the end. No level can be skipped: a backslash may
    start an escape, or be part of a Windows path.
    """
    offsets: Sequence[int] = range(len(text) + 1)
    yield text, offsets
    for _ in range(_RULES["decodings"]):
        pieces: list[str] = []
        moved: list[int] = []
        position = 0
        for escape in _ESCAPE.finditer(text):
            character = _character(escape)
            pieces += [text[position : escape.start()], character]
            moved += [*offsets[position : escape.start()], *[offsets[escape.start()]] * len(character)]
            position = escape.end()
        if not pieces:
            return
        text, offsets = "".join(pieces) + text[position:], [*moved, *offsets[position:]]
        yield text, offsets


def _character(escape: re.Match[str]) -> str:
    hex_bytes, octal_bytes, utf16, hexadecimal, decimal = escape.groups()
    if hex_bytes or octal_bytes:
        numbers = re.findall("[0-9a-fA-F]+", hex_bytes or octal_bytes)
        encoded = bytes(int(number, 16 if hex_bytes else 8) for number in numbers)
        try:
            return encoded.decode()
        except UnicodeDecodeError:
            # In Python's `ascii()`, \xe9 is a code point and not a byte.
            return encoded.decode("latin-1")
    if utf16:
        return bytes.fromhex(utf16.replace("\\u", "")).decode("utf-16-be", errors="surrogatepass")
    if hexadecimal or decimal:
        return chr(int(hexadecimal.rstrip(";"), 16) if hexadecimal else int(decimal))
    return str(_RULES["named_escapes"][escape[0]])
