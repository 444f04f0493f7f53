"""Between LIBLINEAR's layout of a model and our linear estimators."""

import numpy as np

from margrave.arrays import dense
from margrave.estimators.linear.classifier import LinearSVC
from margrave.estimators.linear.exact import ExactLinearModel
from margrave.estimators.linear.outliers import LinearOneClassSVM
from margrave.estimators.linear.regressor import LinearSVR
from margrave.estimators.svm import SVM
from margrave.io.libsvm.linear_models import SOLVERS, LinearLayout
from margrave.models.fitted import Classes, FittedModel
from margrave.models.hyperplane import Hyperplane
from margrave.models.imported import Order, Source

_ESTIMATORS = {kind.__name__: kind for kind in (LinearSVC, LinearSVR, LinearOneClassSVM)}


def unfitted_for(solver: str, bias: float) -> ExactLinearModel:
    """The estimator that poses this solver's problem, in which the intercept is a penalised weight."""
    model = _ESTIMATORS[SOLVERS[solver].estimator](**SOLVERS[solver].parameters)
    if isinstance(model, LinearOneClassSVM):
        return model
    return model.set_params(intercept_scaling=bias) if bias > 0 else model.set_params(fit_intercept=False)


def linear_estimator_of(layout: LinearLayout) -> ExactLinearModel:
    """The estimator that predicts as LIBLINEAR does with this model file."""
    weights, intercepts, classes, order = layout.weights, layout.intercepts, None, None
    if layout.labels is not None:
        labels, places = np.unique(layout.labels, return_inverse=True)
        if len(labels) < 2:
            raise ValueError(f"The model knows only the class {labels[0]}. Train it on at least two.")
        classes, order = Classes(labels, np.ones(len(labels)), "ovr" if len(labels) > 2 else "binary"), Order(places)
        rows, sign = (places.argsort(), 1) if len(labels) > 2 else ([0], 2 * places[0] - 1)
        weights, intercepts = sign * weights[rows], sign * intercepts[rows]
    elif layout.solver == "ONECLASS_SVM":  # LIBLINEAR counts a row on the boundary as outside.
        intercepts = np.nextafter(intercepts, -np.inf)
    model = unfitted_for(layout.solver, layout.bias)
    model.n_features_in_, model.zero_based_ = weights.shape[1], False
    return model.install(FittedModel(Hyperplane(weights, intercepts), classes, source=Source(order, open_width=True)))


def linear_layout_of(model: SVM) -> LinearLayout:
    """The layout that makes the same decisions as one of our fitted SVMs. `ValueError` if there is none."""
    fitted = model.fitted_
    if not isinstance(fitted.decision, Hyperplane) or fitted.sphere is not None:
        raise _refusal(model, "holds only hyperplanes")
    if (fitted.problems > 1 and fitted.scheme != "ovr") or fitted.scheme == "multilabel":
        raise _refusal(model, "holds neither one-vs-one classes nor several targets")
    weights, intercepts, labels = dense(fitted.decision.weights), fitted.decision.intercepts, None
    if fitted.classes is not None:
        # A value of zero goes to the second of two labels in LIBLINEAR, and to our first class.
        order = np.arange(count := len(fitted.classes.labels))[:: 1 if count > 2 else -1]
        order = fitted.source.order.classes if fitted.source and fitted.source.order else order
        rows, sign = (order, 1) if count > 2 else ([0], 2 * order[0] - 1)
        weights, intercepts, labels = sign * weights[rows], sign * intercepts[rows], fitted.classes.labels[order]
    solver = _solver_of(model)
    bias = 1.0 if intercepts.any() and solver != "ONECLASS_SVM" else -1.0
    return LinearLayout(solver, weights, intercepts, labels, bias)


def _solver_of(model: SVM) -> str:
    """The solver that poses the model's problem, or else the usual one for its task. Either predicts alike."""
    kind = {"classifier": "LinearSVC", "regressor": "LinearSVR"}.get(model.__sklearn_tags__().estimator_type)
    names = [name for name, solver in SOLVERS.items() if solver.estimator == (kind or "LinearOneClassSVM")]
    given = model.get_params().items()
    return next((name for name in names if SOLVERS[name].parameters.items() <= given), names[0])


def _refusal(model: SVM, reason: str) -> ValueError:
    return ValueError(
        f"This {type(model).__name__} cannot be exported for LIBLINEAR, which {reason}. Use margrave.save, or ONNX."
    )
