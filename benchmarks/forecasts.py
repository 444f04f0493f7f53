"""Backtests `Forecaster` beside exponential smoothing and gradient boosting on lags, and prints Markdown tables."""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from statsmodels.tsa.holtwinters import ExponentialSmoothing

from benchmarks.report import duration, table
from margrave import Forecaster, backtest
from margrave.workflows.forecast.backtest import Backtest

# Each series' file, its horizon, and its seasons, which the peers are told.
SERIES = {
    "air passengers": ("air_passengers", 12, [12]),
    "CO₂": ("co2_weekly", 52, [52]),
    "sunspots": ("sunspots_monthly", 24, [12]),
    "electricity": ("electricity_taylor", 48, [48, 336]),
}
Forecasting = Callable[[int], np.ndarray]


def smoothing(values: np.ndarray, seasons: list[int]) -> Forecasting:
    """Holt-Winters with a damped trend and the longest season, additive or multiplicative as AICc prefers."""
    options = {"seasonal_periods": seasons[-1], "initialization_method": "heuristic"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fits = [
            ExponentialSmoothing(values, "add", True, kind, **options).fit()
            for kind in ["add", *["mul"] * bool(values.min() > 0)]
        ]
    return min(fits, key=lambda fit: fit.aicc).forecast


def boosting(values: np.ndarray, seasons: list[int]) -> Forecasting:
    """Boosted trees on the lags of the changes and the place in each season, fed their own predictions."""
    lags = np.unique([*range(1, 25), *(season + shift for season in seasons for shift in (-1, 0, 1))])

    def rows(changes: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return np.hstack([changes[steps[:, None] - lags], steps[:, None] % seasons])

    known = np.diff(values)
    steps = np.arange(lags[-1], len(known))
    trees = HistGradientBoostingRegressor(min_samples_leaf=min(20, len(steps) // 20)).fit(
        rows(known, steps), known[steps]
    )

    def forecast(horizon: int) -> np.ndarray:
        changes = np.r_[known, np.zeros(horizon)]
        for step in range(len(known), len(changes)):
            changes[step] = trees.predict(rows(changes, np.array([step])))[0]
        return values[-1] + changes[len(known) :].cumsum()

    return forecast


PEERS = {"smoothing": smoothing, "boosting": boosting}


def peer_mase(peer: Callable, result: Backtest, seasons: list[int]) -> float:
    """On the origins and in the units of our own backtest. Gaps are interpolated within each origin."""
    errors, values, horizon = [], result.history.values, len(result.forecasts[0].values)
    for origin in result.origins:
        past = values[:origin]
        forecast = peer(pd.Series(past).interpolate().to_numpy(), seasons)(horizon)
        unit = np.nanmean(np.abs(past[result.season :] - past[: -result.season]))
        errors.append(np.abs(values[origin : origin + horizon] - forecast) / unit)
    return float(np.nanmean(errors))


def accuracy(folder: Path, origins: int) -> str:
    lines, scores, coverages = [], [], []
    for name, (file, horizon, seasons) in SERIES.items():
        result = backtest(Forecaster(), pd.read_csv(folder / f"{file}.csv"), horizon, origins)
        scores.append([result.mase, result.baseline_mase, *(peer_mase(one, result, seasons) for one in PEERS.values())])
        coverages.append(result.coverage)
        lines.append([name, str(horizon), *(f"{one:.3f}" for one in scores[-1]), f"{result.coverage:.1%}"])
    means = (f"{geometric_mean(column):.3f}" for column in zip(*scores, strict=True))
    lines.append(["geometric mean; mean coverage", "", *means, f"{np.mean(coverages):.1%}"])
    return table(["Series", "Horizon", "Margrave", "seasonal naive", *PEERS, "90% intervals cover"], lines)


def timed(fit: Callable, horizon: int, *arguments: object) -> str:
    start = time.perf_counter()
    forecast = fit(*arguments)
    fitted = time.perf_counter()
    forecast(horizon)
    return f"{duration(fitted - start)}, {duration(time.perf_counter() - fitted)}"


def speed(folder: Path) -> str:
    def ours(series: object) -> Forecasting:
        return Forecaster().fit(series).predict

    lines = []
    for name, (file, horizon, seasons) in SERIES.items():
        frame = pd.read_csv(folder / f"{file}.csv")
        values = frame.iloc[:, 1].interpolate().to_numpy(float)
        ours(frame)  # Loads the compiled code.
        lines.append(
            [name, timed(ours, horizon, frame), *(timed(one, horizon, values, seasons) for one in PEERS.values())]
        )
    minutes = np.arange(1_000_000)
    values = np.sin(2 * np.pi * minutes / 1440) + np.random.default_rng(0).normal(size=len(minutes)) / 5
    series = pd.Series(values, pd.date_range("2020", periods=len(minutes), freq="min"))
    lines.append(["a million minutes, 1,440 ahead", timed(ours, 1440, series), "not run", "not run"])
    return table(["Fit, forecast", "Margrave", *PEERS], lines)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.forecasts", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="the folder of data sets")
    parser.add_argument("--origins", type=int, default=10)
    parser.add_argument("--only", choices=["accuracy", "speed"])
    options = parser.parse_args(argv)
    if options.only != "speed":
        print(accuracy(options.data, options.origins), end="\n\n", flush=True)
    if options.only != "accuracy":
        print(speed(options.data))


if __name__ == "__main__":
    main()
