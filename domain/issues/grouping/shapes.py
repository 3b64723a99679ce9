"""Split text into tokens, and recognise variables by their form: numbers, ids, paths and hosts."""

import re
from functools import lru_cache

from domain.issues.grouping.vocabulary import (
    FILE_EXTENSIONS,
    LITERALS,
    PACKAGE_ROOTS,
    STANDARDS,
    TASK_VERBS,
    TOP_LEVEL_DOMAINS,
    WORDLIKE_DOMAINS,
)

# Scripts written without spaces: a number inside one of their runs is a token of its own.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
OWN_VALUE = "\0"
# What a template has in place of a run of values.
VARIABLE = "*"

_LETTER = rf"[^\W{UNSPACED}]"
_REST = r"""[^\s"'`<>()\[\]{},;\0]"""
# Every repeat is possessive or bounded, so that time is linear in the text.
_TOKEN = re.compile(
    rf"""
      [A-Za-z][A-Za-z0-9+.]{{1,20}}+://{_REST}*+                           # URL
    | (?:[A-Za-z]:[\\/]|\\\\|~/|\.{{0,2}}/(?=[\w.*~$%])){_REST}*+          # absolute path
    | (?:[0-9A-Fa-f]{{1,4}}+::?){{3,20}}[0-9A-Fa-f]{{1,4}}+(?!\w)          # MAC or IPv6 address
    | (?:[a-z0-9-]{{1,63}}+\.){{1,8}}+[a-z]{{2,20}}+:\d{{2,5}}+(?!\w)         # host and port
    | (?i:[a-z]{{1,6}}n['\u2019]t)(?!\w)
    | {_LETTER}++(?:[-./\\@$~+%\#&]{{1,3}}+{_LETTER}++)*+                  # word, or words joined by punctuation
    | [{UNSPACED}]++
    | (?<!\w)(?:"[^"\n]{{0,200}}+"|'[^'\n]{{0,200}}+'|`[^`\n]{{0,200}}+`|“[^”\n]{{0,200}}+”)(?!\w)
    | [=:,;\n\0] | [.!?](?!\S)
    """,
    re.VERBOSE,
)
QUOTES = "\"'`“"
PUNCTUATION = frozenset("=:,;\n.!?")

_DIGIT = re.compile(r"\d")
_HEX = re.compile(r"(?:[a-f]{6,}|f{4,}[a-f]*|[a-f]{4,}(?:-[a-f]{4,})+)")
# One short number inside a name, as in high_52w, 52_week_low, week52High or oauth2_callback.
_NAME_WITH_NUMBER = re.compile(
    r"(?:[a-z]{3,}_)+\d{1,3}[a-z](?:_[a-z]+)*|(?:[a-z]+_)*\d{1,3}[a-z]?(?:_[a-z]{3,})+|[a-z_]{2,}\d{1,3}(?:(?:_[a-z]{3,})+|(?:[A-Z][a-z]{2,})+)"
)
_DISK_OR_LOCALE = re.compile(r"(?:sd|hd|vd|xvd)[a-h]|[a-z]{2}[_-][A-Z]{2}")
_CASE_CHANGE = re.compile(r"[a-z][A-Z]")
_LONG_WORD = re.compile(r"[a-z]{4}")
_LISTING = re.compile(r"[A-Z]{1,6}\.[A-Z]{1,3}")
_CLASS_OR_CONSTANT = re.compile(r"(?:Exception|Error|\.[A-Z]+_[A-Z_]+)$")
_LONGEST_TITLE = 300
_RELEASE_OR_TICKET = re.compile(r"(?:v|[a-z]+-)?\d+\.\d+\.[\dx]+(?:[.-][A-Za-z]\w*)?|[A-Z]{3,}-\d+(?:-\d+)?")
_REFERENCE = re.compile(
    rf"{_RELEASE_OR_TICKET.pattern}|[\w/.-]+\.(?:c|cc|cpp|cs|go|h|html|java|js|kt|mjs|py|rb|rs|ts|tsx)"
    r"|(?:[a-z]+\.){2,}[A-Z][\w.]+|[A-Za-z][\w-]*/[\w/.-]+\.[a-z]{2,6}"
)
_STACK_FRAME = re.compile(r"\s+(?:at |File )")


def tokens(text: str) -> list[str]:
    """Words, values, quotations and the punctuation that bears on them."""
    return _TOKEN.findall(text)


def references_in_title(text: str) -> list[str]:
    """The versions, tickets and source files in the title of a bug or a task. They are its subject, not its values."""
    title = text[:_LONGEST_TITLE].partition("\n")[0]
    is_task = title.partition(" ")[0].lower() in TASK_VERBS
    if is_written_up(text):
        return [token for token in tokens(title) if is_task or _REFERENCE.fullmatch(token)]
    return list(filter(_RELEASE_OR_TICKET.fullmatch, tokens(title))) if is_task else []


def is_written_up(text: str) -> bool:
    """Whether it has a title and a body, other than a stack trace."""
    body = text.partition("\n")[2]
    return bool(body) and not _STACK_FRAME.match(body)


def is_value(token: str) -> bool:
    return token.isdigit() or len(token) > 80 or _has_value_shape(token)


@lru_cache(maxsize=20_000)
def _has_value_shape(token: str) -> bool:
    if _DIGIT.search(token):
        return token.lower() not in STANDARDS and not _NAME_WITH_NUMBER.fullmatch(token)
    lowered = token.lower()
    if lowered in LITERALS or _HEX.fullmatch(lowered) or _DISK_OR_LOCALE.fullmatch(token):
        return True
    if "@" in token or "\\" in token or token.count(":") > 2:
        return True
    if "/" in token:
        # One slash between plain words is prose: "I/O", "gain/loss".
        return token.count("/") > 1 or token[0] in "/~" or "." in token or ":" in token
    if "." in token:
        return _is_dotted_value(token)
    return len(token) >= 10 and len(_CASE_CHANGE.findall(token)) * 5 >= len(token) and not _LONG_WORD.search(token)


def _is_dotted_value(token: str) -> bool:
    """Hosts, files and packages are values. Other dotted names, such as `quote.price`, name what went wrong."""
    if _CLASS_OR_CONSTANT.search(token):
        return False
    first, *middle, last = token.lower().split(".")
    return (
        last in TOP_LEVEL_DOMAINS
        or (bool(middle) and (last in WORDLIKE_DOMAINS or (len(last) == 2 and last != "id")))
        or last in FILE_EXTENSIONS
        or first in PACKAGE_ROOTS
        or (len(middle) > 1 and first in TOP_LEVEL_DOMAINS and len(first) == 2)
        or first == "www"
        or bool(_LISTING.fullmatch(token))
    )
