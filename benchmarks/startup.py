"""What a first small fit costs a new process, beyond importing scikit-learn."""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass

RUNS = 3

_FIRST_FIT = """
import time
import sklearn.svm
from sklearn.datasets import load_breast_cancer

X, y = load_breast_cancer(return_X_y=True)
X = (X - X.mean(axis=0)) / X.std(axis=0)
start = time.perf_counter()
from margrave import SVC

SVC().fit(X, y)
print(time.perf_counter() - start)
"""


@dataclass(frozen=True)
class Startup:
    """Seconds to import Margrave and fit an SVC to 569 rows, once scikit-learn is imported."""

    first_ever: float  # With compilation.
    new_process: float  # With the compiled code on disk.


def measure_startup() -> Startup:
    with tempfile.TemporaryDirectory() as cache:
        return Startup(_first_fit(cache), min(_first_fit(cache) for _ in range(RUNS)))


def _first_fit(cache: str) -> float:
    environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
    return float(subprocess.check_output([sys.executable, "-c", _FIRST_FIT], env=environment))
