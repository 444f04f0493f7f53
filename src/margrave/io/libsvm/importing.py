"""From LIBSVM's layout of a model to one of our fitted estimators."""

import numpy as np

from margrave.arrays import take
from margrave.estimators.kernel.base import KernelSVM
from margrave.estimators.kernel.classifiers import SVC, NuSVC
from margrave.estimators.kernel.outliers import OneClassSVM
from margrave.estimators.kernel.regressors import SVR, NuSVR, epsilon_in_use
from margrave.io.libsvm.layout import PARAMETERS, TYPES, ModelLayout
from margrave.models.build import by_class
from margrave.models.fitted import Classes, FittedModel, Support
from margrave.models.imported import Source

ESTIMATORS: dict[str, type[KernelSVM]] = dict(zip(TYPES, (SVC, NuSVC, OneClassSVM, SVR, NuSVR), strict=True))


def type_of(model: object) -> str | None:
    """LIBSVM's name for an estimator's kind, if it has one."""
    return next((name for name, kind in ESTIMATORS.items() if isinstance(model, kind)), None)


def estimator_of(layout: ModelLayout) -> KernelSVM:
    """The estimator that predicts as `svm-predict` does with this model file."""
    if layout.labels is not None and len(layout.labels) < 2:
        raise ValueError(f"The model knows only the class {layout.labels[0]}. Train it on at least two.")
    kernel, model = layout.kernel, ESTIMATORS[layout.svm_type](kernel=layout.kernel.name)
    model.set_params(**{name: getattr(kernel, name) for name in PARAMETERS.get(kernel.name, ())})
    if layout.labels is not None:
        model.set_params(break_ties=False)
    count = int(layout.support.max(initial=0)) + 1
    model.n_features_in_ = count if kernel.name == "precomputed" else layout.vectors.shape[1]
    model.zero_based_ = not layout.base
    adopt(model, layout, (count, model.n_features_in_), from_file=True)
    return model


def adopt(model: KernelSVM, layout: ModelLayout, shape: tuple[int, ...], *, from_file: bool) -> None:
    """Make the unfitted `model` predict as `layout` does, given the `shape` of the training data."""
    (terms, intercepts), kernel, order = layout.as_ours, layout.kernel, layout.order
    classes, codes, margin, laplace_scale = None, np.zeros(len(layout.support), np.intp), np.nan, None
    if order is not None:
        labels = np.unique(np.asarray(layout.labels))
        classes = Classes(labels, np.ones(len(labels)), "ovo" if len(labels) > 2 else "binary")
        codes, margin = order.classes.repeat(np.asarray(layout.counts)), 2.0
        model.probability = bool(len(layout.prob_a))
    elif isinstance(model, OneClassSVM):
        margin = layout.rho[0]
    elif len(layout.prob_a):
        laplace_scale = float(layout.prob_a[0])
    places, coefficients, counts = by_class(terms, len(intercepts), classes, codes)
    support = Support(
        kernel=kernel.function,
        gamma=kernel.gamma,
        training_shape=shape,
        rows=layout.support[places].astype(np.int32),
        counts=counts.astype(np.int32),
        vectors=np.empty((0, 0)) if kernel.name == "precomputed" else take(layout.vectors, places),
        coefficients=coefficients,
        intercepts=intercepts,
        margins=np.full(len(intercepts), margin),
    )
    fitted = FittedModel(
        decision=layout.decision(support.vectors, places),
        classes=classes,
        support=support,
        epsilon=epsilon_in_use(model.epsilon, model.quantile) if isinstance(model, SVR) else None,
        calibration=layout.calibration(from_file),
        iterations=np.zeros(len(intercepts), np.int32),
    )
    model.install(fitted.imported_from(Source(order, from_file, laplace_scale)))
