"""Run the grouping rules with no database."""

from benchmarks.grouping_fit import final_issues, place
from domain.issues.grouping.assignment import Assigner
from domain.issues.grouping.features import Observation


def report(description, **fields):
    return Observation(description, **{"category": "data_anomaly", **fields})


def _observations(reports):
    return [report(each) if isinstance(each, str) else each for each in reports]


def placements(reports):
    assigner = Assigner()
    return [place(assigner, number, each) for number, each in enumerate(_observations(reports))]


def issues_of(reports):
    """Return the issue in which each report ends, numbered in order of appearance."""
    numbers = {}
    return [numbers.setdefault(issue, len(numbers)) for issue in final_issues(_observations(reports))]
