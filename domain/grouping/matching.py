"""Whether two patterns are one problem. When unsure they are not, because a wrong merge hides a fault."""

from collections.abc import Set
from enum import StrEnum
from typing import NamedTuple

from domain.grouping.readings import Reading
from domain.grouping.words import GENERIC, SYMPTOMS, meanings

# Up to this many fields were picked out by the reporter. More are a whole response, which any fault would show.
_PICKED_FIELDS = 4
_SWAPPED_WORDS = 3
_SPECIFIC_SYMPTOMS = SYMPTOMS - {"wrong"}


class Rule(StrEnum):
    FIRST = "first"
    SAME_TEMPLATE = "same_template"
    SAME_FIELDS = "same_fields"
    SAME_ERROR = "same_error"
    SAME_SYMPTOM = "same_symptom"
    SAME_WORDS = "same_words"
    MERGED = "merged"
    SPLIT = "split"

    @property
    def explanation(self) -> str:
        return _EXPLANATIONS[self]


_EXPLANATIONS = {
    Rule.FIRST: "It matched no earlier report, so it began this issue.",
    Rule.SAME_TEMPLATE: "It has the tool and wording of an earlier report, apart from numbers, ids and names.",
    Rule.SAME_FIELDS: "It has the tool of an earlier report, and its observed value points to the same fields.",
    Rule.SAME_ERROR: "It has the tool of an earlier report, and its observed value holds the same error.",
    Rule.SAME_SYMPTOM: "It has the tool of an earlier report, and names the same symptom of the same thing.",
    Rule.SAME_WORDS: "It has the tool of an earlier report, and says the same in nearly the same words.",
    Rule.MERGED: "The owner merged its issue into this one.",
    Rule.SPLIT: "The owner split it, or a report with the same values, from another issue.",
}


class Verdict(NamedTuple):
    rule: Rule | None
    strength: float = 0.0
    # Set where the two are known to differ, which outweighs a likeness to any other report of that issue.
    forbids: bool = False


_UNSURE = Verdict(None)
_DIFFERENT = Verdict(None, forbids=True)


def compare(new: Reading, old: Reading) -> Verdict:
    if new.tool != old.tool:
        return _UNSURE
    if new.error and old.error and _overlap(new.error, old.error) < 0.5:
        return _UNSURE
    if new.wording == old.wording:
        return _DIFFERENT if _other_fields_at_fault(new, old) else Verdict(Rule.SAME_TEMPLATE, 3.0)
    overlap = _overlap(new.said, old.said)
    if new.fields and old.fields:
        if _overlap(new.suspects or new.fields, old.suspects or old.fields) >= 0.5 or new.fields == old.fields:
            return _compare_with_same_fields(new, old, overlap)
        if new.suspects and old.suspects and new.suspects.isdisjoint(old.suspects):
            return _UNSURE
    if new.error and new.error == old.error and new.tool and not _swapped(new, old) and _subjects_agree(new, old):
        return Verdict(Rule.SAME_ERROR, 1 + overlap) if overlap >= 0.3 or new.category == old.category else _UNSURE
    return _compare_prose(new, old, overlap) if overlap >= 0.3 else _UNSURE


def _compare_with_same_fields(new: Reading, old: Reading, overlap: float) -> Verdict:
    if new.suspects and old.suspects and new.suspects.isdisjoint(old.suspects):
        return _UNSURE
    shared = (new.suspects or new.fields) & (old.suspects or old.fields)
    several = 1 < len(shared) <= _PICKED_FIELDS
    if swapped := _swapped(new, old):
        named = {
            word for name in new.fields | old.fields | new.identifiers | old.identifiers for word in meanings(name)
        }
        if not several or len(new.lead) <= 4 or swapped & named or swapped <= SYMPTOMS:
            return _DIFFERENT
    ours, theirs = _mentioned(new, new.fields), _mentioned(old, old.fields)
    about_other_fields = bool(ours and theirs and ours.isdisjoint(theirs))
    pinpointed = bool(new.suspects and old.suspects)
    if several:
        doubtful = (about_other_fields or _symptoms_differ(new, old)) and not pinpointed
        needed = 0.1 if doubtful or new.category != old.category else 0.0
    elif about_other_fields or _symptoms_differ(new, old):
        return _UNSURE
    elif len(shared) == 1:
        needed = (0.0 if pinpointed else 0.25) + (0.2 if new.category != old.category else 0.0)
    else:
        return _compare_prose(new, old, overlap + 0.1)
    needed += 0.0 if new.tool else 0.2
    return Verdict(Rule.SAME_FIELDS, 2 + overlap) if overlap >= needed else _UNSURE


def _compare_prose(new: Reading, old: Reading, overlap: float) -> Verdict:
    if _swapped(new, old):
        return _DIFFERENT
    if _symptoms_differ(new, old) or not _subjects_agree(new, old):
        return _UNSURE
    if new.identifiers and old.identifiers and _overlap(new.identifiers, old.identifiers) < 0.5:
        return _UNSURE
    if ("not" in new.lead) != ("not" in old.lead) and new.said ^ old.said == {"not"}:
        return _DIFFERENT
    if not new.tool and set(new.lead) - GENERIC != set(old.lead) - GENERIC:
        return _UNSURE
    doubt = 0.0 if new.category == old.category else 0.15
    if new.subject and old.subject and new.said & old.said & SYMPTOMS:
        return Verdict(Rule.SAME_SYMPTOM, overlap) if overlap >= (0.35 if new.tool else 0.8) + doubt else _UNSURE
    # Without a symptom to go by, one word more, fewer or elsewhere may be the whole difference.
    ours, theirs = new.said - old.said, old.said - new.said
    shared = len(new.said) - len(ours)
    if new.tool:
        enough = overlap >= 0.6 + doubt and shared >= 4 and not (0 < len(ours) <= 2 and 0 < len(theirs) <= 2)
        enough = enough or (not ours and not theirs and shared >= 2)
    else:
        enough = overlap >= 0.9 and shared >= 20
    return Verdict(Rule.SAME_WORDS, overlap) if enough else _UNSURE


def _overlap(ours: Set[str], theirs: Set[str]) -> float:
    """Dice's coefficient."""
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)


def _swapped(new: Reading, old: Reading) -> set[str]:
    """The words exchanged, where the leads are one sentence about two things: "price|dividend is null"."""
    ours, theirs = set(new.lead).difference(old.lead), set(old.lead).difference(new.lead)
    if not (0 < len(ours) <= _SWAPPED_WORDS and 0 < len(theirs) <= _SWAPPED_WORDS) or ours | theirs <= GENERIC:
        return set()
    frame = [word for word in new.lead if word not in ours]
    return ours | theirs if frame and frame == [word for word in old.lead if word not in theirs] else set()


def _symptoms_differ(new: Reading, old: Reading) -> bool:
    ours, theirs = new.said & _SPECIFIC_SYMPTOMS, old.said & _SPECIFIC_SYMPTOMS
    return bool(ours and theirs and ours.isdisjoint(theirs))


def _subjects_agree(new: Reading, old: Reading) -> bool:
    return not (new.subject and old.subject) or (new.subject <= old.said and old.subject <= new.said)


def _mentioned(reading: Reading, fields: Set[str]) -> set[str]:
    return {name for name in fields if (words := set(meanings(name)) - GENERIC) and words <= reading.said}


def _other_fields_at_fault(new: Reading, old: Reading) -> bool:
    """Tells "a field is null" about price from the same sentence about dividend."""
    ours, theirs = new.suspects or new.fields, old.suspects or old.fields
    return bool(ours and theirs and ours.isdisjoint(theirs) and not _mentioned(new, new.fields | old.fields))
