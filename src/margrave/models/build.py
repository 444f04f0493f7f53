"""From coefficients to the model that suits the kernel."""

from copy import deepcopy

import numpy as np
from scipy import sparse

from margrave.arrays import Indices, Rows, Vector, take
from margrave.matrices.kernels.kernel import Kernel
from margrave.models.expansion import CallableExpansion, Expansion, PrecomputedExpansion
from margrave.models.model import Model
from margrave.problems.merging import Coefficients


def support_of(coefficients: Coefficients) -> Indices:
    """The rows that have a coefficient in any problem, in order."""
    return np.bincount(coefficients.rows).nonzero()[0]


def places_in(support: Indices, rows: Indices) -> Indices:
    """The position in `support` of each of `rows`."""
    places = np.empty(support.max(initial=0) + 1, np.intp)
    places[support] = np.arange(len(support))
    return places[rows]


def support_vectors_of(kernel: Kernel, X: Rows, support: Indices) -> Rows:
    """A copy of the rows `support`. A precomputed kernel has none to give."""
    if kernel.name == "precomputed":
        return np.empty((0, 0))
    return deepcopy(take(X, support)) if callable(kernel.function) else X[support]


def model_of(kernel: Kernel, vectors: Rows, support: Indices, coefficients: Coefficients, intercepts: Vector) -> Model:
    """The expansion over `vectors`, which are the training rows `support`."""
    places = places_in(support, coefficients.rows)
    by_place = places.astype(np.min_scalar_type(len(support))).argsort(kind="stable")  # Short types sort by radix.
    starts = np.bincount(places + 1, minlength=len(support) + 1).cumsum()
    entries = coefficients.values[by_place], coefficients.problems[by_place], starts
    matrix = sparse.csr_array(entries, shape=(len(support), len(intercepts)))
    if callable(kernel.function):
        return CallableExpansion(kernel.function, vectors, matrix, intercepts)
    if kernel.name == "precomputed":
        return PrecomputedExpansion(support, matrix, intercepts)
    return Expansion(kernel, vectors, matrix, intercepts)
