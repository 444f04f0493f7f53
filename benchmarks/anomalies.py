"""Runs `NoveltyDetector` on sensor runs and tables, beside isolation forest and nearest neighbours."""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from benchmarks.datasets import arrays
from benchmarks.measure import best_time
from benchmarks.report import duration, table
from margrave import NoveltyDetector
from margrave.workflows.novelty.evaluation import score_alerts

# SKAB's own protocol: fit on this many rows at the start of each run, and score the rest.
SKAB_ROWS = 400
RATE = 0.01
SPLITS = 3
# The most normal rows in each half of a split, and the most anomalies.
MAX_ROWS = 3000
DETECTORS = {"Margrave": NoveltyDetector(RATE), "isolation forest": IsolationForest(contamination=RATE, random_state=0)}


def skab(folder: Path) -> str:
    frame = pd.read_csv(folder / "skab.csv.gz").query("run != 'anomaly-free'")
    runs = [
        (own.drop(columns=["run", "datetime", "anomaly", "changepoint"]), own["anomaly"])
        for _, own in frame.groupby("run")
    ]
    labels = [y.to_numpy(bool)[SKAB_ROWS:] for _, y in runs]
    anomalous, run_of = np.concatenate(labels), np.repeat(np.arange(len(runs)), list(map(len, labels)))
    detectors = DETECTORS | {f"Margrave, `window={rows}`": NoveltyDetector(RATE, window=rows) for rows in (5, 10, 20)}
    margins = {
        name: np.concatenate([clone(one).fit(X[:SKAB_ROWS]).decision_function(X[SKAB_ROWS:]) for X, _ in runs])
        for name, one in detectors.items()
    }
    lines = []
    for name, own in (margins | {"always alarming": np.full(len(anomalous), -1.0)}).items():
        found = score_alerts(own, anomalous, run_of, None)
        shares = f"{found.false_alarm_rate:.1%}", f"{1 - found.recall:.1%}"
        lines.append(
            [
                name,
                f"{found.f1:.3f}",
                *shares,
                f"{found.episodes_caught} of {found.episodes}",
                f"{found.median_delay:g}",
            ]
        )
    return table(["SKAB", "F1", "False alarms", "Missed", "Episodes caught", "Median delay, rows"], lines)


def healthy(folder: Path) -> str:
    """False alarms on SKAB's one run with no faults, whose sensors drift for hours."""
    X = (
        pd.read_csv(folder / "skab.csv.gz")
        .query("run == 'anomaly-free'")
        .drop(columns=["run", "anomaly", "changepoint"])
    )
    detectors = {"Margrave": NoveltyDetector(RATE), "`time_series=False`": NoveltyDetector(RATE, time_series=False)}
    counts = 400, 1400, 4000
    lines = [
        [name, *(f"{np.mean(one.fit(X[:count]).predict(X[count:]) < 0):.1%}" for count in counts)]
        for name, one in detectors.items()
    ]
    return table(["Fitted on", *(f"{count:,} rows" for count in counts)], lines)


def labelled_tables(folder: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each table, and which of its rows count as anomalies. Those after "dna" had no part in choosing the method."""
    rules = {
        **dict.fromkeys(["mammography", "covtype_2v4", "spambase", "skin", "ijcnn1"], lambda y: y == 1),
        "phishing": lambda y: y == y.min(),
        "shuttle": lambda y: y != np.bincount(y).argmax(),
        "pendigits": lambda y: y == 0,
        "letter": lambda y: y < 3,
        "usps": lambda y: y == y.max(),
        "dna": lambda y: y == y.min(),
        "adult": lambda y: y == 1,
        "scene": lambda y: y[:, 1] == 1,
        "abalone": lambda y: (y < 5) | (y > 17),
        "cpu_act": lambda y: y < 60,
    }
    for name, rule in rules.items():
        data = arrays(folder, name)
        yield name, data.X, rule(data.y)
    X, y = load_digits(return_X_y=True)
    yield "digits", X, y == 8


def halves(anomalous: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Splits into half of the normal rows, and the other half with the anomalies."""
    for seed in range(SPLITS):
        normal, faulty = (
            np.random.default_rng(seed).permutation(np.flatnonzero(one)) for one in (~anomalous, anomalous)
        )
        count = min(len(normal) // 2, MAX_ROWS)
        yield normal[:count], np.r_[normal[count : 2 * count], faulty[:MAX_ROWS]]


def neighbour_distances(X: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The distances to the five nearest training rows, with the columns standardised."""
    scaler = StandardScaler().fit(X)
    return (
        NearestNeighbors(n_neighbors=5, algorithm="brute").fit(scaler.transform(X)).kneighbors(scaler.transform(new))[0]
    )


def tables(folder: Path) -> str:
    rows = {}
    for name, X, anomalous in labelled_tables(folder):
        figures = []
        for train, test in halves(anomalous):
            ours, forest = (-clone(one).fit(X[train]).decision_function(X[test]) for one in DETECTORS.values())
            distances = neighbour_distances(X[train], X[test])
            aucs = [
                roc_auc_score(anomalous[test], one) for one in (ours, distances[:, 0], distances.mean(axis=1), forest)
            ]
            figures.append([*aucs, np.mean(ours[~anomalous[test]] > 0)])
        rows[name] = np.mean(figures, axis=0)
    rows["mean"] = np.mean(list(rows.values()), axis=0)
    lines = [[name, *(f"{one:.3f}" for one in aucs), f"{rate:.2%}"] for name, (*aucs, rate) in rows.items()]
    return table(["ROC-AUC", "Margrave", "nearest", "five nearest", "isolation forest", "Our false alarms"], lines)


def short(folder: Path) -> str:
    """False alarms, asked for 5%, after short stretches of three autoregressive sensors."""
    lines, counts = [], (25, 50, 100)
    for correlation in 0.0, 0.5, 0.8, 0.95:
        runs = lfilter([1], [1, -correlation], np.random.default_rng(7).normal(size=(30, 900, 3)), axis=1)[:, 200:]
        alerts = ([NoveltyDetector(0.05).fit(X[:n]).predict(X[n : n + 600]) < 0 for X in runs] for n in counts)
        lines.append([f"{correlation:g}", *(f"{np.mean(own):.1%}" for own in alerts)])
    return table(["Correlation from row to row", *(f"{n} rows" for n in counts)], lines)


def speed(folder: Path) -> str:
    sets = {
        name: np.array_split(np.random.default_rng(0).permutation(arrays(folder, name).X), 2)
        for name in ("mammography", "shuttle")
    }
    sets["normal, 10 columns"] = np.random.default_rng(0).normal(size=(2, 1_000_000, 10))
    lines = []
    for data, (X, new) in sets.items():
        cells = []
        for detector in map(clone, DETECTORS.values()):
            fit, predict = best_time(partial(detector.fit, X))[0], best_time(partial(detector.predict, new))[0]
            cells.append(f"{duration(fit)}, {duration(predict)}")
        lines.append([data, f"{len(X):,}, {len(new):,}", *cells])
    return table(["Fit, predict", "Rows", *DETECTORS], lines)


SUITES = {"skab": skab, "healthy": healthy, "tables": tables, "short": short, "speed": speed}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.anomalies", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="the folder of data sets")
    parser.add_argument("--only", nargs="+", choices=SUITES, default=list(SUITES))
    options = parser.parse_args(argv)
    for name in options.only:
        print(SUITES[name](options.data), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
