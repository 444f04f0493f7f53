"""Compares `explain` with `shap.KernelExplainer` in time and in error, and prints a Markdown table. Needs shap.

Both explain the same fitted model against the same background, so shap calls Margrave's own `decision_function`.
The error is the root mean square difference from the exact Shapley values, as a share of their size.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import shap

from benchmarks.datasets import friedman
from benchmarks.report import duration, table, times
from margrave import SVR, AutoSVR, explain

TRAINING_ROWS = 2000
BACKGROUND_ROWS = 50
EXPLAINED_ROWS = 8
# Without an exact method, the values from this many permutations stand for the exact ones.
REFERENCE_PERMUTATIONS = 10_000
# shap's default is 2,048 coalitions and two more for each column.
COALITIONS = (128, 512, "auto")
# The model, and its number of columns.
WORKLOADS = [
    (SVR(C=10), 20),
    (SVR(C=10), 50),
    (SVR(C=10, kernel="exponential"), 20),
    (SVR(C=10, kernel="exponential"), 50),
    (AutoSVR(), 20),
]


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    """The result, and the processor seconds for each explained row."""
    start = time.process_time()
    result = work(*arguments, **options)
    return result, (time.process_time() - start) / EXPLAINED_ROWS


def line(model: Any, columns: int) -> list[str]:
    data = friedman(TRAINING_ROWS + EXPLAINED_ROWS, columns)
    train, rows = np.split(data.X, [TRAINING_ROWS])
    model.set_params(n_jobs=1).fit(train, data.y[:TRAINING_ROWS])
    background = train[:BACKGROUND_ROWS]
    exact = explain(model, rows, background, n_permutations=REFERENCE_PERMUTATIONS).values
    ours, seconds = timed(explain, model, rows, background)

    def error(values: np.ndarray) -> float:
        return float(np.linalg.norm(values - exact) / np.linalg.norm(exact))

    explainer = shap.KernelExplainer(model.predict, background)
    for count in COALITIONS:  # The fewest that are as accurate as `explain`, or else the default.
        np.random.seed(0)  # noqa: NPY002
        theirs, their_seconds = timed(explainer.shap_values, rows, nsamples=count, l1_reg=False, silent=True)
        if error(theirs) <= error(ours.values):
            break
    name = f"{type(model).__name__}, {getattr(model, 'estimator_', model).fitted_.kernel}"
    own = ours.method, duration(seconds), f"{error(ours.values):.2%}"
    peer = str(count), duration(their_seconds), f"{error(theirs):.2%}"
    return [name, str(columns), *own, *peer, times(their_seconds / seconds)]


def main() -> None:
    header = ["Model", "Columns", "Method", "A row", "Error", "shap's coalitions", "A row", "Error", "Speed-up"]
    print(table(header, [line(*workload) for workload in WORKLOADS]))


if __name__ == "__main__":
    main()
