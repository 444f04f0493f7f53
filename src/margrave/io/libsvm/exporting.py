"""From one of our fitted estimators to LIBSVM's layout of a model."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from margrave.arrays import dense
from margrave.estimators.kernel.base import KernelSVM
from margrave.estimators.kernel.multiclass import KernelClassifier
from margrave.io.libsvm.importing import type_of
from margrave.io.libsvm.layout import KERNELS, ModelLayout, terms_of
from margrave.matrices.kernels.kernel import Kernel
from margrave.models.hyperplane import Hyperplane
from margrave.models.imported import Order, Source
from margrave.models.voting import pairs_of

# Where a linear kernel's terms add up to this in size, their sum loses its digits, so the weights go in their place.
CANCELLING = 1e10


def layout_of(model: Any) -> ModelLayout:
    """The layout that makes the same decisions as one of our fitted SVMs. `ValueError` if there is none."""
    if not isinstance(model, KernelSVM):
        return _of_hyperplane(model)
    layout = dual_layout(model)
    if not isinstance(model._model, Hyperplane) or not len(layout.support):
        return layout
    sizes = np.abs(layout.coefficients).T @ row_norms(layout.vectors.astype(np.float64), squared=True)
    if sizes.max() < CANCELLING:
        return layout
    weights, count = sparse.csr_array(model._model.weights), len(layout.rho)
    layout = replace(
        layout, vectors=weights, support=np.arange(count), coefficients=np.eye(count), rho=-model.intercept_
    )
    return layout if layout.labels is None else _in_duels(model, layout, grouped=False)


def dual_layout(model: Any) -> ModelLayout:
    """A kernel estimator's own support vectors and coefficients."""
    if (svm_type := type_of(model)) is None:
        raise _refusal(model, "has no such type")
    kernel = Kernel(model._kernel_in_use, model.gamma_, model.degree, model.coef0)
    if kernel.name not in KERNELS.values():
        raise _refusal(model, f"has no {kernel.name} kernel")
    kernel = model._model.kernel if kernel.name in ("poly", "sigmoid") else kernel  # Whatever `set_params` has said.
    dual = dense(model.dual_coef_)
    layout = ModelLayout(svm_type, kernel, model.support_vectors_, model.support_, dual.T, -model.intercept_)
    if isinstance(model, KernelClassifier) and model._scheme in ("binary", "ovo"):
        return _in_duels(model, layout, grouped=len(model.n_support_) > 1)
    if len(dual) > 1:
        raise _refusal(model, "holds neither one-vs-rest classes nor several targets")
    scale = (model._source or Source()).laplace_scale
    return layout if scale is None else replace(layout, prob_a=np.array([scale]))


def _of_hyperplane(model: Any) -> ModelLayout:
    """The weights become the only support vector."""
    if len(model.intercept_) > 1:
        raise _refusal(model, "holds neither one-vs-rest classes nor several targets")
    svm_type = "c_svc" if hasattr(model, "classes_") else "one_class" if hasattr(model, "nu") else "epsilon_svr"
    weights = sparse.csr_array(model._weights())
    layout = ModelLayout(svm_type, Kernel("linear"), weights, np.zeros(1, np.intp), np.ones((1, 1)), -model.intercept_)
    return _in_duels(model, layout, grouped=False) if svm_type == "c_svc" else layout


def _in_duels(model: Any, layout: ModelLayout, grouped: bool) -> ModelLayout:
    """Put a classifier's coefficients into LIBSVM's order and signs.

    `layout` has them as `dual_coef_` does: `grouped` by class, or else with a column for each problem.
    """
    classes, source = len(model.classes_), vars(model).get("_source")
    # Our kernel models give a drawn duel between two classes to the second, and our linear ones to the first.
    ours = np.arange(classes)[:: 1 if isinstance(model, KernelSVM) else -1]
    order = source.order if source else Order(ours)
    (problems, signs), dual = order.duels, layout.coefficients.T
    terms = terms_of(dual, model.n_support_ if grouped else None)
    duels = problems.argsort()[terms.problems]
    first, second = pairs_of(classes)[:, duels]
    # A landmark belongs to no class, so it is written once for each class that comes first in a duel.
    own = order.classes.argsort().repeat(model.n_support_)[terms.rows] if grouped else first
    keys, lines = np.unique(own * dual.shape[1] + terms.rows, return_inverse=True)
    owners, places = np.divmod(keys, max(dual.shape[1], 1))
    coefficients = np.zeros((len(keys), classes - 1))
    coefficients[lines, np.where(own == first, second - 1, first)] = terms.values * signs[duels]
    vectors = layout.vectors if layout.kernel.name == "precomputed" else layout.vectors[places]
    layout = ModelLayout(
        layout.svm_type, layout.kernel, vectors, layout.support[places], coefficients, layout.rho[problems] * signs,
        model.classes_[order.classes], np.bincount(owners, minlength=classes),
    )  # fmt: skip
    if (fit := getattr(model, "calibration_", None)) is None:
        return layout
    return replace(layout, prob_a=-fit.slopes[problems], prob_b=-fit.offsets[problems] * signs)


def _refusal(model: Any, reason: str) -> ValueError:
    return ValueError(
        f"This {type(model).__name__} cannot be exported for LIBSVM, which {reason}. Use margrave.save, or ONNX."
    )
