"""Replaces a kernel model's support vectors by a few that give nearly the same decisions."""

from copy import copy
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.metrics import r2_score

from margrave.arrays import Array, Indices, Rows, row_count, sampled, stacked, take
from margrave.estimators.kernel.base import KernelSVM
from margrave.matrices.kernels.kernel import Kernel
from margrave.models.compression import Compression
from margrave.models.expansion import Expansion
from margrave.models.hyperplane import Hyperplane
from margrave.operations.given import at_most
from margrave.operations.subject import values_of
from margrave.runtime.device import to_host
from margrave.runtime.quiet import quietly
from margrave.runtime.threads import thread_count
from margrave.solvers.certificate import UNCERTIFIED
from margrave.solvers.kernel import reduced_set
from margrave.workflows.parts import Parts

# The models are matched on up to so many support vectors and as many other rows, or so many for each new vector.
MATCHED, MATCHED_EACH = 8192, 4
# They are compared on up to so many rows.
COMPARED = 100_000
# A made-up row counts for this share of a real one.
MADE_UP = 0.3
# Vectors that stray from the rows give wild values to outliers near them. Only a classifier gains more than it loses.
TETHER = 1.0


def compress(model: Any, n_vectors: int, X: Any = None) -> Any:
    """A copy of a kernel model with at most `n_vectors` vectors, and so smaller and faster to predict with.

    The vectors are chosen, and for the RBF kernel then moved, to match the model's decision values. Intercepts,
    calibration and preprocessing stay as they are. The new model's `compression_` says how closely it agrees.

    Parameters
    ----------
    model : fitted kernel estimator, or a pipeline, search or Auto model that holds one
    n_vectors : int
    X : rows as `model.predict` takes them, optional
        Rows like those to be predicted, such as the training rows. They need no labels. Without them the models
        are matched on the support vectors and on points between those.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from margrave import SVC, compress
    >>> X, y = make_moons(1000, noise=0.3, random_state=0)
    >>> small = compress(SVC().fit(X, y), 12, X)
    >>> len(small.support_vectors_), small.compression_.agreement > 0.99
    (12, True)
    """
    parts = Parts.of(model, "compress")
    if any(hasattr(one, "held_out_scores_") for one in parts.wrappers):
        raise TypeError(
            "compress does not take a NoveltyDetector, whose threshold holds only for the SVM that it was set on. "
            "For a smaller one, fit it with a lower max_rows."
        )
    svm = _checked(parts.svm, n_vectors)
    X = None if X is None else at_most(to_host(X), COMPARED)
    rows = None if X is None else parts.encode(X)
    small = copy(svm)
    if n_vectors < len(svm.support_):
        _adopt(small, *_reduced(svm, int(n_vectors), None if rows is None else svm._rows(rows)))
    result = parts.with_svm(small)
    with quietly():  # Any about X has been given; and the support vectors have no column names.
        models, rows = ((svm, small), svm.support_vectors_) if X is None else ((model, result), rows)
        figures = _agreement(models, rows if X is None else X, (svm, small), rows)
    where = "support vectors" if X is None else "X"
    small.compression_ = result.compression_ = Compression(len(small.support_), len(svm.support_), *figures, where)
    return result


def _checked(svm: Any, n_vectors: int) -> Any:
    if not isinstance(svm, KernelSVM):
        raise TypeError(
            "compress needs a kernel model. This one is linear, with no support vectors to remove: use it as it is."
        )
    if svm._kernel_in_use == "precomputed":
        raise ValueError("compress needs the kernel among the support vectors, which a precomputed one does not keep.")
    if not isinstance(n_vectors, Integral) or isinstance(n_vectors, bool) or n_vectors < 1:
        raise ValueError(f"n_vectors is {n_vectors!r}. It must be a whole number, at least 1.")
    return svm


def _reduced(svm: Any, most: int, X: Rows | None) -> tuple[Indices, Rows, Array]:
    """The places of the support vectors that the new vectors come from, those vectors, and their coefficients."""
    old, count = svm._model, max(MATCHED, MATCHED_EACH * most)
    if isinstance(old, Hyperplane) and len(old.intercepts) <= most:
        return np.arange(len(old.intercepts)), old.weights, np.eye(len(old.intercepts))
    kernel = old.kernel if isinstance(old, Expansion) else Kernel(svm._kernel_in_use)
    candidates = sampled(len(svm.support_), count)
    rows, weights = take(svm.support_vectors_, candidates), np.ones(len(candidates))
    if kernel.name != "callable":
        made_up = min(count, 16 * most + len(candidates))
        others = _between(rows, made_up) if X is None else at_most(X, count)[:, : rows.shape[1]]
        rows = stacked([rows.astype(np.float64, copy=False), others])
        rows = rows.sorted_indices() if sparse.issparse(rows) else rows
        weights = np.append(weights, np.full(others.shape[0], MADE_UP if X is None else 1.0))
    values, classifies = old.values(rows, svm.n_jobs).T, hasattr(svm, "classes_")
    if classifies:  # Far from every boundary, an error changes little.
        weights /= (1 + np.square(values).min(axis=1)) ** 2
    task = reduced_set.Task(kernel, rows, values - old.intercepts, weights, thread_count(svm.n_jobs))
    places, vectors, coefficients = reduced_set.reduced(task, len(candidates), most, 0.0 if classifies else TETHER)
    return candidates[places], vectors, coefficients


def _between(vectors: Rows, count: int) -> Rows:
    """Points on the lines between pairs of the vectors, which reach the inside of a class as well as its edge."""
    random = np.random.default_rng(0)
    ends, shares = random.integers(vectors.shape[0], size=2 * count), random.random((count, 1)) ** 2 / 2
    entries = np.hstack([shares, 1 - shares]).ravel(), (np.arange(count).repeat(2), ends)
    return sparse.csr_array(entries, shape=(count, vectors.shape[0])) @ vectors


def _adopt(svm: Any, places: Indices, vectors: Rows, coefficients: Array) -> None:
    """Give a copy of an estimator these vectors, and take from it what tied it to its training problem."""
    old, terms = svm._model, sparse.csr_array(coefficients)
    for name in ("row_coef_", "_last", "_fingerprint"):
        vars(svm).pop(name, None)
    if isinstance(old, Hyperplane):
        svm._model = Expansion(Kernel("linear"), vectors, terms, old.intercepts).hyperplane()
    else:
        svm._model = replace(old, vectors=vectors, coefficients=terms)
    svm.support_, svm.support_vectors_ = svm.support_[places], vectors
    svm.n_support_ = np.array([len(places)], np.int32)
    svm.dual_coef_ = type(svm.dual_coef_)(coefficients.T) if sparse.issparse(svm.dual_coef_) else coefficients.T.copy()
    svm.certificate_, svm.fit_status_ = UNCERTIFIED, 0


def _agreement(models: tuple[Any, Any], X: Any, svms: tuple[Any, Any], rows: Rows) -> tuple[float, float, float, int]:
    """The figures of a `Compression`. `rows` are `X` as it reaches the SVMs."""
    if not (count := row_count(rows)):
        return 1.0, 0.0, 0.0, 0
    old, new = (np.reshape(model.predict(X), (count, -1)) for model in models)
    if is_regressor(svms[0]):
        agreement = r2_score(old, new) if count > 1 else np.nan
    else:
        agreement = (old == new).all(axis=1).mean()
        old, new = (values_of(svm, rows) for svm in svms)
    return float(agreement), float(np.sqrt(np.mean((old - new) ** 2))), float(np.abs(old - new).max()), count
