"""Times `save` and `load` beside pickle and joblib, and `forget` and `update` beside a fresh fit."""

import argparse
import os
import pickle
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import margrave
from benchmarks import datasets
from benchmarks.datasets import Data
from benchmarks.measure import best_time
from benchmarks.report import duration, table, times, verdict

TARGET = 5
SHARE = 0.01
DRAWS = 3


def _synced(dump: Callable[[Any, Any], Any], model: Any, path: Path) -> None:
    """To the disk, as `margrave.save` writes."""
    with path.open("wb") as file:
        dump(model, file)
        file.flush()
        os.fsync(file.fileno())


FORMATS: dict[str, tuple[Callable[[Any, Path], Any], Callable[[Path], Any]]] = {
    "Margrave": (margrave.save, margrave.load),
    "pickle": (partial(_synced, partial(pickle.dump, protocol=5)), lambda path: pickle.loads(path.read_bytes())),
    "joblib": (partial(_synced, joblib.dump), joblib.load),
}


def files(folder: Path) -> str:
    lines = []
    for name, data, model in [
        ("adult, `SVC`", datasets.standardised(folder, "adult"), margrave.SVC()),
        ("letter, `SVC`", datasets.standardised(folder, "letter"), margrave.SVC(C=10)),
        ("Fashion-MNIST, 20,000 rows, `SVC`", datasets.fashion().first(20_000), margrave.SVC(C=10)),
    ]:
        model.fit(data.X, data.y)
        with TemporaryDirectory() as scratch:
            path, cells = Path(scratch) / "model", []
            for write, read in reversed(FORMATS.values()):
                seconds = best_time(partial(write, model, path))[0], best_time(partial(read, path))[0]
                cells.insert(0, " / ".join(map(duration, seconds)))
            lines.append([name, f"{path.stat().st_size / 1e6:.1f} MB", *cells])
    return table(["Model", "File", *(f"{name}: save / load" for name in FORMATS)], lines)


def refit(name: str, data: Data, model: Any, target: float | None = None) -> list[str]:
    """Medians over random draws of the rows, since how far `gamma="scale"` moves decides the time."""
    X, y, count = data.X, data.y, len(data.y)
    fresh, whole = best_time(lambda: clone(model).fit(X, y))
    seconds, apart = [], 0.0
    for seed in range(DRAWS):
        drawn = np.random.default_rng(seed).random(count) < SHARE
        order = np.argsort(drawn, kind="stable")
        part = clone(model).fit(X[~drawn], y[~drawn])
        forgetting, fewer = best_time(partial(margrave.forget, whole, X, y, drawn))
        updating, more = best_time(partial(margrave.update, part, X[order], y[order]))
        seconds.append((forgetting, updating))
        for one, other in (fewer, part), (more, whole):
            rows = data.X_test[:2000]
            apart = max(apart, np.abs(one.decision_function(rows) - other.decision_function(rows)).max())
    ratios = [fresh / median(column) for column in zip(*seconds, strict=True)]
    met = "" if target is None else f"{target}x: {verdict(min(ratios) >= target)}"
    return [name, duration(fresh), *map(times, ratios), f"{apart:.1g}", met]


def refits(folder: Path) -> str:
    adult = datasets.standardised(folder, "adult")
    lines = [
        refit("adult, `SVC()`", adult, margrave.SVC(), TARGET),
        refit("a9a, `SVC()`", datasets.libsvm(folder, "a9a.xz"), margrave.SVC()),
        refit("checkerboard, 50,000 rows, `SVC(C=10)`", datasets.board(50_000), margrave.SVC(C=10)),
        refit(
            "adult, scaler and `SVC()`",
            datasets.arrays(folder, "adult"),
            make_pipeline(StandardScaler(), margrave.SVC()),
        ),
        refit("adult, `LinearSVC()`", adult, margrave.LinearSVC()),
    ]
    return table(["Workload", "Fresh fit", "`forget`", "`update`", "Largest difference", "Target"], lines)


def main(argv: list[str] | None = None) -> None:
    parts = {"files": files, "refits": refits}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.saved", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="the folder of data sets")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args(argv)
    for name in options.only:
        print(parts[name](options.data) + "\n", flush=True)


if __name__ == "__main__":
    main()
