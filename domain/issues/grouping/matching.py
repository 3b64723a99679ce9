"""The rules that put a report in its issue, and the differences that keep two patterns apart."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from enum import StrEnum
from uuid import UUID

import msgspec

from domain.issues.grouping.features import Features
from domain.issues.grouping.score import both_summarised, tools_differ

# Without summaries, a join needs this many words in common, since a short text says too little.
_MIN_SHARED_WORDS = 5
# Two texts are one sentence, filled in differently, if this share of the shorter is in the longer in the same order,
# or if they share a run of this many words.
_SAME_SENTENCE, _COPIED_RUN = 0.65, 10


class Pattern(msgspec.Struct, frozen=True, cache_hash=True):
    """The reports of one issue that differ only in their values."""

    id: int
    issue_id: UUID
    original_issue_id: UUID
    """Its issue before any merge, to which it returns if the merge is undone."""
    is_dismissed: bool = False
    split_values: frozenset[int] = frozenset()
    """The hashes of the values that send a report here, if this pattern was split off from another."""


class Rule(StrEnum):
    FIRST = "first"
    SAME_KEY = "same_key"
    SAME_TEMPLATE = "same_template"
    SAME_STACK = "same_stack"
    SAME_PROBLEM = "same_problem"
    SAME_WORDS = "same_words"
    SPLIT = "split"
    # Only reports that version 1 of the rules grouped have these.
    SAME_FIELDS = "same_fields"
    SAME_ERROR = "same_error"
    SAME_SYMPTOM = "same_symptom"

    @property
    def explanation(self) -> str:
        return _EXPLANATIONS[self]


_EXPLANATIONS = {
    Rule.FIRST: "It matched no earlier report that it could join, so it began this issue.",
    Rule.SAME_KEY: "It has the problem key of an earlier report.",
    Rule.SAME_TEMPLATE: "It has the wording of an earlier report, apart from numbers, ids and names.",
    Rule.SAME_STACK: "It has the exception type of an earlier crash, and the same frames in the server's code.",
    Rule.SAME_PROBLEM: "Its problem summary, subject, symptom and text are close to those of an earlier report.",
    Rule.SAME_WORDS: "It describes the problem in much the same words as an earlier report.",
    Rule.SPLIT: "The owner split it, or a report with the same values, from another issue.",
    Rule.SAME_FIELDS: "It has the tool of an earlier report, and its observed value points to the same fields.",
    Rule.SAME_ERROR: "It has the tool of an earlier report, and its observed value holds the same error.",
    Rule.SAME_SYMPTOM: "It has the tool of an earlier report, and names the same symptom of the same thing.",
}


def are_distinct(new: Features, old: Features) -> bool:
    """Return whether two patterns show different faults, however alike their summaries are."""
    if tools_differ(new.tool, old.tool) or (new.codes and old.codes and new.codes.isdisjoint(old.codes)):
        return True
    if not both_summarised(new, old):
        return _is_same_sentence_about_another_thing(new, old)
    # One summary about two subjects: "Search ignores the date filter", "Search ignores the status filter".
    ours, theirs = new.summary_stems - old.summary_stems, old.summary_stems - new.summary_stems
    our_subject, their_subject = new.subject_stems - old.subject_stems, old.subject_stems - new.subject_stems
    return bool(ours and theirs) and ours <= our_subject and theirs <= their_subject


def can_join_by_text(new: Features, old: Features) -> bool:
    """Return whether the text alone is enough to go by. A program's errors share much text whatever their cause."""
    return not (new.is_automatic or old.is_automatic) and len(new.text & old.text) >= _MIN_SHARED_WORDS


def _is_same_sentence_about_another_thing(new: Features, old: Features) -> bool:
    """Tell "the close price is null" from "the volume is null". People who reword a text also reorder it."""
    if new.template_hash == old.template_hash:
        # The template step has already refused this pair.
        return True
    edits = SequenceMatcher(None, new.sentence, old.sentence, autojunk=False).get_opcodes()
    runs = [end - start for edit, start, end, _, _ in edits if edit == "equal"]
    if sum(runs) < _SAME_SENTENCE * min(len(new.sentence), len(old.sentence)) and max(runs, default=0) < _COPIED_RUN:
        return False
    # A few added words qualify the subject, as in "adjusted close price". Many are a fuller account of it.
    return any(edit == "replace" for edit, *_ in edits) or 0 < len(new.text ^ old.text) < _MIN_SHARED_WORDS


def agrees_with_issue(new: Features, of_issue: Sequence[Features]) -> bool:
    """Return whether the tool and the evidence are each among the issue's, or are missing on one side."""
    evidence = {old.evidence for old in of_issue if old.evidence}
    return not has_other_tool(new, of_issue) and not (new.evidence and evidence and new.evidence not in evidence)


def has_other_tool(new: Features, of_issue: Sequence[Features]) -> bool:
    tools = {old.tool for old in of_issue if old.tool}
    return bool(tools) and all(tools_differ(new.tool, tool) for tool in tools)
