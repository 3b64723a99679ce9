"""Decide from its context whether a word or a quotation is a variable, such as a name or user input."""

import re
from typing import NamedTuple

from domain.issues.grouping import vocabulary as known
from domain.issues.grouping.words import is_ordinary, parts

PREPOSITIONS = frozenset({"for", "in", "on", "from", "to", "by", "as", "at", "of", "with"})
_REJECTIONS = frozenset({"invalid", "illegal", "unknown"})
_BEFORE_PROPER_NAME = frozenset({"for", "in", "at", "by", "near"})
_AFTER_NAME = frozenset({"not", "from", "in", "on", "at", "does", "logged", "signed"})
_AFTER_FIELD = known.COPULAS | {"field", "fields", "value", "values"}
_IDENTIFIED = frozenset({"request", "trace", "span", "session", "job", "order", "token", "transaction", "ref"})
_INTRODUCERS = known.NAMED_THINGS | _IDENTIFIED | _BEFORE_PROPER_NAME
_NUMBERED_FIELD = re.compile(r"[a-z_]*\d{1,3}[a-z_]*")
_JUMBLED = re.compile(r"[a-z][A-Z]{2}|[A-Z]{2}[a-z]{1,2}(?![a-z])|[A-Z][a-z][A-Z]|[b-df-hj-np-tv-xz]{5}")
_NOT_NAME_ENDINGS = ("ed", "ing", "tion", "ly")


class Setting(NamedTuple):
    """Where a token stands."""

    template: list[str]
    """The template so far."""
    earlier: str
    previous: str
    """The two tokens before it, in lower case."""
    mark: str
    """Any punctuation between `previous` and the token."""
    following: str


def is_quoted_value(at: Setting) -> bool:
    if at.mark:
        return at.mark in ":=" and not _names_the_fault(at.previous)
    if at.previous == "for":
        return _is_for_someone(at)
    is_code = at.earlier in known.FAULT_KEYS or at.earlier in known.CODE_NOUNS or at.earlier.endswith("error")
    return at.previous in known.QUOTED_THINGS and not is_code


def may_introduce_name(previous: str, mark: str) -> bool:
    """A quick test that most words fail, and so spare `is_name`."""
    return mark == "=" or previous in _INTRODUCERS or previous.endswith("_id")


def is_name(word: str, at: Setting) -> bool:
    if at.mark == "=":
        return word.lower() not in known.NULLS and not _names_the_fault(at.previous)
    if at.previous in known.NAMED_THINGS and at.mark in ("", ":"):
        return _names_the_thing(word, at)
    if at.previous.endswith("_id") and at.mark in ("", ":"):
        return not is_ordinary(word.lower()) and not word.endswith(_NOT_NAME_ENDINGS) and len(word) > 5
    if at.previous in _IDENTIFIED:
        return len(word) > 5 and is_jumbled(word)
    if at.mark or at.previous not in _BEFORE_PROPER_NAME:
        return False
    if at.previous == "for" and _is_for_someone(at):
        return not is_ordinary(word.lower()) and known.NAMED_THINGS.isdisjoint((word, at.following))
    return _is_proper_name(word, at)


def is_numbered_field(token: str, template: list[str]) -> bool:
    """`sma_50` has the shape of an id, but not after "field" or "returned null for"."""
    previous = template[-1].lower() if template else ""
    is_introduced = previous in known.FIELD_KEYS or (previous == "for" and follows_null(template))
    return is_introduced and bool(_NUMBERED_FIELD.fullmatch(token))


def is_jumbled(word: str) -> bool:
    """Whether it reads like random letters."""
    return bool(_JUMBLED.search(word))


def _is_for_someone(at: Setting) -> bool:
    return at.earlier in known.SOUGHT or at.earlier in known.SIGNING_IN


def _names_the_fault(key: str) -> bool:
    return key.endswith(("error", "exception")) or not known.FAULT_KEYS.isdisjoint(parts(key)[-1:])


def _names_the_thing(word: str, at: Setting) -> bool:
    """Tells "user alice" from "user email", and from "user logged"."""
    lowered = word.lower()
    is_account = at.previous == "user" and (at.earlier in _REJECTIONS or at.earlier in ("for", "by", "as"))
    if lowered in known.FUNCTION_WORDS or (lowered in known.ATTRIBUTES and not (is_account and at.following == "from")):
        return False
    if not is_account and (is_ordinary(lowered) or lowered.endswith(_NOT_NAME_ENDINGS)):
        return False
    if at.mark or (word[0].isupper() and at.template[-1:] == [at.previous]):
        return True
    if at.previous not in known.NAMING_NOUNS or at.following in _AFTER_FIELD or follows_null(at.template[:-1]):
        return False
    is_introduced = is_account or at.earlier in PREPOSITIONS or at.previous in ("named", "id")
    return is_introduced or at.following in _AFTER_NAME or word[0].isupper() or "-" in word


def _is_proper_name(word: str, at: Setting) -> bool:
    """A capitalised word where a place, a company or a symbol would stand. "Debian 12" is a product instead."""
    is_capitalised = word.istitle() or (word.isupper() and len(word) <= 5 and at.previous == "for")
    if not (is_capitalised and word.isalpha() and at.earlier) or at.following[:1].isdigit():
        return False
    return not is_ordinary(word.lower()) and not follows_null(at.template)


def follows_null(template: list[str]) -> bool:
    """After "returned null for" comes the subject, whereas "price is null for" has already given it."""
    verb, symptom, _ = (word.lower() for word in ["", "", "", *template[-3:]][-3:])
    return symptom in known.EMPTY and verb not in known.COPULAS
