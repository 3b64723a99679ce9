"""Extract a report's features: the key of its pattern, and the `Reading` by which patterns are compared."""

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

# These bound the work on one report, in characters. A longer value gives no evidence.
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


class Reading(msgspec.Struct, array_like=True, frozen=True):
    """What a pattern is compared by. A hash of 0 stands for something that the report lacks."""

    tool: str
    problem_key: int
    wording: int
    evidence: int
    codes: frozenset[int]
    symptom: str
    summary: frozenset[int]
    subject: frozenset[int]
    """These two hold character n-grams, and the rest hold stems."""
    summary_stems: frozenset[int]
    subject_stems: frozenset[int]
    stems: tuple[int, ...]
    """Those of the problem fields, then those of the template's longest words."""


class Lookup(NamedTuple):
    """The index keys of a pattern. Two patterns of one problem are likely to share some."""

    exact: list[int]
    by_words: list[int]

    @property
    def keys(self) -> list[int]:
        return self.exact + self.by_words


def lookup_of(reading: Reading) -> Lookup:
    exact = [reading.wording, digest(reading.wording, reading.tool, reading.evidence), reading.problem_key]
    return Lookup([key for key in exact if key], [*reading.stems[:_LOOKUP_STEMS], digest("tool", reading.tool)])


def digest(*parts: object) -> int:
    """Return a stable hash that fits a Postgres bigint."""
    return int.from_bytes(blake2b("\0".join(map(str, parts)).encode(), digest_size=8).digest(), signed=True)


@dataclass(frozen=True, slots=True)
class Shape:
    """The cheap first look at a report. Reports with equal keys have one pattern."""

    key: int
    observation: Observation
    wording: int
    template: Template
    evidence: Template
    own_values: Sequence[str]

    def reading(self) -> Reading:
        report = self.observation
        summary = split_words((report.problem_summary or "")[:_MAX_PHRASE])
        subject = split_words((report.problem_subject or "")[:_MAX_PHRASE])
        # Longer words tend to be rarer, which does the work of a list of stop words.
        described = sorted(self.template.words[:_MAX_STEMS], key=len, reverse=True)
        ranked = [*subject, *sorted(summary, key=len, reverse=True), *described, report.tool]
        return Reading(
            tool=report.tool,
            problem_key=digest("key", report.problem_key) if report.problem_key else 0,
            wording=self.wording,
            evidence=digest(*self.evidence.words) if self.evidence.words else 0,
            codes=frozenset(map(digest, self.template.codes + self.evidence.codes)),
            symptom=str(report.problem_symptom or ""),
            summary=frozenset(_units(grams, summary)),
            subject=frozenset(_units(grams, subject)),
            summary_stems=frozenset(_units(stems, summary)),
            subject_stems=frozenset(_units(stems, subject)),
            stems=tuple(dict.fromkeys(_units(stems, (word for word in ranked if len(word) > 2))))[:_MAX_STEMS],
        )


def shape_of(report: Observation) -> Shape:
    names = [value for key, value in _leaves(report.context or {}) if _is_name(key, value)]
    own_values = sorted(filter(None, [report.ticker, report.portfolio_name, *names]), key=len, reverse=True)
    text = PREFIX_IN_TEXT.sub("", without_colours(_abridged(report.description)))
    template = template_of(without_frames(text), own_values)
    # A text of nothing but values has only those to go by.
    wording = digest(text.lower()) if template.words in ([], [VARIABLE]) else digest(*template.words)
    evidence = template_of(_evidence(report), own_values) if report.observed_value else Template([], [], [])
    problem = report.problem_key, report.problem_summary, report.problem_subject, report.problem_symptom
    return Shape(
        digest(report.tool, wording, *problem, *evidence.words), report, wording, template, evidence, own_values
    )


def opaque(report: Observation) -> Observation:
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
