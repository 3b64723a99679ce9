"""Decide whether two patterns are one problem. Doubt keeps them apart, because a wrong merge hides a fault."""

from collections.abc import Set
from enum import StrEnum
from typing import NamedTuple

from domain.issues.grouping.features import Reading
from domain.issues.grouping.shapes import VARIABLE
from domain.issues.grouping.vocabulary import CALL_SYMPTOMS, OPPOSABLE
from domain.issues.grouping.words import GENERIC, SYMPTOMS, gist, meanings

# Up to this many fields were picked out by the reporter. More are a whole response, which any fault would show.
_PICKED_FIELDS = 5
_EXCHANGED_WORDS = 2
# A text that says no more than this many things leaves it to the observed value to say what is wrong.
_VAGUE = 4
# Texts that share this many things are copies of each other, with a remark more or less.
_LONG = 12
_OF_ANY_FAILURE = frozenset({"not", "fail"})
_SPECIFIC_SYMPTOMS = SYMPTOMS - {"wrong"}
# One thing can be missing or denied in many places, but it is stale or cut short for one reason.
_TELLING_SYMPTOMS = _SPECIFIC_SYMPTOMS - {"missing", "denied"}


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
    if new.wording == old.wording or _fills_a_variable(new, old):
        return _DIFFERENT if _evidence_differs(new, old) else Verdict(Rule.SAME_TEMPLATE, 3.0)
    if new.error and old.error and _overlap(new.error, old.error) < 0.5:
        return _UNSURE
    if new.suspects and old.suspects and new.suspects.isdisjoint(old.suspects):
        return _UNSURE
    overlap = _overlap(new.said, old.said)
    if new.fields and (new.fields == old.fields or _overlap(new.at_fault, old.at_fault) >= 0.5):
        return _compare_with_same_fields(new, old, overlap)
    if new.error and new.error == old.error and new.tool and not _exchanged(new, old) and _subjects_agree(new, old):
        return Verdict(Rule.SAME_ERROR, 1 + overlap) if overlap >= 0.3 or new.category == old.category else _UNSURE
    if new.tool and _is_same_call_symptom(new, old):
        return Verdict(Rule.SAME_SYMPTOM, overlap)
    return _compare_prose(new, old, overlap) if overlap >= 0.25 else _UNSURE


def _fills_a_variable(new: Reading, old: Reading) -> bool:
    """Whether one has a name where the other shows that a value stands: "IBM price is stale", "* price is stale"."""
    if not (new.possible_values or old.possible_values) or len(new.said ^ old.said) > 4 * _EXCHANGED_WORDS:
        return False
    if any(
        one.doubtful and one.wording_without(one.doubtful) == other.wording for one, other in ((new, old), (old, new))
    ):
        return True
    ours, theirs = new.words.split(), old.words.split()
    differing = [pair for pair in zip(ours, theirs, strict=False) if pair[0].lower() != pair[1].lower()]
    return (
        len(ours) == len(theirs)
        and 0 < len(differing) <= _EXCHANGED_WORDS
        and all(
            (our == VARIABLE and their in old.possible_values) or (their == VARIABLE and our in new.possible_values)
            for our, their in differing
        )
    )


def _evidence_differs(new: Reading, old: Reading) -> bool:
    """Tells "a field is null" about price from the same sentence about dividend. A precise text needs no evidence."""
    if _mentioned(new, new.fields | old.fields):
        return False
    if new.suspects and old.suspects:
        return new.suspects.isdisjoint(old.suspects)
    ours, theirs = new.error or new.at_fault, old.error or old.at_fault
    if new.error and old.error and len(new.said) <= 1:
        return _overlap(ours, theirs) < 0.5
    return bool(ours and theirs and ours.isdisjoint(theirs)) and len(new.said) <= _VAGUE


def _compare_with_same_fields(new: Reading, old: Reading, overlap: float) -> Verdict:
    shared = len(new.at_fault & old.at_fault)
    are_picked = 1 < shared <= _PICKED_FIELDS
    are_pinpointed = bool(new.suspects and old.suspects)
    # One fault can put several values wrong, and each reporter names another. Fields go missing one by one.
    may_be_one_fault = are_picked and not ("missing" in new.lead and "missing" in old.lead)
    if may_be_one_fault and are_pinpointed and new.suspects == old.suspects and new.tool:
        return Verdict(Rule.SAME_FIELDS, 2 + overlap)
    if exchanged := _exchanged(new, old):
        named = set(gist(new.fields | old.fields | new.identifiers | old.identifiers))
        if not are_picked or exchanged & (named | new.subject | old.subject) or exchanged <= SYMPTOMS:
            return _UNSURE if may_be_one_fault else _DIFFERENT
    ours, theirs = _mentioned(new, new.fields), _mentioned(old, old.fields)
    about_other_fields = bool(ours and theirs and ours.isdisjoint(theirs))
    needed = (0.0 if new.tool else 0.2) + (0.0 if new.category == old.category else 0.15)
    if are_picked:
        if new.subject and new.subject == old.subject and _symptoms_differ(new, old):
            return _UNSURE
        if not are_pinpointed and about_other_fields and new.subject and old.subject and not _subjects_agree(new, old):
            needed += 0.2 if len(new.said | old.said) > 2 * _VAGUE else 1.0
        elif not are_pinpointed and about_other_fields:
            needed += 0.1
    elif about_other_fields or _symptoms_differ(new, old):
        return _UNSURE
    elif shared == 1:
        needed += 0.0 if are_pinpointed else 0.25
    else:
        needed += 0.15 if ours & theirs else 0.4
    return Verdict(Rule.SAME_FIELDS, 2 + overlap) if overlap >= needed else _UNSURE


def _is_same_call_symptom(new: Reading, old: Reading) -> bool:
    """That a tool is slow needs no more said, so a report that says little more agrees with one that does."""
    return (
        bool(new.lead & old.lead & CALL_SYMPTOMS)
        and min(len(new.said), len(old.said)) < _VAGUE
        and new.category == old.category
        and not (new.identifiers and old.identifiers)
        and new.said ^ old.said != {"not"}
        and not (new.said - old.said and old.said - new.said and _exchanged(new, old))
    )


def _compare_prose(new: Reading, old: Reading, overlap: float) -> Verdict:
    ours, theirs = new.said - old.said, old.said - new.said
    if ours | theirs == {"not"}:
        return _DIFFERENT
    if ours and theirs and (exchanged := _exchanged(new, old)):
        is_aside = new.subject and exchanged.isdisjoint(new.subject | old.subject | SYMPTOMS)
        return _UNSURE if is_aside else _DIFFERENT
    if len(ours) == len(theirs) == 1 and ours <= new.lead and theirs <= old.lead:
        return _UNSURE
    if _symptoms_differ(new, old) or not _subjects_agree(new, old):
        return _UNSURE
    if new.identifiers and old.identifiers and _overlap(new.identifiers, old.identifiers) < 0.5:
        return _UNSURE
    if not new.tool and new.lead != old.lead:
        return _UNSURE
    sureness = overlap - (0.0 if new.category == old.category else 0.15)
    # How much the briefer one says that the other does not. Where each has its own, they may be two faults.
    own = min(len(ours), len(theirs))
    if new.lead & old.lead & SYMPTOMS and new.subject and old.subject:
        if not new.tool:
            enough = sureness >= 0.8
        elif not own:
            enough = sureness >= 0.25
        else:
            is_exact = new.subject == old.subject and not (new.lead & old.lead).isdisjoint(_TELLING_SYMPTOMS)
            enough = sureness >= (0.25 if is_exact else 0.55) and not _share_a_frame(new, old)
        return Verdict(Rule.SAME_SYMPTOM, overlap) if enough else _UNSURE
    # Without a symptom to go by, one word more, fewer or elsewhere may be the whole difference.
    shared = len((new.said & old.said) - _OF_ANY_FAILURE)
    if not new.tool:
        enough = overlap >= 0.9 and shared >= 20
    elif ours or theirs:
        is_close = sureness >= 0.6 and shared >= (max(4, 4 * own) if len(ours | theirs) > 1 else 3)
        is_long = shared >= _LONG and sureness >= 0.8
        enough = is_long or (is_close and not _share_a_frame(new, old) and _is_reordered(new, old))
    else:
        enough = shared >= 2 and sorted(new.words.split()) != sorted(old.words.split()) and not _turns_around(new, old)
    return Verdict(Rule.SAME_WORDS, overlap) if enough else _UNSURE


def _turns_around(new: Reading, old: Reading) -> bool:
    """Whether a small word makes the difference: "copy from", "copy to"."""
    ours, theirs = (OPPOSABLE.intersection(each.words.lower().split()) for each in (new, old))
    return bool(ours - theirs and theirs - ours)


def _share_a_frame(new: Reading, old: Reading) -> bool:
    """Whether they have runs of words in common, as a program's messages do and rewordings seldom."""
    ours, theirs = new.words.lower().split(), old.words.lower().split()
    runs = _triples(ours) & _triples(theirs)
    return ours[:2] == theirs[:2] or 3 * len(runs) >= min(len(ours), len(theirs)) - 2 > 0


def _triples(words: list[str]) -> set[tuple[str, ...]]:
    return set(zip(words, words[1:], words[2:], strict=False))


def _is_reordered(new: Reading, old: Reading) -> bool:
    """Whether the words that they share come in another order. A program's messages vary in words, but not in order."""
    shared = new.said & old.said
    ours, theirs = (
        list(dict.fromkeys(meant for meant in gist(each.words.split()) if meant in shared)) for each in (new, old)
    )
    return ours != theirs


def _overlap(ours: Set[str], theirs: Set[str]) -> float:
    """Dice's coefficient."""
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)


def _exchanged(new: Reading, old: Reading) -> set[str]:
    """What differs, where the two are one text but for a word or two: "price is null", "dividend yield is null"."""
    if len(new.said ^ old.said) > 4 * _EXCHANGED_WORDS:
        return set()
    our_words, their_words = new.words.lower().split(), old.words.lower().split()
    ours, theirs = set(our_words).difference(their_words), set(their_words).difference(our_words)
    if len(ours) > _EXCHANGED_WORDS or len(theirs) > _EXCHANGED_WORDS:
        return set()
    frame = [word for word in our_words if word not in ours]
    is_one_frame = frame and frame == [word for word in their_words if word not in theirs]
    return set(new.said ^ old.said) if is_one_frame else set()


def _symptoms_differ(new: Reading, old: Reading) -> bool:
    ours, theirs = new.said & _SPECIFIC_SYMPTOMS, old.said & _SPECIFIC_SYMPTOMS
    return bool(ours and theirs and ours.isdisjoint(theirs))


def _subjects_agree(new: Reading, old: Reading) -> bool:
    return not (new.subject and old.subject) or (new.subject <= old.said and old.subject <= new.said)


def _mentioned(reading: Reading, fields: Set[str]) -> set[str]:
    return {name for name in fields if (words := set(meanings(name)) - GENERIC) and words <= reading.said}
