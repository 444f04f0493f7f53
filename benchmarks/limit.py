"""How near the slowest kernel fits come to one core's peak: python -m benchmarks.limit --data FOLDER"""

import argparse
import time
from collections import Counter
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

import margrave
from benchmarks.measure import best_time
from benchmarks.report import duration, table
from benchmarks.workloads import KERNEL, Workload
from margrave.matrices.gram.computed import ComputedGram

SLOWEST = ("news-2", "fashion-2", "adult", "california", "w8a")
# The multiply-adds for each value after its product: the exponent, the series and its scale, and the weighted sum.
FINISH = {np.float32: 8, np.float64: 14}


def peak_rate(dtype: type) -> float:
    """Operations a second in a large matrix product."""
    matrix = np.ones((2000, 2000), dtype)
    with threadpool_limits(1):
        return 2 * 2000**3 / best_time(lambda: matrix @ matrix)[0]


def measure(workload: Workload, folder: Path, peaks: dict[type, float]) -> list[str]:
    data, model = workload.load(folder), getattr(margrave, workload.estimator)(**workload.params, n_jobs=1)
    model.fit(data.X, data.y)
    evaluate, spent = ComputedGram._evaluate, Counter[str]()

    def counted(gram: ComputedGram, left: Any, rows: Any, columns: Any, *others: Any) -> None:
        start = time.perf_counter()
        evaluate(gram, left, rows, columns, *others)
        entries = len(rows) * len(columns)
        spent.update(loop=time.perf_counter() - start, entries=entries, operations=2 * entries * gram._terms)
        spent.update(least=2 * entries * gram._terms / peaks[gram.dtype], sparse=gram.layout.sparse)
        spent.update(finish=2 * entries * FINISH[gram.dtype] / peaks[gram.dtype])

    with patch.object(ComputedGram, "_evaluate", counted):
        start = time.perf_counter()
        model.fit(data.X, data.y)
        seconds = time.perf_counter() - start
    rates = f"{spent['entries'] / spent['loop'] / 1e9:.2f}", f"{spent['operations'] / spent['loop'] / 1e9:.0f}"
    shares = (f"{least / spent['loop']:.0%}" for least in (spent["least"], spent["least"] + spent["finish"]))
    held = "sparse" if spent["sparse"] else "dense"
    return [workload.name, held, duration(seconds), f"{spent['loop'] / seconds:.0%}", *rates, *shares]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.limit", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    folder, peaks = parser.parse_args().data, {dtype: peak_rate(dtype) for dtype in (np.float32, np.float64)}
    print("BLAS peaks at {:.0f} GFLOP/s in float32 and {:.0f} in float64.\n".format(*np.divide([*peaks.values()], 1e9)))
    header = ["Workload", "Rows held", "Fit", "In the kernel loop", "Billion values a second", "GFLOP/s", "Of peak"]
    header.append("With the exponential")
    print(table(header, [measure(one, folder, peaks) for one in KERNEL if one.name in SLOWEST]))


if __name__ == "__main__":
    main()
