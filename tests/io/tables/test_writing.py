"""The CSV that we write."""

import csv
from datetime import date, timedelta
from io import StringIO

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from margrave.io.tables import csv_bytes

CELLS = st.text("=+-@\t\r\n \"',1.eA(", min_size=1, max_size=6)


def read_back(frame):
    return list(csv.reader(StringIO(csv_bytes(frame, header=True).decode(), newline="")))


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(CELLS, CELLS, st.floats(allow_nan=False, allow_infinity=False))
def test_text_comes_back_but_never_as_a_formula(name, cell, value):
    (header, _), (text, number) = read_back(pl.DataFrame({name: [cell], "number": [value]}))
    assert float(number) == value
    for given_text, written in (name, header), (cell, text):
        assert written in (given_text, "'" + given_text)
        if written.lstrip().startswith(tuple("=+-@")):
            assert set(written.strip()[1:].replace("e-", "").replace("e+", "")) <= set("1.,e")
            assert "1" in written


@pytest.mark.parametrize("cell", ["-5", "-1,5", "+1", "-2.5e-3", "007", "a=b"])
def test_numbers_and_plain_text_are_untouched(cell):
    assert read_back(pl.DataFrame({"cell": [cell]})) == [["cell"], [cell]]


def test_parquet_s_types_are_written_as_text():
    frame = pl.DataFrame({"a": pl.Series(["=1"], dtype=pl.Categorical), "b": [[1]], "c": [date(2020, 1, 2)]})
    assert read_back(frame.with_columns(d=timedelta(hours=1)))[1] == ["'=1", "[1]", "2020-01-02", "1:00:00"]
