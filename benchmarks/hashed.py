"""`partial_fit` on hashed newsgroups, beside `SGDClassifier`: python -m benchmarks.hashed --data FOLDER"""

import argparse
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import SGDClassifier

from benchmarks.datasets import raw_text
from benchmarks.report import duration, table, times
from margrave import StreamingSVC

BITS = (18, 20)
CLASSES = (2, 20)
BATCHES = (1, 30, 300, 1000)
CALLS = 30
UNTIMED = 4  # The first calls compile, and claim memory.


def mean_call(model: Any, X: Any, y: np.ndarray, batch: int) -> float:
    classes, seconds = np.unique(y), []
    for call in range(UNTIMED + CALLS):
        rows = np.arange(call * batch, (call + 1) * batch) % len(y)
        chunk, start = (X[rows], y[rows]), perf_counter()
        model.partial_fit(*chunk, classes=classes)
        seconds.append(perf_counter() - start)
    return float(np.mean(seconds[UNTIMED:]))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.hashed", description=__doc__)
    parser.add_argument("--data", type=Path, metavar="FOLDER", required=True, help="the folder of data sets")
    data = raw_text(parser.parse_args().data, "newsgroups20")
    order, lines = np.random.default_rng(0).permutation(len(data.y)), []
    topics = np.unique(data.y, return_inverse=True)[1][order]
    for bits in BITS:
        X = HashingVectorizer(n_features=2**bits).transform(data.X)[order]
        for classes in CLASSES:
            cells = []
            for batch in BATCHES:
                own, peer = (mean_call(kind(), X, topics % classes, batch) for kind in (StreamingSVC, SGDClassifier))
                cells.append(f"{duration(own)}, {times(peer / own)}")
            lines.append([f"{2**bits:,}", str(classes), *cells])
    print(table(["Columns", "Classes", *(f"Batches of {batch:,}" for batch in BATCHES)], lines))


if __name__ == "__main__":
    main()
