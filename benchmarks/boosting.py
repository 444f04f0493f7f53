"""Races the Auto models against CatBoost and LightGBM, all with their defaults, and prints Markdown tables."""

import argparse
import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split

import margrave
from benchmarks.datasets import Data
from benchmarks.real_tables import DEVELOPMENT, UNSEEN, RealTable
from benchmarks.report import duration, table, verdict

# The targets on real tables: the loss over CatBoost's in geometric mean and at most, the processor time over
# CatBoost's in geometric mean, and the most processor seconds.
MEAN_LOSS = 0.92
WORST_LOSS = 1.12
MEAN_TIME = 0.5
MOST_SECONDS = 20
# For each generated table: whether it has classes, its rows, and the most seconds and megabytes that a fit may take.
LARGE = {
    "classes, 100,000 rows": (True, 100_000, 30, 4000),
    "quantity, 100,000 rows": (False, 100_000, 30, 4000),
    "classes, a million rows": (True, 1_000_000, 300, 4000),
    "quantity, a million rows": (False, 1_000_000, 300, 4000),
    "300 classes, 3,000 rows": (True, 3000, 10, 500),
}
TEST_ROWS = 20_000
# Intervals at `LEVEL` should cover within `COVERAGE` of it, and `LEAST_COVERAGE` in each fifth of the predictions.
LEVEL = 0.9
COVERAGE = 0.02
LEAST_COVERAGE = 0.8


def prepared(library: str, classes: bool, data: Data) -> tuple[Any, Data]:
    """An unfitted model, and the data with its categories in the form that the library takes."""
    if library == "margrave":
        return margrave.AutoSVC() if classes else margrave.AutoSVR(), data
    kind, words = "Classifier" if classes else "Regressor", [*data.X.select_dtypes(exclude=["number", "bool"])]
    X, X_test = (
        one.astype(dict.fromkeys(words, object)).fillna(dict.fromkeys(words, "")) for one in (data.X, data.X_test)
    )
    if library == "catboost":
        import catboost

        model = getattr(catboost, f"CatBoost{kind}")(cat_features=words, verbose=0, allow_writing_files=False)
        return model, Data(X, data.y, X_test, data.y_test)
    import lightgbm

    levels = {name: pd.Index(X[name].unique()) for name in words}
    X, X_test = (
        one.assign(**{name: pd.Categorical.from_codes(own.get_indexer(one[name]), own) for name, own in levels.items()})
        for one in (X, X_test)
    )
    return getattr(lightgbm, f"LGBM{kind}")(verbose=-1), Data(X, data.y, X_test, data.y_test)


def measured(library: str, classes: bool, data: Data) -> tuple[float, float, float]:
    """The test rows' log loss or root mean squared error, and the fit's seconds on the processor and on the clock."""
    model, data = prepared(library, classes, data)
    start = time.process_time(), time.perf_counter()
    model.fit(data.X, data.y)
    seconds = time.process_time() - start[0], time.perf_counter() - start[1]
    if not classes:
        return root_mean_squared_error(data.y_test, model.predict(data.X_test)), *seconds
    chances = (model.predict_proba(data.X_test) * (data.y_test[:, None] == np.asarray(model.classes_))).sum(axis=1)
    return -np.log(chances.clip(1e-15)).mean(), *seconds


def real_report(tables: dict[str, RealTable], folder: Path) -> str:
    lines, ratios = [], []
    for name, source in tables.items():
        data = source.split(folder)
        ours, cat, light = (measured(one, source.classes, data) for one in ("margrave", "catboost", "lightgbm"))
        ratios.append((ours[0] / cat[0], light[0] / cat[0], ours[1], cat[1]))
        lines.append([name, f"{len(data.y):,}", f"{cat[0]:.4g}", *(f"{one:.2f}" for one in ratios[-1])])
    means, worst = [geometric_mean(column) for column in zip(*ratios, strict=True)], np.max(ratios, axis=0)
    lines.append(["**Geometric mean**", "", "", *(f"**{one:.3f}**" for one in means)])
    targets = [
        ["Mean loss", MEAN_LOSS, means[0]],
        ["Worst loss", WORST_LOSS, worst[0]],
        ["Mean time", MEAN_TIME, means[2] / means[3]],
        ["Longest fit", MOST_SECONDS, worst[2]],
    ]
    header = ["Table", "Rows", "CatBoost's loss", "Margrave", "LightGBM", "Margrave, s", "CatBoost, s"]
    verdicts = [[name, f"{most:g}", f"{found:.3g}", verdict(found <= most)] for name, most, found in targets]
    return f"{table(header, lines)}\n\n{table(['Measure', 'Target', 'Result', 'Verdict'], verdicts)}"


def mixed(count: int, classes: bool) -> Data:
    """Numbers, a skewed amount, counts, gaps and three categories, with smooth effects, thresholds and products."""
    random, size = np.random.default_rng(0), count + TEST_ROWS
    X = pd.DataFrame(random.normal(size=(size, 8))).add_prefix("x")
    X["income"], X["age"], X["visits"] = (
        random.lognormal(10, 1, size),
        random.integers(18, 90, size),
        random.poisson(2, size),
    )
    score = (
        np.sin(2 * X.x0)
        + X.x1 * X.x2 / 2
        + 1.5 * ((X.age > 60) & (X.x3 > 0))
        + np.log(X.income) / 2
        - (X.visits == 0)
        - 5
    )
    for name, levels, factor in ("plan", 4, X.x4), ("region", 12, 1), ("shop", 40, 1):
        codes = random.integers(levels, size=size)
        X[name] = pd.Categorical.from_codes(codes, [f"{name} {level}" for level in range(levels)])
        score += random.normal(size=levels)[codes] * factor / 2
    X.loc[random.random(size) < 0.1, "x5"] = np.nan
    y = (score + random.logistic(size=size) / 2 > 0 if classes else score + random.normal(size=size) / 2).to_numpy()
    return Data(X[:count], y[:count], X[count:], y[count:])


def many_classes(count: int) -> Data:
    random, y = np.random.default_rng(0), np.arange(2 * count) % 300
    X = pd.DataFrame(random.normal(size=(300, 20))[y] + 0.8 * random.normal(size=(len(y), 20))).add_prefix("x")
    return Data(X[:count], y[:count], X[count:], y[count:])


def large_line(name: str) -> list[str]:
    """The peak memory is the whole process's, so each fit has a process of its own."""
    classes, count, seconds, megabytes = LARGE[name]
    warm_up()
    data = many_classes(count) if name.startswith("300") else mixed(count, classes)
    loss, _, clock = measured("margrave", classes, data)
    peak, light = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000, measured("lightgbm", classes, data)
    met = verdict(loss <= light[0] and clock <= seconds and peak <= megabytes)
    return [name, f"{loss:.4g}", f"{light[0]:.4g}", duration(clock), duration(light[2]), f"{peak:,.0f} MB", met]


def large_report(names: list[str]) -> str:
    with ProcessPoolExecutor(1, mp_context=get_context("spawn"), max_tasks_per_child=1) as processes:
        lines = list(processes.map(large_line, names))
    return table(["Table", "Loss", "LightGBM's", "Fit", "LightGBM's", "Peak memory", "Target"], lines)


def quantile_bounds(data: Data) -> tuple[np.ndarray, np.ndarray]:
    """MAPIE's conformalised quantile regression on LightGBM, with a quarter of the rows for the conformal step."""
    from mapie.regression import ConformalizedQuantileRegressor

    model, data = prepared("lightgbm", False, data)
    X, X_held, y, y_held = train_test_split(data.X, data.y, random_state=0)
    regressor = ConformalizedQuantileRegressor(model.set_params(objective="quantile", alpha=0.5), LEVEL)
    bounds = regressor.fit(X, y).conformalize(X_held, y_held).predict_interval(data.X_test)[1]
    return bounds[:, 0, 0], bounds[:, 1, 0]


def intervals_report(folder: Path) -> str:
    lines, widths = [], []
    for name, source in DEVELOPMENT.items():
        if source.classes:
            continue
        data = source.split(folder)
        model = margrave.AutoSVR().fit(data.X, data.y)
        both = model.predict_interval(data.X_test, LEVEL), quantile_bounds(data)
        ours, theirs = ((lower <= data.y_test) & (data.y_test <= upper) for lower, upper in both)
        least = min(ours[fifth].mean() for fifth in np.array_split(model.predict(data.X_test).argsort(), 5))
        widths.append(np.mean(both[0][1] - both[0][0]) / np.mean(both[1][1] - both[1][0]))
        met = verdict(abs(ours.mean() - LEVEL) <= COVERAGE and least >= LEAST_COVERAGE)
        lines.append(
            [name, *(f"{share:.1%}" for share in (ours.mean(), least, theirs.mean())), f"{widths[-1]:.2f}", met]
        )
    lines.append(
        ["**Geometric mean**", "", "", "", f"**{geometric_mean(widths):.2f}**", verdict(geometric_mean(widths) <= 1)]
    )
    return table(["Table", "Covered", "In the worst fifth", "MAPIE covered", "Width over MAPIE's", "Target"], lines)


def warm_up() -> None:
    """Load the compiled code. Unseen categories in the test rows are no news, so they are not reported."""
    warnings.simplefilter("ignore", margrave.TableWarning)
    for classes in True, False:
        measured("margrave", classes, mixed(2000, classes))


def main(argv: list[str] | None = None) -> None:
    parts = ["large", "development", "unseen", "intervals"]  # A new process inherits this one's peak memory.
    parser = argparse.ArgumentParser(prog="python -m benchmarks.boosting", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="the folder of data sets")
    parser.add_argument("--only", nargs="+", choices=[*parts, *LARGE], default=parts, help="these parts")
    options = parser.parse_args(argv)

    warm_up()
    for part in options.only:
        if part in ("development", "unseen"):
            report = real_report(DEVELOPMENT if part == "development" else UNSEEN, options.data)
        elif part == "intervals":
            report = intervals_report(options.data)
        else:
            report = large_report(list(LARGE) if part == "large" else [part])
        print(f"{report}\n", flush=True)


if __name__ == "__main__":
    main()
