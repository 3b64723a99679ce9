"""Run the grouping rules with no database."""

from benchmarks.grouping_rules import placements
from domain.issues.grouping.features import Observation


def report(description, **fields):
    return Observation(description, **{"category": "data_anomaly", **fields})


def issues_of(reports):
    """Return each report's issue, numbered in order of appearance."""
    numbers = {}
    placed = placements(report(each) if isinstance(each, str) else each for each in reports)
    return [numbers.setdefault(at.pattern.issue_id, len(numbers)) for at in placed]
