"""From one of our fitted estimators to LIBSVM's layout of a model."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.base import is_outlier_detector
from sklearn.utils.extmath import row_norms

from margrave.arrays import Indices, dense
from margrave.estimators.svm import SVM
from margrave.io.libsvm.importing import type_of
from margrave.io.libsvm.layout import KERNELS, ModelLayout, terms_of
from margrave.matrices.kernels.kernel import Kernel
from margrave.models.expansion import Expansion
from margrave.models.fitted import FittedModel
from margrave.models.hyperplane import Hyperplane
from margrave.models.imported import Order, Source
from margrave.models.voting import pairs_of

# Where a linear kernel's terms add up to this in size, their sum loses its digits, so the weights go in their place.
CANCELLING = 1e10


def layout_of(model: SVM) -> ModelLayout:
    """The layout that makes the same decisions as one of our fitted SVMs. `ValueError` if there is none."""
    fitted = model.fitted_
    if fitted.support is None:
        return _of_hyperplane(model)
    layout = dual_layout(model)
    if not isinstance(fitted.decision, Hyperplane) or not len(layout.support):
        return layout
    sizes = np.abs(layout.coefficients).T @ row_norms(layout.vectors.astype(np.float64), squared=True)
    if sizes.max() < CANCELLING:
        return layout
    weights, count = sparse.csr_array(fitted.decision.weights), fitted.problems
    rho = fitted.support.offsets
    layout = replace(layout, vectors=weights, support=np.arange(count), coefficients=np.eye(count), rho=rho)
    return layout if layout.labels is None else _in_pairs(fitted, layout, None)


def dual_layout(model: SVM) -> ModelLayout:
    """A kernel estimator's own support vectors and coefficients."""
    fitted = model.fitted_
    if (svm_type := type_of(model)) is None or (support := fitted.support) is None:
        raise _refusal(model, "has no such type")
    kernel = Kernel(support.kernel, support.gamma)
    if kernel.name not in KERNELS.values():
        raise _refusal(model, f"has no {kernel.name} kernel")
    if kernel.name in ("poly", "sigmoid") and isinstance(fitted.decision, Expansion):
        kernel = fitted.decision.kernel
    dual = dense(support.coefficients)
    layout = ModelLayout(svm_type, kernel, support.vectors, support.rows, dual.T, support.offsets)
    if fitted.scheme in ("binary", "ovo"):
        return _in_pairs(fitted, layout, support.counts if len(support.counts) > 1 else None)
    if len(dual) > 1:
        raise _refusal(model, "holds neither one-vs-rest classes nor several targets")
    scale = (fitted.source or Source()).laplace_scale
    return layout if scale is None else replace(layout, prob_a=np.array([scale]))


def _of_hyperplane(model: SVM) -> ModelLayout:
    """The weights become the only support vector."""
    fitted = model.fitted_
    assert isinstance(fitted.decision, Hyperplane)
    if fitted.problems > 1:
        raise _refusal(model, "holds neither one-vs-rest classes nor several targets")
    svm_type = "c_svc" if fitted.classes else "one_class" if is_outlier_detector(model) else "epsilon_svr"
    weights, rho = sparse.csr_array(fitted.decision.weights), -fitted.decision.intercepts
    layout = ModelLayout(svm_type, Kernel("linear"), weights, np.zeros(1, np.intp), np.ones((1, 1)), rho)
    return _in_pairs(fitted, layout, None) if fitted.classes else layout


def _in_pairs(fitted: FittedModel, layout: ModelLayout, counts: Indices | None) -> ModelLayout:
    """Put a classifier's coefficients into LIBSVM's order and signs.

    `layout` has them as `dual_coef_` does: by class with `counts` of each, or else with a column for each problem.
    """
    assert fitted.classes is not None
    labels = fitted.classes.labels
    classes = len(labels)
    # Our kernel models give a tie between two classes to the second, and our linear ones to the first.
    ours = Order(np.arange(classes)[:: -1 if fitted.support is None else 1])
    order = (fitted.source and fitted.source.order) or ours
    (problems, signs), dual = order.pairs, layout.coefficients.T
    terms = terms_of(dual, counts)
    pairs = problems.argsort()[terms.problems]
    first, second = pairs_of(classes)[:, pairs]
    # A landmark belongs to no class, so it is written once for each class that comes first in a pair.
    own = first if counts is None else order.classes.argsort().repeat(counts)[terms.rows]
    keys, lines = np.unique(own * dual.shape[1] + terms.rows, return_inverse=True)
    owners, places = np.divmod(keys, max(dual.shape[1], 1))
    coefficients = np.zeros((len(keys), classes - 1))
    coefficients[lines, np.where(own == first, second - 1, first)] = terms.values * signs[pairs]
    vectors = layout.vectors if layout.kernel.name == "precomputed" else layout.vectors[places]
    layout = ModelLayout(
        layout.svm_type, layout.kernel, vectors, layout.support[places], coefficients, layout.rho[problems] * signs,
        labels[order.classes], np.bincount(owners, minlength=classes),
    )  # fmt: skip
    if (fit := fitted.calibration) is None or fit.bends is not None:  # LIBSVM has only plain sigmoids.
        return layout
    return replace(layout, prob_a=-fit.slopes[problems], prob_b=-fit.offsets[problems] * signs)


def _refusal(model: SVM, reason: str) -> ValueError:
    return ValueError(
        f"This {type(model).__name__} cannot be exported for LIBSVM, which {reason}. Use margrave.save, or ONNX."
    )
