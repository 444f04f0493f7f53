"""Reading a column at once agrees with reading its cells one by one."""

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from margrave.workflows.tables import bulk, cells, columns

SEEDED = settings(max_examples=25, deadline=None, derandomize=True, database=None)


def joined(*parts):
    return st.lists(st.tuples(*map(st.sampled_from, parts)).map("".join), min_size=20, max_size=40)


NUMBERS = joined(
    ["", "", "-", "+", "$", "$ ", "-€", "(", " "],
    ["", "0", "1", "12", "123", "1234", "007", "５", "inf", "nan", "0x1"],
    ["", "", ",234", ".234", " 234", "\xa0234", "'234", ",23", "_000"],
    ["", "", ".", ",", ".5", ",5", ".500", ",500"],
    ["", "", "", "e3", "E-2", "e999", "e", "%", " %", ")", "f"],
)
DATES = joined(
    [
        "2021-03-04",
        "2021-3-4",
        "2021-02-30",
        "03/04/2021",
        "3-4-2021",
        "25/12/2020",
        "12/25/2020",
        "03.04.2021",
        "3/4/21",
    ],
    ["", "", " 9:30", " 09:30:15", "T23:59:59.125", " 24:00", " 10:00:60", "T10:00"],
    ["", "", "", "Z", "+01:00", " pm"],
)


@SEEDED
@given(NUMBERS, st.sampled_from(".,"))
def test_numbers_taken_in_bulk_are_those_of_each_cell(texts, mark):
    for text, value in zip(texts, bulk.numbers(pl.Series(texts), mark), strict=True):
        assert np.isnan(value) or value == cells.number(text, mark), text


@SEEDED
@given(DATES, st.sampled_from(["dmy", "mdy"]))
def test_dates_taken_in_bulk_are_those_of_each_cell(texts, order):
    for text, value in zip(texts, bulk.moments(pl.Series(texts), order), strict=True):
        assert np.isnan(value) or value == cells.moment(text, order), text


@SEEDED
@given(NUMBERS, st.sampled_from(".,"))
def test_a_respelled_number_has_only_the_reading_that_was_asked_for(texts, mark):
    for before, after in zip(texts, bulk.respelled(pl.Series(texts), "number", mark), strict=True):
        if (value := cells.number(before, mark)) is not None and not np.isnan(value):
            assert {cells.number(after, "."), cells.number(after, ",")} - {None} == {value}, before


@SEEDED
@given(DATES, st.sampled_from(["dmy", "mdy"]))
def test_a_respelled_date_has_only_the_reading_that_was_asked_for(texts, order):
    for before, after in zip(texts, bulk.respelled(pl.Series(texts), "date", order), strict=True):
        assert cells.moment(after, "dmy") == cells.moment(after, "mdy") == cells.moment(before, order), before


def test_common_spellings_are_not_left_to_python():
    assert bulk.numbers(pl.Series(["1.5", "$1,234.50", "12%"]), ".").tolist() == [1.5, 1234.5, 12]
    assert bulk.numbers(pl.Series(["1,5", "1.234,5 €"]), ",").tolist() == [1.5, 1234.5]
    assert bulk.moments(pl.Series(["1970-01-02", "2/1/1970 0:01"]), "dmy").tolist() == [86400, 86460]


def test_a_long_column_is_read_as_a_short_one_is():
    some = ["1,234", "2,5", None, "NA", "(3)", "word", "1.5"]
    short = columns.numbers(np.array([*some, "7,25"], object))
    for long in pl.Series([*some, "7,25"] * columns.LONG), np.array([*some, "7,25"] * columns.LONG, object):
        read = columns.numbers(long)
        np.testing.assert_array_equal(read.values, np.tile(short.values, columns.LONG))
        assert (read.spelling, read.unreadable) == (",", {"word": columns.LONG})
