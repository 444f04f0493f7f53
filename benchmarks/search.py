"""Races `SVMSearchCV`, with a grid and without, against `GridSearchCV` over each peer, and prints Markdown tables."""

import argparse
import json
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from joblib.externals.loky import get_reusable_executor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler, scale

from benchmarks.contenders import CONTENDERS, OURS
from benchmarks.datasets import arrays
from benchmarks.measure import best_time
from benchmarks.report import duration, table, times, verdict

GRIDLESS = "gridless"
PEERS = ("scikit-learn", "intelex")
DECADES = np.logspace(-3, 3, 7)
GRID_MEAN = 20
GRID_EACH = 10
GRIDLESS_EACH = 50
CELL_SLACK = 0.002
BEST_SLACK = 0.003

# By contender: the seconds that its search took, and each cell's mean score.
Row = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Workload:
    """A data set, or a sample of its rows, and the model that follows `StandardScaler`."""

    data: str
    estimator: str = "SVC"
    rows: int | None = None

    @property
    def name(self) -> str:
        return f"{self.data}-{self.rows}" if self.rows else self.data


SEARCH_SUITES = {
    "search": [Workload("spambase"), Workload("pendigits"), Workload("abalone", "SVR")],
    # Other sizes and shapes, to show whether the ratios carry over.
    "search-untuned": [
        Workload("phishing", rows=300),
        Workload("letter", rows=1_000),
        Workload("usps", rows=1_000),
        Workload("ijcnn1", rows=3_000),
        Workload("diamonds", "SVR", 1_000),
    ],
}


def measure(name: str, workload: Workload, folder: Path) -> dict[str, Any]:
    """A peer is timed once. Margrave is timed as a fit is, since its first run may include compilation."""
    data = arrays(folder, workload.data)
    data, regression = data.sample(workload.rows) if workload.rows else data, workload.estimator == "SVR"
    X, y = data.X, scale(data.y.astype(float)) if regression else data.y
    # The peers give a tied vote to the first class, and their scores are to be matched cell by cell.
    model = CONTENDERS[OURS if name == GRIDLESS else name].build(
        workload.estimator, {} if regression else {"break_ties": False}
    )
    pipeline = Pipeline([("scale", StandardScaler()), ("svm", model)])
    grid = None if name == GRIDLESS else {"svm__C": DECADES, "svm__gamma": DECADES / X.shape[1]}
    if name in (OURS, GRIDLESS):
        from margrave import SVMSearchCV  # Imported here, so that a peer runs with none of Margrave loaded.

        seconds, search = best_time(lambda: SVMSearchCV(pipeline, grid).fit(X, y))
    else:
        start = time.perf_counter()
        search = GridSearchCV(pipeline, grid, cv=5, n_jobs=-1).fit(X, y)
        seconds = time.perf_counter() - start
        get_reusable_executor(reuse=True).shutdown()  # Idle workers would keep this process from ending.
    return {"seconds": seconds, "scores": search.cv_results_["mean_test_score"].tolist()}


def race(workload: Workload, folder: Path, contenders: Sequence[str]) -> Row:
    """Each contender's search, in a process of its own."""
    row = {}
    for name in [*contenders, *[GRIDLESS] * (OURS in contenders)]:
        print(f"{workload.name}: {name}", file=sys.stderr, flush=True)
        with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as process:
            row[name] = process.submit(measure, name, workload, folder).result()
    return row


def report(rows: dict[str, Row], size: int) -> str:
    """The workloads that Margrave and a peer have both run; and the targets, once all `size` of the suite have."""
    lines, figures = [], []
    for name, row in rows.items():
        peer = min((one for one in PEERS if one in row), key=lambda one: row[one]["seconds"], default=None)
        if peer is None or OURS not in row:
            continue
        theirs, grid, gridless = row[peer], row[OURS], row[GRIDLESS]
        ratios = [theirs["seconds"] / ours["seconds"] for ours in (grid, gridless)]
        apart = float(np.abs(np.subtract(grid["scores"], theirs["scores"])).max())
        figures.append([*ratios, apart, max(grid["scores"]) - max(gridless["scores"])])
        lines.append([name, f"{duration(theirs['seconds'])} ({peer})"])
        for ours, ratio in zip((grid, gridless), ratios, strict=True):
            lines[-1] += [f"{duration(ours['seconds'])} ({times(ratio)})", f"{max(ours['scores']):.4f}"]
        lines[-1].append(f"{apart:.4f}")
    header = ["Workload", "`GridSearchCV`", "Grid", "Best score", "No grid", "Best score", "Largest gap in a cell"]
    return table(header, lines) + ("\n\n" + _targets(np.array(figures)) if len(figures) == size else "")


def _targets(figures: np.ndarray) -> str:
    grid, gridless, apart, short = figures.T
    ratios = [
        ("Grid: geometric mean", geometric_mean(grid), GRID_MEAN),
        ("Grid: each", grid.min(), GRID_EACH),
        ("No grid: each", gridless.min(), GRIDLESS_EACH),
    ]
    gaps = [("Grid: each cell's score", apart.max(), CELL_SLACK), ("No grid: best score", short.max(), BEST_SLACK)]
    lines = [[f"{goal} at least {least}x", times(value), verdict(value >= least)] for goal, value, least in ratios]
    lines += [[f"{goal} within {most}", f"{value:.4f}", verdict(value <= most)] for goal, value, most in gaps]
    return table(["Target", "Measured", "Verdict"], lines)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.search", description=__doc__)
    installed = [name for name in (OURS, *PEERS) if CONTENDERS[name].installed]
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="the folder of data sets")
    parser.add_argument("--suite", choices=SEARCH_SUITES, default="search")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these workloads alone")
    parser.add_argument("--contenders", nargs="*", choices=installed, default=installed)
    parser.add_argument("--json", type=Path, metavar="FILE", help="keep results here, and reuse those not measured")
    options = parser.parse_args(argv)
    workloads = {workload.name: workload for workload in SEARCH_SUITES[options.suite]}
    if unknown := set(options.only or ()) - set(workloads):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}. Choose from {', '.join(workloads)}")
    known = json.loads(options.json.read_text()) if options.json and options.json.exists() else {}
    for name in options.only or workloads:
        known.setdefault(name, {}).update(race(workloads[name], options.data, options.contenders))
        if options.json:
            options.json.write_text(json.dumps(known) + "\n")
    print(report({name: known[name] for name in workloads if name in known}, len(workloads)))


if __name__ == "__main__":
    main()
