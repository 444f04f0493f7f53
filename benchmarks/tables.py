"""Runs `AutoSVC` and `AutoSVR` with their defaults on raw tables, and prints a Markdown table."""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split

from benchmarks.datasets import Data, arrays, libsvm
from benchmarks.measure import ONE_ROW_CALLS
from margrave import AutoSVC, AutoSVR


def frame(folder: Path, name: str, target: str) -> Data:
    """A CSV file as pandas reads it, split by its `split` column."""
    table = pd.read_csv(folder / f"{name}.csv.gz")
    train, y = table.pop("split") == "train", table.pop(target)
    return Data(table[train], y[train], table[~train], y[~train])


def split(folder: Path, name: str) -> Data:
    """An `.npz` file with no test split of its own, unscaled, with 30% held out."""
    whole = arrays(folder, name)
    X, X_test, y, y_test = train_test_split(whole.X, whole.y, test_size=0.3, random_state=0)
    return Data(X, y, X_test, y_test)


# The model, its data, and the least score that it aims for.
WORKLOADS: dict[str, tuple[Any, Callable[[Path], Data], float | None]] = {
    "adult": (AutoSVC, lambda d: frame(d, "adult", "income"), 0.853),
    "svmguide1": (AutoSVC, lambda d: libsvm(d, "svmguide1", "svmguide1.t.xz"), 0.965),
    "svmguide3": (AutoSVC, lambda d: libsvm(d, "svmguide3.xz"), 0.84),
    "svmguide2": (AutoSVC, lambda d: libsvm(d, "svmguide2"), None),
    "spambase": (AutoSVC, lambda d: split(d, "spambase"), None),
    "letter": (AutoSVC, lambda d: arrays(d, "letter"), None),
    "leukemia": (AutoSVC, lambda d: arrays(d, "leukemia"), None),
    "banking77": (AutoSVC, lambda d: frame(d, "banking77", "label"), None),
    "abalone": (AutoSVR, lambda d: arrays(d, "abalone"), None),
    "california": (AutoSVR, lambda d: split(d, "california_housing"), None),
}
# These have no usable test rows, so the whole of `fit`, search included, is cross-validated.
NESTED = {"svmguide2", "svmguide3"}


def one_row_seconds(model: Any, X: Any) -> float:
    times = []
    for at in range(min(ONE_ROW_CALLS, X.shape[0])):
        row, start = X[at : at + 1], time.perf_counter()
        model.predict(row)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tables", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="the folder of data sets")
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    options = parser.parse_args(argv)

    print("| Table | Kernel | Fit, s | Its own CV score | Held-out score | Target | One row, µs |\n" + "|---" * 7 + "|")
    for name in options.only:
        kind, load, target = WORKLOADS[name]
        data, start = load(options.data), time.perf_counter()
        model = kind().fit(data.X, data.y)
        seconds = time.perf_counter() - start
        if name in NESTED:
            score = cross_val_score(kind(), data.X, data.y, cv=StratifiedKFold(shuffle=True, random_state=0)).mean()
        else:
            score = model.score(data.X_test, data.y_test)
        print(
            f"| {name} | {model.best_params_['kernel']} | {seconds:.1f} | {model.best_score_:.4f} | {score:.4f} "
            f"| {target or ''} | {1e6 * one_row_seconds(model, data.X_test):.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
