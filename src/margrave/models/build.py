"""From coefficients to the model that suits the kernel."""

from copy import deepcopy

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Rows, Vector, take
from margrave.matrices.kernels.kernel import Kernel
from margrave.models.expansion import CallableExpansion, Expansion, PrecomputedExpansion
from margrave.models.fitted import Classes
from margrave.models.model import Model
from margrave.models.voting import pairs_of
from margrave.problems.merging import Coefficients


def support_of(coefficients: Coefficients) -> Indices:
    """The rows that have a coefficient in any problem, in order."""
    return np.bincount(coefficients.rows).nonzero()[0]


def places_in(support: Indices, rows: Indices) -> Indices:
    """The position in `support` of each of `rows`."""
    places = np.empty(support.max(initial=0) + 1, np.intp)
    places[support] = np.arange(len(support))
    return places[rows]


def by_problem(coefficients: Coefficients, problems: int) -> tuple[Indices, Array, Array]:
    """`support_`, `dual_coef_` with a row for each problem, and `n_support_`."""
    support = support_of(coefficients)
    dual_coef = np.zeros((problems, len(support)))
    dual_coef[coefficients.problems, places_in(support, coefficients.rows)] = coefficients.values
    return support, dual_coef, np.array([len(support)])


def by_class(
    coefficients: Coefficients, problems: int, classes: Classes | None, codes: Indices
) -> tuple[Indices, Array, Array]:
    """As `by_problem`, but in LIBSVM's layout if each row has one of `classes`, which `codes` gives.

    The support vectors then go class by class, and one-vs-one gives each a coefficient for every other class.
    """
    if classes is None or classes.scheme == "multilabel":
        return by_problem(coefficients, problems)
    support, count = support_of(coefficients), len(classes.labels)
    support, lines = support[codes[support].argsort(kind="stable")], coefficients.problems
    if classes.scheme == "ovo":
        first, second = pairs_of(count).take(coefficients.problems, axis=1)
        problems, lines = count - 1, np.where(codes[coefficients.rows] == first, second - 1, first)
    dual_coef = np.zeros((problems, len(support)))
    dual_coef[lines, places_in(support, coefficients.rows)] = coefficients.values
    return support, dual_coef, np.bincount(codes[support], minlength=count)


def support_vectors_of(kernel: Kernel, X: Rows, support: Indices) -> Rows:
    """A copy of the rows `support`. A precomputed kernel has none to give."""
    if kernel.name == "precomputed":
        return np.empty((0, 0))
    if callable(kernel.function):
        return deepcopy(take(X, support))
    vectors = X[support]
    return vectors.astype(np.float32) if vectors.dtype == np.uint8 else vectors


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
