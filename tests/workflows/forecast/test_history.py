"""Times as people have them become even steps, and go on as pandas would continue them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from margrave.workflows.forecast.history import History

SEASONS = {
    "15min": [96, 672], "h": [24, 168], "D": [7], "B": [5], "bh": [8, 40], "W-SAT": [52.1775], "2W": [26.0888],
    "MS": [12], "ME": [12], "BME": [12], "BMS": [12], "QE": [4], "QS-FEB": [4], "YE": [], "30D": [12.1747],
}  # fmt: skip


def following(history, count):
    return pd.DatetimeIndex(history.calendar.times(len(history.values) + np.arange(count)))


def dated(times):
    return pd.Series(np.arange(len(times), dtype=float), times)


@pytest.mark.parametrize("zone", [None, "Europe/Berlin", "America/Los_Angeles"])
@pytest.mark.parametrize("frequency", SEASONS)
def test_dates_go_on_through_daylight_saving_weekends_and_month_ends(frequency, zone):
    times = pd.date_range("2021-03-08 09:00", periods=200 if "Y" not in frequency else 40, freq=frequency, tz=zone)
    cut = len(times) // 2
    history = History.of(dated(times[:cut]))
    assert history.values.tolist() == list(range(cut))
    assert not history.notes
    assert following(history, cut).tolist() == times[cut:].tolist()
    assert history.calendar.seasons()[: len(SEASONS[frequency])] == pytest.approx(SEASONS[frequency], abs=1e-3)


def test_hours_stay_even_when_the_clocks_change():
    times = pd.date_range("2021-10-29", periods=120, freq="h", tz="Europe/London")
    history = History.of(pl.DataFrame({"t": pl.from_pandas(times.to_series()), "y": range(120)})[:100])
    assert history.values.tolist() == list(range(100))
    assert following(history, 20).tz_convert("UTC").tolist() == times[100:].tz_convert("UTC").tolist()


def test_days_written_with_changing_offsets_stay_days():
    times = pd.date_range("2021-03-20", periods=20, tz="Europe/Berlin")
    history = History.of({"day": [time.isoformat() for time in times[:18]], "y": range(18)})
    assert history.values.tolist() == list(range(18))
    assert following(history, 2).tolist() == times[18:].tolist()


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.sampled_from(["h", "D", "B", "W", "ME", "QS"]), st.integers(0, 1000), st.randoms(use_true_random=True))
def test_shuffled_rows_with_some_missing_and_some_copied_give_the_same_steps(frequency, start, random):
    times = pd.date_range(pd.Timestamp("2015-01-01") + pd.Timedelta(days=start), periods=80, freq=frequency)
    absent = random.sample(range(1, 79), 6)
    rows = [row for row in range(80) if row not in absent] * 2
    history = History.of(dated(times).iloc[random.sample(rows, len(rows))])
    np.testing.assert_array_equal(history.values, np.where(np.isin(np.arange(80), absent), np.nan, np.arange(80)))


@pytest.mark.parametrize(
    "form",
    ["%Y-%m", "%d/%m/%Y", "%m/%d/%Y", "%b %Y", "%Y%m", "%Y%m%d", "%d.%m.%Y", "%b-%y", "%m/%Y", "%Y %b", "%YM%m"],
)
def test_months_are_months_however_they_are_spelled(form):
    months = pd.date_range("2019-01", periods=30, freq="MS")
    history = History.of(pd.DataFrame({"month": months.strftime(form), "y": range(30)}))
    assert following(history, 1)[0] == pd.Timestamp("2021-07-01")
    assert not history.notes


def test_a_spreadsheet_s_counts_of_days_are_dates_under_a_name_that_says_so():
    days = (pd.date_range("2021-01-01", periods=9, freq="MS") - pd.Timestamp("1899-12-30")).days
    assert following(History.of(pl.DataFrame({"Month": days, "y": range(9)})), 1)[0] == pd.Timestamp("2021-10-01")
    assert History.of(pl.DataFrame({"second": days, "y": range(9)})).calendar.unit == "number"


def test_weeks_by_number_go_on_past_a_year_of_53():
    weeks = pd.date_range("2020-11-02", periods=15, freq="7D")
    assert following(History.of({"t": weeks[:14].strftime("%G-W%V"), "y": range(14)}), 1)[0] == weeks[14]


def test_the_months_of_one_year_could_be_twelve_days_and_a_note_says_so():
    history = History.of({"t": [f"01/{month:02}/2020" for month in range(1, 13)], "y": range(12)})
    assert "two ways, and are taken to run from 2020-01-01 to 2020-01-12" in history.notes[0]


def test_an_index_of_years_gives_the_order_and_other_labels_do_not():
    series = pd.Series(range(9), range(2020, 2011, -1))
    assert History.of(series).values[0] == 0
    history = History.of(series.rename_axis("Year"))
    assert (history.values[0], history.calendar.times(np.array([9]))[0]) == (8, 2021)


def test_periods_quarters_and_years_are_times():
    quarters = pd.period_range("2019Q1", periods=9, freq="Q")
    for series in dated(quarters), dated(quarters.astype(str)), pd.DataFrame({"y": range(9), "q": quarters}):
        assert following(History.of(series), 1)[0] == pd.Timestamp("2021-04-01")
    years = History.of({"year": [1990, 1995, 2000, 2010, 2015, 2020], "y": [1, 2, 3, 5, 6, 7]})
    assert years.calendar.times(np.array([3, 7])).tolist() == [2005, 2025]


def test_jittered_times_are_moved_to_even_steps_with_a_note():
    seconds = 60 * np.arange(200) + np.random.default_rng(0).uniform(-9, 9, 200)
    history = History.of(dated(pd.to_datetime(seconds, unit="s")))
    assert history.values.tolist() == list(range(200))
    assert "uneven" in history.notes[0]
    assert history.calendar.step == 60


def test_neither_rounded_times_nor_a_late_first_row_put_the_steps_out():
    assert not np.isnan(History.of({"year": (1900 + np.arange(600) / 12).round(3), "y": range(600)}).values).any()
    mondays = pd.date_range("2021-01-04", periods=30, freq="7D")
    history = History.of(dated(mondays[1:29].insert(0, pd.Timestamp("2021-01-05"))))
    assert following(history, 1)[0] == mondays[-1]


def test_a_repeated_hour_is_averaged_and_several_series_are_refused():
    times = pd.date_range("2021-10-30", periods=48, freq="h", tz="Europe/London").tz_localize(None)
    history = History.of(dated(times))
    assert history.values[25] == 25.5
    assert "2021-10-31T01:00" in history.notes[0]
    with pytest.raises(ValueError, match="several series"):
        History.of(dated(pd.date_range("2021-01-01", periods=20).repeat(2)))


@pytest.mark.parametrize(
    ("series", "cause"),
    [
        ([1, 2, 3], "at least 6"),
        ([1, 2, 3, 4, 5, np.inf, 7], "not finite"),
        (["1", "2", "3", "4", "5", "6", "many"], "'many'"),
        (np.ones((9, 2)), "one column"),
        ("sales.csv", "one column"),
        ({"a": range(9), "b": range(9), "c": range(9)}, "Keep two"),
        ({"t": [*(f"2021-01-0{day}" for day in range(1, 9)), "total"], "y": range(9)}, "row 9 is 'total'"),
        ({"t": [*(f"2021-01-0{day}" for day in range(1, 9)), "2201-01-09"], "y": range(9)}, "to 2201-01-09"),
        ({"t": pd.date_range("2021-01-20", periods=20).strftime("%b-%d"), "y": range(20)}, "row 1 is 'Jan-20'"),
        ({"t": ["2021-01-01"] * 9, "y": range(9)}, "Every row has the time"),
    ],
)
def test_what_is_no_series_is_named(series, cause):
    with pytest.raises(ValueError, match=cause):
        History.of(series)


PAYDAYS = pd.date_range("2015-01", periods=80, freq="SME").map(pd.offsets.BDay().rollback)


@pytest.mark.parametrize(
    "times",
    [
        *(pd.date_range("2015-01", periods=80, freq=one) for one in ("SMS", "SME", "SMS-16", "WOM-3FRI", "LWOM-TUE")),
        pd.date_range("2015-01", periods=120, freq="WOM-3FRI")[2::3],
        pd.date_range("2015-01", periods=40, freq="WOM-1MON").union(pd.date_range("2015", periods=40, freq="WOM-3MON")),
        pd.DatetimeIndex(
            [f"{one}-{day}" for one in pd.period_range("2015-01", "2016-12", freq="M") for day in (1, 11, 21)]
        ),
        PAYDAYS,
        *(pd.date_range("2015-01", periods=80, freq=one) for one in ("10D", "14D", "15D", "28D")),
    ],
)
def test_days_that_follow_a_rule_of_the_month_go_on_by_it(times):
    history = History.of(dated(times[:-12].delete(9)))
    assert not history.notes
    assert np.flatnonzero(np.isnan(history.values)).tolist() == [9]
    assert following(history, 12).tolist() == times[-12:].tolist()


@pytest.mark.parametrize("form", ["%G%V", "%G-%V", "%GW%V", "%G/%V", "W%V %G", "%G wk %V", "%V/%G"])
def test_year_weeks_are_weeks_however_they_are_spelled(form):
    weeks = pd.date_range("2019-06-03", periods=100, freq="7D")
    history = History.of(pd.DataFrame({"t": weeks[:-1].strftime(form), "y": range(99)}))
    assert history.values.tolist() == list(range(99))
    assert following(history, 1)[0] == weeks[-1]


def test_the_first_weeks_of_a_year_are_told_from_months_by_the_column_s_name():
    cells = np.arange(202101, 202110)
    assert following(History.of({"week": cells, "y": range(9)}), 1)[0] == pd.Timestamp("2021-03-08")
    assert following(History.of({"t": cells, "y": range(9)}), 1)[0] == pd.Timestamp("2021-10-01")


@pytest.mark.parametrize(("start", "form"), [("1960", "%m/%d/%y"), ("1962", "%b-%y"), ("1995", "%d.%m.%y")])
def test_two_digit_years_stay_together_and_in_the_past(start, form):
    months = pd.date_range(start, periods=121, freq="MS")
    assert following(History.of({"t": months[:-1].strftime(form), "y": range(120)}), 1)[0] == months[-1]


HOURS = pd.date_range("2021-03-01 01:00", periods=73, freq="h")


@pytest.mark.parametrize(
    "cells",
    [
        *(HOURS.as_unit(unit).asi8 for unit in ("s", "ms", "ns")),
        HOURS.as_unit("s").asi8.astype(str),
        HOURS.strftime("%Y%m%d%H").astype(int),
        HOURS.strftime("%Y%m%d%H%M"),
        ((HOURS - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)).round(8),
        [f"{1 + at // 24}.3.2021 {1 + at % 24:02}:00" for at in range(73)],
    ],
)
def test_hours_may_be_unix_times_or_serials_or_packed_or_end_at_24(cells):
    history = History.of(pd.DataFrame({"time": cells[:-1], "y": range(72)}))
    assert history.calendar.seasons()[0] == 24
    assert following(history, 1)[0] == HOURS[-1]


def test_fiscal_years_are_not_months():
    history = History.of({"t": [f"{year}-{year - 1999:02}" for year in range(2001, 2011)], "y": range(10)})
    assert following(history, 1)[0] == pd.Timestamp("2011-01-01")


@pytest.mark.parametrize("code", [-999, -9999, 99999])
def test_a_code_for_a_gap_is_one_and_a_closed_day_s_zero_is_not(code):
    values = 1000.0 + np.arange(40)
    values[[5, 15, 25]] = 0
    history = History.of([*(f"{value} kWh" for value in values), str(code), "1040 kWh"])
    np.testing.assert_array_equal(history.values, [*values, np.nan, 1040])
    assert str(code) in history.notes[0]
