from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard.comparison import MAX_LINES, compare
from dashboard.formats import axis_top, compact
from domain.feedback.differences import differences

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from(["a", "b", "a\nb", "a\n"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("xy"), inner),
    max_leaves=8,
)


def test_members_are_aligned_side_by_side():
    observed = {"id": 2**64 + 1, "price": 1.5, "extra": [True], "gone": None}
    expected = {"price": Decimal("1.50"), "id": 2**64, "gone": None, "fee": 0}
    assert compare(observed, expected).lines == [
        ("{", "{", None),
        ('  "id": 18446744073709551617', '  "id": 18446744073709551616', "changed"),
        ('  "price": 1.5', '  "price": 1.50', None),
        ('  "extra": [', None, "unexpected"),
        ("    true", None, "unexpected"),
        ("  ]", None, "unexpected"),
        ('  "gone": null', '  "gone": null', None),
        (None, '  "fee": 0', "missing"),
        ("}", "}", None),
    ]


@given(VALUES, VALUES)
def test_it_marks_something_exactly_when_the_api_finds_a_difference(observed, expected):
    differ = bool(differences(observed, expected))
    assert any(line.kind for line in compare(observed, expected).lines) == differ


def test_a_long_value_is_cut_and_says_so():
    lines, is_truncated = compare(list(range(10_000)), None)
    assert (len(lines), is_truncated) == (MAX_LINES, True)


@given(st.integers(0, 10**10))
def test_an_axis_holds_its_highest_value_and_halves_evenly(highest):
    assert highest <= axis_top(highest) <= max(2 * highest, 2)
    assert axis_top(highest) % 2 == 0


@pytest.mark.parametrize(("value", "text"), [(0, "0"), (999, "999"), (1000, "1k"), (12_345, "12.3k"), (999_999, "1M")])
def test_compact_numbers(value, text):
    assert compact(value) == text
