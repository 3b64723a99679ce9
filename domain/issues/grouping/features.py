"""Compute a report's fingerprint, which finds its pattern, and the features by which patterns are compared."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import chain, islice
from pathlib import PureWindowsPath
from typing import Any, NamedTuple, Self

import msgspec

from domain.common.inputs import decode_if_json
from domain.common.tool_names import PREFIX_IN_TEXT
from domain.feedback.models import MISTAKES, FailureKind
from domain.issues.grouping.errors import FAULT_FIELD, find_exception_type, without_colours, without_frames
from domain.issues.grouping.templates import VARIABLE, Template, template_of
from domain.issues.grouping.words import grams, hash_term, split_words, stems

# Limits on how much of a report is read, in characters. An observed value over the limit is ignored.
TEXT_START_READ, TEXT_END_READ = 3000, 1000
MAX_VALUE_READ = 16_000
_MAX_PHRASE = 300
_MAX_LEAVES, _MAX_DEPTH, _MAX_ERRORS = 50, 4, 4
_MAX_WORDS, _MAX_WORDS_OF_VALUE, _LOOKUP_STEMS, _MAX_VALUES = 80, 16, 10, 8
_DIGIT = re.compile(r"\d")
_BUNDLE_HASH = re.compile(r"[-.](?=\w*[\dA-Z])\w{8,}(?=\.[cm]?js$)")
_NAME = re.compile(r"[\w.@-]{2,60}(?: [\w.@-]{1,30}){0,2}")


class Observation(NamedTuple):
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
    failure_kind: str | None = None
    stack: Sequence[Any] | None = None

    @property
    def is_mistake(self) -> bool:
        return self.failure_kind in MISTAKES

    @property
    def tool(self) -> str:
        """The tool's name without a client's prefix, such as `mcp__shop__`."""
        return PREFIX_IN_TEXT.sub("", self.tool_name or "")

    @classmethod
    def of(cls, report: Mapping[str, Any]) -> Self:
        return cls(**{name: report[name] for name in cls._fields if name in report})


class Features(msgspec.Struct, array_like=True, frozen=True):
    """What a pattern is compared by. A hash of 0 stands for something that the report lacks."""

    tool: str
    category: str
    is_mistake: bool
    is_automatic: bool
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
    text: frozenset[int]
    """The longer words of the description, the problem fields and the observed and expected values."""
    sentence: tuple[int, ...]
    """All words of the template, in order."""
    values: frozenset[int]
    """The first few variables that are not numbers."""


class LookupKeys(NamedTuple):
    """The index keys of a pattern. Two patterns of one problem are likely to share some."""

    exact: list[int]
    by_words: list[int]

    @property
    def keys(self) -> list[int]:
        return self.exact + self.by_words


def digest(*parts: object) -> int:
    """Return a stable hash that fits a Postgres bigint."""
    return int.from_bytes(blake2b("\0".join(map(str, parts)).encode(), digest_size=8).digest(), signed=True)


class Fingerprint(NamedTuple):
    """Reports with equal keys belong to one pattern. The other fields are kept to compute the features."""

    key: int
    observation: Observation
    template_hash: int
    template: Template
    evidence: Template
    known_values: Sequence[str]
    is_crash: bool

    def features(self) -> Features:
        report = self.observation
        summary, subject = _phrase(report.problem_summary), _phrase(report.problem_subject)
        described = self.template.words[:_MAX_WORDS]
        values = _words_of_value(report.observed_value) + _words_of_value(report.expected_value)
        # Short words are left out, which spares a list of stop words for each language.
        text = (word for word in (*described, *summary, *subject, *values) if len(word) > 3 and not _DIGIT.search(word))
        return Features(
            tool=report.tool,
            category=str(report.category),
            is_mistake=report.is_mistake,
            is_automatic=bool(report.failure_kind or (report.context or {}).get("automatic")),
            problem_key=digest("key", report.problem_key) if report.problem_key else 0,
            template_hash=self.template_hash,
            evidence=digest(*self.evidence.words) if self.evidence.words else 0,
            codes=frozenset(map(digest, self.template.codes + self.evidence.codes)),
            symptom=str(report.problem_symptom or ""),
            summary=frozenset(_units(grams, summary)),
            subject=frozenset(_units(grams, subject)),
            summary_stems=frozenset(_units(stems, summary)),
            subject_stems=frozenset(_units(stems, subject)),
            # All of a tool's reports use the words of its name, whatever their problem.
            text=frozenset(_units(stems, text)).difference(_units(stems, _phrase(report.tool))),
            sentence=tuple(_units(stems, described))[:_MAX_WORDS],
            values=self.named_values(),
        )

    def named_values(self) -> frozenset[int]:
        named = (value.lower() for value in self.template.values if not value.isdigit())
        return frozenset(map(hash_term, islice(named, _MAX_VALUES)))

    def lookup_keys(self, features: Features) -> LookupKeys:
        report, template_hash = self.observation, self.template_hash
        exact = [template_hash, digest(template_hash, features.tool, features.evidence), features.problem_key]
        exact = [key for key in exact if key]
        if report.is_mistake:
            # A mistake is never scored against other reports, so it neither finds them by words nor is found.
            return LookupKeys(exact, [])
        # Longer words tend to be rarer, so they come first.
        by_length = (
            sorted(words, key=len, reverse=True)
            for words in (_phrase(report.problem_summary), self.template.words[:_MAX_WORDS])
        )
        ranked = (word for word in chain(_phrase(report.problem_subject), *by_length, [report.tool]) if len(word) > 2)
        by_words = list(dict.fromkeys(_units(stems, islice(ranked, 2 * _LOOKUP_STEMS))))[:_LOOKUP_STEMS]
        return LookupKeys(exact, [*by_words, digest("tool", features.tool)])


def fingerprint_of(report: Observation) -> Fingerprint:
    known_values = _known_values(report)
    text = PREFIX_IN_TEXT.sub("", without_colours(_abridged(report.description)))
    template = template_of(without_frames(text), known_values)
    # If a text is nothing but values, masking them would put all such texts in one issue.
    words = [text.lower()] if template.words in ([], [VARIABLE]) else template.words
    # A mistake never matches a fault, even one with the same words.
    template_hash = digest("\nmistake", *words) if report.is_mistake else digest(*words)
    if frames := _own_frames(report):
        exception = (report.context or {}).get("exception_type") or find_exception_type(text) or template_hash
        evidence = Template([str(exception), *frames], [], [])
        key = digest(report.tool, report.problem_key, *evidence.words)
    else:
        evidence = template_of(_evidence(report), known_values) if report.observed_value else Template([], [], [])
        problem = report.problem_key, report.problem_summary, report.problem_subject, report.problem_symptom
        key = digest(report.tool, template_hash, *problem, *evidence.words)
    return Fingerprint(key, report, template_hash, template, evidence, known_values, is_crash=bool(frames))


def exact_match_only(report: Observation) -> Observation:
    """Return a stand-in that matches only the report's exact copies."""
    return Observation(str(digest(report.description)), report.category, report.tool_name)


def _known_values(report: Observation) -> list[str]:
    """Return the names that the report gives outside its description, longest first."""
    context = report.context or {}
    if report.failure_kind and "arguments" in context:
        # The client has masked these already, and what it left in the error is meant to stay.
        context = context | {"arguments": None}
    names = [value for key, value in _leaves(context) if _is_name(key, value)] if context else []
    return sorted(filter(None, [report.ticker, report.portfolio_name, *names]), key=len, reverse=True)


def _own_frames(report: Observation) -> list[str]:
    """Return a crash's frames in the server's own code, without what differs between machines and releases.

    That is the line, the folder, a bundler's hash in the file's name, and the depth and phase of a recursion.
    """
    if report.failure_kind != FailureKind.CRASH:
        return []
    frames = (frame for frame in map(dict, report.stack or ()) if frame.get("in_app"))
    return sorted({f"{_file_name(frame.get('file') or '')} {frame.get('function') or ''}" for frame in frames})


@lru_cache(maxsize=1000)
def _file_name(path: str) -> str:
    return _BUNDLE_HASH.sub("", PureWindowsPath(path).name)


def _phrase(text: str | None) -> list[str]:
    return split_words(text[:_MAX_PHRASE]) if text else []


def _words_of_value(value: Any) -> list[str]:
    leaves = (f"{key} {leaf}"[:_MAX_PHRASE] for key, leaf in islice(_leaves(value), _MAX_WORDS_OF_VALUE))
    return _phrase(" ".join(leaves))[:_MAX_WORDS_OF_VALUE] if value else []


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
