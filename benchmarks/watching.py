"""Measures the processor time of `report` and `drift` on large inputs, and prints a Markdown table."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.datasets import clusters
from benchmarks.report import duration, table
from margrave import SVC, LinearSVC, drift, report

# The model, its training rows, the fresh rows, the columns and the classes.
WORKLOADS = [
    (SVC, 500, 500, 20, 2),
    (SVC, 10_000, 100_000, 20, 2),
    (SVC, 3000, 3000, 1000, 2),
    (SVC, 5000, 20_000, 30, 77),
    (LinearSVC, 10_000, 1_000_000, 20, 2),
]


def main() -> None:
    lines = []
    for kind, count, fresh, columns, classes in [WORKLOADS[0], *WORKLOADS]:  # The first turn loads the libraries.
        data = clusters(count + fresh, columns, classes)
        (train, X), (labels, y) = np.split(data.X, [count]), np.split(data.y, [count])
        model = kind(probability=True).fit(train, labels)
        with TemporaryDirectory() as folder:
            start = time.process_time()
            report(model, X, y, page := Path(folder, "page.html"))
            middle, size = time.process_time(), page.stat().st_size
            drift(model, X)
            times = duration(middle - start), f"{size / 1000:.0f} kB", duration(time.process_time() - middle)
        lines.append([kind.__name__, *(f"{number:,}" for number in (count, fresh, columns, classes)), *times])
    print(table(["Model", "Training rows", "Rows", "Columns", "Classes", "report", "Page", "drift"], lines[1:]))


if __name__ == "__main__":
    main()
