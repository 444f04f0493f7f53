"""Many series in one long frame."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure

from margrave import Forecaster, TableWarning, backtest
from margrave.compiled.features.smoothing import fill_seasonal_indices, smooth
from margrave.workflows.forecast.panel.pooling import common_index

MONTHS = pd.date_range("2015-01", periods=72, freq="MS")
SEASON = 1 + 0.4 * np.sin(np.pi * np.arange(72) / 6) + 0.5 * (np.arange(72) % 12 == 11)


def long_frame(values, times):
    """From a row of values for each series, with NaN before it starts."""
    frame = pd.DataFrame(np.transpose(values), pd.Index(times, name="t")).add_prefix("s")
    return frame.reset_index().melt("t", var_name="id", value_name="y").dropna()[["id", "t", "y"]]


def stores(count, seed=0):
    random = np.random.default_rng(seed)
    truth = random.lognormal(5, 1, (count, 1)) * SEASON * (1 + random.uniform(0, 0.01, (count, 1)) * np.arange(72))
    return truth, truth * (1 + random.normal(0, 0.05, truth.shape))


TRUTH, VALUES = stores(12)
FRAME = long_frame(VALUES[:, :60], MONTHS[:60])


@pytest.fixture(scope="module")
def model():
    return Forecaster(id_column="id").fit(FRAME)


@pytest.mark.parametrize("multiplicative", [False, True])
def test_the_smoother_is_holt_winters(multiplicative):
    values, indices = VALUES[0] / VALUES[0].mean(), np.zeros(12)
    fill_seasonal_indices(values, multiplicative, indices)
    assert indices + (not multiplicative) == pytest.approx(SEASON[:12] / SEASON.mean(), abs=0.1)
    alpha, beta, gamma, phi = 0.5, 0.2, 0.1, 0.9
    smooth(
        values, indices, multiplicative, np.array([[alpha], [beta], [gamma], [phi], [0]]), states := np.empty((16, 1))
    )
    remove, level, slope = np.divide if multiplicative else np.subtract, 0.0, 0.0
    for seen, step in enumerate(range(71, -1, -1), 1):
        level += max(alpha, 1 / seen) * (remove(values[step], indices[step % 12]) - level)
    for step, value in enumerate(values):
        expected, index = level + phi * slope, indices[step % 12]
        level = alpha * remove(value, index) + (1 - alpha) * expected
        slope = phi * slope + beta * (level - expected)
        indices[step % 12] = gamma * remove(value, expected) + (1 - gamma) * index
    np.testing.assert_allclose(states[2:, 0], [level, slope, *indices])


def test_the_common_index_is_not_moved_by_series_that_come_and_go():
    trend = np.linspace(1, 2, 72) * SEASON
    index = common_index([(0, 5 * trend), (40, 900 * trend[40:]), (10, trend[10:50])], 0, 72)
    assert np.ptp(index / trend) < 0.03 * np.mean(index / trend)


def test_each_series_is_continued_in_a_frame_of_ids_and_times(model):
    frame = model.forecast(12).to_frame()
    assert frame.columns.tolist() == ["id", "time", "forecast", "lower", "upper"]
    assert frame["id"].tolist() == [f"s{at}" for at in range(12) for _ in range(12)]
    assert frame["time"].tolist() == MONTHS[60:].tolist() * 12
    assert np.abs(frame["forecast"] / TRUTH[:, 60:].ravel() - 1).mean() < 0.04
    assert "s11" in repr(model.forecast(12))
    ax = model.plot(12, series_id="s3", ax=Figure().add_subplot())
    np.testing.assert_array_equal(ax.lines[1].get_ydata(), frame["forecast"][36:48])


def test_neither_the_order_of_the_rows_nor_the_container_matters(model):
    by_month = FRAME.sort_values("t", ascending=False, kind="stable")
    for frame in pl.DataFrame(by_month.astype({"t": str}).to_dict("list")), by_month.set_index(["id", "t"]):
        np.testing.assert_allclose(Forecaster(id_column="id", n_jobs=1).fit(frame).predict(3), model.predict(3))
    assert isinstance(model.forecast(1).to_frame("polars"), pl.DataFrame)


def test_seasons_are_found_without_dates():
    assert Forecaster(id_column="id").fit(FRAME[["id", "y"]]).seasons_ == (12,)


def test_intervals_hold_their_level():
    walks = 100 + np.random.default_rng(0).normal(size=(300, 46)).cumsum(axis=1)
    lower, upper = Forecaster(1, id_column="id").fit(long_frame(walks[:, :40], range(40))).predict_interval(6, 0.8)
    assert np.mean((lower < walks[:, 40:].ravel()) & (walks[:, 40:].ravel() < upper)) == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("shared", [True, False])
def test_short_series_borrow_the_season_of_the_others_only_where_they_share_it(shared):
    truth, values = stores(30, 1)
    if not shared:
        shifts = np.random.default_rng(0).integers(12, size=30)
        values = np.array([row / SEASON * np.roll(SEASON, shift) for row, shift in zip(values, shifts, strict=True)])
    values[20:, :52] = np.nan
    model = Forecaster(id_column="id").fit(long_frame(values[:, :60], MONTHS[:60]))
    if shared:
        assert np.abs(model.predict(12).reshape(30, 12) / truth[:, 60:] - 1)[20:].mean() < 0.09
    else:
        assert model.model_.groups[0].pools[0].svm is None


def test_bad_series_are_reported_and_the_rest_go_on(model):
    good = FRAME[FRAME["id"] == "s0"].astype({"t": str, "y": object})
    bad = {
        "short": good[:3],
        "empty": good.assign(y=np.nan),
        "words": good.assign(y=["many", *good["y"][1:]]),
        "undated": good.assign(t=["soon", *good["t"][1:]]),
        "typo": good.assign(t=["2915-01-01", *good["t"][1:]]),
        "mixed": pd.concat([good, good.assign(y=1.0)]),
        None: good,
    }
    frame = pd.concat([*(one.assign(id=name) for name, one in bad.items()), FRAME.astype({"t": str})])
    with pytest.warns(TableWarning, match="7 of 19 series are left out. 'short': The series has 3 values"):
        found = Forecaster(id_column="id").fit(frame)
    assert list(found.failures_) == list(bad)
    assert "'many'" in found.failures_["words"]
    np.testing.assert_allclose(found.predict(3), model.predict(3))
    with pytest.raises(ValueError, match="No series can be forecast"):
        Forecaster(id_column="id").fit(good[:3])
    with pytest.raises(ValueError, match="no such column"):
        Forecaster(id_column="shop").fit(FRAME)


def test_each_series_keeps_its_own_calendar_and_end():
    calendars = {"D": 60, "B": 40, "W-MON": 30, "W-SAT": 30, "MS": 20, "QS": 12}
    times = {name: pd.date_range("2020", periods=count, freq=name) for name, count in calendars.items()}
    times["ended"] = times["D"][:20]
    frame = pd.concat(
        pd.DataFrame({"id": name, "t": own[:-2], "y": range(len(own) - 2)}) for name, own in times.items()
    )
    found = Forecaster(id_column="id").fit(frame).forecast(2)
    assert pd.DatetimeIndex(found.times).tolist() == [time for own in times.values() for time in own[-2:]]
    assert found.values == pytest.approx([len(own) - back for own in times.values() for back in (2, 1)], abs=0.3)


def test_slow_sellers_add_up_and_spikes_and_flat_series_stay_sane():
    random = np.random.default_rng(0)
    values = random.poisson(np.repeat([0.05, 0.6], 20)[:, None], (40, 300)).astype(float)
    values[0], values[1] = 0, np.r_[100 + random.normal(size=299), 1e6]
    found = Forecaster(id_column="id").fit(long_frame(values, pd.date_range("2022", periods=300))).forecast(28)
    means = found.values.reshape(40, 28).mean(axis=1)
    assert [means[0], means[1], means[2:20].mean(), means[20:].mean()] == pytest.approx(
        [0, 100, 0.05, 0.6], rel=0.15, abs=1e-3
    )
    assert (found.upper > found.lower).all()
    assert found.lower.min() == 0


def test_each_series_has_its_own_response_to_drivers_and_holidays():
    random, days = np.random.default_rng(0), pd.date_range("2020-06-01", "2022-07-10")
    prices, effects = random.normal(size=(4, len(days))), np.array([[-8], [0], [3], [-1]])
    truth = 100 + effects * prices - 40 * ((days.month == 7) & (days.day == 4)) + 9 * (days.day_of_week > 4)
    X = long_frame(prices, days).rename(columns={"y": "price"}).sample(frac=1, random_state=0)
    frame = long_frame((truth + random.normal(size=truth.shape))[:, :-14], days[:-14])
    model = Forecaster(id_column="id", holidays="US").fit(frame, X)
    assert model.predict(14, X) == pytest.approx(truth[:, -14:].ravel(), abs=3)
    np.testing.assert_allclose(
        model.predict(14, pd.DataFrame({"price": prices[:, -14:].ravel()})), model.predict(14, X)
    )
    with pytest.warns(TableWarning, match="1 series lack drivers.* 's1'"):
        assert np.isnan(model.predict(1, X[X["id"] != "s1"])).tolist() == [False, True, False, False]
    with pytest.raises(ValueError, match="no row for '2022-07-11'"):
        model.predict(15, X)


@pytest.mark.parametrize("end", ["2021-03-27", "2021-03-30", "2021-10-30"])
def test_hours_keep_to_the_local_clock(end):
    times = pd.date_range(end=pd.Timestamp(end, tz="Europe/Paris") + pd.Timedelta(days=2), periods=400, freq="h")
    load = np.array([[1], [2]]) * (10 + 50.0 * times.hour.isin(range(8, 17)))
    noisy = load + np.random.default_rng(0).normal(size=load.shape)
    found = Forecaster(24, id_column="id").fit(long_frame(noisy[:, :-48], times[:-48])).forecast(48)
    assert found.values == pytest.approx(load[:, -48:].ravel(), abs=5)
    assert found.to_frame()["time"].tolist() == times[-48:].tolist() * 2


def test_a_backtest_cuts_every_series_at_one_date(model):
    values = VALUES.copy()
    values[5, 50:] = np.nan
    result = backtest(Forecaster(id_column="id"), long_frame(VALUES, MONTHS), 12, 1)
    np.testing.assert_array_equal(result.forecasts[0].values, model.predict(12))
    units = np.abs(VALUES[:, 12:60] - VALUES[:, :48]).mean(axis=1)
    each = np.abs(model.predict(12).reshape(12, 12) - VALUES[:, 60:]).mean(axis=1) / units
    assert list(result.by_series.values()) == pytest.approx(each)
    assert result.mase == pytest.approx(each.mean())
    ended = backtest(Forecaster(id_column="id"), long_frame(values, MONTHS), 12, 2)
    assert ["s5" in one.ids for one in ended.forecasts] == [True, False]
    assert {*ended.forecasts[0].times} == {*MONTHS[48:60].to_numpy("M8[D]")}
    assert len(ended.plot(series_id="s5", ax=Figure().add_subplot()).lines) == 3


def test_a_backtest_of_flat_series_has_no_mase_and_one_before_any_series_is_refused():
    flat = backtest(Forecaster(id_column="id"), long_frame(np.zeros((2, 30)), MONTHS[:30]), 2, 1)
    assert (np.isnan(flat.mase), flat.coverage) == (True, 1)
    apart = pd.concat([FRAME[:30], FRAME[-7:]])
    with pytest.raises(ValueError, match="No series has 6 values before the origin"):
        backtest(Forecaster(id_column="id"), apart, 2, 2)
