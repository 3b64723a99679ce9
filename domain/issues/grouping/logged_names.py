"""Find the names in a program's own message, where more places hold one than in prose: "sent to queue orders".

In a report of a tool (`of_tool`), a word that is only set off by quotes, brackets or dots may be one of its fields.
"""

import re
from collections.abc import Collection
from enum import Enum, auto
from functools import lru_cache

from domain.issues.grouping import vocabulary as known
from domain.issues.grouping.names import PREPOSITIONS, Setting
from domain.issues.grouping.shapes import OWN_VALUE, PUNCTUATION, QUOTES, VARIABLE, is_value, is_written_up
from domain.issues.grouping.words import is_ordinary

_OF_ANY_CALL = known.CALL_SYMPTOMS | {"denied"}
_DATA_SYMPTOMS = {word for line in known.SYMPTOMS if line.split()[0] not in _OF_ANY_CALL for word in line.split()}
_DATA_SYMPTOMS.remove("old")  # more often the opposite of "new" than a complaint
_SECRETS = known.SIGNING_IN - {"session", "attempts"}
# A word that is neither a key, nor a key's value, nor part of a longer token.
_FREE_WORD = re.compile(r"(?<![\w=:|./\\@-])(?<![=:] )[a-z]++(?![\w=/\\@-]|\.\w)")
_WORD = r"[A-Za-z][A-Za-z_.-]{0,40}+"
_ENCLOSED = re.compile(
    rf"""
      # sshd[812]
      (?<![\w.=/-]) (?P<process> {_WORD} (?=\[\d[\d,-]{{1,40}}+\]) | [A-Za-z][a-z]{{1,30}}+ (?=\(\d{{2,7}}\)) )
    | (?<=\[) {_WORD} (?:,\ ?{_WORD}){{0,20}}+ (?=\])                                         # [orders, billing]
    | (?<=<) {_WORD} (?=>)
    | (?: (?<=^\() | (?<=\w\() ) {_WORD} (?=\))                                               # imap(alice)
    | (?<=\d\ \() [A-Za-z]{{2,30}}+ (?=\))                                                    # process 812 (java)
    """,
    re.VERBOSE,
)
# An error's name, a constant, or a name from code.
_CODE = re.compile(r"E[A-Z]{3,}$|SIG[A-Z]+$|[A-Z]+_[A-Z]|.*(?:[a-z][A-Z]|Error$|Exception$)")
_QUALIFIED = re.compile(r"[a-z][a-z-]*+(?:\.[a-z][a-z-]++){2,}|[a-z][a-z-]{2,}+/[a-z][a-z-]{2,}+")
_FILE = re.compile(r"[\w()-]+\.[a-z]{2,5}")
_NOUN_ENDINGS = ("ing", "ion", "ions", "ment", "ance", "ence", "ity", "ness", "ure", "er", "ers", "or", "ors", "al")
_COMMON_NOUNS = known.ATTRIBUTES | known.PARTS | known.RESOURCES | known.GENERIC_NOUNS | known.REPORTING_WORDS
_NEARBY = 12
_BEFORE_NAME = known.RESOURCES | {"by", "for"}
_AFTER_NAME = PREPOSITIONS | PUNCTUATION | known.COPULAS | known.STATES | {"", "has", "not", "does", "after", "via"}


class Guess(Enum):
    NAME = auto()
    # It counts as a name only beside a message that has a value in its place.
    DOUBTFUL = auto()


def is_logged(text: str) -> bool:
    """False for a write-up, and for a text about data, in which an unknown word may be the very field at fault."""
    if is_written_up(text):
        return False
    words = _FREE_WORD.findall(text.lower())
    # A wrong password is no complaint about data.
    return known.ABOUT_DATA.isdisjoint(words) and (_DATA_SYMPTOMS.isdisjoint(words) or not _SECRETS.isdisjoint(words))


def without_enclosed_names(text: str, constants: Collection[str], of_tool: bool) -> tuple[str, list[str]]:
    """Takes out, and returns, the words that brackets or a process's number show to be names."""
    names: list[str] = []

    def replace(found: re.Match[str]) -> str:
        word, is_process = found[0], bool(found["process"])
        if word in constants or _says_something(word.lower()) or (not is_process and (of_tool or _CODE.match(word))):
            return word
        names.append(word)
        return OWN_VALUE

    return _ENCLOSED.sub(replace, text) if "[" in text or "(" in text or "<" in text else text, names


def is_quoted_name(quotation: str, at: Setting, of_tool: bool) -> bool:
    """A file's name, or one word that its setting does not make code: `role "alice"`, but not `column "price"`."""
    word = quotation[1:-1]
    if " " in word:
        *first, last = word.lower().split(" ")
        is_message = any(_says_something(each) for each in first if each not in known.FUNCTION_WORDS)
        return bool(_FILE.fullmatch(last)) and is_value(last) and not is_message
    if at.mark or not at.previous or quotation[0] == "`" or _CODE.match(word):
        return False
    if at.previous in ("the", "a", "no") or (of_tool and at.previous not in known.RESOURCES):
        return False
    is_code = any(each in known.FAULT_KEYS or each in known.CODE_NOUNS for each in (at.previous, at.earlier))
    return not (is_code or at.earlier.endswith(("error", "exception")) or _says_something(word.lower()))


def may_hold_name(word: str, previous: str, mark: str) -> bool:
    """A quick test that most words fail, and so spare `guess_name`."""
    return previous in _BEFORE_NAME or mark in (":", "=") or "." in word or "/" in word or word in known.NULLS


def guess_name(word: str, at: Setting, of_tool: bool) -> Guess | None:
    lowered = word.lower()
    if at.following == "=":
        return None
    if _QUALIFIED.fullmatch(word):
        is_subject = at.following in known.COPULAS or at.previous in known.CODE_NOUNS
        return None if is_subject else Guess.DOUBTFUL if of_tool else Guess.NAME
    if lowered in known.NULLS:
        # Among other values it is one more. Alone, it is the complaint.
        return Guess.DOUBTFUL if VARIABLE in at.template[-_NEARBY:] else None
    if at.mark in (":", "=") and lowered in ("yes", "no") and at.following in ("", ",", ";", "."):
        return Guess.NAME
    is_whole = _ends_phrase(at.following) or (word.istitle() and at.following.istitle())
    return _guess_from_introduction(word, at) if is_whole and not at.mark and not _says_something(lowered) else None


def _guess_from_introduction(word: str, at: Setting) -> Guess | None:
    lowered = word.lower()
    if at.previous == "by":
        done = [each.lower() for each in at.template[-_NEARBY:] if each.endswith("ed")]
        is_placed = bool(done) and done[-1] not in known.NOT_DONE_BY
    elif at.previous == "for":
        is_placed = not known.SIGNING_IN.isdisjoint(map(str.lower, at.template[-_NEARBY:]))
    elif at.previous in known.RESOURCES:
        is_compound = "-" in word and not any(map(_says_something, lowered.split("-")))
        is_person = at.previous in known.PEOPLE and word.istitle()
        is_placed = is_compound or is_person or at.earlier in PREPOSITIONS or at.earlier.endswith(("ed", "ing"))
    else:
        return None
    if _is_common_noun(lowered) or _CODE.match(word):
        return Guess.DOUBTFUL if is_placed else None
    return Guess.NAME if is_placed else Guess.DOUBTFUL


def _ends_phrase(following: str) -> bool:
    lowered = following.lower()
    return lowered in _AFTER_NAME or lowered.endswith("ed") or following[0] in QUOTES + OWN_VALUE or is_value(following)


@lru_cache(maxsize=20_000)
def _says_something(word: str) -> bool:
    is_noun_too = word in known.REPORTING_WORDS or word in known.GENERIC_NOUNS
    return (is_ordinary(word) and not is_noun_too) or word in known.STATES or (word.endswith("ed") and len(word) > 4)


def _is_common_noun(word: str) -> bool:
    return "-" not in word and (
        word.endswith(_NOUN_ENDINGS) or not _COMMON_NOUNS.isdisjoint((word, word.removesuffix("s")))
    )
