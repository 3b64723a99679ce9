"""Assign reports to issues in three steps: the same problem key, the same template, then the score."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from uuid import UUID

import msgspec

from domain.common.identifiers import new_id
from domain.issues.grouping.features import Features, Fingerprint, LookupKeys, digest
from domain.issues.grouping.matching import Pattern, Rule, agrees_with_issue, are_distinct
from domain.issues.grouping.ranking import Scored, fitting, score_issues, suggested
from domain.issues.grouping.score import WEIGHTS, Weights, both_summarised

# These two limits keep the cost of a report constant as a project grows.
# Only this many of the newest patterns are read from the index for each lookup key.
CANDIDATES_PER_KEY = 12
# Of the patterns that only share words with the report, this many are scored.
_CANDIDATES_BY_WORDS = 8
_MAX_SPLIT_VALUES = 2000


class Placement(msgspec.Struct, frozen=True):
    pattern: Pattern
    rule: Rule
    matched: Pattern | None = None
    """The earlier pattern that decided it."""
    suggestions: Mapping[UUID, float] = msgspec.field(default_factory=dict)
    """For a new issue: the issues that may be the same problem, with scores from 0 to 1."""
    merges: Mapping[UUID, float] = msgspec.field(default_factory=dict)
    """The other issues that the report fits, which are therefore the same problem as its own."""


Candidate = tuple[Pattern, Features]


class Assigner:
    """Assign one batch. A pattern that it creates is a candidate for the rest of the batch."""

    def __init__(self, by_key: Iterable[tuple[int, Pattern]] = (), weights: Weights = WEIGHTS) -> None:
        self._weights = weights
        self._by_key: dict[int, list[Pattern]] = defaultdict(list)
        self._postings: dict[int, list[int]] = {}
        self._candidates: dict[int, Candidate] = {}
        self._merged_into: dict[UUID, UUID] = {}
        for key, pattern in by_key:
            self._by_key[key].append(pattern)

    def knows(self, fingerprint: Fingerprint) -> bool:
        return fingerprint.key in self._by_key

    def ambiguous_patterns(self) -> set[int]:
        """Return the patterns that `place_known` needs as candidates, because others have the same fingerprint."""
        shared = ([each for each in found if not each.split_values] for found in self._by_key.values() if found[1:])
        return {each.id for found in shared if found[1:] for each in found}

    def issue_of(self, pattern: Pattern) -> UUID:
        """Return the pattern's issue as it will be if this batch's merges are made."""
        issue_id = pattern.issue_id
        while self._merged_into and issue_id in self._merged_into:
            issue_id = self._merged_into[issue_id]
        return issue_id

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
        pattern, *others = patterns = self._by_key[fingerprint.key]
        if others:
            values = _value_hashes(fingerprint)
            best = max(patterns, key=lambda each: (len(each.split_values & values), each.id))
            if best.split_values & values:
                return Placement(best, Rule.SPLIT, best)
            # Earlier rules may have made an issue for each value of a variable. Each still gets its own repeats.
            named = fingerprint.named_values()
            pattern = min(
                patterns,
                key=lambda each: (bool(each.split_values), -self._shared(each, named), each.is_dismissed, each.id),
            )
        if fingerprint.observation.problem_key:
            return Placement(pattern, Rule.SAME_KEY, pattern)
        return Placement(pattern, Rule.SAME_STACK if fingerprint.is_crash else Rule.SAME_TEMPLATE, pattern)

    def _shared(self, pattern: Pattern, values: frozenset[int]) -> int:
        return len(values & self._candidates[pattern.id][1].values) if pattern.id in self._candidates else 0

    def place_new(self, pattern_id: int, fingerprint: Fingerprint, features: Features, lookup: LookupKeys) -> Placement:
        candidates = self.candidates(lookup)
        if features.problem_key:
            rule, matched = Rule.SAME_KEY, _with_same_key(features, candidates)
        else:
            rule, matched = Rule.SAME_TEMPLATE, _with_same_template(features, candidates)
        suggestions: dict[UUID, float] = {}
        merges: dict[UUID, float] = {}
        if matched is None and not features.is_mistake:
            neighbours = len(set().union(*(self._postings.get(key, ()) for key in lookup.by_words)))
            of_issues = [(self.issue_of(pattern), pattern, old) for pattern, old in candidates]
            scored = score_issues(features, of_issues, neighbours, self._weights)
            # A key or a stack says which problem the report is, so the score may only suggest.
            if not (features.problem_key or fingerprint.is_crash) and (fits := fitting(features, scored)):
                matched, merges = fits[0].pattern, self._merge(fits)
                rule = Rule.SAME_PROBLEM if both_summarised(features, fits[0].features) else Rule.SAME_WORDS
            else:
                suggestions = suggested(scored)
        if matched is None:
            rule, issue_id = Rule.FIRST, new_id()
            pattern = Pattern(pattern_id, issue_id, issue_id)
        else:
            pattern = Pattern(pattern_id, matched.issue_id, matched.original_issue_id, matched.is_dismissed)
        self._by_key[fingerprint.key].append(pattern)
        self.add_candidate(pattern, features)
        for key in lookup.keys:
            self._postings[key] = [pattern_id, *self._postings.get(key, ())][:CANDIDATES_PER_KEY]
        return Placement(pattern, rule, matched, suggestions, merges)

    def _merge(self, fits: Sequence[Scored]) -> dict[UUID, float]:
        """Merge the best fit's issue with each other one that is not distinct from it or from those before."""
        together = [fits[0]]
        for fit in fits[1:]:
            if not any(are_distinct(fit.features, each.features) for each in together):
                together.append(fit)
                self._merged_into[self.issue_of(fit.pattern)] = self.issue_of(fits[0].pattern)
        return {fit.pattern.issue_id: fit.similarity for fit in together[1:]}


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
