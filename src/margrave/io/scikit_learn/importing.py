"""`from_sklearn`: scikit-learn's fitted SVMs as our own."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from margrave.arrays import Array, dense, take
from margrave.estimators.linear.classifier import LinearSVC
from margrave.estimators.linear.regressor import LinearSVR
from margrave.estimators.svm import SVM
from margrave.io.libsvm.importing import ESTIMATORS, adopt, type_of
from margrave.io.libsvm.layout import ModelLayout
from margrave.matrices.kernels.kernel import Kernel
from margrave.models.fitted import Classes, FittedModel
from margrave.models.hyperplane import Hyperplane
from margrave.sklearn_private import BaseSearchCV, fitted_gamma, sigmoids, svm_classes, training_input
from margrave.workflows.parts import Parts

_KINDS: tuple[type[SVM], ...] = (*ESTIMATORS.values(), LinearSVC, LinearSVR)


def from_sklearn(model: BaseEstimator) -> BaseEstimator:
    """A fitted scikit-learn SVM as the Margrave estimator of the same name, with no new fit.

    It gives the same predictions, ties and probabilities, and can be exported and saved.

    Parameters
    ----------
    model : fitted estimator
        Any of `sklearn.svm`. A pipeline or a search that ends in one comes back as a copy with ours in its place.

    Examples
    --------
    >>> from sklearn import svm
    >>> from margrave import from_sklearn
    >>> from_sklearn(svm.SVC().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])).predict([[4.5]]).tolist()
    ['b']
    """
    parts = Parts.of(deepcopy(model), "from_sklearn", kinds=object)
    source = parts.svm
    if (ours := _counterpart(source)) is source:
        reason = "is Margrave's already" if isinstance(source, SVM) else "is not one of sklearn.svm's estimators"
        names = ", ".join(kind.__name__ for kind in _KINDS)
        raise TypeError(f"{type(source).__name__} {reason}. from_sklearn takes {names}.")
    (_copy_hyperplane if isinstance(ours, LinearSVC | LinearSVR) else _copy_expansion)(source, ours)
    for name in ("n_features_in_", "feature_names_in_"):
        if hasattr(source, name):
            setattr(ours, name, getattr(source, name))
    for wrapper in parts.wrappers:
        if isinstance(wrapper, BaseSearchCV):  # So that it can be saved, and a new search fits ours.
            wrapper.estimator = _counterpart(wrapper.estimator)
    return parts.with_svm(ours)


def _counterpart(model: BaseEstimator) -> BaseEstimator:
    """Our unfitted estimator with the same parameters, in any pipeline or search that `model` has it in."""
    if isinstance(model, Pipeline):
        model.steps[-1] = model.steps[-1][0], _counterpart(model[-1])
    elif isinstance(model, BaseSearchCV):
        model.estimator = _counterpart(model.estimator)
    for kind in _KINDS:
        if isinstance(model, getattr(svm_classes, kind.__name__)):
            given = model.get_params(deep=False)
            return kind(**{name: given[name] for name in kind().get_params() if name in given})
    return model


def _dense(matrix: Any) -> Array:
    return np.asarray(dense(matrix), np.float64)


def _copy_hyperplane(source: BaseEstimator, ours: SVM) -> None:
    weights, classes = np.atleast_2d(_dense(source.coef_)), None
    if isinstance(ours, LinearSVC):
        # "balanced" needs the training labels, which are gone.
        asked = source.class_weight if isinstance(source.class_weight, dict) else {}
        factors = np.array([asked.get(label, 1.0) for label in source.classes_.tolist()], np.float64)
        classes = Classes(source.classes_, factors, "binary" if len(weights) == 1 else "ovr")
    hyperplane = Hyperplane(weights, np.zeros(len(weights)) + source.intercept_)
    ours.install(FittedModel(hyperplane, classes, iterations=np.array([source.n_iter_])))


def _copy_expansion(source: BaseEstimator, ours: SVM) -> None:
    kernel, vectors = Kernel(source.kernel, fitted_gamma(source), source.degree, source.coef0), source.support_vectors_
    if callable(source.kernel):
        vectors = take(training_input(source), source.support_)
    elif sparse.issparse(vectors):
        vectors.sum_duplicates()
    fields, sign = {}, 1
    if hasattr(source, "classes_"):
        if source.dual_coef_.shape[0] != len(source.classes_) - 1:
            raise ValueError(
                "A class had no weight in this model's fit, so scikit-learn mixes up its labels. "
                "Fit it again without that class's rows, or with Margrave."
            )
        fields = {"labels": source.classes_, "counts": source.n_support_}
        fields |= dict(zip(("prob_a", "prob_b"), sigmoids(source), strict=True))
        sign = -1 if len(source.classes_) == 2 else 1  # Its public attributes are turned round for two classes.
    coefficients, rho = sign * _dense(source.dual_coef_).T, -sign * source.intercept_
    layout = ModelLayout(
        str(type_of(ours)), kernel, vectors, source.support_.astype(np.intp), coefficients, rho, **fields
    )
    adopt(ours, layout, source.shape_fit_, from_file=False)
    if (classes := ours.fitted_.classes) is not None:
        ours.install(replace(ours.fitted_, classes=replace(classes, weights=source.class_weight_)))
