"""Recomputes a fitted model's certificate from its public attributes and its training data."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from margrave.operations.reference import kernel_models, linear_models
from margrave.operations.reference.training import Training
from margrave.solvers.certificate import Certificate

# By class name, since Margrave, scikit-learn and its accelerators share names and layouts but no base class.
_CERTIFIERS: dict[str, Callable[[Any, Training], Certificate]] = {
    "SVC": kernel_models.soft_margin,
    "NuSVC": kernel_models.nu_margin,
    "SVR": kernel_models.tube,
    "NuSVR": kernel_models.nu_tube,
    "OneClassSVM": kernel_models.one_class,
    "SVDD": kernel_models.sphere,
    "LinearSVC": linear_models.classifier,
    "StreamingSVC": linear_models.classifier,
    "LinearSVR": linear_models.regressor,
    "StreamingSVR": linear_models.regressor,
    "LinearOneClassSVM": linear_models.one_class,
}


def verify(model: Any, X: Any, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Certificate:
    """Check how near a fitted SVM is to the optimum, in plain float64.

    The check shares no arithmetic with the solver and does not read `certificate_`. It takes about as many
    kernel evaluations as predicting the training rows, in bounded memory.

    Parameters
    ----------
    model : fitted estimator
        Any SVM of Margrave's or of `sklearn.svm`. A streaming model or scikit-learn's linear one keeps no dual
        coefficients, so its gap comes from its residuals: true, but loose unless the loss is squared.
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
    for kind in type(model).__mro__:
        if certify := _CERTIFIERS.get(kind.__name__):
            check_is_fitted(model)
            return certify(model, Training(X, y, sample_weight))
    raise TypeError(
        f"verify takes a fitted {', '.join(_CERTIFIERS)}, not a {type(model).__name__}. "
        "For a pipeline or a search, pass the SVM inside it and the rows as they reach that SVM."
    )
