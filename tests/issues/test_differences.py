from decimal import Decimal

import pytest

from domain.feedback.differences import differences


@pytest.mark.parametrize(
    ("observed", "expected", "found"),
    [
        ({"a": 1}, None, []),
        ({"a": 1.0, "b": 0.1}, {"a": 1, "b": Decimal("0.10")}, []),
        (5, 7, [("", "changed", 5, 7)]),
        ({"a": True}, {"a": 1}, [("a", "changed", True, 1)]),
        ({"a": None}, {"a": 2}, [("a", "changed", None, 2)]),
        ({"x": 0}, {"a": None}, [("a", "missing", None, None), ("x", "unexpected", 0, None)]),
        ('{"a": 1}', {"a": 2}, [("a", "changed", 1, 2)]),
        ({"a.b": 10**30}, {"a.b": 10**30 + 1}, [('["a.b"]', "changed", 10**30, 10**30 + 1)]),
        (
            {"trades": [{"units": 1}]},
            {"trades": [{"units": 2}, 3]},
            [("trades[0].units", "changed", 1, 2), ("trades[1]", "missing", None, 3)],
        ),
    ],
)
def test_differences(observed, expected, found):
    assert [tuple(each.model_dump().values()) for each in differences(observed, expected)] == found


def test_a_long_difference_is_cut():
    assert len(differences(list(range(5000)), [])) == 100
