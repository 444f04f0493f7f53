"""Forecasts of series whose future is known."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from sklearn.exceptions import NotFittedError

from margrave import SVR, Forecaster, LinearSVR, backtest
from margrave.workflows.forecast.autoregression import Autoregression, Observations, Specification

STEPS = np.arange(132)
NOISE = np.random.default_rng(0).normal(size=132)
WAVE = np.sin(2 * np.pi * STEPS / 12)
MONTHS = pd.date_range("2010-01", periods=132, freq="MS")
SALES = pd.Series(50 + STEPS / 2 + 10 * WAVE + NOISE, MONTHS, name="cost in $ and $")


@pytest.fixture(scope="module")
def model():
    return Forecaster().fit(SALES[:120])


@pytest.mark.parametrize(
    ("truth", "noise"),
    [
        (np.full(132, 7.0), 0),
        (np.zeros(132), 0),
        (40 - 2.0 * STEPS, 0),
        (1e-200 * (STEPS + 9 * WAVE), 0),
        (1e9 + STEPS / 2 + 10 * WAVE, 1),
        (-3 * WAVE, 0.3),
        (np.full(132, 5.0), 1),
        (growth := 10 * 1.03**STEPS * (1 + WAVE / 4), growth / 100),
    ],
    ids=["constant", "zero", "falling", "tiny", "offset", "negative", "noise", "multiplicative"],
)
def test_a_plain_array_is_continued_to_within_its_noise(truth, noise):
    predicted = Forecaster().fit((truth + noise * NOISE)[:120]).predict(12)
    assert (np.abs(predicted - truth[120:]) <= 2 * np.resize(noise, 132)[120:] + 1e-6 * np.abs(truth).max()).all()


@pytest.mark.parametrize("count", [6, 9, 19, 26])
def test_a_short_series_keeps_its_trend_and_gets_intervals(count):
    found = Forecaster().fit(pd.Series(3 * STEPS + NOISE / 10, MONTHS)[:count]).forecast(5)
    assert found.values == pytest.approx(3 * STEPS[count : count + 5], abs=1.5)
    assert (found.lower < found.values).all()
    assert (found.values < found.upper).all()


def test_counts_are_never_forecast_under_zero():
    counts = np.random.default_rng(0).poisson(np.maximum(3 * WAVE, 0.1))
    assert Forecaster(12).fit(counts).forecast(24, 0.99).lower.min() == 0


def test_days_have_a_weekly_and_a_yearly_season():
    days = np.arange(3 * 365 + 60)
    truth = 100 + 20 * np.sin(2 * np.pi * days / 365.25) + 8 * (days % 7 > 4)
    series = pd.Series(
        truth + np.random.default_rng(0).normal(size=len(days)), pd.date_range("2019", periods=len(days))
    )
    model = Forecaster().fit(series[:-60])
    assert model.seasons_ == (7, 365.2425)
    assert np.abs(model.predict(60) - truth[-60:]).mean() < 0.6


def test_a_chaotic_map_needs_the_rbf_kernel():
    values = [0.3]
    for _ in range(302):
        values.append(3.9 * values[-1] * (1 - values[-1]))
    model = Forecaster(1).fit(values[:-2])
    assert model.members_[model.weights_[:, 0].argmax()].svm.kernel == "rbf"
    assert model.predict(2) == pytest.approx(values[-2:], abs=0.06)


def test_gaps_are_filled_in_season_and_crossed_at_the_end(model):
    gappy = SALES[:120].mask(np.isin(STEPS[:120], [0, 40, *range(106, 114), 118, 119])).drop(MONTHS[60:63])
    found = Forecaster().fit(gappy)
    assert found.future_times(1) == np.datetime64("2020-01-01")
    assert found.predict(12) == pytest.approx(model.predict(12), abs=2)
    assert found.notes_[0].startswith("14 of 119 steps")


def test_every_container_gives_the_same_forecast(model):
    frame = pl.DataFrame({"sales": SALES.to_numpy(), "month": MONTHS.date.tolist()})[:120].reverse()
    np.testing.assert_array_equal(Forecaster(n_jobs=1).fit(frame).predict(12), model.predict(12))
    np.testing.assert_array_equal(Forecaster(12).fit(frame["sales"].reverse()).predict(12), model.predict(12))


def test_drivers_go_with_their_rows_and_are_matched_by_name():
    random = np.random.default_rng(1)
    X = pd.DataFrame({"price": random.normal(size=132), "offer": random.choice(["no offer", "sale"], 132)})
    X.loc[125, "price"] = 6  # Beyond any in training.
    truth = STEPS / 4 - 5 * X["price"].to_numpy() + 8 * (X["offer"] == "sale").to_numpy()
    order = random.permutation(120)
    model = Forecaster().fit(pd.Series(truth + NOISE / 5, MONTHS).iloc[order], X.iloc[order])
    errors = np.abs(model.predict(12, X[120:][["offer", "price"]]) - truth[120:])
    assert (errors < 1 + 0.6 * np.abs(X["price"][120:])).all()
    with pytest.raises(ValueError, match="Pass their next 12 rows"):
        model.predict(12)
    with pytest.raises(ValueError, match="X has 12 rows, but the horizon is 3"):
        model.predict(3, X[120:])


def test_drivers_indexed_by_dates_go_by_them_however_they_are_sorted():
    X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=44)}, pd.date_range("2021-01-01", periods=44))
    model = Forecaster(season=1).fit(3 * X["x"].rename("y")[:40].sample(frac=1, random_state=0), X[:40][::-1])
    np.testing.assert_allclose(model.predict(4, X[40:][::-1]), 3 * X["x"][40:], atol=0.1)


def test_a_curved_response_to_a_driver_is_learned():
    heat = np.random.default_rng(2).uniform(-2, 2, 312)
    model = Forecaster(1).fit(heat[:300] ** 2 + np.resize(NOISE, 300) / 20, heat[:300])
    assert model.predict(12, heat[300:]) == pytest.approx(heat[300:] ** 2, abs=0.3)


def test_intervals_nest_and_those_of_a_random_walk_widen_as_they_should():
    model = Forecaster(1).fit(np.random.default_rng(3).normal(size=1500).cumsum())
    (low, high), (lower, higher) = model.predict_interval(64, 0.5), model.predict_interval(64, 0.9)
    assert ((lower < low) & (high < higher)).all()
    assert (higher - lower)[[0, 15, 63]] / 2 == pytest.approx(1.645 * np.array([1, 4, 8]), rel=0.3)


@pytest.mark.parametrize(
    "form",
    [Specification((), True, (12.0,)), Specification((1, 12), False, (12.0,)), Specification((12,), False, (12.0,))],
)
@pytest.mark.parametrize("svm", [LinearSVR(fit_intercept=False), SVR()])
def test_a_path_from_an_earlier_origin_sees_nothing_after_it(form, svm):
    past = Observations(SALES.to_numpy(), np.ones(132, bool), np.empty((200, 0)))
    member = Autoregression.prepare(form, past.before(80)).fitted(svm)
    together = member.paths(past, np.array([80, 97]), 30)
    np.testing.assert_allclose(together[1], member.paths(past.before(97), np.array([97]), 30)[0])


def test_changing_the_future_leaves_earlier_forecasts_alone():
    series = SALES.mask(np.isin(STEPS, [95, 107]))  # A gap just before an origin must not be filled from after it.
    X = NOISE[:, None] ** 2
    later = STEPS >= 108
    one = backtest(Forecaster(), series, 12, 3, X)
    other = backtest(Forecaster(), series.where(~later, -1000 * series), 12, 3, np.where(STEPS[:, None] >= 120, 1e6, X))
    assert one.origins.tolist() == [96, 108, 120]
    for before, after in zip(one.forecasts[:2], other.forecasts[:2], strict=True):
        for name in "values", "lower", "upper":
            np.testing.assert_array_equal(getattr(before, name), getattr(after, name))
    assert not np.allclose(one.forecasts[2].values, other.forecasts[2].values)


def test_a_backtest_is_the_loop_that_one_would_write(model):
    result, values = backtest(Forecaster(), SALES, horizon=12, n_origins=1), SALES.to_numpy()
    unit, (lower, upper) = np.abs(values[12:120] - values[:108]).mean(), model.predict_interval(12, 0.9)
    assert result.mase == pytest.approx(np.abs(model.predict(12) - values[120:]).mean() / unit)
    assert result.baseline_mase == pytest.approx(np.abs(values[108:120] - values[120:]).mean() / unit)
    assert result.coverage == np.mean((lower <= values[120:]) & (values[120:] <= upper))
    assert result.mase < result.baseline_mase / 3
    for plot in result.plot, lambda ax: model.plot(12, ax=ax):
        ax = plot(ax=Figure().add_subplot())
        np.testing.assert_array_equal(ax.lines[1].get_ydata(), model.predict(12))
        assert ax.get_ylabel() == SALES.name
        assert not ax.yaxis.label.get_parse_math()


def test_future_drivers_that_can_be_read_in_two_ways_are_warned_of():
    model = Forecaster().fit(SALES[:40], pl.DataFrame({"discount": NOISE[:40] ** 2 / 10}))
    with pytest.warns(UserWarning, match="'discount' has percent signs"):
        model.predict(2, pl.DataFrame({"discount": ["10%", "5%"]}))


def test_bad_arguments_are_named(model):
    for call, cause in [
        (lambda: model.predict(0), "horizon=0"),
        (lambda: model.predict(2.5), "horizon=2.5"),
        (lambda: model.predict_interval(3, 90), "level=90"),
        (lambda: model.predict(3, NOISE[:3]), "without drivers"),
        (lambda: Forecaster("monthly").fit(SALES), "season='monthly'"),
        (lambda: Forecaster().fit(SALES, NOISE[:5]), "X has 5 rows"),
        (lambda: backtest(model, SALES, 130, 2), "too few for 2 origins"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
    with pytest.raises(NotFittedError):
        Forecaster().predict(1)
    with pytest.warns(UserWarning, match="season 52.0, which is left out"):
        assert Forecaster([4, 52]).fit(NOISE[:30]).seasons_ == (4,)


@pytest.mark.parametrize(("at", "factor"), [(-1, 5), (-1, 1e6), (-1, 0.01), (-2, 5), (-40, 1e6)])
def test_a_one_off_spike_hardly_moves_the_forecast(model, at, factor):
    spiked = SALES[:120].copy()
    spiked.iloc[at] *= factor
    fitted = Forecaster().fit(spiked)
    assert fitted.predict(12) == pytest.approx(model.predict(12), abs=8)
    assert "outlier" in fitted.notes_[0]
    assert fitted.values_[at] == spiked.iloc[at]


@pytest.mark.parametrize("length", [2, 3, 5])
def test_a_late_change_of_level_does_not_run_away(length):
    values = 100 + 8 * NOISE[:60] + 400 * (STEPS[:60] >= 60 - length)
    found = Forecaster().fit(pd.Series(values, MONTHS[:60])).forecast(24)
    assert 80 < found.values.min() <= found.values.max() < 700


def test_spikes_that_recur_or_that_a_driver_explains_are_kept():
    december = pd.Series(100 + NOISE + 300 * (STEPS % 12 == 11), MONTHS)[:30]
    assert Forecaster().fit(december).predict(6)[-1] > 300
    offer = np.isin(STEPS, [20, 70, 121]) * 1.0
    assert Forecaster(1).fit((100 + NOISE + 300 * offer)[:120], offer[:120]).predict(2, offer[120:122])[1] > 300


@pytest.mark.parametrize("values", [np.r_[np.zeros(59), 3], np.full(40, 7.0), np.r_[NOISE[:20], np.ones(50)]])
def test_a_flat_series_still_has_an_interval(values):
    lower, upper = Forecaster().fit(values).predict_interval(3)
    assert (upper - lower > 0.01).all()
    assert (lower <= np.median(values)).all()


@pytest.mark.parametrize(
    "draw",
    [
        lambda random: random.poisson(0.2, 700),
        lambda random: (random.random(700) < 0.3) * random.integers(1, 30, 700),
        lambda random: random.lognormal(0, 1, 700),
    ],
)
def test_skewed_demand_is_forecast_at_its_mean(draw):
    demand = draw(np.random.default_rng(0))
    assert Forecaster(7).fit(demand).predict(28).mean() == pytest.approx(demand.mean(), rel=0.2)


@pytest.mark.parametrize(("end", "text"), [("03-27", False), ("03-30", True), ("10-30", False), ("11-02", False)])
def test_a_daily_pattern_keeps_to_the_local_clock_when_it_changes(end, text):
    times = pd.date_range(end=pd.Timestamp(f"2021-{end} 12:00", tz="Europe/Paris"), periods=400, freq="h")
    times = times.append(times[-48:] + pd.Timedelta(hours=48))
    load = 10 + 50.0 * times.hour.isin(range(8, 17)) + np.resize(NOISE, 448)
    found = Forecaster(24).fit(
        {"t": times[:400].astype(str), "y": load[:400]} if text else pd.Series(load, times)[:400]
    )
    assert found.predict(48) == pytest.approx(load[400:], abs=8)
    assert found.future_times(48).tolist() == times[400:].tolist()


def test_a_daily_pattern_that_keeps_to_the_sun_is_not_moved_with_the_clock():
    times = pd.date_range("2021-03-15", periods=448, freq="h", tz="Europe/Paris")
    sun = pd.Series(50.0 * times.tz_convert("UTC").hour.isin(range(8, 17)) + np.resize(NOISE, 448), times)
    assert Forecaster(24).fit(sun[:400]).predict(48) == pytest.approx(sun[400:], abs=8)


@pytest.mark.parametrize("dates", ["index", "column"])
def test_drivers_are_matched_by_their_dates_and_refused_where_those_disagree(dates):
    days = pd.date_range("2022", periods=80, name="date")
    X = pd.DataFrame({"price": NOISE[:80]}, days)
    X, sales = X if dates == "index" else X.reset_index(), pd.Series(5 * NOISE[:80], days)[10:70]
    model = Forecaster(1).fit(sales, X)
    assert model.predict(3, X) == pytest.approx(5 * NOISE[70:73], abs=0.1)
    with pytest.raises(ValueError, match="no row for '2022-03-12'"):
        model.predict(3, X[:3])
    with pytest.raises(ValueError, match="no row for '2022-01-11'"):
        Forecaster().fit(sales, X[11:71])


def test_holidays_are_learned_from_past_dates_and_applied_to_future_ones():
    days = pd.date_range("2019-01-01", "2022-11-30")
    thanksgiving = (days.month == 11) & (days.day_of_week == 3) & (days.day > 21) & (days.day < 29)
    sales = pd.Series(100 - 60 * thanksgiving + np.resize(NOISE, len(days)), days)
    model = Forecaster(7, holidays="US").fit(sales[:-14])
    assert model.predict(14) == pytest.approx(sales[-14:], abs=10)
    with pytest.raises(ValueError, match="holidays='Narnia'"):
        Forecaster(holidays="Narnia").fit(sales)
    with pytest.raises(ValueError, match="needs a series with dates"):
        Forecaster(holidays="US").fit(NOISE)
