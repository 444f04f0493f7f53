"""Recomputes a fitted model's certificate from its public attributes and its training data."""

from copy import copy
from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_outlier_detector

from margrave.estimators.validation.inputs import checked_weights
from margrave.operations.reference.certifiers import certificate_of
from margrave.operations.reference.training import Training
from margrave.solvers.certificate import Certificate
from margrave.workflows.parts import Parts


def verify(
    model: BaseEstimator, X: Any, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
) -> Certificate:
    """Check how near a fitted SVM is to the optimum, in plain float64.

    The check shares no arithmetic with the solver and does not read `certificate_`. It takes about as many
    kernel evaluations as predicting the training rows, in bounded memory.

    Parameters
    ----------
    model : fitted estimator
        Any SVM of Margrave's or of `sklearn.svm`, alone or in a pipeline, a search or an Auto model. A pipeline's
        steps must transform the rows as they did in training, which `TargetEncoder` does not. A streaming model or
        scikit-learn's linear one keeps no dual coefficients, so its gap comes from its residuals: true, but loose
        unless the loss is squared.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The training rows, as they were passed to `fit`.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs), optional
        The training labels or targets. One-class models need none.
    sample_weight : array-like of shape (n_samples,), optional
        The weights that were passed to `fit`.

    Returns
    -------
    Certificate
        The violation also counts an intercept that the coefficients do not support. Coefficients that break
        their constraints never count as converged, and their duality gap is infinite.

    Raises
    ------
    ValueError
        If the data is plainly not what the model was trained on.
    TypeError
        If the model is not one of the kinds above.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from margrave import SVC, verify
    >>> X, y = load_iris(return_X_y=True)
    >>> verify(SVC().fit(X, y), X, y).converged
    True
    """
    parts = Parts.of(model, "verify", BaseEstimator, thresholds=True)
    rows = parts.encode(X)
    if (workflow := parts.workflow) is not None:
        if (count := rows.shape[0]) != workflow.n_samples_fit_:
            raise ValueError(
                f"The model was fitted on {workflow.n_samples_fit_:,} rows, not {count:,}. Pass those rows."
            )
        rows = rows[workflow.fitted_rows_]
        y = None if y is None or is_outlier_detector(workflow) else workflow.fitted_targets(y)
        if sample_weight is not None:
            sample_weight = checked_weights(sample_weight, count)[workflow.fitted_rows_]
    # The attributes that the check reads are copies of the model's arrays, which should not outlive it.
    return certificate_of(copy(parts.svm), Training(rows, y, sample_weight))
