"""Run the grouping rules with no database."""

from benchmarks.grouping_fit import place
from domain.issues.grouping.assignment import Assigner
from domain.issues.grouping.features import Observation


def report(description, **fields):
    return Observation(description, **{"category": "data_anomaly", **fields})


def placements(reports):
    assigner = Assigner()
    return [place(assigner, n, report(each) if isinstance(each, str) else each) for n, each in enumerate(reports)]


def issues_of(reports):
    """Return each report's issue, numbered in order of appearance."""
    numbers = {}
    return [numbers.setdefault(to.pattern.issue_id, len(numbers)) for to in placements(reports)]
