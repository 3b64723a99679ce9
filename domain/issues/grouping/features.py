"""Extract a report's features: the key of its pattern, and the `Reading` by which patterns are compared."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import combinations, groupby, islice
from typing import Any, NamedTuple
from zlib import crc32

import msgspec

from domain.issues.grouping import vocabulary as known
from domain.issues.grouping.evidence import Evidence, evidence_of
from domain.issues.grouping.names import is_jumbled
from domain.issues.grouping.shapes import VARIABLE, references_in_title
from domain.issues.grouping.subjects import lead_of, subject_of
from domain.issues.grouping.templates import Template, template_of
from domain.issues.grouping.words import GENERIC, SYMPTOMS, gist, is_identifier, is_ordinary, meanings, plainly

# These bound the work on one report, in characters. A longer value gives no evidence.
TEXT_START_READ, TEXT_END_READ = 3000, 1000
MAX_VALUE_READ = 16_000
_MAX_OWN_VALUES = 24
_MAX_POSSIBLE_VALUES = 4
_LONGEST_MESSAGE = 40


@dataclass(frozen=True, slots=True)
class Observation:
    """The parts of a report that bear on grouping."""

    description: str
    category: str
    tool_name: str | None = None
    ticker: str | None = None
    portfolio_name: str | None = None
    observed_value: Any = None
    expected_value: Any = None
    context: dict[str, Any] | None = None


class Lookup(NamedTuple):
    """Two patterns that may be one issue are likely to share one of these keys."""

    by_evidence: list[int]
    by_words: list[int]
    """Unrelated texts share one of these by chance, so it is their number that counts."""

    @property
    def keys(self) -> list[int]:
        return self.by_evidence + self.by_words


class Reading(msgspec.Struct, array_like=True, frozen=True):
    """What a pattern is compared by. It holds none of a report's values."""

    tool: str
    category: str
    wording: int
    words: str
    """The template."""
    said: frozenset[str]
    lead: frozenset[str]
    """The gist of the sentence that names the symptom, or else of the first."""
    subject: frozenset[str]
    """What the symptom is said of."""
    identifiers: frozenset[str]
    possible_values: tuple[str, ...]
    """Words that may be names, though nothing in this text shows it."""
    fields: frozenset[str]
    suspects: frozenset[str]
    error: frozenset[str]
    doubtful: tuple[str, ...] = ()
    """Those of `possible_values` that stand where a name would."""

    @property
    def at_fault(self) -> frozenset[str]:
        return self.suspects or self.fields

    def wording_without(self, names: Collection[str]) -> int:
        """What `wording` would be, had these words been taken for values."""
        masked = (VARIABLE if word in names else word for word in self.words.split())
        runs = groupby(masked, VARIABLE.__eq__)
        return digest(" ".join(VARIABLE if are_values else " ".join(run) for are_values, run in runs).lower())

    def lookup(self) -> Lookup:
        keys: list[tuple[object, ...]] = [("wording", self.wording)]
        if self.doubtful:
            keys.append(("wording", self.wording_without(self.doubtful)))
        keys += [("wording", self.wording_without([word])) for word in self.possible_values]
        if at_fault := sorted(self.at_fault):
            keys += [("fields", *at_fault), *(("field", name) for name in at_fault[:2])]
        if self.error:
            keys.append(("error", *sorted(self.error)))
        keys += [("subject", word, *sorted(self.said & SYMPTOMS)[:1]) for word in sorted(self.subject)[:2]]
        keys += [("symptom", symptom) for symptom in self.lead & known.CALL_SYMPTOMS]
        # Texts that share most of their words tend to share the few that hash lowest.
        lowest = sorted(self.said, key=lambda word: crc32(word.encode()))[: 4 if self.tool else 3]
        by_words = combinations(lowest, min(len(lowest), 2 if self.tool else 3))
        return Lookup(*(list({digest(self.tool, *key) for key in each}) for each in (keys, by_words)))


def digest(*parts: object) -> int:
    """A stable hash that fits a Postgres bigint."""
    return int.from_bytes(blake2b("\0".join(map(str, parts)).encode(), digest_size=8).digest(), signed=True)


@dataclass(frozen=True, slots=True)
class Shape:
    """The cheap first look at a report. Reports with equal keys have one pattern."""

    key: int
    wording: int
    observation: Observation
    template: Template
    evidence: Evidence
    own_values: Sequence[str]

    def reading(self) -> Reading:
        tool = self.observation.tool_name or ""
        named = [word for word in self.template.abridged() if word != tool]
        words = plainly(named)
        lead = lead_of([word for word in sentence if word != tool] for sentence in self.template.sentences())
        subject = subject_of(lead)
        # With no tool in common, a shared form could pass for a shared problem, so the opening must agree as well.
        opening = [] if tool else plainly(next(self.template.sentences(), [])[:_LONGEST_MESSAGE])
        return Reading(
            tool=tool,
            category=self.observation.category,
            wording=self.wording,
            words=" ".join(words),
            said=frozenset(gist(words)) - GENERIC,
            lead=frozenset(gist(lead + opening)) - GENERIC,
            subject=subject,
            identifiers=frozenset("_".join(meanings(word)) for word in words if is_identifier(word)),
            possible_values=_possible_values(words, subject, self.template.doubtful),
            fields=frozenset(self.evidence.fields),
            suspects=frozenset(self.evidence.suspects),
            error=frozenset(self.evidence.error),
            doubtful=tuple(self.template.doubtful[:_MAX_POSSIBLE_VALUES]),
        )


def shape_of(report: Observation) -> Shape:
    own_values = [value for value in (report.ticker, report.portfolio_name) if value]
    own_values += islice(_context_values(report.context), _MAX_OWN_VALUES)
    evidence = Evidence()
    if report.observed_value is not None:
        evidence = evidence_of(report.observed_value, report.expected_value, own_values)
        own_values += [name for name in evidence.names[:_MAX_OWN_VALUES] if _may_be_a_name(name)]
    own_values.sort(key=len, reverse=True)
    text = report.description[:TEXT_START_READ] + report.description[TEXT_START_READ:][-TEXT_END_READ:]
    constants = {report.tool_name} if report.tool_name else set(references_in_title(text))
    template = template_of(text, own_values, constants | evidence.fields, report.tool_name)
    # A text of nothing but values, such as an error code, has only those to go by.
    has_words = len(template.words) > 1 or template.words not in ([], [VARIABLE])
    wording = digest(template.text() if has_words else text.lower())
    at_fault = sorted(evidence.suspects or evidence.fields)
    key = digest(report.tool_name or "", wording, *at_fault, "", *sorted(evidence.error))
    return Shape(key, wording, report, template, evidence, own_values)


def opaque(report: Observation) -> Observation:
    """A stand-in that matches only the report's exact copies."""
    return Observation(str(digest(report.description)), report.category, report.tool_name)


def _possible_values(words: list[str], subject: frozenset[str], doubtful: list[str]) -> tuple[str, ...]:
    found = (
        word
        for place, word in enumerate(words)
        if (word.isupper() or (place and word.istitle()) or "-" in word or is_jumbled(word))
        and not is_ordinary(word.lower())
        and not (subject and subject <= set(meanings(word)))
    )
    return tuple(dict.fromkeys([*doubtful, *found]))[:_MAX_POSSIBLE_VALUES] if len(words) <= _LONGEST_MESSAGE else ()


def _context_values(value: Any, depth: int = 0) -> Iterator[str]:
    if isinstance(value, str):
        if _may_be_a_name(value):
            yield value
    elif isinstance(value, dict) and depth < 3:
        for key, item in islice(value.items(), _MAX_OWN_VALUES):
            if key not in known.FIELD_KEYS:
                yield from _context_values(item, depth + 1)
    elif isinstance(value, list) and depth < 3:
        for item in value[:_MAX_OWN_VALUES]:
            yield from _context_values(item, depth + 1)


def _may_be_a_name(value: str) -> bool:
    return 1 < len(value) <= 100 and not is_ordinary(value) and not value.isspace()
