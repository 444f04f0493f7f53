"""`recalibrate`: new probabilities for a classifier whose rows have changed their mix of classes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, repeat
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from margrave.arrays import Array, Indices, Vector
from margrave.estimators.probabilities import Probabilistic
from margrave.estimators.svm import amended
from margrave.estimators.validation.inputs import checked_weights, one_for_each_row
from margrave.models.calibration import Calibration, Scores
from margrave.models.link import fit_link
from margrave.operations.subject import scheme_of, values_of
from margrave.runtime.device import to_host
from margrave.runtime.messages import listed, parameter
from margrave.runtime.threads import thread_count
from margrave.workflows.parts import Parts
from margrave.workflows.targets import class_codes, target_column


def recalibrate(model: BaseEstimator, X: Any, y: Any, sample_weight: Any = None) -> BaseEstimator:
    """A copy of `model` whose probabilities are fitted to fresh labelled rows. Its SVM's boundary stays as it is.

    A classifier that had no probabilities gains them. An Auto model predicts its most probable class, so its
    predictions follow the new probabilities.

    Parameters
    ----------
    model : fitted classifier
        `SVC`, `NuSVC` or `LinearSVC`, alone or in a pipeline or a search; `AutoSVC`; a text or image classifier.
    X, y
        Rows that the model was not trained on, with every class, in the shares that are now expected.
    sample_weight : array of shape (n_samples,), optional
        How many rows each one stands for.

    Examples
    --------
    >>> from margrave import SVC, recalibrate
    >>> model = SVC().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
    >>> recalibrate(model, [[0], [1], [2], [3], [4]], list("aaaab")).predict_proba([[3]]).argmax(axis=1)
    array([0])
    """
    parts = calibrated_parts(model)
    svm, scheme = parts.svm, scheme_of(parts.svm)
    values = values_of(svm, to_host(parts.encode(X)))
    count = values.shape[1]
    weights = checked_weights(to_host(sample_weight), count)
    if scheme == "multilabel":
        codes = _indicators(one_for_each_row(svm, to_host(y), count), len(values))
    else:
        codes = _codes(target_column(to_host(y), count, "recalibrate")[0], model.classes_, weights)
    if (old := svm.fitted_.calibration) is not None and old.bends is not None:
        calibration = fit_link(values, codes, weights)
    else:
        scores = [Scores(rows, own[rows]) for own, rows in zip(values, _rows_of(scheme, codes, weights), strict=False)]
        calibration = Calibration.fit(scheme, scores, codes, weights, thread_count(svm.n_jobs))
    recalibrated = amended(svm, calibration=replace(calibration, recalibrated=True))
    return parts.with_svm(recalibrated.set_params(probability=True))


def calibrated_parts(model: BaseEstimator) -> Parts:
    """The parts of a model that can have probabilities."""
    parts = Parts.of(model, "recalibrate")
    parts.require_one_class("recalibrate")
    if not isinstance(parts.svm, Probabilistic):
        raise TypeError(
            f"recalibrate does not take this {type(parts.owner).__name__}, which gives no "
            "probabilities. It takes SVC, NuSVC, LinearSVC and the models that are built on them."
        )
    return parts


def _codes(y: Array, classes: Array, weights: Vector) -> Indices:
    codes = class_codes(y, classes)
    if len(unknown := y[codes < 0]):
        raise ValueError(
            f"{parameter('y')} holds {listed(list(dict.fromkeys(unknown.tolist())))}, "
            f"but the model's classes are {listed(classes.tolist(), 20)}. "
            "Correct those labels, or learn new classes with update."
        )
    if absent := classes[np.bincount(codes, weights, len(classes)) == 0].tolist():
        raise ValueError(
            f"{parameter('y')} has no row of the class {listed(absent)}, so its share is unknown. Add some."
        )
    return codes


def _indicators(y: Array, labels: int) -> Indices:
    if y.shape[1:] != (labels,) or not np.isin(y, (0, 1)).all():
        raise ValueError(f"The model is multilabel, so y must be a matrix of 0 and 1 with {labels} columns.")
    return y.astype(np.intp)


def _rows_of(scheme: str, codes: Indices, weights: Vector) -> Iterator[Indices]:
    """The rows that each binary problem is about."""
    used = np.flatnonzero(weights)
    if scheme != "ovo":
        return repeat(used)
    members = [used[codes[used] == code] for code in range(codes.max() + 1)]
    return map(np.concatenate, combinations(members, 2))
