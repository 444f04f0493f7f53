"""`to_sklearn`: our fitted SVMs as scikit-learn's own."""

from copy import copy, deepcopy
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier, is_outlier_detector
from sklearn.model_selection import GridSearchCV
from sklearn.utils.validation import check_is_fitted

from margrave.arrays import dense
from margrave.estimators.kernel.base import KernelSVM
from margrave.estimators.linear.chunked import StreamingModel
from margrave.estimators.svm import SVM, amended
from margrave.io.libsvm.exporting import layout_of
from margrave.io.libsvm.importing import ESTIMATORS, type_of
from margrave.io.libsvm.layout import KERNELS
from margrave.io.saved.models import is_fitted
from margrave.models.hyperplane import Hyperplane
from margrave.sklearn_private import set_libsvm_state, svm_classes
from margrave.tuning.search import SVMSearchCV
from margrave.workflows.parts import mapped

# Attributes of a search that scikit-learn's does not have. `compress` leaves the second on a pipeline too.
OURS_ALONE = "dropped_params_", "compression_"


def to_sklearn(model: BaseEstimator) -> BaseEstimator:
    """A fitted model made of scikit-learn's own classes alone, with the same predictions and no new fit.

    Parameters
    ----------
    model : fitted estimator
        One of Margrave's SVMs, alone or anywhere inside a pipeline, a search or another estimator of
        scikit-learn's. `SVMSearchCV` becomes `GridSearchCV`, and a streaming model `LinearSVC` or `LinearSVR`.

    Raises
    ------
    ValueError, TypeError
        If scikit-learn has nothing that matches some part of the model, which the message names.

    Examples
    --------
    >>> from margrave import SVC, to_sklearn
    >>> model = to_sklearn(SVC().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]))
    >>> type(model).__module__, model.predict([[4.5]]).tolist()
    ('sklearn.svm._classes', ['b'])
    """
    check_is_fitted(model)
    return deepcopy(_converted(model))


def _converted(value: Any) -> Any:
    library = type(value).__module__.partition(".")[0]
    if isinstance(value, SVM):
        return _svm(value)
    if isinstance(value, SVMSearchCV):
        return _search(value)
    if library == "margrave":
        raise TypeError(
            f"scikit-learn has no counterpart of Margrave's {type(value).__name__}. Use margrave.save, or ONNX."
        )
    if isinstance(value, BaseEstimator) or (library == "sklearn" and hasattr(value, "__dict__")):
        value = copy(value)
        vars(value).pop("compression_", None)
        vars(value).update(mapped(_converted, vars(value)))
    return value


def _search(search: SVMSearchCV) -> GridSearchCV:
    theirs, known = GridSearchCV(None, {}), vars(search)
    shared = [name for name in known if name in vars(theirs) or (name.endswith("_") and name not in OURS_ALONE)]
    vars(theirs).update(mapped(_converted, {name: known[name] for name in shared}))
    if search.param_grid is None:  # The grid is then the candidates that were tried.
        tried = vars(theirs).get("cv_results_", {"params": [{}]})["params"]
        theirs.param_grid = [{name: [value] for name, value in one.items()} for one in tried]
    return theirs


def _refusal(svm: SVM, reason: str) -> ValueError:
    return ValueError(f"This {type(svm).__name__} cannot be converted, as scikit-learn's SVMs have {reason}.")


def _svm(svm: SVM) -> BaseEstimator:
    theirs = _unfitted(svm)
    if not is_fitted(svm):
        return theirs
    fitted, linear = svm.fitted_, not hasattr(theirs, "kernel")
    if fitted.scheme == "multilabel" or (fitted.classes is None and fitted.problems > 1):
        raise _refusal(svm, "neither multilabel nor several targets. Fit a model for each column of y")
    if fitted.scheme == "ovr" and not linear:
        raise _refusal(svm, "no multi_class='ovr' with a kernel. Fit it with multi_class='ovo'")
    (_copy_hyperplane if linear else _copy_expansion)(svm, theirs)
    for name in ("n_features_in_", "feature_names_in_"):
        if hasattr(svm, name):
            setattr(theirs, name, getattr(svm, name))
    return theirs


def _unfitted(svm: SVM) -> BaseEstimator:
    """scikit-learn's estimator with the parameters that the two share. Where ours is None, it takes its default."""
    given = {name: value for name, value in svm.get_params(deep=False).items() if value is not None}
    if isinstance(svm, KernelSVM):
        if (svm_type := type_of(svm)) is None:
            raise _refusal(svm, "no such model. With the RBF kernel, OneClassSVM finds the same outliers")
        name = ESTIMATORS[svm_type].__name__
    elif is_outlier_detector(svm):
        name, given["kernel"] = "OneClassSVM", "linear"
    else:
        name = "LinearSVC" if is_classifier(svm) else "LinearSVR"
    if given.get("max_iter", -1) < 0 or isinstance(svm, StreamingModel):
        given.pop("max_iter", None)
    kind = getattr(svm_classes, name)
    if not hasattr(svm, "predict_proba"):
        given.pop("probability", None)
    elif "probability" not in signature(kind).parameters:
        raise _refusal(svm, f"no probability=True for {name}. To do without, call set_params(probability=False)")
    return kind(**{key: value for key, value in given.items() if key in signature(kind).parameters})


def _copy_hyperplane(svm: SVM, theirs: BaseEstimator) -> None:
    fitted = svm.fitted_
    assert isinstance(fitted.decision, Hyperplane)
    weights = np.ascontiguousarray(dense(fitted.decision.weights), np.float64)
    theirs.coef_ = weights[0] if fitted.classes is None else weights
    theirs.intercept_, theirs.n_iter_ = fitted.decision.intercepts, int(fitted.iterations[0])
    if fitted.classes is not None:
        theirs.classes_ = fitted.classes.labels


def _copy_expansion(svm: SVM, theirs: BaseEstimator) -> None:
    fitted = svm.fitted_
    support, kernel, training_input = fitted.support, fitted.kernel, None
    if not callable(kernel) and kernel not in KERNELS.values():
        raise _refusal(svm, f"no {kernel} kernel. Use margrave.save, or ONNX")
    if hasattr(svm, "predict_proba") and fitted.calibration and fitted.calibration.bends is not None:
        raise _refusal(svm, "no probabilities like an Auto model's. To do without, call set_params(probability=False)")
    if getattr(theirs, "break_ties", False) and theirs.decision_function_shape == "ovo":
        if fitted.scheme == "ovo":
            raise _refusal(svm, "no break_ties=True with decision_function_shape='ovo'. Change either with set_params")
        theirs.break_ties = False
    if support is not None and callable(kernel):  # The support vectors stand in for the training rows.
        training_input, count = support.vectors, len(support.rows)
        support = replace(support, kernel="precomputed", rows=np.arange(count), training_shape=(count,))
        svm = amended(svm, support=support)
    layout = layout_of(amended(svm, source=None) if fitted.scheme == "binary" else svm)
    theirs.kernel = kernel
    if kernel in ("poly", "sigmoid"):
        theirs.degree, theirs.coef0 = layout.kernel.degree, layout.kernel.coef0
    if fitted.epsilon is not None:
        theirs.epsilon = fitted.epsilon
    # A linear one-class model has its weights as a sparse vector, with which scikit-learn takes rows of either form.
    as_sparse = support is None or (sparse.issparse(support.vectors) and not callable(kernel))
    vectors = np.empty((0, 0)) if layout.kernel.name == "precomputed" else layout.vectors
    theirs.support_vectors_ = _csr(vectors) if as_sparse else np.ascontiguousarray(dense(vectors), np.float64)
    theirs.support_, theirs.fit_status_ = layout.support.astype(np.int32), fitted.status
    theirs.shape_fit_ = (1, svm.n_features_in_) if support is None else support.training_shape
    theirs.n_iter_ = svm.n_iter_
    coefficients = np.ascontiguousarray(layout.coefficients.T, np.float64)
    coefficients = _full_csr(coefficients) if as_sparse else coefficients
    sign = -1 if fitted.scheme == "binary" else 1  # The public attributes are turned round for two classes.
    theirs.dual_coef_, theirs.intercept_ = sign * coefficients, -sign * layout.rho
    if fitted.classes is not None:
        theirs.classes_ = np.asarray(layout.labels)
        theirs.class_weight_ = fitted.classes.weights[fitted.classes.labels.searchsorted(theirs.classes_)]
    elif is_outlier_detector(svm):
        theirs.offset_ = layout.rho
    counts = np.full(2, len(layout.support)) if layout.counts is None else layout.counts
    sigmoids = (layout.prob_a, layout.prob_b) if hasattr(svm, "predict_proba") else (np.empty(0), np.empty(0))
    set_libsvm_state(theirs, layout.kernel.gamma, counts, coefficients, -layout.rho, sigmoids, training_input)


def _csr(matrix: Any) -> sparse.csr_matrix:
    """In the types that LIBSVM takes."""
    matrix = sparse.csr_matrix(matrix, dtype=np.float64)
    return sparse.csr_matrix(
        (matrix.data, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)), matrix.shape
    )


def _full_csr(matrix: Any) -> sparse.csr_matrix:
    """With its zeros stored, since scikit-learn hands LIBSVM the stored values as a dense table."""
    full = sparse.csr_matrix(np.ones(matrix.shape))
    full.data = matrix.ravel()
    return full
