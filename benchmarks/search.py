"""The search suite: `SVMSearchCV`, with a grid and without, against `GridSearchCV` over each peer."""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from joblib.externals.loky import get_reusable_executor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.contenders import CONTENDERS, OURS
from benchmarks.datasets import Data, arrays
from benchmarks.measure import best_time
from benchmarks.results import SearchMeasurement

GRIDLESS = f"{OURS}, no grid"
DECADES = np.logspace(-3, 3, 7)


@dataclass(frozen=True)
class SearchWorkload:
    """A pipeline of `StandardScaler` and a model, tuned on unscaled rows. `load` takes the data folder."""

    name: str
    load: Callable[[Path], Data]
    estimator: str = "SVC"
    # The peers give a tied vote to the first class, and their scores are to be matched cell by cell.
    params: dict[str, Any] = field(default_factory=lambda: {"break_ties": False})


def _classes(name: str, rows: int | None = None) -> SearchWorkload:
    return SearchWorkload(_title(name, rows), lambda folder: _sample(folder, name, rows))


def _numbers(name: str, rows: int | None = None) -> SearchWorkload:
    def load(folder: Path) -> Data:
        data = _sample(folder, name, rows)
        return data.with_labels(lambda y: (y - data.y.mean(dtype=float)) / data.y.std(dtype=float))

    return SearchWorkload(_title(name, rows), load, "SVR", {})


def _title(name: str, rows: int | None) -> str:
    return f"search-{name}" + (f"-{rows}" if rows else "")


def _sample(folder: Path, name: str, rows: int | None) -> Data:
    return arrays(folder, name).sample(rows) if rows else arrays(folder, name)


SEARCH_SUITES = {
    "search": [_classes("spambase"), _classes("pendigits"), _numbers("abalone")],
    # Other sizes and shapes, to show whether the ratios carry over.
    "search-untuned": [
        _classes("phishing", 300),
        _classes("letter", 1_000),
        _classes("usps", 1_500),
        _classes("ijcnn1", 3_000),
        _numbers("diamonds", 1_500),
    ],
}


def race_searches(
    workload: SearchWorkload, folder: Path, contenders: list[str]
) -> Iterator[tuple[str, SearchMeasurement]]:
    """Each contender's search, in a process of its own."""
    for name in contenders + [GRIDLESS] * (OURS in contenders):
        print(f"{workload.name}: {name}", file=sys.stderr, flush=True)
        with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as process:
            yield (
                name,
                process.submit(measure, name, workload.estimator, workload.params, workload.load(folder)).result(),
            )


def measure(name: str, estimator: str, params: dict[str, Any], data: Data) -> SearchMeasurement:
    """A peer is timed once. Margrave is timed as a fit is, since its first run may include compilation."""
    contender = CONTENDERS[OURS if name == GRIDLESS else name]
    pipeline = Pipeline([("scale", StandardScaler()), ("svm", contender.build(estimator, params))])
    X = data.X.astype(np.float32) if contender.float32 else data.X
    grid = {"svm__C": DECADES, "svm__gamma": DECADES / X.shape[1]}
    if contender.name == OURS:
        from margrave import SVMSearchCV  # Imported here, so that a peer runs with none of Margrave loaded.

        seconds, search = best_time(lambda: SVMSearchCV(pipeline, None if name == GRIDLESS else grid).fit(X, data.y))
    else:
        start = time.perf_counter()
        search = GridSearchCV(pipeline, grid, cv=5, n_jobs=-1).fit(X, data.y)
        seconds = time.perf_counter() - start
        get_reusable_executor(reuse=True).shutdown()  # Idle workers would keep this process from ending.
    return SearchMeasurement(seconds, search.cv_results_["mean_test_score"].tolist())
