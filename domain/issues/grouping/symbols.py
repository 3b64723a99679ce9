"""Find the ticker symbols in a report about a market, whose reporter may have left `ticker` empty."""

import re

from domain.issues.grouping import vocabulary as known
from domain.issues.grouping.logged_names import Guess
from domain.issues.grouping.names import PREPOSITIONS, Setting, follows_null
from domain.issues.grouping.words import SYMPTOMS, is_ordinary, meanings

SYMBOL = re.compile(r"[A-Z]{1,5}(?:[.-][A-Z]{1,3})?")

_MARKET = re.compile(r"quote|price|ticker|holding|stock|portfolio|dividend|trade")
_START_READ = 300
_AFTER_FIELD = known.COPULAS | known.FIELD_KEYS | {"came", "comes", "value", "values", "ratio", "="}


def is_about_a_market(tool: str | None, text: str) -> bool:
    return bool(_MARKET.search(f"{tool} {text[:_START_READ]}".lower()))


def guess_symbol(word: str, at: Setting) -> Guess | None:
    """Tells "the price of IBM is stale" from "EPS is stale"."""
    lowered = word.lower()
    if not SYMBOL.fullmatch(word) or lowered in known.ACRONYMS or lowered in known.NULLS or follows_null(at.template):
        return None
    is_after_symptom = not at.mark and not SYMPTOMS.isdisjoint(meanings(at.previous))
    is_field = at.previous in known.FIELD_KEYS or (at.following in _AFTER_FIELD and at.previous not in PREPOSITIONS)
    if is_field or (is_after_symptom and not _MARKET.match(at.following)):
        return None
    return Guess.DOUBTFUL if is_ordinary(lowered) or lowered in known.STATES else Guess.NAME
