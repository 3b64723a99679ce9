"""Fit the weights of the grouping score, and measure them on files that were left out of the fit.

Usage: python -m benchmarks.grouping_fit

It needs no database. The sample, in benchmarks/agent_reports, is model-written and model-labelled: each file has the
reports about one invented server, and an equal `label` means one problem.
"""

import json
import random
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from domain.issues.grouping.assignment import Assigner, Placement
from domain.issues.grouping.features import Observation, fingerprint_of, lookup_keys_of
from domain.issues.grouping.score import Comparison, compare_fields

SAMPLE = Path(__file__).parent / "agent_reports"
SHUFFLES = 5
_RIDGE = 0.05
_NEWTON_STEPS = 10

Fields = dict[str, Any]
Example = tuple[Comparison, bool]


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


def shuffled(path: Path, seed: int) -> list[Fields]:
    lines = read_lines(path)
    return random.Random(seed).sample(lines, len(lines))


def place(assigner: Assigner, number: int, report: Observation) -> Placement:
    fingerprint = fingerprint_of(report)
    if assigner.knows(fingerprint):
        return assigner.place_known(fingerprint)
    features = fingerprint.features()
    return assigner.place_new(number, fingerprint, features, lookup_keys_of(features))


def examples(lines: Sequence[Fields]) -> Iterator[Example]:
    """Yield the comparisons that grouping would make if all its earlier decisions were right."""
    assigner = Assigner()
    for number, line in enumerate(lines):
        features = fingerprint_of(Observation.of(line)).features()
        candidates = assigner.candidates(lookup_keys_of(features))
        compared = compare_fields(features, [(pattern.issue_id, old) for pattern, old in candidates])
        for comparison, (pattern, _) in zip(compared, candidates, strict=True):
            yield comparison, lines[pattern.id]["label"] == line["label"]
        place(assigner, number, Observation.of(line | {"problem_key": line["label"]}))


def fit(data: Sequence[Example]) -> Comparison:
    """Return the weights of a ridge logistic regression, by Newton's method."""
    weights = Comparison(*[0.0] * len(Comparison._fields))
    for _ in range(_NEWTON_STEPS):
        # Each row is one of the Hessian's, followed by the gradient's entry.
        rows = [[_RIDGE * (i == j) for j in range(len(weights))] + [-_RIDGE * w] for i, w in enumerate(weights)]
        for comparison, is_same in data:
            p = comparison.probability(weights)
            terms = [p * (1 - p) * value for value in comparison] + [is_same - p]
            rows = [
                [a + x * b for a, b in zip(row, terms, strict=True)] for row, x in zip(rows, comparison, strict=True)
            ]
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
    by_file = {path: list(examples(shuffled(path, 0))) for path in sorted(SAMPLE.glob("*.jsonl"))}
    outcome = Outcome()
    for left_out in by_file:
        weights = fit([example for path, found in by_file.items() if path != left_out for example in found])
        for seed in range(SHUFFLES):
            assigner, lines = Assigner(weights=weights), shuffled(left_out, seed)
            placed = [place(assigner, number, Observation.of(line)) for number, line in enumerate(lines)]
            outcome.add([(to.pattern.issue_id, line["label"]) for to, line in zip(placed, lines, strict=True)])
    print(f"each file left out, in {SHUFFLES} orders: {outcome}")
    print(f"WEIGHTS = {fit([example for found in by_file.values() for example in found])}")


if __name__ == "__main__":
    main()
