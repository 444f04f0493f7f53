"""What ties an estimator to its training set: knowing that set again, and starting a fit on a changed one."""

from copy import copy
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Rows, row_count, take
from margrave.estimators.svm import SVM
from margrave.estimators.validation.inputs import checked_rows, checked_weights
from margrave.matrices.gram.supplied import LARGEST_TILE, call_kernel
from margrave.models.expansion import Expansion
from margrave.models.fingerprint import Fingerprint
from margrave.models.fitted import FittedModel
from margrave.models.warm_start import Start
from margrave.problems.merging import Coefficients
from margrave.solvers.kernel.screening import EarlierFit

# The fingerprint of a supplied kernel's rows takes their values against the first ANCHORS rows.
ANCHORS = 8

SameSVM = TypeVar("SameSVM", bound=SVM)


def fingerprint_of(
    kernel: Any, X: Rows, targets: Array, weights: Array, n_jobs: int | None = 1, matrix: Array | None = None
) -> Fingerprint | None:
    """Of checked rows, with the targets and weights that the estimator made of its input. None if they are remote.

    A kernel function is not called again if its `matrix` is given.
    """
    if callable(kernel) and matrix is not None and len(matrix) == row_count(X):
        return Fingerprint.of(np.ascontiguousarray(matrix[:, :ANCHORS]), targets, weights, n_jobs=n_jobs)
    at_hand = isinstance(X, np.ndarray) or sparse.issparse(X) or callable(kernel)
    return Fingerprint.of(_numbers(kernel, X), targets, weights, n_jobs=n_jobs) if at_hand else None


def _numbers(kernel: Any, X: Rows) -> Rows:
    if kernel == "precomputed":
        return np.column_stack([X.diagonal(), X[:, :ANCHORS]])
    if not callable(kernel):
        return X
    count = row_count(X)
    anchors = take(X, np.arange(min(count, ANCHORS)))
    tiles = (take(X, np.arange(at, min(at + LARGEST_TILE, count))) for at in range(0, count, LARGEST_TILE))
    return np.vstack([call_kernel(kernel, tile, anchors, (row_count(tile), row_count(anchors))) for tile in tiles])


def difference(svm: SVM, X: Any, y: Any, sample_weight: Any) -> str | None:
    """How this input differs from what `svm` was fitted on, if it does. It has as many rows."""
    probe, fitted, linear = copy(svm), svm.fitted_, svm.fitted_.support is None
    assert fitted.fingerprint is not None
    X = checked_rows(svm, X, fitting=False) if linear else svm.check_rows(X)
    found = probe._targets(y, checked_weights(sample_weight, row_count(X)))
    targets, weights = found if linear else (found.values, found.weights)
    rows, labels, weighted = fitted.fingerprint.differences(_numbers(fitted.kernel, X), targets, weights)
    if rows:
        return "the rows have other values, or are in another order"
    if fitted.classes and probe.classes_.tolist() != fitted.classes.labels.tolist():
        return f"the classes are {probe.classes_.tolist()[:9]}, and were {fitted.classes.labels.tolist()[:9]}"
    if weighted and (not labels or targets is weights):
        return "the weights differ"
    return "the targets differ" if labels else None


def carry_over(old: SVM, new: SameSVM, places: Indices, same_values: bool = False) -> SameSVM:
    """Make the unfitted `new` start from the solution of `old`, with `warm_start` on.

    `places` has each old row's position among the new ones, or −1. `same_values` says that no scaler has changed them.
    """
    fitted = old.fitted_
    # Without a unique optimum, the result would depend on the start, and so on the rows that were removed.
    unique = fitted.certificate.converged and fitted.certificate.convex
    if unique and fitted.start is not None:
        start = _moved(fitted.start, places)
        if same_values and start.screening_margins is not None:
            start = replace(start, earlier=_earlier(fitted, start, places))
        new.install(replace(fitted, start=start))
    elif unique and fitted.cost is not None and fitted.row_coefficients is not None:
        beta = fitted.row_coefficients.tocoo()
        kept = places[beta.col] >= 0
        entries = beta.data[kept], (beta.row[kept], places[beta.col[kept]])
        new.install(replace(fitted, row_coefficients=sparse.csr_array(entries, (beta.shape[0], places.max() + 1))))
    new.warm_start = True
    return new


def _earlier(fitted: FittedModel, moved: Start, places: Indices) -> EarlierFit:
    """`places` keeps the order of the rows that stay."""
    decision, terms = fitted.decision, moved.coefficients
    assert isinstance(decision, Expansion)
    assert fitted.support is not None
    assert moved.screening_margins is not None
    removed = np.flatnonzero(places[fitted.support.rows] < 0)
    departed = decision.vectors[removed], decision.coefficients[removed].toarray()[:, 0]
    solution = terms.rows, terms.values, *departed, decision.intercepts[0], fitted.norms[0]
    return EarlierFit(decision.kernel, *solution, moved.screening_margins[places >= 0])


def _moved(start: Start, places: Indices) -> Start:
    old = start.coefficients
    kept = places[old.rows] >= 0
    return replace(start, coefficients=Coefficients(old.problems[kept], places[old.rows[kept]], old.values[kept]))
