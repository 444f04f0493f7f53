"""Cells in the spellings that people use."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from math import isnan

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from margrave.workflows.tables import cells, columns, units


def column(*values):
    return np.array(values, object)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        (" 1,234.5 ", 1234.5), ("1.234,5", 1234.5), ("1\u202f234,5", 1234.5), ("1'234", 1234), ("0,125", 0.125),
        ("12,34,567", 1234567), ("$1,200.00", 1200), ("-$3", -3), ("12 %", 12), ("(100)", -100), ("−5", -5),
        ("1E3", 1000), (".5", 0.5), ("５", 5), (Decimal("2.5"), 2.5), (np.int8(3), 3), (np.True_, 1), ("No", 0),
        ("1:30", 5400), (time(1, 30), 5400), (timedelta(minutes=2), 120), (b"7", 7), ("7\0", 7), ("1 234,500", 1234.5),
        ("20.1-", -20.1), ("1.234,50-", -1234.5), ("2:01 PM", 50460), ("12:30am", 1800), ("1 days 00:01:00", 86460),
    ],
)  # fmt: skip
def test_numbers_are_read_in_any_spelling(cell, value):
    assert columns.numbers(column(cell)).values[0] == value


@pytest.mark.parametrize(
    "cell", ["12 kg", "1.2.3", "e", "+", "1_000", "inf", np.inf, "1e999", "2020-01-01", "1,2,3", "2-"]
)
def test_what_is_no_number_is_counted_as_unreadable(cell):
    read = columns.numbers(column(1, cell, cell))
    assert np.isnan(read.values).tolist() == [False, True, True]
    assert read.unreadable == {str(cell): 2}


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, pd.NaT, "", "  ", " ?", "NA", "n/a", "NULL", "#N/A"], ids=repr)
def test_every_reader_knows_a_gap(gap):
    assert isnan(cells.number(gap))
    assert isnan(cells.moment(gap))
    assert cells.category(gap) == cells.GAP


def test_a_column_shows_its_own_decimal_mark_or_says_that_it_does_not():
    assert columns.numbers(column("1,234", "2,5")).values.tolist() == [1.234, 2.5]
    assert columns.numbers(column("1,234", "2.5"), ",").values.tolist() == [1234, 2.5]
    assert columns.numbers(column("1,234"), ",").values.tolist() == [1.234]
    assert columns.numbers(column("1,234")).spelling is None


@pytest.mark.parametrize(
    "cell",
    [
        "2021-03-14", "2021/3/14", "2021.03.14", "14/03/2021", "3/14/2021", "3/14/21", "14.03.2021", "14-Mar-2021",
        "14 March 2021", "March 14th, 2021", "Sun, 14 Mar 2021 00:00:00 GMT", "2021-03-14T01:00:00+01:00", "14MAR2021",
        "3/14/2021 12:00 AM", date(2021, 3, 14), pd.Timestamp("2021-03-14 09:00", tz="Asia/Tokyo"),
        np.datetime64("2021-03-14"), "20210314", 20210314, 20210314.0, "2021年3月14日", "2021 Mar 14",
        "20210314T000000Z", "14/Mar/2021:02:00:00 +0200", "2021-03-13 19:00 Etc/GMT+5",
    ],
    ids=repr,
)  # fmt: skip
def test_dates_are_read_in_any_spelling(cell):
    assert columns.moments(column(cell)).values[0] == datetime(2021, 3, 14, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "cell",
    [
        "2021-03-14 02:00 GMT+0200", "2021-03-14 02:00:00 UTC+2", "13 Mar 2021 18:30 GMT-05:30", "2021-03-13 19:00 EST",
        "Sun Mar 14 2021 01:00:00 GMT+0100 (Central European Standard Time)", "Sat Mar 13 16:00:00 PST 2021",
        "3/13/2021 7:00 PM ET", "2021-03-14 05:30 IST", "2021-03-14 01:00:00 +0100 CET", "2021-03-14 09:00 Asia/Tokyo",
        "2021-03-14T01:00:00+01:00[Europe/Paris]", "2021-03-13 19:00 (EST)", "2021-03-14 00:00:00 UTC",
        "2021-03-13 24:00", "13/03/2021 24:00:00", "2021-03-13T24:00:00Z", "13.03.21 24:00", "2021-03-14 00:00:00.000",
    ],
)  # fmt: skip
def test_zones_and_the_end_of_a_day_are_read(cell):
    assert columns.moments(column(cell)).values[0] == datetime(2021, 3, 14, tzinfo=UTC).timestamp()


@pytest.mark.parametrize("cell", ["2021-03-14 10:00 XYZT", "2021-03-14 24:30", "2021-03-14 10:00 +99:00"])
def test_a_time_that_cannot_be_placed_is_not_read(cell):
    assert cells.moment(cell) is None


@pytest.mark.parametrize("form", ["%m/%d/%y", "%d-%b-%y", "%b %d, %y"])
@pytest.mark.parametrize(("first", "last"), [(1960, 1969), (1955, 1999), (1930, 2005), (1998, 2003), (2020, 2045)])
def test_two_digit_years_run_on_without_a_leap_of_a_century(first, last, form):
    dates = [datetime(year, 2, 20, tzinfo=UTC) for year in range(first, last + 1)]
    read = columns.moments(column(*(one.strftime(form) for one in dates)))
    assert read.values.tolist() == [one.timestamp() for one in dates]


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (["39.1 mm", "40MM", "4 cm", "41"], [39.1, 40, 40, 41]),
        (["1,5 kg", "2,25 kg", "500 g"], [1.5, 2.25, 0.5]),
        (["1 year", "2 years", "6 months"], [1, 2, 0.5]),
        (["-3.5 °C", "12°C"], [-3.5, 12]),
        (["1,200 sq. ft.", "850.5 sq. ft."], [1200, 850.5]),
        (["950", "1.2K", "$3M"], [950, 1200, 3e6]),
        (["EUR 1.234,50", "12,00 EUR"], [1234.5, 12]),
        (["1h 30m", "2h 15m", "45m"], [1.5, 2.25, 0.75]),
        (["5'6\"", "5 ft 3 in", "6'"], [5.5, 5.25, 6]),
        (["5 kg", "6 kg", "7 mm"], [5, 6, np.nan]),
    ],
)
def test_numbers_with_units_are_read_in_the_commonest(written, values):
    read = columns.numbers(column(*written), unit=units.commonest_unit(written))
    np.testing.assert_allclose(read.values, values)
    assert read.unreadable.total() == np.isnan(values).sum()


def test_a_column_shows_its_own_order_of_day_and_month_or_says_that_it_does_not():
    third_of_april = cells.moment("2020-04-03")
    assert (columns.moments(column("03/04/2020", "2020/04/03", "25/12/2020")).values[:2] == third_of_april).all()
    assert columns.moments(column("04/03/2020", "12/25/2020"), "dmy").values[0] == third_of_april
    assert columns.moments(column("03/04/2020"), "dmy").values[0] == third_of_april
    assert columns.moments(column("03/04/2020")).spelling is None


@pytest.mark.parametrize("cell", ["may", "sat", "12", "1st", "31/31/2020", "10-20", "march on"])
def test_words_and_ranges_are_no_dates(cell):
    assert cells.moment(cell) is None


@pytest.mark.parametrize("same", [(" New  York", "NEW YORK"), (7, 7.0, "007", "7.00"), (True, "TRUE", "yes", 1)])
def test_one_category_has_one_spelling(same):
    assert len({cells.category(cell) for cell in same}) == 1
    assert cells.category(same[0]) not in (cells.category("70"), cells.category("7.5"), cells.GAP)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_number_survives_being_written_with_either_mark(value):
    assert cells.number(repr(value)) == cells.number(repr(value).replace(".", ","), ",") == value


@given(st.text() | st.text("0123456789.,-/: eE()janT+z", max_size=24))
def test_any_text_is_read_or_declined_without_an_error(text):
    assert all(value is None or not np.isinf(value) for value in (cells.number(text), cells.moment(text)))
