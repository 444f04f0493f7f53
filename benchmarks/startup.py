"""Times first use, each case in a new process with an empty cache. Run it where the wheel is installed."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

RUNS = 3
ESTIMATORS = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR")
TINY_ROWS = 100
# scikit-learn's `SVC` takes about half a second to fit this many.
LARGER_ROWS = 7000

_DATA = """
import numpy as np
random = np.random.default_rng(0)
X = random.normal(size=({rows}, 20)).astype("{dtype}")
y = (X[:, 0] * X[:, 1] + X[:, 2] + random.normal(size=len(X)) > 0).astype(int)
if {sparse}:
    from scipy.sparse import csr_matrix
    X = csr_matrix(X * (X > 0))
"""
_FIT = "from {package} import {estimator}\n{estimator}().fit(X, y).predict(X[:100])"
_SAVE = "import margrave\nmargrave.save(margrave.SVC().fit(X, y), 'model')"
_PREDICT = """
import margrave, time
model = margrave.load("model")
start = time.perf_counter()
model.predict(X[:1])
print(time.perf_counter() - start)
"""


@dataclass(frozen=True)
class FirstFit:
    """The seconds of a whole process that fits and predicts."""

    case: str
    rows: int
    ours: float
    theirs: float


@dataclass(frozen=True)
class Startup:
    fits: list[FirstFit]
    demo: float
    # The first call alone, for one row, after `load`.
    first_prediction: float
    # The routines that the installation lacked.
    compiled: int


def measure_startup() -> Startup:
    cases = [(name, TINY_ROWS, "float64", False) for name in ESTIMATORS]
    cases += [(name, TINY_ROWS, "float32", True) for name in ("SVC", "LinearSVC")]
    cases += [(name, LARGER_ROWS, "float64", False) for name in ("SVC", "SVR")]
    with TemporaryDirectory() as name:
        folder, data = Path(name), _DATA.format(rows=TINY_ROWS, dtype="float64", sparse=False)
        fits = [_first_fit(folder, *case) for case in cases]
        demo = min(_run(folder, "-m", "margrave", "demo")[0] for _ in range(2))
        _run(folder, "-c", data + _SAVE)
        prediction = min(float(_run(folder, "-c", data + _PREDICT)[1]) for _ in range(2))
        return Startup(fits, demo, prediction, len({file.name for file in folder.rglob("*.nbc")}))


def _first_fit(folder: Path, estimator: str, rows: int, dtype: str, sparse: bool) -> FirstFit:
    data, seconds = _DATA.format(rows=rows, dtype=dtype, sparse=sparse), {"margrave": [], "sklearn.svm": []}
    for _, package in product(range(RUNS if rows == TINY_ROWS else 2), seconds):
        seconds[package].append(_run(folder, "-c", data + _FIT.format(package=package, estimator=estimator))[0])
    case = f"`{estimator}`" + (f", sparse {dtype}" if sparse else "")
    return FirstFit(case, rows, *map(min, seconds.values()))


def _run(folder: Path, *arguments: str) -> tuple[float, bytes]:
    """The seconds that Python takes with these arguments, and its output."""
    environment, start = {**os.environ, "NUMBA_CACHE_DIR": str(folder / str(time.time_ns()))}, time.perf_counter()
    output = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, check=True)
    return time.perf_counter() - start, output.stdout
