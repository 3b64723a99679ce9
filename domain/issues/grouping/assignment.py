"""Assign reports to issues in three steps: the same problem key, the same template, then the score."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import chain
from operator import itemgetter
from uuid import UUID

from domain.common.identifiers import new_id
from domain.issues.grouping.features import Lookup, Reading, Shape, digest
from domain.issues.grouping.matching import Rule, agrees_with_issue, are_distinct
from domain.issues.grouping.score import WEIGHTS, Features, compare_fields, compare_words, tools_differ

# These keep the cost of a report flat: how many of the newest patterns under each lookup key are considered,
# and how many of those that only share words with it are compared.
CANDIDATES_PER_KEY = 12
_CANDIDATES_BY_WORDS = 8
_MAX_MARKS = 2000

# A report joins an issue above the first probability, and is suggested for a merge above the second.
_JOIN_PROBABILITY, _SUGGEST_PROBABILITY = 0.9, 0.2
# Without summaries to compare, a suggestion needs this cosine of the words.
_SUGGEST_COSINE = 0.1
_MAX_SUGGESTIONS = 3


@dataclass(frozen=True, slots=True)
class Pattern:
    """The reports of one issue that differ only in their values."""

    id: int
    issue_id: UUID
    home_id: UUID
    """Its issue before any merge, to which it returns if the merge is undone."""
    is_dismissed: bool = False
    marks: frozenset[int] = frozenset()
    """After a split through a pattern: the values that send a report to this part of it."""


@dataclass(frozen=True, slots=True)
class Placement:
    pattern: Pattern
    rule: Rule
    matched: Pattern | None = None
    """The earlier pattern that decided it."""
    suggestions: Mapping[UUID, float] = field(default_factory=dict)
    """For a new issue: the issues that may be the same problem, with scores from 0 to 1."""


Candidate = tuple[Pattern, Reading]


class Assigner:
    """Assign one batch. A pattern that it creates is a candidate for the rest of the batch."""

    def __init__(self, by_key: Iterable[tuple[int, Pattern]] = (), weights: Features = WEIGHTS) -> None:
        self._weights = weights
        self._by_key: dict[int, list[Pattern]] = defaultdict(list)
        self._posted: dict[int, list[int]] = {}
        self._candidates: dict[int, Candidate] = {}
        for key, pattern in by_key:
            self._by_key[key].append(pattern)

    def knows(self, shape: Shape) -> bool:
        return shape.key in self._by_key

    def post(self, newest: Mapping[int, list[int]]) -> None:
        """Take the ids of the newest stored patterns under each lookup key, newest first."""
        self._posted.update(newest)

    def shortlist(self, lookup: Lookup) -> set[int]:
        """Return the patterns worth comparing. Stored ones have to be offered before a report is placed."""
        postings = [self._posted.get(key, ()) for key in lookup.by_words]
        # A word with few patterns counts twice.
        shared = Counter(chain(*postings, *(ids for ids in postings if len(ids) < CANDIDATES_PER_KEY // 2)))
        best = sorted(shared, key=shared.__getitem__, reverse=True)[:_CANDIDATES_BY_WORDS]
        return {*best, *(id for key in lookup.exact for id in self._posted.get(key, ()))}

    def offer(self, pattern: Pattern, reading: Reading) -> None:
        self._candidates[pattern.id] = pattern, reading

    def candidates(self, lookup: Lookup) -> list[Candidate]:
        """Return the shortlist, oldest first. A part that was split off is reached only through its marks."""
        offered = filter(None, map(self._candidates.get, sorted(self.shortlist(lookup))))
        return [(pattern, reading) for pattern, reading in offered if not pattern.marks]

    def place_known(self, shape: Shape) -> Placement:
        parts = self._by_key[shape.key]
        if len(parts) > 1:
            marks = marks_of(shape)
            marked = max(parts, key=lambda part: (len(part.marks & marks), part.id))
            if marked.marks & marks:
                return Placement(marked, Rule.SPLIT, marked)
        whole = min(parts, key=lambda part: (bool(part.marks), part.id))
        return Placement(whole, Rule.SAME_KEY if shape.observation.problem_key else Rule.SAME_TEMPLATE, whole)

    def place_new(self, pattern_id: int, shape: Shape, reading: Reading, lookup: Lookup) -> Placement:
        candidates = self.candidates(lookup)
        if reading.problem_key:
            rule, matched = Rule.SAME_KEY, _with_same_key(reading, candidates)
        else:
            rule, matched = Rule.SAME_TEMPLATE, _with_same_template(reading, candidates)
        suggestions: dict[UUID, float] = {}
        if matched is None:
            rule, (matched, suggestions) = Rule.SAME_PROBLEM, _by_score(reading, candidates, self._weights)
        if matched is None:
            rule, issue_id = Rule.FIRST, new_id()
            pattern = Pattern(pattern_id, issue_id, issue_id)
        else:
            pattern = Pattern(pattern_id, matched.issue_id, matched.home_id, matched.is_dismissed)
        self._by_key[shape.key].append(pattern)
        self.offer(pattern, reading)
        for key in lookup.keys:
            self._posted[key] = [pattern_id, *self._posted.get(key, ())][:CANDIDATES_PER_KEY]
        return Placement(pattern, rule, matched, suggestions)


def _with_same_key(new: Reading, candidates: Sequence[Candidate]) -> Pattern | None:
    keyed = [(pattern, old) for pattern, old in candidates if old.problem_key == new.problem_key]
    # If the owner has split the key's reports, follow the wording.
    return max(keyed, key=lambda candidate: candidate[1].wording == new.wording)[0] if keyed else None


def _with_same_template(new: Reading, candidates: Sequence[Candidate]) -> Pattern | None:
    """Match the wording. A missing tool or observed value agrees with any, if that leaves one issue to choose."""
    worded = [(pattern, old) for pattern, old in candidates if old.wording == new.wording]
    for pattern, old in worded:
        if (old.tool, old.evidence) == (new.tool, new.evidence):
            return pattern
    by_issue = defaultdict[UUID, list[Reading]](list)
    for pattern, old in worded:
        by_issue[pattern.issue_id].append(old)
    agreeing = [id for id, readings in by_issue.items() if agrees_with_issue(new, readings)]
    return next(pattern for pattern, _ in worded if pattern.issue_id in agreeing) if len(agreeing) == 1 else None


def _by_score(
    new: Reading, candidates: Sequence[Candidate], weights: Features
) -> tuple[Pattern | None, dict[UUID, float]]:
    """Return the best pattern that is sure enough to join, or else the issues to suggest."""
    summarised = [(pattern, old) for pattern, old in candidates if new.summary and old.summary]
    scores = [features.probability(weights) for features in compare_fields(new, _by_issue(summarised))]
    ranked = sorted(zip(scores, summarised, strict=True), key=itemgetter(0), reverse=True)
    for score, (pattern, old) in ranked:
        if score > _JOIN_PROBABILITY and not (new.problem_key or pattern.is_dismissed or are_distinct(new, old)):
            return pattern, {}
    near = [(score, pattern.issue_id) for score, (pattern, _) in ranked if score > _SUGGEST_PROBABILITY]

    described = [(pattern, old) for pattern, old in candidates if not (new.summary and old.summary)]
    for cosine, (pattern, old) in zip(compare_words(new, _by_issue(described)), described, strict=True):
        if cosine > _SUGGEST_COSINE and not tools_differ(new.tool, old.tool):
            near.append((min(cosine, 1.0), pattern.issue_id))
    best_of_issue = {issue_id: score for score, issue_id in sorted(near)}
    return None, dict(nlargest(_MAX_SUGGESTIONS, best_of_issue.items(), key=itemgetter(1)))


def _by_issue(candidates: Sequence[Candidate]) -> list[tuple[UUID, Reading]]:
    return [(pattern.issue_id, reading) for pattern, reading in candidates]


def marks_of(shape: Shape) -> frozenset[int]:
    return frozenset(map(digest, [_whole_text(shape), *_values(shape)]))


def distinguishing_marks(moved: Sequence[Shape], staying: Sequence[Shape]) -> frozenset[int]:
    """What tells the reports that an owner split off from the others of their pattern.

    That is a value which all of them have and no other does; a name rather than a number, which may recur by chance.
    Failing that, it is their exact texts. The result is never empty, since marks are what make a pattern a part.
    """
    telling = set.intersection(*map(_values, moved)).difference(*map(_values, staying)) if moved else set()
    names = {value for value in telling if not value[0].isdigit()}
    texts = set(map(_whole_text, moved)).difference(map(_whole_text, staying))
    return frozenset(map(digest, [*(names or telling), *texts][:_MAX_MARKS] or [""]))


def _values(shape: Shape) -> set[str]:
    return {value.lower() for value in (*shape.template.values, *shape.own_values) if value.strip("\0")}


def _whole_text(shape: Shape) -> str:
    return "\n".join([shape.observation.description, *shape.own_values])
