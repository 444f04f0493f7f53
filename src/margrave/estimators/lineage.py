"""What ties an estimator to its training set: knowing that set again, and starting a fit on a changed one."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Rows, row_count, take
from margrave.estimators.kernel.solved import Start
from margrave.estimators.validation.inputs import checked_rows, checked_weights
from margrave.matrices.gram.supplied import LARGEST_TILE, call_kernel
from margrave.models.fingerprint import Fingerprint
from margrave.problems.merging import Coefficients
from margrave.solvers.kernel.nearby import Earlier

# A supplied kernel's rows are known by their values against this many of the first.
ANCHORS = 8


def fingerprint_of(kernel: Any, X: Rows, targets: Array, weights: Array, n_jobs: int | None = 1) -> Fingerprint | None:
    """Of checked rows, with the targets and weights that the estimator made of its input. None if they are remote."""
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


def difference(svm: Any, X: Any, y: Any, sample_weight: Any) -> str | None:
    """How this input differs from what `svm` was fitted on, if it does. It has as many rows."""
    probe, kernel = copy(svm), getattr(svm, "_kernel_in_use", None)
    X = checked_rows(svm, X, fitting=False) if kernel is None else svm._rows(X)
    found = probe._targets(y, checked_weights(sample_weight, row_count(X)))
    targets, weights = found if kernel is None else (found.values, found.weights)
    rows, labels, weighted = svm._fingerprint.differences(_numbers(kernel, X), targets, weights)
    if rows:
        return "the rows have other values, or are in another order"
    if hasattr(svm, "classes_") and probe.classes_.tolist() != svm.classes_.tolist():
        return f"the classes are {probe.classes_.tolist()[:9]}, and were {svm.classes_.tolist()[:9]}"
    if weighted and (not labels or targets is weights):
        return "the weights differ"
    return "the targets differ" if labels else None


def carry_over(old: Any, new: Any, places: Indices, same_values: bool = False) -> Any:
    """Make the unfitted `new` start from the solution of `old`, with `warm_start` on.

    `places` has each old row's position among the new ones, or −1. `same_values` says that no scaler has changed them.
    """
    # Short of a unique optimum, the result would depend on the start, and so on the rows that have gone.
    known = vars(old) if old.certificate_.converged and old.certificate_.convex else {}
    if "_last" in known:
        new._last = _moved(old._last, places)
        if same_values and old._last.clearance is not None:
            new._last = replace(new._last, earlier=_earlier(old, new._last.coefficients, places))
    elif "_last_cost" in known:
        beta = old.dual_coef_.tocoo()
        kept = places[beta.col] >= 0
        entries = beta.data[kept], (beta.row[kept], places[beta.col[kept]])
        new.dual_coef_ = sparse.csr_array(entries, shape=(beta.shape[0], places.max() + 1))
        new.coef_, new.intercept_, new._last_cost = old.coef_, old.intercept_, old._last_cost
    new.warm_start = True
    return new


def _earlier(old: Any, moved: Coefficients, places: Indices) -> Earlier:
    """`places` keeps the order of the rows that stay."""
    start, model = old._last, old._model
    gone = np.flatnonzero(places[old.support_] < 0)
    departed = model.vectors[gone], model.coefficients[gone].toarray()[:, 0]
    solution = moved.rows, moved.values, *departed, model.intercepts[0], old._norms[0]
    return Earlier(model.kernel, *solution, start.clearance[places >= 0])


def _moved(start: Start, places: Indices) -> Start:
    old = start.coefficients
    kept = places[old.rows] >= 0
    return replace(start, coefficients=Coefficients(old.problems[kept], places[old.rows[kept]], old.values[kept]))
