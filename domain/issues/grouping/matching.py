"""The rules that put a report in its issue, and the differences that keep two patterns apart."""

from collections.abc import Sequence
from enum import StrEnum

from domain.issues.grouping.features import Features
from domain.issues.grouping.score import tools_differ


class Rule(StrEnum):
    FIRST = "first"
    SAME_KEY = "same_key"
    SAME_TEMPLATE = "same_template"
    SAME_PROBLEM = "same_problem"
    SPLIT = "split"
    # Only reports that version 1 of the rules grouped have these.
    SAME_FIELDS = "same_fields"
    SAME_ERROR = "same_error"
    SAME_SYMPTOM = "same_symptom"
    SAME_WORDS = "same_words"

    @property
    def explanation(self) -> str:
        return _EXPLANATIONS[self]


_EXPLANATIONS = {
    Rule.FIRST: "It matched no earlier report that it could join, so it began this issue.",
    Rule.SAME_KEY: "It has the problem key of an earlier report.",
    Rule.SAME_TEMPLATE: "It has the wording of an earlier report, apart from numbers, ids and names.",
    Rule.SAME_PROBLEM: "Its problem summary, subject and symptom are close to those of an earlier report.",
    Rule.SPLIT: "The owner split it, or a report with the same values, from another issue.",
    Rule.SAME_FIELDS: "It has the tool of an earlier report, and its observed value points to the same fields.",
    Rule.SAME_ERROR: "It has the tool of an earlier report, and its observed value holds the same error.",
    Rule.SAME_SYMPTOM: "It has the tool of an earlier report, and names the same symptom of the same thing.",
    Rule.SAME_WORDS: "It has the tool of an earlier report, and says the same in nearly the same words.",
}


def are_distinct(new: Features, old: Features) -> bool:
    """Return whether two patterns show different faults, however alike their summaries are."""
    if tools_differ(new.tool, old.tool) or (new.codes and old.codes and new.codes.isdisjoint(old.codes)):
        return True
    # One sentence about two subjects: "Search ignores the date filter", "Search ignores the status filter".
    ours, theirs = new.summary_stems - old.summary_stems, old.summary_stems - new.summary_stems
    our_subject, their_subject = new.subject_stems - old.subject_stems, old.subject_stems - new.subject_stems
    return bool(ours and theirs) and ours <= our_subject and theirs <= their_subject


def agrees_with_issue(new: Features, of_issue: Sequence[Features]) -> bool:
    """Return whether the tool and the evidence are each among the issue's, or are missing on one side."""
    tools, evidence = {old.tool for old in of_issue if old.tool}, {old.evidence for old in of_issue if old.evidence}
    has_other_tool = tools and all(tools_differ(new.tool, tool) for tool in tools)
    return not has_other_tool and not (new.evidence and evidence and new.evidence not in evidence)
