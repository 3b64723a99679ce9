"""Reduce a text to its template: the words that remain when its variables are masked.

A token is judged by its form and by its two neighbours. A doubtful one is kept, since masking could hide a fault.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from http import HTTPStatus
from typing import NamedTuple

from domain.issues.grouping.errors import FAULT_FIELD
from domain.privacy.scrubbing import PLACEHOLDER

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
_QUOTES = f"\"'`{_OPENING}{_CLOSING}"
_URL_START, _PATH_START = r"[A-Za-z][\w+.]{1,20}+://", r"(?:[A-Za-z]:[\\/]|\\\\|~/|\.{0,2}/(?=[\w.*~$%]))"
# Every repeat is possessive or bounded, so that time is linear in the text.
_TOKEN = re.compile(
    rf"""
    (?!\ )(?:
    # Most tokens are plain words, which this spares the many alternatives below.
    (?:(?![a-z]++\ )|(?<=for\ user\ ))
    (   # Variables that span punctuation or several words.
        {_URL_START}(?:[,.:;']*+[^\s,.:;<>{_QUOTES}{UNSPACED}]++)*+
      | {_PATH_START}[^\s<>()\[\]{{}},;:{_QUOTES}{UNSPACED}]*+
      | (?:[0-9A-Fa-f]{{1,4}}+::?){{3,20}}[0-9A-Fa-f]{{1,4}}+\b                            # a MAC or IPv6 address
      | (?:localhost|[a-z]{{1,60}}+[.-][a-z.-]{{1,200}}+):\d++\b                           # host:port
      | [a-z-]{{1,60}}+:[a-z_]++\.\w++                                                     # project:schema.table
      | (?:{_WEEKDAY},?\ (?:\d\d?\ )?)?{_MONTH}(?=\ ++\d)                                  # the words of a date
      | \d[\d.,:]{{0,30}}+\ ?(?:{_UNIT})\b                                                 # a quantity
      | (?<=[a-z]\ for\ )(?:{_CAPITALISED}|[A-Z]{{1,5}}+)(?=\ [a-z])                       # "Quote for IBM is stale"
      | (?<=for\ user\ )[\w.@-]++
      | {PLACEHOLDER} | {_MASKED}
    ) | (   # A word with any punctuation inside it, or a run of a script without spaces.
        {_LETTER}++(?:[-./\\@$~+%\#&]{{1,3}}+{_LETTER}++)*+ | [{UNSPACED}]++
    ))
    """,
    re.VERBOSE,
)
# Backticks are left out, because they mark code, such as a field's name.
_QUOTED = re.compile(
    rf"""(?=[{_QUOTES}])(?:
        (?<!\w)(["'])(?:\\.|(?!\1).|'(?=\w)){{1,300}}+\1(?!\w)
      | [{_OPENING}][^{_OPENING}{_CLOSING}\n]{{1,300}}+[{_CLOSING}]
    )""",
    re.VERBOSE,
)
_WORD_BEFORE = re.compile(r"(\w*+)[:=]? ?\Z")
_LOCATION = re.compile(f"{_URL_START}|{_PATH_START}")
_IDENTIFIER = re.compile(r"--?[a-z][\w-]*|(?:[a-z_$]|[A-Z]\w*[A-Z_])[\w$.\[\]]*", re.ASCII)
# A client replaces an argument's value with its path in braces. The folder that a server puts before it is dropped.
_ARGUMENT = r"\{[\w*][\w.\[\]*-]*+\}"
_HAS_ARGUMENT = re.compile(_ARGUMENT)
_FOLDER_OF_ARGUMENT = re.compile(rf"(?<![\w/:.\\]){_PATH_START}[^\s{{{_QUOTES}]*+(?={_ARGUMENT})")

# An e-mail address, a relative path, a long or hexadecimal id, or a document's name.
_OPAQUE = re.compile(
    r".*[@\\]|.*/.*[/.]|.*\..*/|.{81}|(?:[a-f]{7,}|[a-f-]{20,}|.*\.(?:pdf|csv|txt|md|png|jpg|xlsx|docx))$"
)
_HOST = re.compile(
    r"(?=.*\..*\.)(?:(?:api|www)\.|[a-z.-]+\.(?:(?!id)[a-z]{2}|edu|gov|dev|app|local|internal)$)|[a-z.-]+\.(?:com|org|net|io)$"
)
# One short number in a name that can be pronounced, as in sma50, high_52w, week52High and IPv6.
_NUMBERED_NAME = re.compile(
    r"(?!.*[b-df-hj-np-tv-xz]{4}|[\da-f]+$)(?:[A-Za-z]+[_.])*(?:[A-Z]{0,2}[a-z]+|(?<=_)|(?=\d+_))\d{1,3}[a-z]?"
    r"(?:[_.][a-z]+|[A-Z][a-z]{2,})*"
)
_FIELD_PATH = re.compile(r"/?[A-Za-z_]\w*+(?:/\w++)*+|[A-Za-z_]\w*+(?:\.\w++)++")
_LIST_INDEX = re.compile(r"(?<=[A-Za-z_])[./]\d++(?=[./][A-Za-z_]|$)")
_NUMBER = re.compile(r"\d+")
_VERSION = re.compile(r"v?\d+\.\d+\.\d+")
_PLURAL = re.compile(r"[a-z]{2,}[a-hj-rtv-z]s")

# The registered error statuses, with the first word of each one's phrase, and those that proxies and CDNs add.
_STATUSES = {str(status.value): status.phrase.split()[0].lower() for status in HTTPStatus if status >= 400}
_PROXY_STATUSES = [419, 420, 444, 460, 463, *range(494, 500), 509, *range(520, 531), 561, 598, 599]
_STATUSES |= dict.fromkeys(map(str, _PROXY_STATUSES), "error")
_CODE = re.compile(r"\d{1,6}|0x[\dA-Fa-f]{1,8}|(?=.*\d)[\dA-Z_-]{2,12}")
_VENDOR_CODE = re.compile(r"[A-Z]{1,8}[-_]?\d{3,6}[A-Z]?")
# Punctuation can present a code in any language: "GET https://a.test: 404", "No luck (503)" and "curl: (28)".
_PRESENTS_A_STATUS = re.compile(r"""(?:[^"']: |[->] |\(|://\S++ )\Z""")

# The cues: what the word before a token says about it.
_NAMES_A_CODE = re.compile(r"(?:err(?:or|no)?|code|status|signal|sqlstate|hresult|http(?:/[\d.]+)?|exit)$")
_NAMES_A_FIELD = frozenset({"field", "column", "property", "param", "parameter", "argument", "instancepath", "pointer"})
_NAMES_A_VALUE = re.compile(r"user|query|search|term|keyword|match(?:es|ing)?|containing|named|called|titled")
_REPORTS_A_RESULT = re.compile(r"|\w+ed|\w*error|\w*exception|with|got|an?|returns|gives|shows|sa(?:ys|id)|response")


class Template(NamedTuple):
    words: list[str]
    """In lower case, with one `VARIABLE` for each run of values."""
    values: list[str]
    codes: list[str]
    """The statuses and error codes among `words`."""


def template_of(text: str, known_values: Iterable[str] = ()) -> Template:
    """Mask the text's variables. `known_values` are variables wherever they stand as whole words."""
    for value in known_values:
        text = _mask(text, value if value in text else value.lower())
    template = Template([], [], [])
    words, values, codes = template
    if "{" in text:
        text = _FOLDER_OF_ARGUMENT.sub("", text)
    text = _QUOTED.sub(lambda quoted: _mask_if_value(quoted, values), text)
    tokens = list(_TOKEN.finditer(text))
    lowered = ["", *[(token[2] or VARIABLE).lower() for token in tokens], ""]
    for match, previous, following in zip(tokens, lowered, lowered[2:], strict=False):
        token = match[0]
        if match[2] and token.isalpha():
            # "1 row" and "2 rows" are one template.
            word = token[:-1] if previous.isdigit() and _PLURAL.fullmatch(token) else _plain_word(token)
        elif match[2] and _is_code(match, previous, following):
            codes.append(word := token.lower())
        elif (previous in _NAMES_A_FIELD or following in ("field", "must")) and _FIELD_PATH.fullmatch(token):
            word = _LIST_INDEX.sub("", token).lower()
        else:
            word = VARIABLE if match[1] or token.isdigit() else _compound_word(previous, token, following)
        if word != VARIABLE:
            words.append(word)
        else:
            values.append(token)
            if not words or words[-1] != VARIABLE:
                words.append(word)
    return template


def _mask(text: str, value: str) -> str:
    """Mask the value where it is a whole word. Compiling a pattern for each value would cost far more."""
    first, *rest = text.split(value, 50)
    for piece in rest:
        is_inside_word = first[-1:].isalnum() or first.endswith("_") or piece[:1].isalnum() or piece.startswith("_")
        first += (value if is_inside_word else _MASKED) + piece
    return first


def _mask_if_value(quoted: re.Match[str], values: list[str]) -> str:
    """Mask a quoted value and add it to `values`. A quoted error message or field name stays."""
    content, start = quoted[0][1:-1], quoted.start()
    before = _WORD_BEFORE.search(quoted.string[max(start - 30, 0) : start])
    previous = before[1].lower() if before else ""
    if _HAS_ARGUMENT.search(content):
        is_value = False
    elif _LOCATION.match(content):
        # One without spaces is a token like any other, and may be a JSON pointer.
        is_value = " " in content and ": " not in content
    elif _NAMES_A_VALUE.fullmatch(previous):
        is_value = True
    else:
        is_kept = previous in _NAMES_A_FIELD or FAULT_FIELD.search(previous) or _REPORTS_A_RESULT.fullmatch(previous)
        is_value = not (is_kept or _IDENTIFIER.fullmatch(content))
    if not is_value:
        return quoted[0]
    values.append(content)
    return _MASKED


@lru_cache(maxsize=5000)
def _plain_word(token: str) -> str:
    return VARIABLE if _OPAQUE.match(token[:81].lower()) else token.lower()


@lru_cache(maxsize=5000)
def _compound_word(previous: str, token: str, following: str) -> str:
    """Return what stands in the template for a token that has digits or punctuation."""
    if _OPAQUE.match(token[:81].lower()):
        return VARIABLE
    token = _LIST_INDEX.sub("", token)
    is_host, has_number = _HOST.match(_NUMBER.sub("", token)), _NUMBER.search(token)
    if not (is_host or has_number):
        return token.lower()
    if has_number and (is_host or not _NUMBERED_NAME.fullmatch(token)):
        # "Support Jetty 9.4.44" is about that version, whereas "broken in 1.4.2" may recur in the next.
        is_topic = _VERSION.fullmatch(token) and previous not in ("in", "on", "since", "version", "release")
        return token if is_topic else VARIABLE
    # It may be a field's name or a value: `sma50` or `node3`, `totals.tax.net` or `shop.example.net`.
    is_subject = previous in ("", "the", VARIABLE) and following in ("is", "are", "was")
    if is_subject or (has_number and (FAULT_FIELD.search(previous) or (previous, following) == ("for", ""))):
        return token.lower()
    return VARIABLE if is_host else _NUMBER.sub("#", token.lower())


def _is_code(match: re.Match[str], previous: str, following: str) -> bool:
    """Tell "returned 404" from "skipped 404 rows", and "stopped with ORA-00942" from "order ORD-00942"."""
    token, text, start = match[0], match.string, match.start()
    if _NAMES_A_CODE.search(previous) or text.endswith(": (", 0, start):
        return bool(_CODE.fullmatch(token))
    if token not in _STATUSES:
        return bool(_VENDOR_CODE.fullmatch(token) and _REPORTS_A_RESULT.fullmatch(previous))
    if following in (_STATUSES[token], "error", "errors", "response", "status"):
        return True
    is_presented = _REPORTS_A_RESULT.fullmatch(previous) or _PRESENTS_A_STATUS.search(text, max(start - 200, 0), start)
    return bool(is_presented) and not _PLURAL.fullmatch(following)
