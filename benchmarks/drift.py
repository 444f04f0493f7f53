"""Measures how often `drift` alarms on real data, with and without a shift, and prints a Markdown table."""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.datasets import arrays
from benchmarks.tables import frame
from margrave import SVC, SVR, AutoSVC, AutoSVR, LinearSVC, drift

# Inches and centimetres, months and years, percent, and thousands.
UNITS = (2.54, 1 / 2.54, 12, 100, 1e-3)
BATCH = 500
SMALL_BATCH = 30


def scaled(svm: Any) -> Any:
    return make_pipeline(StandardScaler(), svm)


# The file and any target column, the model, the training rows, and how many models to fit on different ones.
WORKLOADS: dict[str, tuple[str, str | None, Callable[[], Any], int, int]] = {
    "adult, raw table": ("adult", "income", lambda: AutoSVC(C=1, gamma=0.05, cv=2), 5000, 2),
    "adult, raw table, small": ("adult", "income", lambda: AutoSVC(C=1, gamma=0.05, cv=2), 200, 20),
    "adult, one-hot": ("adult", None, lambda: scaled(LinearSVC(probability=True)), 5000, 2),
    "spambase": ("spambase", None, lambda: scaled(SVC(C=10, probability=True)), 2000, 4),
    "shuttle": ("shuttle", None, lambda: scaled(SVC(C=100, probability=True)), 5000, 2),
    "letter": ("letter", None, lambda: AutoSVC(C=10, gamma=0.1, cv=2), 5000, 2),
    "letter, small": ("letter", None, lambda: AutoSVC(C=10, gamma=0.1, cv=2), 300, 10),
    "usps": ("usps", None, lambda: SVC(C=10, probability=True), 2000, 2),
    "california": ("california_housing", None, lambda: AutoSVR(C=3, gamma=0.3, cv=2), 4000, 2),
    "abalone, reference rows": ("abalone", None, lambda: scaled(SVR()), 1000, 10),
    "banking77, text": ("banking77", "label", lambda: AutoSVC(C=1, cv=2), 4000, 1),
}


def outcomes(model: Any, pool: pd.DataFrame, reference: Any, trials: int, random: Any) -> dict[str, list[bool]]:
    """For each kind of batch, whether each trial alarmed; for a shifted one, whether it also named the column."""

    def batch(size: int) -> pd.DataFrame:
        return pool.sample(size, random_state=random)

    def named(change: Callable[[pd.Series], pd.Series]) -> bool:
        column, rows = random.choice(numbers), batch(BATCH)
        if (changed := change(rows[column])).equals(rows[column]):  # All zero, which is the same in any unit.
            return named(change)
        return column in drift(model, rows.assign(**{column: changed}), reference=reference).columns

    spreads = pool.select_dtypes("number").std()
    numbers, shifted = spreads.index[spreads > 0], range(trials * bool(len(spreads)))
    return {
        "small": [drift(model, batch(SMALL_BATCH), reference=reference).drifted for _ in range(trials)],
        "usual": [drift(model, batch(BATCH), reference=reference).drifted for _ in range(trials)],
        "whole": [drift(model, pool, reference=reference).drifted],
        "moved": [named(lambda own: own + random.choice([-0.5, 0.5]) * spreads[own.name]) for _ in shifted],
        "unit": [named(lambda own: own * random.choice(UNITS)) for _ in shifted],
    }


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.drift", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="the folder of data sets")
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--trials", type=int, default=200, help="batches of each kind")
    options = parser.parse_args(argv)
    warnings.simplefilter("ignore")

    print("| Data | Training rows | Columns | 30 rows | 500 rows | All other rows | Half a deviation | Another unit |")
    print("|---" * 8 + "|")
    for name in options.only:
        file, target, make, count, fits = WORKLOADS[name]
        data = frame(options.data, file, target) if target else arrays(options.data, file)
        X, y = pd.DataFrame(data.X).rename(columns=str), np.asarray(data.y)
        random, found = np.random.default_rng(0), []
        for _ in range(fits):
            train, rest = np.split(random.permutation(len(X)), [count])
            model, reference = make().fit(X.iloc[train], y[train]), None
            if "reference" in name:
                reference, rest = X.iloc[rest[:BATCH]], rest[BATCH:]
            found.append(outcomes(model, X.iloc[rest], reference, -(-options.trials // fits), random))
        small, usual, whole, moved, unit = ([one for own in found for one in own[key]] for key in found[0])
        rates = [f"{np.mean(own):.1%}" if own else "" for own in (small, usual, moved, unit)]
        cells = name, f"{count:,}", X.shape[1], *rates[:2], f"{sum(whole)} of {fits}", *rates[2:]
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main()
