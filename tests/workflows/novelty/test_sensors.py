"""Time series: each row against its own hour and day, slow drift told from faults, and streams."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import margrave
from margrave import NoveltyDetector, TableWarning


def building(start, days, seed, zone="Europe/Paris"):
    """The load is high in working hours, and noisier then."""
    times, random = pd.date_range(start, periods=24 * days, freq="h", tz=zone), np.random.default_rng(seed)
    working = times.hour.isin(range(8, 18)) & (times.day_of_week < 5)
    load = 20 + 60 * working + random.normal(size=len(times)) * (1 + 3 * working)
    return pd.DataFrame({"when": times, "load": load, "volts": random.normal(230, 1, len(times))})


@pytest.fixture(scope="module")
def model():
    return NoveltyDetector().fit(building("2021-01-04", 42, 0))


def at(*times, load):
    return pd.DataFrame({"when": pd.DatetimeIndex(times, tz="Europe/Paris"), "load": load, "volts": 230.0})


def test_a_row_is_judged_against_its_hour_and_day(model):
    noon, night, sunday = "2021-03-02 12:00", "2021-03-03 04:00", "2021-03-07 12:00"
    assert model.predict(at(noon, night, sunday, load=80.0)).tolist() == [1, -1, -1]
    assert model.predict(at(noon, night, sunday, load=20.0)).tolist() == [-1, 1, 1]
    assert model.predict(at(noon, night, load=[86.0, 26.0])).tolist() == [1, -1]
    assert next(iter(model.explain(at(night, load=80.0))[0])) == "load"


def test_the_rate_holds_across_a_change_of_the_clocks_however_the_times_are_given(model):
    later = building("2021-03-01", 100, 1)
    p_values = model.p_values(later)
    assert np.mean(p_values <= 0.05) == pytest.approx(0.05, abs=0.025)
    in_utc, as_text = later.assign(when=later["when"].dt.tz_convert("UTC")), later["when"].dt.strftime("%Y-%m-%d %H:%M")
    for same in in_utc, later.assign(when=as_text), later.set_index("when"):
        np.testing.assert_allclose(model.p_values(same), p_values)


def test_rows_without_times_are_judged_against_the_hour_that_they_are_most_like(model):
    with pytest.warns(TableWarning, match="3 rows have no time in the column 'when'"):
        assert model.predict(pd.DataFrame({"load": [20, 80, 140], "volts": 230})).tolist() == [1, 1, -1]


def test_the_times_of_an_index_serve_in_cross_validation_and_verification():
    X = building("2021-01-04", 28, 2).set_index("when")
    model, faulty = NoveltyDetector().fit(X), (X.index.hour == 4) & (X.index.day % 9 == 0)
    assert margrave.verify(model, X).converged
    assert margrave.evaluate_novelty(model, X.assign(load=np.where(faulty, 80, X["load"])), faulty).recall == 1


def test_no_season_is_found_where_there_is_none():
    assert NoveltyDetector().fit(building("2021-01-04", 21, 3).drop(columns="load")).baseline_.profile is None


def sensors(correlation, count):
    noise = lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], np.random.default_rng(0).normal(size=(3, count)))
    return noise.T.copy()


@pytest.mark.parametrize("correlation", [0.0, 0.7])
def test_slow_drift_is_followed_while_a_fault_of_the_same_size_stays_an_alert(correlation):
    X = sensors(correlation, 6000)
    X[1000:, 0] += np.linspace(0, 8, 5000)
    X[4000:4600, 0] += 8
    model = NoveltyDetector(time_series=True).fit(X[:1000])
    alerts = np.r_[np.zeros(1000, bool), (stream := model.stream()).update(X[1000:]).predictions < 0]
    assert alerts[4000:4600].mean() > 0.99
    assert alerts[np.r_[1000:4000, 4650:6000]].mean() < 0.03
    assert stream.drift == pytest.approx({"x0": 8, "x1": 0, "x2": 0}, abs=1)


def test_a_change_that_outlasts_training_becomes_the_new_normal():
    X = sensors(0.0, 3500) + 8 * (np.arange(3500) >= 1200)[:, None]
    alerts = NoveltyDetector(time_series=True).fit(X[:1200]).predict(X[1200:]) < 0
    assert alerts[:1200].all()
    assert alerts[1700:].mean() < 0.03


def test_a_spike_is_soon_forgotten():
    X = sensors(0.7, 1400)
    X[1100::50, 1] += 1000
    alerts = NoveltyDetector().fit(X[:1000]).predict(X[1000:]) < 0
    assert alerts[100::50].all()
    assert alerts.sum() < 8 + 0.03 * 400


@pytest.mark.parametrize("window", [None, 6])
def test_a_stream_gives_the_answers_of_one_call(window):
    X = sensors(0.7, 900) + np.maximum(np.arange(900) - 400, 0)[:, None] / 100 + 9 * (np.arange(900) == 700)[:, None]
    model = NoveltyDetector(window=window).fit(X[:400])
    stream = model.stream()
    parts = [stream.update(part) for part in np.split(X[400:], [1, 2, 3, 200, 301])]
    np.testing.assert_allclose(np.concatenate([one.scores for one in parts]), model.decision_function(X[400:]))
    np.testing.assert_allclose(np.concatenate([one.p_values for one in parts]), model.p_values(X[400:]))
    assert parts[4].columns[-1] == pytest.approx(model.explain(X[400:], rows=[300])[0])
