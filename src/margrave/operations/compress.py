"""Replaces a kernel model's support vectors by a few that give nearly the same decisions."""

from copy import copy
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, is_regressor
from sklearn.metrics import r2_score

from margrave.arrays import Array, Indices, Rows, row_count, sampled, stacked, take
from margrave.estimators.svm import SVM
from margrave.matrices.kernels.kernel import Kernel
from margrave.models.compression import Compression
from margrave.models.expansion import CallableExpansion, Expansion
from margrave.models.fitted import FittedModel, Support
from margrave.models.hyperplane import Hyperplane
from margrave.operations.given import at_most
from margrave.operations.subject import values_of
from margrave.runtime.device import to_host
from margrave.runtime.quiet import quietly
from margrave.runtime.threads import thread_count
from margrave.solvers.certificate import UNCERTIFIED
from margrave.solvers.kernel import reduced_set
from margrave.workflows.parts import Parts

# The models are matched on at most MATCHED support vectors and as many other rows.
MATCHED = 8192
# That limit rises to MATCHED_EACH rows for each new vector.
MATCHED_EACH = 4
# The most rows on which the two models are compared.
COMPARED = 100_000
# The weight of a point between two support vectors, where a real row has 1.
SYNTHETIC_WEIGHT = 0.3
# The penalty that keeps moved vectors near the rows, since distant ones give wild values to outliers near them.
# A classifier has none, as it gains more from free vectors than it loses.
PROXIMITY_PENALTY = 1.0


def compress(model: BaseEstimator, n_vectors: int, X: Any = None) -> BaseEstimator:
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
    svm, fitted = parts.svm, parts.svm.fitted_
    support = _checked(fitted, n_vectors)
    X = None if X is None else at_most(to_host(X), COMPARED)
    rows = None if X is None else parts.encode(X)
    if n_vectors < len(support.rows):
        checked = None if rows is None else svm.check_rows(rows)
        fitted = _with_vectors(fitted, support, *_reduced(fitted, support, int(n_vectors), checked, svm.n_jobs))
    small = copy(svm).install(fitted)
    result = parts.with_svm(small)
    with quietly():  # Any about X has been given; and the support vectors have no column names.
        models, rows = ((svm, small), support.vectors) if X is None else ((model, result), rows)
        figures = _agreement(models, rows if X is None else X, (svm, small), rows)
    where = "support vectors" if X is None else "X"
    small.compression_ = result.compression_ = Compression(len(small.support_), len(support.rows), *figures, where)
    if (workflow := Parts.of(result, "compress").workflow) is not None:
        share = len(small.support_) / len(workflow.fitted_rows_)
        workflow.summary_ = replace(workflow.summary_, support_share=share)
    return result


def _checked(fitted: FittedModel, n_vectors: int) -> Support:
    if fitted.support is None:
        raise TypeError(
            "compress needs a kernel model. This one is linear, with no support vectors to remove: use it as it is."
        )
    if fitted.kernel == "precomputed":
        raise ValueError("compress needs the kernel among the support vectors, which a precomputed one does not keep.")
    if not isinstance(n_vectors, Integral) or isinstance(n_vectors, bool) or n_vectors < 1:
        raise ValueError(f"n_vectors is {n_vectors!r}. It must be a whole number, at least 1.")
    return fitted.support


def _reduced(
    fitted: FittedModel, support: Support, most: int, X: Rows | None, n_jobs: int | None
) -> tuple[Indices, Rows, Array]:
    """The places of the support vectors that the new vectors come from, those vectors, and their coefficients."""
    old, count = fitted.decision, max(MATCHED, MATCHED_EACH * most)
    if isinstance(old, Hyperplane) and len(old.intercepts) <= most:
        return np.arange(len(old.intercepts)), old.weights, np.eye(len(old.intercepts))
    kernel = old.kernel if isinstance(old, Expansion) else Kernel(support.kernel)
    candidates = sampled(len(support.rows), count)
    rows, weights = take(support.vectors, candidates), np.ones(len(candidates))
    if kernel.name != "callable":
        synthetic = min(count, 16 * most + len(candidates))
        others = _between(rows, synthetic) if X is None else at_most(X, count)[:, : rows.shape[1]]
        rows = stacked([rows.astype(np.float64, copy=False), others])
        rows = rows.sorted_indices() if sparse.issparse(rows) else rows
        weights = np.append(weights, np.full(others.shape[0], SYNTHETIC_WEIGHT if X is None else 1.0))
    values, classifies = old.values(rows, n_jobs).T, fitted.classes is not None
    if classifies:  # Far from every boundary, an error changes little.
        weights /= (1 + np.square(values).min(axis=1)) ** 2
    task = reduced_set.Task(kernel, rows, values - old.intercepts, weights, thread_count(n_jobs))
    places, vectors, coefficients = reduced_set.reduced(
        task, len(candidates), most, 0.0 if classifies else PROXIMITY_PENALTY
    )
    return candidates[places], vectors, coefficients


def _between(vectors: Rows, count: int) -> Rows:
    """Points on the lines between pairs of the vectors, which reach the inside of a class as well as its edge."""
    random = np.random.default_rng(0)
    ends, shares = random.integers(vectors.shape[0], size=2 * count), random.random((count, 1)) ** 2 / 2
    entries = np.hstack([shares, 1 - shares]).ravel(), (np.arange(count).repeat(2), ends)
    return sparse.csr_array(entries, shape=(count, vectors.shape[0])) @ vectors


def _with_vectors(
    fitted: FittedModel, old: Support, places: Indices, vectors: Rows, coefficients: Array
) -> FittedModel:
    """The model on these vectors, without what tied it to its training problem."""
    decision, terms = fitted.decision, sparse.csr_array(coefficients)
    if isinstance(decision, Expansion | CallableExpansion):
        decision = replace(decision, vectors=vectors, coefficients=terms)
    else:
        decision = Expansion(Kernel("linear"), vectors, terms, decision.intercepts).hyperplane()
    dual_coef = type(old.coefficients)(coefficients.T) if sparse.issparse(old.coefficients) else coefficients.T.copy()
    counts = np.array([len(places)], np.int32)
    # New vectors have a new ‖w‖. A sphere's distances do not go by it.
    norms = old.norms if fitted.sphere else None
    support = replace(old, rows=old.rows[places], counts=counts, vectors=vectors, coefficients=dual_coef, norms=norms)
    untied = replace(fitted, certificate=UNCERTIFIED, row_coefficients=None, start=None, fingerprint=None)
    return replace(untied, decision=decision, support=support)


def _agreement(models: tuple[Any, Any], X: Any, svms: tuple[SVM, SVM], rows: Rows) -> tuple[float, float, float, int]:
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
