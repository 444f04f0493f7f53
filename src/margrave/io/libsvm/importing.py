"""From LIBSVM's layout of a model to one of our fitted estimators."""

from typing import Any

import numpy as np

from margrave.arrays import take
from margrave.estimators.kernel.classifiers import SVC, NuSVC
from margrave.estimators.kernel.outliers import OneClassSVM
from margrave.estimators.kernel.regressors import SVR, NuSVR
from margrave.estimators.kernel.training import Targets
from margrave.io.libsvm.layout import PARAMETERS, TYPES, ModelLayout
from margrave.models.imported import OpenExpansion, Source
from margrave.solvers.certificate import UNCERTIFIED

ESTIMATORS: dict[str, Any] = dict(zip(TYPES, (SVC, NuSVC, OneClassSVM, SVR, NuSVR), strict=True))


def type_of(model: Any) -> str | None:
    """LIBSVM's name for an estimator's kind, if it has one."""
    return next((name for name, kind in ESTIMATORS.items() if isinstance(model, kind)), None)


def estimator_of(layout: ModelLayout) -> Any:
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


def adopt(model: Any, layout: ModelLayout, shape: tuple[int, ...], *, from_file: bool) -> None:
    """Make the unfitted `model` predict as `layout` does, given the `shape` of the training data."""
    (terms, intercepts), kernel, order = layout.as_ours, layout.kernel, layout.order
    codes, margin, laplace_scale = np.zeros(len(layout.support), np.intp), np.nan, None
    if order is not None:
        _adopt_classes(model, layout, from_file)
        codes, margin = order.classes.repeat(np.asarray(layout.counts)), 2.0
    elif isinstance(model, OneClassSVM):
        model.offset_, margin = layout.rho, layout.rho[0]
    elif len(layout.prob_a):
        laplace_scale = float(layout.prob_a[0])
    if isinstance(model, SVR):
        model.epsilon_ = model._tube
    places, model.dual_coef_, counts = model._arrange(terms, Targets(codes, codes), len(intercepts))
    model.support_, model.n_support_ = layout.support[places].astype(np.int32), counts.astype(np.int32)
    model.support_vectors_ = np.empty((0, 0)) if kernel.name == "precomputed" else take(layout.vectors, places)
    model._model = layout.decision(model.support_vectors_, places)
    model._fitted_kernel, model.gamma_, model._gamma = kernel.function, kernel.gamma, kernel.gamma
    model.shape_fit_, model.intercept_ = shape, intercepts
    model.certificate_, model.fit_status_ = UNCERTIFIED, 0
    model._steps, model._margins = np.zeros(len(intercepts), np.int32), np.full(len(intercepts), margin)
    attach(model, Source(order, from_file, laplace_scale))


def _adopt_classes(model: Any, layout: ModelLayout, from_file: bool) -> None:
    model.classes_ = classes = np.unique(np.asarray(layout.labels))
    model.class_weight_, model._scheme = np.ones(len(classes)), "ovo" if len(classes) > 2 else "binary"
    model.calibration_, model.drift_reference_ = layout.calibration(from_file), None
    model.probability = model.calibration_ is not None


def attach(model: Any, source: Source) -> None:
    """Make a fitted kernel estimator follow its source."""
    model._source, old = source, model._model
    if source.open_width and model._kernel_in_use == "rbf":
        model._model = OpenExpansion(old.kernel, old.vectors, old.coefficients, old.intercepts)
