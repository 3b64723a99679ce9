"""Reduce a text to its template: the words that remain when its variables are masked.

A token is judged by its form and by its two neighbours. A doubtful one is kept, since masking could hide a fault.
"""

import re
from collections.abc import Iterable
from enum import Enum, auto
from functools import lru_cache
from http import HTTPStatus
from typing import NamedTuple

from domain.issues.grouping.errors import FAULT_FIELD

VARIABLE = "*"
# Scripts that are written without spaces.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"

_MASKED = "\0"
_LETTER = rf"[^\W{UNSPACED}]"
_CAPITALISED = r"[A-ZÀ-ÞЀ-Я][a-zß-ÿа-џ]++(?:\ [A-ZÀ-ÞЀ-Я]\w++)*+"
_WEEKDAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6}+"
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}+"
_UNIT = r"(?i:[kmgt]i?b|b|bytes?|[mnµ]?s|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?|hours?|days?|[ap]m|utc|gmt)|[A-Z][SD]T"
_OPENING, _CLOSING = "«„“\u2018「『", "»“”\u2019」』"
_QUOTES = f"\"'{_OPENING}{_CLOSING}"
# Every repeat is possessive or bounded, so that time is linear in the text.
_TOKEN = re.compile(
    rf"""
    (?!\ )(?:
    (   # Variables that span punctuation or several words.
        (?:[A-Za-z][\w+.]{{1,20}}+://|[A-Za-z]:[\\/]|\\\\|~/|\.{{0,2}}/(?=[\w.*~$%]))      # a URL or a path
        [^\s`<>()\[\]{{}},;{_QUOTES}{UNSPACED}]*+
      | (?:[0-9A-Fa-f]{{1,4}}+::?){{3,20}}[0-9A-Fa-f]{{1,4}}+\b                            # a MAC or IPv6 address
      | (?:localhost|[a-z]{{1,60}}+[.-][a-z.-]{{1,200}}+):\d++                             # host:port
      | [a-z-]{{1,60}}+:[a-z_]++\.\w++                                                     # project:schema.table
      | (?:{_WEEKDAY},?\ (?:\d\d?\ )?)?{_MONTH}(?=\ ++\d)                                  # the words of a date
      | \d[\d.,:]{{0,30}}+\ ?(?:{_UNIT})\b                                                 # a quantity
      | (?<=for\ user\ )[\w.-]++ | (?:(?<=for\ )|(?<=user\ ))[\w.-]++(?=\ from\ \d++\.)    # an account
      | (?<=[a-z]\ for\ )(?:{_CAPITALISED}|[A-Z]{{1,5}}+)(?=\ [a-z])                       # "Quote for IBM is stale"
      | {_MASKED}
    ) | (   # A quoted name, a word with any punctuation inside it, or a run of a script without spaces.
        [{_OPENING}](?:{_CAPITALISED}|[^\s_{_QUOTES}]{{1,40}}+)[{_CLOSING}]
      | (?<=\w\ )(?:"{_CAPITALISED}"|'{_CAPITALISED}')
      | {_LETTER}++(?:[-./\\@$~+%\#&]{{1,3}}+{_LETTER}++)*+
      | [{UNSPACED}]++
    ))
    """,
    re.VERBOSE,
)
# An access log records traffic. Its status is one more measurement, beside the length and the time.
_ACCESS_LOG_STATUS = re.compile(r'status: (?<=HTTP/1\.[01]" status: )\d+(?= \w+: \d)')

# An e-mail address, a relative path, a long or hexadecimal id, a boolean, or a document's name.
_OPAQUE = re.compile(
    r".*[@\\]|.*/.*[/.]|.*\..*/|.{81}|(?:[a-f]{6,}|[a-f-]{20,}|true|false|.*\.(?:pdf|csv|txt|png|jpg|xlsx|docx))$"
)
_HOST = re.compile(
    r"(?=.*\..*\.)(?:[a-z]{2,3}\.[a-z.-]+|[a-z.-]+\.(?:[a-z]{2,3}|local|internal))|[a-z-]+\.(?:com|org|net|io)"
)
# One short number in a name that can be pronounced, as in sma50, high_52w, week52High and IPv6.
_NUMBERED_NAME = re.compile(
    r"(?!.*[b-df-hj-np-tv-xz]{4}|[\da-f]+$)(?:[A-Za-z]+[_.])*(?:[A-Z]{0,2}[a-z]+|(?<=_)|(?=\d+_))\d{1,3}[a-z]?"
    r"(?:[_.][a-z]+|[A-Z][a-z]{2,})*"
)
_NUMBER = re.compile(r"\d+")
_VERSION = re.compile(r"v?\d+\.\d+\.\d+")
_PLURAL = re.compile(r"[a-z]{2,}[a-hj-rtv-z]s")

_STATUSES = {str(status.value): status.phrase.split()[0].lower() for status in HTTPStatus if status >= 400}
_CODE = re.compile(r"\d{1,6}|0x[\dA-Fa-f]{1,8}|(?=.*\d)[\dA-Z_-]{2,12}")
_VENDOR_CODE = re.compile(r"[A-Z]{1,8}[-_]?\d{3,6}[A-Z]?")
# After one of these words, any short number is a code.
_NAMES_A_CODE = re.compile(r"(?:err(?:or|no)?|code|status|signal|sqlstate|hresult|http(?:/[\d.]+)?|exit)$")
# After one of these words, or at the start of the text, only an HTTP status or a vendor's code is one.
_MAY_LEAD_TO_A_CODE = re.compile(r"|\w+ed|\w*error|\w*exception|with|got|an?|returns|gives")


class Template(NamedTuple):
    words: list[str]
    """In lower case, with one `VARIABLE` for each run of values."""
    values: list[str]
    codes: list[str]
    """The statuses and error codes among `words`."""


class _Form(Enum):
    """The last three may be a field's name or a value: `sma50`, `order.ship.zip`, `"Total"`."""

    WORD = auto()
    VALUE = auto()
    NUMBERED = auto()
    DOTTED = auto()
    QUOTED = auto()


def template_of(text: str, known_values: Iterable[str] = ()) -> Template:
    """Mask the text's variables. `known_values` are variables wherever they stand as whole words."""
    for value in known_values:
        text = _mask(text, value if value in text else value.lower())
    template = Template([], [], [])
    words, values, codes = template
    tokens = _TOKEN.findall(_ACCESS_LOG_STATUS.sub("", text))
    lowered = ["", *[token.lower() or VARIABLE for _, token in tokens], ""]
    for (variable, token), previous, following in zip(tokens, lowered, lowered[2:], strict=False):
        if variable:
            word = VARIABLE
        elif not token.isalpha() and _is_code(previous, token, following):
            codes.append(word := token.lower())
        else:
            word = _read(previous, token, following)
        if word == VARIABLE:
            values.append((variable or token).strip(_QUOTES))
        if word != VARIABLE or words[-1:] != [VARIABLE]:
            words.append(word)
    return template


def _mask(text: str, value: str) -> str:
    """Mask the value where it is a whole word. Compiling a pattern for each value would cost far more."""
    first, *rest = text.split(value, 50)
    for piece in rest:
        is_inside_word = first[-1:].isalnum() or first.endswith("_") or piece[:1].isalnum() or piece.startswith("_")
        first += (value if is_inside_word else _MASKED) + piece
    return first


@lru_cache(maxsize=5000)
def _read(previous: str, token: str, following: str) -> str:
    """Return what stands for the token in the template."""
    form = _Form.VALUE if token.isdigit() else _form_of(token)
    if form is _Form.WORD:
        # "1 row" and "2 rows" are one template.
        return token[:-1] if previous.isdigit() and _PLURAL.fullmatch(token) else token.lower()
    if form is _Form.VALUE:
        # "Support Jetty 9.4.44" is about that version, whereas "broken in 1.4.2" may recur in the next.
        is_topic = _VERSION.fullmatch(token) and previous not in ("in", "on", "since", "version", "release")
        return token if is_topic else VARIABLE
    is_subject = previous in ("", "the", VARIABLE) and following in ("is", "are", "was", "must")
    if is_subject or FAULT_FIELD.search(previous) or following == "field":
        return token.strip(_QUOTES).lower()
    if form is _Form.NUMBERED:
        return token.lower() if (previous, following) == ("for", "") else _NUMBER.sub("#", token.lower())
    is_quoted_error = form is _Form.QUOTED and previous in ("with", "returned")
    return token.strip(_QUOTES).lower() if is_quoted_error else VARIABLE


@lru_cache(maxsize=5000)
def _form_of(token: str) -> _Form:
    if token[0] in _QUOTES:
        return _Form.QUOTED
    if _OPAQUE.match(token[:81].lower()):
        return _Form.VALUE
    is_host = _HOST.fullmatch(_NUMBER.sub("", token))
    if _NUMBER.search(token):
        return _Form.NUMBERED if _NUMBERED_NAME.fullmatch(token) and not is_host else _Form.VALUE
    return _Form.DOTTED if is_host else _Form.WORD


def _is_code(previous: str, token: str, following: str) -> bool:
    """Tell "returned 404" from "skipped 404 rows", and "stopped with ORA-00942" from "order ORD-00942"."""
    if token in _STATUSES:
        if following in (_STATUSES[token], "error", "errors", "response", "status") or _NAMES_A_CODE.search(previous):
            return True
        return bool(_MAY_LEAD_TO_A_CODE.fullmatch(previous)) and not _PLURAL.fullmatch(following)
    if _NAMES_A_CODE.search(previous):
        return bool(_CODE.fullmatch(token))
    return bool(_VENDOR_CODE.fullmatch(token) and _MAY_LEAD_TO_A_CODE.fullmatch(previous))
