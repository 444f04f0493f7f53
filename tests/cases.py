"""Small problems, and ways to treat every kernel estimator alike."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import is_classifier
from sklearn.metrics.pairwise import pairwise_kernels

import margrave

CLASSIFIERS = ("SVC", "NuSVC")
REGRESSORS = ("SVR", "NuSVR")
DETECTORS = ("OneClassSVM", "SVDD")

_random = np.random.default_rng(0)
X = _random.normal(size=(60, 3))
TWO_CLASSES = X[:, 0] + 0.7 * _random.normal(size=60) > 0
THREE_CLASSES = np.digitize(X[:, 0], [-0.5, 0.5])
TARGETS = X @ [1, -2, 0.5]
NEW_ROWS = _random.normal(size=(25, 3))
WEIGHTS = _random.uniform(0.3, 3, size=60)
COUNTS = _random.integers(1, 4, size=60)


@dataclass(frozen=True)
class Case:
    """An estimator with the labels or targets of `X` that suit it."""

    name: str
    y: np.ndarray | None
    params: tuple = ()
    library: object = margrave

    def model(self, **params):
        return getattr(self.library, self.name)(**{**dict(self.params), **params})

    def fit(self, rows=X, sample_weight=None, **params):
        return self.model(**params).fit(rows, self.y, sample_weight=sample_weight)

    def on(self, rows):
        """The same case for the chosen rows of `X`."""
        return self if self.y is None else replace(self, y=self.y[rows])

    def of(self, library):
        return replace(self, library=library)


CASES = {
    "SVC-2": Case("SVC", TWO_CLASSES),
    "SVC-3": Case("SVC", THREE_CLASSES),
    "SVC-ovr": Case("SVC", THREE_CLASSES, (("multi_class", "ovr"),)),
    "NuSVC-2": Case("NuSVC", TWO_CLASSES),
    "NuSVC-3": Case("NuSVC", THREE_CLASSES, (("nu", 0.4),)),
    "NuSVC-ovr": Case("NuSVC", THREE_CLASSES, (("multi_class", "ovr"), ("nu", 0.3))),
    "SVR": Case("SVR", TARGETS),
    "NuSVR": Case("NuSVR", TARGETS),
    "OneClassSVM": Case("OneClassSVM", None, (("nu", 0.31),)),
    "SVDD": Case("SVDD", None, (("nu", 0.31),)),
}
ALL = tuple(CASES)
IN_LIBSVM = tuple(key for key in CASES if key != "SVDD" and not key.endswith("ovr"))


def keys(*names):
    """The keys of the cases of these estimators."""
    return tuple(key for key, case in CASES.items() if case.name in names)


def each(chosen=ALL):
    """Runs a test once for each chosen key, as its `case` argument."""
    return pytest.mark.parametrize("case", [CASES[key] for key in chosen], ids=chosen)


dense_and_sparse = pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix], ids=["dense", "sparse"])


def dense(array):
    return array.toarray() if sparse.issparse(array) else np.asarray(array)


def values(model, rows):
    """The model's real-valued output, with a column for each binary problem of a classifier."""
    if is_classifier(model):
        model.set_params(decision_function_shape="ovo")
    return model.decision_function(rows) if hasattr(model, "decision_function") else model.predict(rows)


def gram(kernel, rows, columns, **params):
    """A named kernel by scikit-learn's formulas, which share no code with Margrave's."""
    if kernel == "exponential":
        return np.exp(-params["gamma"] * cdist(dense(rows), dense(columns)))
    if kernel == "tanimoto":
        products, apart = dense(rows) @ dense(columns).T, cdist(dense(rows), dense(columns), "sqeuclidean")
        return np.divide(products, products + apart, out=np.ones_like(apart), where=apart > 0)
    return pairwise_kernels(rows, columns, kernel, filter_params=True, **params)


def larger(case, count, width=3):
    """The same case on so many rows, for what shows only when a problem takes several blocks; and the rows."""
    random = np.random.default_rng(1)
    rows = random.normal(size=(count, width))
    signal = rows[:, 0] + 0.3 * random.normal(size=count)
    if case.name in CLASSIFIERS:
        return replace(case, y=np.digitize(signal, [0] if case.y is TWO_CLASSES else [-0.5, 0.5])), rows
    return (case if case.y is None else replace(case, y=signal)), rows
