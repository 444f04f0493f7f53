"""Forecasters and detectors, with every optional field."""

import numpy as np
import pandas as pd
import pytest

import margrave as mg
from tests.io.saved.samples import Sample, on

RANDOM = np.random.RandomState(0)
DRIVERS = pd.DataFrame({"price": RANDOM.rand(33).round(2), "offer": RANDOM.choice(["none", "half", "free"], 33)})
DAYS = pd.bdate_range("2021-03-01", periods=30, tz="Europe/London")
SALES = pd.Series(20 + np.arange(30) % 5 - 5 * DRIVERS["price"][:30].to_numpy() + RANDOM.rand(30), DAYS, name="sales")
SENSORS = pd.DataFrame({"flow": RANDOM.randn(64).round(2), "limit": 3.0, "mode": RANDOM.choice(["a", "b"], 64)})
LOAD = pd.DataFrame(
    {"kw": 9.0 * (np.arange(40) % 4 == 2) + np.sin(np.arange(40) ** 2)},
    pd.date_range("2021", periods=40, freq="6h", tz="Asia/Tokyo"),
)
WIDE = RANDOM.randn(34, 33).round(1)

STORES = pd.DataFrame({"store": np.repeat(["a", "b", "bad"], [33, 15, 2]), "price": RANDOM.rand(50).round(2)})
STORES["day"] = np.datetime64("2021-07-20") - np.r_[33:0:-1, 15:0:-1, 2:0:-1].astype("m8[D]")
STORES["units"] = (9 + 5 * (STORES["day"].dt.day_of_week == 5) - 3 * STORES["price"] + RANDOM.rand(50)).round(1)
PRICES = STORES[["store", "day", "price"]]


def many_series():
    with pytest.warns(UserWarning, match="'bad'"):
        return mg.Forecaster(id_column="store", holidays="US").fit(
            STORES.query("day < '2021-07-17' or store == 'bad'").drop(columns="price"), PRICES
        )


def forecasts(X):
    def outputs(model):
        found = model.forecast(3, X=X)
        return {"times": found.times.astype(str), "values": found.values, "lower": found.lower, "upper": found.upper}

    return outputs


SAMPLES = {
    "forecaster": Sample(
        lambda: mg.Forecaster().fit(SALES.drop(DAYS[7]).reindex(DAYS), DRIVERS[:30]), forecasts(DRIVERS[30:])
    ),
    "forecaster-plain": Sample(lambda: mg.Forecaster(1).fit(np.arange(12.0) ** 1.5), forecasts(None)),
    "forecaster-many": Sample(many_series, forecasts(PRICES)),
    "novelty-window": Sample(lambda: mg.NoveltyDetector(0.1, window=3).fit(SENSORS[:60]), on(SENSORS[60:])),
    "novelty-seasonal": Sample(lambda: mg.NoveltyDetector(0.1).fit(LOAD[:36]), on(LOAD[36:])),
    "novelty-wide": Sample(lambda: mg.NoveltyDetector(0.1, method="svdd").fit(WIDE[:30]), on(WIDE[30:])),
}
