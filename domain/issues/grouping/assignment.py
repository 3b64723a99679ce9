"""Assign reports to issues, given the stored patterns that they might match."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from uuid import UUID

from domain.common.identifiers import new_id
from domain.issues.grouping.features import Lookup, Reading, Shape, digest
from domain.issues.grouping.matching import Rule, Verdict, compare

# These keep the cost of a report flat: how many of the newest patterns under each lookup key are considered,
# and how many of those that only share words with it are compared.
CANDIDATES_PER_KEY = 6
_CANDIDATES_BY_WORDS = 6
_MAX_MARKS = 2000


@dataclass(frozen=True, slots=True)
class Pattern:
    """The reports of one issue that differ only in their values."""

    id: int
    key: int
    issue_id: UUID
    marks: frozenset[int] = frozenset()
    """After a split through a pattern: the values that send a report to this part of it."""


@dataclass(frozen=True, slots=True)
class Placement:
    pattern: Pattern
    rule: Rule
    matched: Pattern | None = None
    """The earlier pattern that decided it."""


class Assigner:
    """Assign one batch. A pattern that it creates is a candidate for the rest of the batch."""

    def __init__(self, patterns: Iterable[Pattern]) -> None:
        self._by_key: dict[int, list[Pattern]] = defaultdict(list)
        self._posted: dict[int, list[int]] = {}
        self._candidates: dict[int, tuple[Pattern, Reading]] = {}
        for pattern in patterns:
            self._by_key[pattern.key].append(pattern)

    def knows(self, shape: Shape) -> bool:
        return shape.key in self._by_key

    def post(self, newest: Mapping[int, list[int]]) -> None:
        """Takes the ids of the newest stored patterns under each lookup key, newest first."""
        self._posted.update(newest)

    def shortlist(self, lookup: Lookup) -> set[int]:
        """The patterns worth comparing. Stored ones have to be offered before a report is placed."""
        chosen = {id for key in lookup.by_evidence for id in self._posted.get(key, ())}
        shared = Counter(id for key in lookup.by_words for id in self._posted.get(key, ()))
        ranked = sorted(((keys, id) for id, keys in shared.items() if id not in chosen), reverse=True)
        return chosen.union(id for _, id in ranked[:_CANDIDATES_BY_WORDS])

    def offer(self, pattern: Pattern, reading: Reading) -> None:
        self._candidates[pattern.id] = pattern, reading

    def place_known(self, shape: Shape) -> Placement:
        parts = self._by_key[shape.key]
        if len(parts) > 1:
            marks = marks_of(shape)
            marked = max(parts, key=lambda part: (len(part.marks & marks), part.id))
            if marked.marks & marks:
                return Placement(marked, Rule.SPLIT, marked)
        whole = min(parts, key=lambda part: (bool(part.marks), part.id))
        return Placement(whole, Rule.SAME_TEMPLATE, whole)

    def place_new(self, pattern_id: int, shape: Shape, reading: Reading, lookup: Lookup) -> Placement:
        forbidden: set[UUID] = set()
        matches: list[tuple[Verdict, Pattern]] = []
        for candidate, its_reading in filter(None, map(self._candidates.get, self.shortlist(lookup))):
            verdict = compare(reading, its_reading)
            if verdict.forbids:
                forbidden.add(candidate.issue_id)
            elif verdict.rule and not candidate.marks:
                matches.append((verdict, candidate))
        allowed = [match for match in matches if match[1].issue_id not in forbidden or _is_certain(match[0])]
        verdict, matched = max(allowed, key=_preference, default=(Verdict(Rule.FIRST), None))
        pattern = Pattern(pattern_id, shape.key, matched.issue_id if matched else new_id())
        self._by_key[pattern.key].append(pattern)
        self.offer(pattern, reading)
        for key in lookup.keys:
            self._posted[key] = [pattern_id, *self._posted.get(key, ())][:CANDIDATES_PER_KEY]
        return Placement(pattern, verdict.rule or Rule.FIRST, matched)


def _is_certain(verdict: Verdict) -> bool:
    return verdict.rule is Rule.SAME_TEMPLATE


def _preference(match: tuple[Verdict, Pattern]) -> tuple[float, int]:
    return match[0].strength, -match[1].id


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
