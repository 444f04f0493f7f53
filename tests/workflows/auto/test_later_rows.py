"""Tables that run in time are validated on later rows, and their models hold up on the future."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold

from margrave import AutoSVC, AutoSVR, forget

random = np.random.default_rng(0)
TIMES = pd.date_range("2023-02-06", periods=1000, freq="10min")
OCCUPIED = np.repeat(random.random(100) < 0.4, 10)
ROOM = pd.DataFrame({"when": TIMES, "light": OCCUPIED + random.normal(0, 0.35, 1000)})
ORDERS = {"forward": np.arange(700), "backward": np.arange(700)[::-1], "shuffled": random.permutation(700)}


@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
def test_the_reported_score_is_the_one_that_the_future_brings(order):
    model = AutoSVC().fit(ROOM.iloc[order], OCCUPIED[order])
    future = model.score(ROOM[700:], OCCUPIED[700:])
    assert future > np.mean((ROOM.light[700:] > 0.5) == OCCUPIED[700:]) - 0.03
    assert model.best_score_ == pytest.approx(future, abs=0.04)
    assert "later rows of 700 by 'when'" in str(model.summary())


def test_a_splitter_asks_for_random_folds_and_they_flatter():
    model = AutoSVC(cv=KFold(3, shuffle=True, random_state=0)).fit(ROOM[:700], OCCUPIED[:700])
    assert not model.summary().time_column
    assert model.best_score_ > model.score(ROOM[700:], OCCUPIED[700:])


def test_a_trend_does_not_wreck_predictions_years_ahead():
    days, size = pd.date_range("2015", periods=1500), random.normal(size=1500)
    frame, y = (
        pd.DataFrame({"day": days.astype(str), "size": size}),
        size**2 + 2 * (days.day_of_week > 4) + np.arange(1500) / 3000,
    )
    assert AutoSVR().fit(frame[:800], y[:800]).score(frame[1200:], y[1200:]) > 0.9


def test_a_trend_that_helps_is_kept_and_outlasts_forgetting():
    frame = ROOM.assign(when=pd.date_range("2020", periods=1000))
    y = np.arange(1000) / 100 + frame.light.to_numpy()
    model = AutoSVR(kernel="linear").fit(frame[:950], y[:950])
    for one in model, forget(model, frame[:950], y[:950], [0]):
        assert abs(one.predict(frame[950:]) - y[950:]).max() < 0.6


def test_a_date_of_birth_is_no_time():
    born = pd.Timestamp("1950") + pd.to_timedelta(days := random.integers(20_000, size=300), "D")
    assert (
        not AutoSVR(kernel="linear")
        .fit(pd.DataFrame({"born": born}), days + random.normal(0, 3000, 300))
        .summary()
        .time_column
    )


def test_a_class_that_comes_only_late_can_still_be_predicted():
    y = np.where(np.arange(1000) >= 950, 2, OCCUPIED)
    frame = ROOM.assign(noise=(y == 2) + random.normal(0, 0.1, 1000))
    assert (AutoSVC().fit(frame, y).predict(frame[950:]) == 2).mean() > 0.9


@pytest.mark.parametrize("period", [slice(400), slice(820, None)], ids=["early", "late"])
def test_a_class_of_one_period_gets_probabilities_like_those_without_the_date(period):
    random = np.random.default_rng(0)
    y, truth, centres = random.integers(3, size=900), random.integers(4, size=600), 1.3 * random.normal(size=(4, 4))
    y[period] = np.where(random.random(len(y[period])) < 0.5, 3, y[period])
    frame = pd.DataFrame(centres[np.r_[y, truth]] + random.normal(size=(1500, 4))).add_prefix("x")
    frame["day"] = pd.date_range("2020", periods=1500, freq="h")
    models = (AutoSVC(kernel="linear", drop=drop).fit(frame[:900], y) for drop in (None, ["day"]))
    dated, plain = (log_loss(truth, model.predict_proba(frame[900:])) for model in models)
    assert dated < 1.25 * plain


def test_a_score_that_needs_every_class_gets_stretches_that_hold_them():
    rare = (ROOM.light.to_numpy() > 1.3) & (ROOM.index // 100 != 6)
    assert AutoSVC(kernel="linear", scoring="roc_auc").fit(ROOM, rare).best_score_ > 0.9
