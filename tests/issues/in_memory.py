"""Runs the grouping rules with no database."""

from domain.grouping.readings import Observation, shape_of
from domain.grouping.sorting import Sorter


def report(description, **fields):
    return Observation(description, **{"category": "data_anomaly", **fields})


def placements(reports):
    sorter = Sorter([])
    for number, each in enumerate(reports):
        shape = shape_of(report(each) if isinstance(each, str) else each)
        if sorter.knows(shape):
            yield sorter.place_known(shape)
        else:
            reading = shape.reading()
            yield sorter.place_new(number, shape, reading, reading.lookup_keys())


def issues_of(reports):
    """For each report, the number of its issue in order of appearance."""
    numbers = {}
    return [numbers.setdefault(placed.pattern.issue_id, len(numbers)) for placed in placements(reports)]
