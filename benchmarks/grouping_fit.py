"""Fit the weights of the grouping score, and measure them on files that were left out of the fit.

Usage: python -m benchmarks.grouping_fit

It needs no database. The samples are model-written and model-labelled: each file has the reports about one invented
server, and an equal `label` means one problem. In benchmarks/independent_reports, each report was written without
sight of the others. benchmarks/agent_reports has more faults that look alike.
"""

import json
import random
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from operator import mul
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

from domain.issues.grouping.assignment import Assigner, Placement
from domain.issues.grouping.features import Observation, fingerprint_of
from domain.issues.grouping.score import WEIGHTS, Comparison, Weights, both_summarised, compare, probability

SAMPLES = [Path(__file__).parent / name for name in ("independent_reports", "agent_reports")]
# The share of reports that keep their problem fields.
SHARES = (1.0, 0.5, 0.0)
SHUFFLES = 5
_RIDGE = 0.05
_NEWTON_STEPS = 10

Fields = dict[str, Any]


class Example(NamedTuple):
    comparison: Comparison
    both_summarised: bool
    is_same: bool


@dataclass
class Outcome:
    reports: int = 0
    repeats: int = 0
    joined: int = 0
    wrong: int = 0
    exact: int = 0
    """The reports whose issue holds exactly the reports of their problem."""

    def add(self, placed: Sequence[tuple[Hashable, str]]) -> "Outcome":
        """Count one project, given each report's issue and true problem, oldest first."""
        problems_of, issues_of = defaultdict[Hashable, set[str]](set), defaultdict[str, set[Hashable]](set)
        for issue, problem in placed:
            self.repeats += problem in issues_of
            self.joined += problem in problems_of[issue]
            self.wrong += bool(problems_of[issue]) and problem not in problems_of[issue]
            problems_of[issue].add(problem)
            issues_of[problem].add(issue)
        self.reports += len(placed)
        self.exact += sum(len(problems_of[issue]) == len(issues_of[problem]) == 1 for issue, problem in placed)
        return self

    def __str__(self) -> str:
        return (
            f"joined {self.joined / self.repeats:.1%} ({self.joined} of {self.repeats}); "
            f"wrong merges {self.wrong / self.reports:.2%} ({self.wrong} of {self.reports})"
        )


def read_lines(path: Path) -> list[Fields]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def shuffled(path: Path, seed: int, share: float = 1.0) -> list[Fields]:
    """Return the file's reports in a random order. A random `share` of them keep their problem fields."""
    rng, lines = random.Random(seed), read_lines(path)
    keeping = set(rng.sample(range(len(lines)), round(share * len(lines))))
    return [
        {name: value for name, value in line.items() if number in keeping or not name.startswith("problem_")}
        for number, line in enumerate(rng.sample(lines, len(lines)))
    ]


def place(assigner: Assigner, number: int, report: Observation) -> Placement:
    fingerprint = fingerprint_of(report)
    if assigner.knows(fingerprint):
        return assigner.place_known(fingerprint)
    features = fingerprint.features()
    return assigner.place_new(number, fingerprint, features, fingerprint.lookup_keys(features))


def final_issues(reports: Iterable[Observation], weights: Weights = WEIGHTS) -> list[UUID]:
    """Return the issue in which each report ends, in a project that nobody triages."""
    assigner = Assigner(weights=weights)
    placed = [place(assigner, number, report) for number, report in enumerate(reports)]
    return [assigner.issue_of(to.pattern) for to in placed]


def measure(outcome: Outcome, lines: Sequence[Fields], weights: Weights = WEIGHTS) -> None:
    issues = final_issues(map(Observation.of, lines), weights)
    outcome.add([(issue, line["label"]) for issue, line in zip(issues, lines, strict=True)])


def examples(path: Path) -> Iterator[Example]:
    """Yield the comparisons that grouping would make if all its earlier decisions were right."""
    for lines in (shuffled(path, 100), shuffled(path, 101, 0.5), shuffled(path, 102, 0.3)):
        assigner = Assigner()
        for number, line in enumerate(lines):
            fingerprint = fingerprint_of(Observation.of(line))
            features = fingerprint.features()
            candidates = assigner.candidates(fingerprint.lookup_keys(features))
            compared = compare(features, [(pattern.issue_id, old) for pattern, old in candidates])
            for comparison, (pattern, old) in zip(compared, candidates, strict=True):
                yield Example(comparison, both_summarised(features, old), lines[pattern.id]["label"] == line["label"])
            place(assigner, number, Observation.of(line | {"problem_key": line["label"]}))


def fit(data: Sequence[Example]) -> Weights:
    return Weights(*(_regress([each for each in data if each.both_summarised is both]) for both in (True, False)))


def _regress(data: Sequence[Example]) -> Comparison:
    """Return the weights of a ridge logistic regression, by Newton's method."""
    weights = Comparison(*[0.0] * len(Comparison._fields))
    columns = list(zip(*(each.comparison for each in data), strict=True))
    for _ in range(_NEWTON_STEPS):
        predicted = [probability(each.comparison.log_odds(weights)) for each in data]
        variances = [p * (1 - p) for p in predicted]
        errors = [each.is_same - p for each, p in zip(data, predicted, strict=True)]
        # Each row is one of the Hessian's, followed by the gradient's entry.
        rows = []
        for i, column in enumerate(columns):
            scaled = list(map(mul, column, variances))
            hessian = [sum(map(mul, scaled, other)) + _RIDGE * (i == j) for j, other in enumerate(columns)]
            rows.append([*hessian, sum(map(mul, column, errors)) - _RIDGE * weights[i]])
        weights = Comparison(*(weight + step for weight, step in zip(weights, _solve(rows), strict=True)))
    return Comparison(*(round(weight, 1) for weight in weights))


def _solve(rows: list[list[float]]) -> Iterable[float]:
    """Solve a positive definite system by Gauss-Jordan elimination."""
    for i in range(len(rows)):
        pivot = [value / rows[i][i] for value in rows[i]]
        rows = [[a - row[i] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[i] = pivot
    return (row[-1] for row in rows)


def main() -> None:
    by_file = {path: list(examples(path)) for folder in SAMPLES for path in sorted(folder.glob("*.jsonl"))}
    outcomes = defaultdict[tuple[str, float], Outcome](Outcome)
    for left_out in by_file:
        weights = fit([example for path, found in by_file.items() if path != left_out for example in found])
        for share, seed in product(SHARES, range(SHUFFLES)):
            measure(outcomes[left_out.parent.name, share], shuffled(left_out, seed, share), weights)
    print(f"Each file is left out of the fit, and sent in {SHUFFLES} orders.")
    for (sample, share), outcome in outcomes.items():
        print(f"{sample}, problem fields on {share:.0%}: {outcome}")
    print(f"WEIGHTS = {fit([example for found in by_file.values() for example in found])}")


if __name__ == "__main__":
    main()
