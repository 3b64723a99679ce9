"""Find e-mail addresses, international phone numbers, card numbers and IBANs in text.

A pattern proposes candidates, and a library's validation tells them from ids and amounts. Every repeat is bounded, so
time is linear in the text.
"""

import re
from collections.abc import Callable
from string import ascii_lowercase, ascii_uppercase, digits
from typing import NamedTuple
from urllib.parse import unquote

from stdnum import iban, luhn

# Scripts that are written without spaces, so that a value may touch the words around it.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"

_LETTER = rf"[^\W_{UNSPACED}]"
# In a URL or in JSON text, a value may follow an escape that ends in a letter or a digit.
_AFTER_ESCAPE = r"(?<=%[0-7][0-9A-F])|(?<=%25[0-7][0-9A-F])|(?<=\\[nrt])|(?<=\\u00[0-7][0-9A-F])"
_START = rf"(?:(?<![0-9A-Z])|{_AFTER_ESCAPE})"
_GAP = r"(?:[ \u00a0\u202f\u2011\u2013-]|%20)"
_END = r"(?![0-9A-Z]|[.:][0-9])"
_LAST_GROUP = re.compile(rf"(?:{_GAP}|[.+/()])++[0-9A-Za-z]++\Z")

_EMAIL = rf"""
    (?:(?<!{_LETTER}|[_%])(?<!{_LETTER}[.+-])(?<!\\(?=[nrt]|u00))|{_AFTER_ESCAPE})
    (?:[OD]')?(?:{_LETTER}|_)(?:{_LETTER}|[_.+-]|%2B){{0,127}}+
    (?:@|%(?:25)?40|\\u0040)
    (?!v?[0-9]++\.[0-9]|[0-9]x\.)                         # pkg@1.4.2-beta.rc, logo@2x.png
    (?:(?:{_LETTER}|-){{1,63}}+\.){{1,8}}(?![0-9])(?:xn--)?{_LETTER}{{2,63}}+
"""
# user@host in a URL, and git@host:path, name an account on a machine.
_IN_URL_AUTHORITY = re.compile(r"://(?:[^\s/?#@,;\"']*:)?\Z")
_REMOTE_PATH = re.compile(r":[\w.~-]{0,100}(?:/|\.git\b)")
_AMOUNT = r"[0-9]{4,20}+\.[0-9]"
_PHONE = rf"{_START}(?:\+|%2B)(?!{_AMOUNT})[ (]?[1-9](?:(?:{_GAP}|[./()]){{0,3}}+[0-9]){{7,16}}{_END}"
_THOUSANDS = re.compile(r"\+[0-9]{1,3}(?:\D[0-9]{3})+")
_CARD = rf"""
    {_START}(?<![0-9]\.)[2-6][0-9]{{3}}
    (?:[0-9]{{9,15}}|(?P<gap>{_GAP}{{1,2}}|[.+])(?:[0-9]{{6}}(?P=gap)[0-9]{{4,5}}|(?:[0-9]{{4}}(?P=gap)){{2}}[0-9]{{3,4}}))
    {_END}
"""
# The prefixes and lengths of the card networks. One in ten ids passes the Luhn check, so that alone would not do.
_ISSUED = re.compile(r"(?:4|5[0-8]|2[2-7]|35|6).*(?<=^.{16})|4.{12}|3[47].{13}|3[0689].{12}|62.{17}")
_IBAN = rf"""
    {_START}[A-Z]{{2}}[0-9]{{2}}
    (?:{_GAP}?[0-9A-Z]{{11,30}}|(?:(?:{_GAP}|\+)[0-9A-Z]{{4}}){{2,7}}(?:(?:{_GAP}|\+)[0-9A-Z]{{1,3}})?)(?![0-9A-Z])
"""

# A text's outline has 0 for each digit, a or A for each letter, and a space for each separator.
_OUTLINE = bytes.maketrans(
    f"{digits}{ascii_lowercase}{ascii_uppercase}-.".encode() + bytes(range(0x81, 0xC0)),
    b"0" * 10 + b"a" * 26 + b"A" * 26 + b" " * (2 + 0xC0 - 0x81),
)
# Without these, a no-break space or a dash is one byte in the outline.
_LEFT_OUT = b"\x80(" + bytes(range(0xC0, 0x100))
_ESCAPE_HINTS = (b"%0", b"\\a00")


def _email(found: re.Match[str], text: str) -> str | None:
    start, end = found.span()
    if _IN_URL_AUTHORITY.search(found.string, max(start - 130, 0), start) or _REMOTE_PATH.match(found.string, end):
        return None
    return unquote(unquote(text)).replace("\\u0040", "@").lower()


def _phone(_: re.Match[str], text: str) -> str | None:
    # Every command imports this module, and few of them need the library's tables.
    import phonenumbers

    try:
        number = phonenumbers.parse(text := unquote(text))
    except phonenumbers.NumberParseException:
        return None
    # A number that is laid out as a phone number may be in a range that is newer than the library's data.
    is_laid_out = re.match(rf"\+\D?{number.country_code}\D", text) and not _THOUSANDS.fullmatch(text)
    if phonenumbers.is_valid_number(number) or (
        is_laid_out and phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE
    ):
        return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
    return None


def _compact(text: str) -> str:
    return "".join(filter(str.isalnum, unquote(text))).upper()


def _card(_: re.Match[str], text: str) -> str | None:
    return number if _ISSUED.fullmatch(number := _compact(text)) and luhn.is_valid(number) else None


def _iban(_: re.Match[str], text: str) -> str | None:
    return number if iban.is_valid(number := _compact(text), check_country=False) else None


class _Kind(NamedTuple):
    name: str
    pattern: re.Pattern[str]
    # Returns the value's canonical form, or None if the candidate is something else.
    canonical: Callable[[re.Match[str], str], str | None]
    # The outline of a text with such a value has one of these, unless the value is escaped.
    hints: tuple[bytes, ...]
    # Whether a candidate may have run on into the next word or number.
    is_open_ended: bool = False


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.VERBOSE)


_KINDS = (
    _Kind("email", _compile(_EMAIL), _email, (b"@",)),
    _Kind("iban", _compile(_IBAN), _iban, (b"AA00", b"a00 0000", b"a00 aaaa 0", b"a00aaaa0", b"0" * 13), True),
    _Kind("phone", _compile(_PHONE), _phone, (b"+0", b"+ 0"), True),
    _Kind("card", _compile(_CARD), _card, (b"0" * 13, b"0000 0000", b"0000  0000", b"0000+0000")),
)
_ALL_HINTS = (*dict.fromkeys(hint for kind in _KINDS for hint in kind.hints), *_ESCAPE_HINTS)


def may_hold_personal_data(text: bytes) -> bool:
    """Rule out most texts in a few microseconds."""
    return any(map(text.translate(_OUTLINE, _LEFT_OUT).__contains__, _ALL_HINTS))


def replace_personal_data(text: str, replacement: Callable[[str, str], str | None]) -> str:
    """Replace each value by `replacement(kind, canonical form)`, unless that is None."""
    has = text.encode(errors="replace").translate(_OUTLINE, _LEFT_OUT).__contains__
    is_escaped = any(map(has, _ESCAPE_HINTS))
    for kind in _KINDS:
        if is_escaped or any(map(has, kind.hints)):
            text = _replace(text, kind, replacement)
    return text


def _replace(text: str, kind: _Kind, replacement: Callable[[str, str], str | None]) -> str:
    pieces, copied, position = [], 0, 0
    while found := kind.pattern.search(text, position):
        candidate = found[0]
        while not (value := kind.canonical(found, candidate)) and kind.is_open_ended:
            if len(shorter := _LAST_GROUP.sub("", candidate)) not in range(9, len(candidate)):
                break
            candidate = shorter
        position = found.start() + (len(candidate) if value or not kind.is_open_ended else 1)
        if value and (new := replacement(kind.name, value)):
            pieces += [text[copied : found.start()], new]
            copied = position
    return "".join([*pieces, text[copied:]])
