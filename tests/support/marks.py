import pytest


def with_slow(values, *slow):
    """Return the values as a test's parameters, with those in `slow` marked so."""
    return [pytest.param(value, marks=[pytest.mark.slow] if value in slow else []) for value in values]
