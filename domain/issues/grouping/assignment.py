"""Assign reports to issues in three steps: the same problem key, the same template, then the score."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import chain
from operator import itemgetter
from uuid import UUID

from domain.common.identifiers import new_id
from domain.issues.grouping.features import Features, Fingerprint, LookupKeys, digest
from domain.issues.grouping.matching import Rule, agrees_with_issue, are_distinct
from domain.issues.grouping.score import WEIGHTS, Comparison, compare_fields, compare_words, tools_differ

# These two limits keep the cost of a report constant as a project grows.
# Only this many of the newest patterns are read from the index for each lookup key.
CANDIDATES_PER_KEY = 12
# Of the patterns that only share words with the report, this many are scored.
_CANDIDATES_BY_WORDS = 8
_MAX_SPLIT_VALUES = 2000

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
    original_issue_id: UUID
    """Its issue before any merge, to which it returns if the merge is undone."""
    is_dismissed: bool = False
    split_values: frozenset[int] = frozenset()
    """The hashes of the values that send a report here, if this pattern was split off from another."""


@dataclass(frozen=True, slots=True)
class Placement:
    pattern: Pattern
    rule: Rule
    matched: Pattern | None = None
    """The earlier pattern that decided it."""
    suggestions: Mapping[UUID, float] = field(default_factory=dict)
    """For a new issue: the issues that may be the same problem, with scores from 0 to 1."""


Candidate = tuple[Pattern, Features]


class Assigner:
    """Assign one batch. A pattern that it creates is a candidate for the rest of the batch."""

    def __init__(self, by_key: Iterable[tuple[int, Pattern]] = (), weights: Comparison = WEIGHTS) -> None:
        self._weights = weights
        self._by_key: dict[int, list[Pattern]] = defaultdict(list)
        self._postings: dict[int, list[int]] = {}
        self._candidates: dict[int, Candidate] = {}
        for key, pattern in by_key:
            self._by_key[key].append(pattern)

    def knows(self, fingerprint: Fingerprint) -> bool:
        return fingerprint.key in self._by_key

    def add_postings(self, newest: Mapping[int, list[int]]) -> None:
        """Take the ids of the newest stored patterns under each lookup key, newest first."""
        self._postings.update(newest)

    def shortlist(self, lookup: LookupKeys) -> set[int]:
        """Return the patterns worth comparing. Pass the stored ones to `add_candidate` before placing a report."""
        postings = [self._postings.get(key, ()) for key in lookup.by_words]
        # A rare word says more about a report than a common one, so it counts twice.
        shared = Counter(chain(*postings, *(ids for ids in postings if len(ids) < CANDIDATES_PER_KEY // 2)))
        best = sorted(shared, key=shared.__getitem__, reverse=True)[:_CANDIDATES_BY_WORDS]
        return {*best, *(id for key in lookup.exact for id in self._postings.get(key, ()))}

    def add_candidate(self, pattern: Pattern, features: Features) -> None:
        self._candidates[pattern.id] = pattern, features

    def candidates(self, lookup: LookupKeys) -> list[Candidate]:
        """Return the shortlist, oldest first. A pattern that was split off is left out: only its values lead to it."""
        loaded = filter(None, map(self._candidates.get, sorted(self.shortlist(lookup))))
        return [(pattern, features) for pattern, features in loaded if not pattern.split_values]

    def place_known(self, fingerprint: Fingerprint) -> Placement:
        patterns = self._by_key[fingerprint.key]
        if len(patterns) > 1:
            values = _value_hashes(fingerprint)
            best = max(patterns, key=lambda pattern: (len(pattern.split_values & values), pattern.id))
            if best.split_values & values:
                return Placement(best, Rule.SPLIT, best)
        first = min(patterns, key=lambda pattern: (bool(pattern.split_values), pattern.id))
        return Placement(first, Rule.SAME_KEY if fingerprint.observation.problem_key else Rule.SAME_TEMPLATE, first)

    def place_new(self, pattern_id: int, fingerprint: Fingerprint, features: Features, lookup: LookupKeys) -> Placement:
        candidates = self.candidates(lookup)
        if features.problem_key:
            rule, matched = Rule.SAME_KEY, _with_same_key(features, candidates)
        else:
            rule, matched = Rule.SAME_TEMPLATE, _with_same_template(features, candidates)
        suggestions: dict[UUID, float] = {}
        if matched is None:
            rule, (matched, suggestions) = Rule.SAME_PROBLEM, _by_score(features, candidates, self._weights)
        if matched is None:
            rule, issue_id = Rule.FIRST, new_id()
            pattern = Pattern(pattern_id, issue_id, issue_id)
        else:
            pattern = Pattern(pattern_id, matched.issue_id, matched.original_issue_id, matched.is_dismissed)
        self._by_key[fingerprint.key].append(pattern)
        self.add_candidate(pattern, features)
        for key in lookup.keys:
            self._postings[key] = [pattern_id, *self._postings.get(key, ())][:CANDIDATES_PER_KEY]
        return Placement(pattern, rule, matched, suggestions)


def _with_same_key(new: Features, candidates: Sequence[Candidate]) -> Pattern | None:
    keyed = [(pattern, old) for pattern, old in candidates if old.problem_key == new.problem_key]
    # If the owner has split the key's reports into several issues, prefer the one with the same template.
    return max(keyed, key=lambda candidate: candidate[1].template_hash == new.template_hash)[0] if keyed else None


def _with_same_template(new: Features, candidates: Sequence[Candidate]) -> Pattern | None:
    """Match the template. A report with no tool or no evidence matches only if a single issue has its template."""
    matching = [(pattern, old) for pattern, old in candidates if old.template_hash == new.template_hash]
    for pattern, old in matching:
        if (old.tool, old.evidence) == (new.tool, new.evidence):
            return pattern
    by_issue = defaultdict[UUID, list[Features]](list)
    for pattern, old in matching:
        by_issue[pattern.issue_id].append(old)
    agreeing = [id for id, of_issue in by_issue.items() if agrees_with_issue(new, of_issue)]
    return next(pattern for pattern, _ in matching if pattern.issue_id in agreeing) if len(agreeing) == 1 else None


def _by_score(
    new: Features, candidates: Sequence[Candidate], weights: Comparison
) -> tuple[Pattern | None, dict[UUID, float]]:
    """Return the best pattern that is sure enough to join, or else the issues to suggest."""
    summarised = [(pattern, old) for pattern, old in candidates if new.summary and old.summary]
    scores = [comparison.probability(weights) for comparison in compare_fields(new, _by_issue(summarised))]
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


def _by_issue(candidates: Sequence[Candidate]) -> list[tuple[UUID, Features]]:
    return [(pattern.issue_id, features) for pattern, features in candidates]


def _value_hashes(fingerprint: Fingerprint) -> frozenset[int]:
    return frozenset(map(digest, [_whole_text(fingerprint), *_values(fingerprint)]))


def distinguishing_values(moved: Sequence[Fingerprint], staying: Sequence[Fingerprint]) -> frozenset[int]:
    """Return the split values for reports that an owner moved out of their pattern.

    These are the moved reports' exact texts, and the values that all of them have and no staying report has. Names are
    preferred to numbers, which may recur by chance. The result is never empty, since that would mean "not split off".
    """
    telling = set.intersection(*map(_values, moved)).difference(*map(_values, staying)) if moved else set()
    names = {value for value in telling if not value[0].isdigit()}
    texts = set(map(_whole_text, moved)).difference(map(_whole_text, staying))
    return frozenset(map(digest, [*(names or telling), *texts][:_MAX_SPLIT_VALUES] or [""]))


def _values(fingerprint: Fingerprint) -> set[str]:
    return {value.lower() for value in (*fingerprint.template.values, *fingerprint.known_values) if value.strip("\0")}


def _whole_text(fingerprint: Fingerprint) -> str:
    return "\n".join([fingerprint.observation.description, *fingerprint.known_values])
