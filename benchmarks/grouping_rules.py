"""Measure the grouping rules alone, with no database, on other text than the public data.

Usage: python -m benchmarks.grouping_rules [PROGRAM ...]

The samples show how much is joined. Each PROGRAM, such as /usr/bin/git, shows how much is joined wrongly: the
messages compiled into it are real, alike, and nearly all about different things.
"""

import argparse
import random
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from statistics import mean

from benchmarks import grouping_samples as samples
from domain.issues.grouping.assignment import Assigner, Placement
from domain.issues.grouping.features import Observation, shape_of

_TEXT = re.compile(rb"(?<=\0)[A-Za-z][ -~]{15,160}(?=\n?\0)")
_PLACEHOLDER = re.compile(r"%[-.*\d]*[lz]{0,2}([a-zA-Z])")


def placements(reports: Iterable[Observation]) -> Iterator[Placement]:
    assigner = Assigner([])
    for number, shape in enumerate(map(shape_of, reports)):
        if assigner.knows(shape):
            yield assigner.place_known(shape)
        else:
            reading = shape.reading()
            yield assigner.place_new(number, shape, reading, reading.lookup())


class Outcome:
    """Takes each report's issue and true group, oldest first."""

    def __init__(self, placed: Sequence[tuple[Hashable, str]]) -> None:
        self.reports = len(placed)
        self.repeats = self.joined = self.wrong = 0
        by_issue, by_group, held = defaultdict(set), defaultdict(set), defaultdict[Hashable, set[str]](set)
        for number, (issue, group) in enumerate(placed):
            self.repeats += group in by_group
            self.joined += group in held[issue]
            self.wrong += bool(held[issue]) and group not in held[issue]
            held[issue].add(group)
            by_issue[issue].add(number)
            by_group[group].add(number)
        exact = [members for members in by_issue.values() if members == by_group[placed[min(members)][1]]]
        # The share of reports whose issue holds exactly the reports of their group.
        self.accuracy = sum(map(len, exact)) / self.reports

    def __str__(self) -> str:
        return (
            f"grouping accuracy {self.accuracy:.3f}; {self.joined} of {self.repeats} repeats joined; "
            f"wrong merges {self.wrong / self.reports:.2%} ({self.wrong} of {self.reports})"
        )


def outcome_of(labelled: samples.Labelled) -> Outcome:
    placed = placements(Observation(category="observation", **fields) for fields, _ in labelled)
    return Outcome([(at.pattern.issue_id, group) for at, (_, group) in zip(placed, labelled, strict=True)])


def messages_in(program: Path) -> list[str]:
    """Return the file's distinct sentences, with a path or a number for each placeholder."""
    by_words: dict[str, str] = {}
    for text in sorted(found.decode() for found in _TEXT.findall(program.read_bytes())):
        if len(re.findall(r"\b[a-z]{2,} ", text)) >= 3:
            words = " ".join(re.findall("[a-z_]+", _PLACEHOLDER.sub("", text).lower()))
            by_words.setdefault(words, _PLACEHOLDER.sub(lambda slot: "/var/a1" if slot[1] == "s" else "17", text))
    return random.Random(1).sample(list(by_words.values()), len(by_words))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programs", nargs="*", type=Path, metavar="PROGRAM")
    programs = parser.parse_args().programs
    if missing := [str(program) for program in programs if not program.is_file()]:
        parser.error(f"no such file: {', '.join(missing)}")
    for name in ("first", "second"):
        outcomes = {system: outcome_of(labelled) for system, labelled in samples.messages(name)}
        for system, outcome in outcomes.items():
            print(f"{name} set, {system}: {outcome}")
        print(f"{name} set: mean grouping accuracy {mean(each.accuracy for each in outcomes.values()):.3f}")
        print(f"{name} set, agents' reports: {outcome_of(samples.reports(name))}")
    for program in programs:
        texts = messages_in(program)
        for label, tool in (("no tool", None), ("one tool", "run")) if texts else ():
            wrong = outcome_of([({"description": text, "tool_name": tool}, text) for text in texts]).wrong
            print(f"{program.name}, {label}: {wrong / len(texts):.1%} of {len(texts):,} messages joined another")


if __name__ == "__main__":
    main()
