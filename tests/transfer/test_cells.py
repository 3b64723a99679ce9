from datetime import UTC, datetime
from decimal import Decimal

import pytest

from domain.common.errors import InvalidInput
from domain.transfer.cells import read_number, read_time, read_whole
from domain.transfer.rows import DateOrder, Notation

COMMAS = Notation(untyped=True)
SEMICOLONS = Notation(untyped=True, decimal_comma=True)


@pytest.mark.parametrize(
    ("text", "notation", "number"),
    [
        (" 87.0 ", COMMAS, "87"),
        ("8.75e1", COMMAS, "87.5"),
        ("1e38", COMMAS, "1e38"),
        ("1.234", COMMAS, "1.234"),
        ("1,234.5", COMMAS, "1234.5"),
        ("1,234,567", COMMAS, "1234567"),
        ("12,5", SEMICOLONS, "12.5"),
        ("12.5", SEMICOLONS, "12.5"),
        ("0,125", SEMICOLONS, "0.125"),
        ("1.234,5", SEMICOLONS, "1234.5"),
        ("1\u00a0234,5", SEMICOLONS, "1234.5"),
        ("\u221232", COMMAS, "-32"),
        ("(32)", COMMAS, "-32"),
        ("32-", COMMAS, "-32"),
        ("\uff18\uff17", COMMAS, "87"),
    ],
)
def test_numbers_are_read_as_meant(text, notation, number):
    assert read_number(text, "value", notation) == Decimal(number)


@pytest.mark.parametrize(
    ("text", "notation", "complaint"),
    [
        ("1,234", COMMAS, "could be 1.234 or 1234"),
        ("1.234", SEMICOLONS, "could be 1.234 or 1234"),
        ("1.77105E+12", COMMAS, "spreadsheet has rounded"),
        *((text, COMMAS, "not a number") for text in ["NaN", "inf", "#N/A", "87 kg", "1,2,3", "1_000", "1e99999"]),
    ],
)
def test_an_ambiguous_or_invalid_number_is_refused_with_its_value(text, notation, complaint):
    with pytest.raises(InvalidInput, match=complaint) as refusal:
        read_number(text, "value", notation)
    assert refusal.value.message.startswith(f"value is {text!r}")


def test_a_whole_number_has_no_fraction_to_be_confused_with():
    assert read_whole("17,404", "id", COMMAS, 10**6) == read_whole("17.404", "id", SEMICOLONS, 10**6) == 17404
    for text in ("17,000", "1.5", "-1", "1000001", True):
        with pytest.raises(InvalidInput):
            read_whole(text, "id", COMMAS, 10**6)


@pytest.mark.parametrize(
    "text",
    [
        "2026-02-23T15:04:00Z",
        "2026-02-23 20:34:00+05:30",
        "2026-02-23 15:04:00.000 UTC",
        "1771859040",
        "1771859040.0",
        "1,771,859,040",
        "1.77185904e9",
        1771859040000,
        "2026/2/23 15:04",
        "23.02.2026 15:04:00",
        "23/02/2026 15:04",
        "23/02/2026 15:04 PM",
        "2/23/2026 3:04:00 PM",
        "Feb 23, 2026, 3:04 pm",
        "Mon, 23 Feb 2026 15:04:00 GMT",
        "23-February-2026 16:04 +0100",
        "23/Feb/2026 3:04 PM",
        "23/Feb/2026:16:04:00 +0100",
        "Mon Feb 23 2026 16:04:00 GMT+0100 (Central European Standard Time)",
        "Mon Feb 23 2026 10:04:00 GMT-0500",
        "23 Feb 2026 16:04 GMT+1",
        "Monday, Feb. 23, 2026 at 10:04 AM -05:00",
    ],
)
def test_times_are_read_as_meant(text):
    assert read_time(text, "created_at", COMMAS) == datetime(2026, 2, 23, 15, 4, tzinfo=UTC)


@pytest.mark.parametrize("text", ["Feb 2026", "23 Feb", "15:04", "23 Feb 2026 15:04 (CET)", "23 Feb 2026 15:04 CST"])
def test_missing_parts_and_zone_names_are_never_guessed(text):
    with pytest.raises(InvalidInput, match="not a time"):
        read_time(text, "created_at", COMMAS)


@pytest.mark.parametrize("order", [None, *DateOrder])
def test_the_date_order_does_not_apply_when_the_year_is_first(order):
    assert read_time("2026/1/2", "created_at", Notation(date_order=order)) == datetime(2026, 1, 2, tzinfo=UTC)


def test_day_and_month_are_never_guessed():
    with pytest.raises(InvalidInput, match=r"'01/02/2026'.*--date-order"):
        read_time("01/02/2026", "created_at", COMMAS)
    assert read_time("01/02/2026", "created_at", Notation(date_order=DateOrder.DAY_FIRST)).month == 2
    assert read_time("01/02/2026", "created_at", Notation(date_order=DateOrder.MONTH_FIRST)).month == 1
    with pytest.raises(InvalidInput, match="not a time"):
        read_time("23/02/2026", "created_at", Notation(date_order=DateOrder.MONTH_FIRST))


@pytest.mark.parametrize("text", ["46076.63", "46076", "1/2/26", "yesterday", "2026-02-30", "1e300", True, [1]])
def test_an_ambiguous_or_invalid_time_is_refused(text):
    with pytest.raises(InvalidInput, match="created_at is"):
        read_time(text, "created_at", COMMAS)
