"""Compute a report's fingerprint, which finds its pattern, and the features by which patterns are compared."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from hashlib import blake2b
from itertools import chain, islice
from typing import Any, NamedTuple, Self

import msgspec

from domain.common.inputs import decode_if_json
from domain.common.tool_names import PREFIX_IN_TEXT
from domain.issues.grouping.errors import FAULT_FIELD, without_colours, without_frames
from domain.issues.grouping.templates import VARIABLE, Template, template_of
from domain.issues.grouping.words import grams, split_words, stems

# Limits on how much of a report is read, in characters. An observed value over the limit is ignored.
TEXT_START_READ, TEXT_END_READ = 3000, 1000
MAX_VALUE_READ = 16_000
_MAX_PHRASE = 300
_MAX_LEAVES, _MAX_DEPTH, _MAX_ERRORS = 50, 4, 4
_MAX_STEMS, _LOOKUP_STEMS = 48, 10
_NAME = re.compile(r"[\w.@-]{2,60}(?: [\w.@-]{1,30}){0,2}")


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
    problem_summary: str | None = None
    problem_subject: str | None = None
    problem_symptom: str | None = None
    problem_key: str | None = None

    @property
    def tool(self) -> str:
        """The tool's name without a client's prefix, such as `mcp__shop__`."""
        return PREFIX_IN_TEXT.sub("", self.tool_name or "")

    @classmethod
    def of(cls, report: Mapping[str, Any]) -> Self:
        return cls(**{field.name: report[field.name] for field in fields(cls) if field.name in report})


class Features(msgspec.Struct, array_like=True, frozen=True):
    """What a pattern is compared by. A hash of 0 stands for something that the report lacks."""

    tool: str
    problem_key: int
    template_hash: int
    evidence: int
    codes: frozenset[int]
    symptom: str
    # Hashes of character 4-grams.
    summary: frozenset[int]
    subject: frozenset[int]
    # Hashes of word stems.
    summary_stems: frozenset[int]
    subject_stems: frozenset[int]
    stems: tuple[int, ...]
    """The stems of the problem fields, followed by those of the template's longest words."""


class LookupKeys(NamedTuple):
    """The index keys of a pattern. Two patterns of one problem are likely to share some."""

    exact: list[int]
    by_words: list[int]

    @property
    def keys(self) -> list[int]:
        return self.exact + self.by_words


def lookup_keys_of(features: Features) -> LookupKeys:
    exact = [
        features.template_hash,
        digest(features.template_hash, features.tool, features.evidence),
        features.problem_key,
    ]
    return LookupKeys([key for key in exact if key], [*features.stems[:_LOOKUP_STEMS], digest("tool", features.tool)])


def digest(*parts: object) -> int:
    """Return a stable hash that fits a Postgres bigint."""
    return int.from_bytes(blake2b("\0".join(map(str, parts)).encode(), digest_size=8).digest(), signed=True)


@dataclass(frozen=True, slots=True)
class Fingerprint:
    """Reports with equal keys belong to one pattern. The other fields are kept to compute the features."""

    key: int
    observation: Observation
    template_hash: int
    template: Template
    evidence: Template
    known_values: Sequence[str]

    def features(self) -> Features:
        report = self.observation
        summary = split_words((report.problem_summary or "")[:_MAX_PHRASE])
        subject = split_words((report.problem_subject or "")[:_MAX_PHRASE])
        # Longer words tend to be rarer. Putting them first spares a list of stop words for each language.
        described = sorted(self.template.words[:_MAX_STEMS], key=len, reverse=True)
        ranked = [*subject, *sorted(summary, key=len, reverse=True), *described, report.tool]
        return Features(
            tool=report.tool,
            problem_key=digest("key", report.problem_key) if report.problem_key else 0,
            template_hash=self.template_hash,
            evidence=digest(*self.evidence.words) if self.evidence.words else 0,
            codes=frozenset(map(digest, self.template.codes + self.evidence.codes)),
            symptom=str(report.problem_symptom or ""),
            summary=frozenset(_units(grams, summary)),
            subject=frozenset(_units(grams, subject)),
            summary_stems=frozenset(_units(stems, summary)),
            subject_stems=frozenset(_units(stems, subject)),
            stems=tuple(dict.fromkeys(_units(stems, (word for word in ranked if len(word) > 2))))[:_MAX_STEMS],
        )


def fingerprint_of(report: Observation) -> Fingerprint:
    names = [value for key, value in _leaves(report.context or {}) if _is_name(key, value)]
    known_values = sorted(filter(None, [report.ticker, report.portfolio_name, *names]), key=len, reverse=True)
    text = PREFIX_IN_TEXT.sub("", without_colours(_abridged(report.description)))
    template = template_of(without_frames(text), known_values)
    # If a text is nothing but values, masking them would put all such texts in one issue.
    template_hash = digest(text.lower()) if template.words in ([], [VARIABLE]) else digest(*template.words)
    evidence = template_of(_evidence(report), known_values) if report.observed_value else Template([], [], [])
    problem = report.problem_key, report.problem_summary, report.problem_subject, report.problem_symptom
    return Fingerprint(
        digest(report.tool, template_hash, *problem, *evidence.words),
        report,
        template_hash,
        template,
        evidence,
        known_values,
    )


def exact_match_only(report: Observation) -> Observation:
    """Return a stand-in that matches only the report's exact copies."""
    return Observation(str(digest(report.description)), report.category, report.tool_name)


def _units(split: Callable[[str], Iterable[int]], words: Iterable[str]) -> Iterator[int]:
    return chain.from_iterable(map(split, words))


def _abridged(text: str) -> str:
    """Return a long text's start, and its end, where a stack trace has its cause. Lines that are cut are left out."""
    if len(text) < TEXT_START_READ + TEXT_END_READ:
        return text
    start, end = text[:TEXT_START_READ], text[-TEXT_END_READ:]
    return f"{start.rpartition(chr(10))[0] or start}\n{end.partition(chr(10))[2] or end}"


def _is_name(key: str, value: Any) -> bool:
    return isinstance(value, str) and bool(_NAME.fullmatch(value)) and not FAULT_FIELD.search(key)


def _evidence(report: Observation) -> str:
    """Return the errors in the observed value, or else the names of its fields that are null or not as expected."""
    observed = dict(_leaves(decode_if_json(report.observed_value)))
    errors = sorted(key for key, value in observed.items() if value and FAULT_FIELD.search(key))[:_MAX_ERRORS]
    if errors:
        return "\n".join(f"{key} {without_frames(without_colours(str(observed[key])[:_MAX_PHRASE]))}" for key in errors)
    expected = dict(_leaves(decode_if_json(report.expected_value)))
    differing = [key for key, value in expected.items() if observed.get(key) != value]
    return " ".join(sorted(differing or (key for key, value in observed.items() if value is None)))[:_MAX_PHRASE]


def _leaves(value: Any, key: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Yield the first plain values, each with its nearest key."""
    if not isinstance(value, dict | list):
        yield key, value
    elif depth < _MAX_DEPTH:
        items = value.items() if isinstance(value, dict) else ((key, item) for item in value)
        yield from islice((leaf for name, item in items for leaf in _leaves(item, name, depth + 1)), _MAX_LEAVES)
