"""The exact linear classifier, and the smallest C at which its L1 penalty lets a weight through."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.estimators.kernel.held_out import folds_of
from margrave.estimators.kernel.manual import documented
from margrave.estimators.kernel.training import Targets
from margrave.estimators.linear.exact import ExactLinearModel, Statement
from margrave.estimators.linear.fitted import LinearClassifier
from margrave.estimators.linear.manual import EXACT_ATTRIBUTES, EXACT_PARAMETERS
from margrave.estimators.probabilities import Probabilistic, calibrated
from margrave.estimators.validation.inputs import checked_labels, checked_rows, checked_weights
from margrave.estimators.validation.parameters import check_parameters
from margrave.models.calibration import Calibration, Scores
from margrave.models.fitted import FittedModel
from margrave.problems.linear import CrammerSingerProblem, against_rest, outputs_of
from margrave.problems.merging import Merger
from margrave.runtime.cluster import subset_of
from margrave.runtime.device import Device


@documented(
    """
    classes_, class_weight_
        The classes that have any weight, and the factor on each.
    margin_width_ : float or ndarray
        2 / ‖w‖, for each problem.
    calibration_ : Calibration or None
        With `probability=True`, the slope and offset that each problem's decision values get.
    """,
    EXACT_PARAMETERS,
    EXACT_ATTRIBUTES,
)
class LinearSVC(LinearClassifier, ExactLinearModel, Probabilistic):
    """Linear support vector classification, solved to a certified optimum.

    Examples
    --------
    >>> from margrave import LinearSVC
    >>> model = LinearSVC(loss="hinge").fit([[0, 0], [0, 1], [4, 0], [4, 1]], ["a", "a", "b", "b"])
    >>> model.predict([[3, 9]]).tolist(), round(float(model.margin_width_), 6)
    (['b'], 4.0)
    """

    penalty: str
    dual: bool | str
    C: float
    multi_class: str

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = -1,
        warm_start: bool = False,
        n_jobs: int | None = None,
        device: str | None = None,
        probability: bool = False,
    ) -> None:
        self._set_parameters(locals())

    @property
    def fitted_(self) -> FittedModel:
        return replace(super().fitted_, calibration=self.calibration_, drift_reference=self.drift_reference_)

    def install(self, fitted: FittedModel) -> Self:
        self.calibration_, self.drift_reference_ = fitted.calibration, fitted.drift_reference
        return super().install(fitted)

    @property
    def _calibration(self) -> Calibration | None:
        return vars(self).get("calibration_")

    @property
    def _l1(self) -> bool:
        return self.penalty == "l1" and self.multi_class == "ovr"

    def _targets(self, y: Any, sample_weight: Vector) -> tuple[Array, Array]:
        if self._l1 and self.loss == "hinge":
            raise ValueError(
                f"Unsupported set of arguments: penalty='l1' with loss='hinge' (and dual={self.dual}). "
                "Use loss='squared_hinge' or penalty='l2'."
            )
        labels = checked_labels(self, y, sample_weight, self.class_weight)
        if labels.multilabel and self.multi_class == "crammer_singer":
            raise ValueError(
                "Crammer and Singer's problem gives each row one class. For several, use multi_class='ovr'."
            )
        self.classes_, self.class_weight_, self._multilabel = labels.classes, labels.class_weight, labels.multilabel
        return labels.codes, labels.weights

    def _statements(self, targets: Array, weights: Array) -> list[Statement]:
        classes, cost, squared = len(self.classes_), self.C * weights, self.loss == "squared_hinge"
        if self.multi_class == "crammer_singer":
            if classes > 2:
                return [partial(CrammerSingerProblem, targets, cost, classes)]
            cost, squared = 2 * cost, False  # With two classes, w₁ − w₀ solves the hinge problem at twice C.
        return [partial(against_rest, targets, cost, code, squared) for code in outputs_of(targets, classes)]

    def _finish(
        self, X: Rows, targets: Array, weights: Array, kept: Indices | None, threads: int, device: Device | None
    ) -> None:
        if not self._wants_probabilities:
            return
        count, training = len(targets), Targets(targets, weights)
        values, positions = np.empty((len(self.intercept_), count)), np.arange(count) if kept is None else kept
        for fold in folds_of(targets, weights, Merger.of(X, targets, training.used)):
            train, held_out = Targets(targets, fold.weights).used, fold.held_out.reshape(count, -1).T
            rows = np.flatnonzero(held_out.any(axis=0))
            fitted = self._refitted(
                subset_of(X, train), targets[train], fold.weights[train], positions[train], threads, device
            )
            fresh = fitted.values(subset_of(X, rows))
            values[:, rows] = np.where(held_out[:, rows], fresh, values[:, rows])
        used = np.broadcast_to(weights.reshape(count, -1).T > 0, values.shape)
        scores = [Scores(np.flatnonzero(rows), own[rows]) for own, rows in zip(values, used, strict=True)]
        self.install(calibrated(self.fitted_, scores, X, training, threads))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self.multi_class == "ovr"
        return tags


def l1_min_c(
    X: Any,
    y: Any,
    *,
    loss: str = "squared_hinge",
    fit_intercept: bool = True,
    intercept_scaling: float | None = None,
    sample_weight: Any = None,
    class_weight: Any = None,
) -> float:
    """The largest C at which `LinearSVC(penalty="l1")` has no weight but zero. A path of models starts here.

    The arguments are those of `LinearSVC` and its `fit`; a penalised intercept counts as a weight.
    `loss="log"` gives the bound for L1 logistic regression instead.

    Examples
    --------
    >>> from margrave import l1_min_c
    >>> l1_min_c([[-1.0], [1.0]], [0, 1])
    0.25
    """
    if loss not in ("squared_hinge", "log"):
        raise ValueError(f"loss must be 'squared_hinge' or 'log', not {loss!r}.")
    model = LinearSVC("l1", fit_intercept=fit_intercept, intercept_scaling=intercept_scaling, class_weight=class_weight)
    check_parameters(model)
    X = checked_rows(model, X, fitting=True)
    design, strongest = model._design(X, threads=1), 0.0
    for statement in model._statements(*model._targets(y, checked_weights(sample_weight, X.shape[0]))):
        problem: Any = statement()
        cost = problem.upper - problem.lower
        # With no weights, a free intercept sits at the mean label. Both losses' slopes are proportional to this.
        residuals = problem.targets - (np.average(problem.targets, weights=cost) if design.free else 0.0)
        strongest = max(strongest, np.abs(design.penalised * design.rmatvec(cost * residuals)).max())
    if not strongest:
        raise ValueError(
            "Ill-posed l1_min_c calculation: no column is correlated with the labels, so every C gives zero weights."
        )
    return float((0.5 if loss == "squared_hinge" else 2.0) / strongest)
