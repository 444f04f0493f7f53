"""A tuned regressor from a raw table."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.metrics import make_scorer, mean_pinball_loss, r2_score

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.estimators.kernel.held_out import held_out_predictions
from margrave.estimators.kernel.manual import documented
from margrave.estimators.kernel.regressors import SVR
from margrave.estimators.linear.regressor import LinearSVR
from margrave.estimators.scores import scored
from margrave.models.drift_reference import Decisions
from margrave.workflows.auto.choice import Choice
from margrave.workflows.auto.manual import ATTRIBUTES, PARAMETERS
from margrave.workflows.auto.model import AutoModel, Lesson
from margrave.workflows.targets import TargetScale, quantities_of, target_column


class _Standardising:
    """Makes a regressor standardise the target that it is fitted on, which in a search is one fold's."""

    _standardises_target: ClassVar = True

    def _targets(self, y: Any, sample_weight: Vector) -> Any:
        self._scale = TargetScale.learn(y, sample_weight)
        return super()._targets(self._scale.apply(y), sample_weight)  # type: ignore[misc]

    def predict(self, X: Any) -> Array:
        return self._scale.undo(super().predict(X))  # type: ignore[misc]


class _FoldSVR(_Standardising, SVR):
    pass


class _FoldLinearSVR(_Standardising, LinearSVR):
    pass


@documented(
    """
    target_scale_ : TargetScale
        The target's centre and spread. C and ε refer to the standardised target.
    """,
    PARAMETERS,
    ATTRIBUTES,
)
class AutoSVR(RegressorMixin, AutoModel):
    """Imputes, encodes and scales inside the folds, the target too; chooses a kernel, searches and refits.

    Examples
    --------
    >>> from margrave import AutoSVR
    >>> rows = [{"area": area, "town": town} for area in range(40, 120, 5) for town in ("Ely", "Bath")]
    >>> prices = [3000 * row["area"] + 50_000 * (row["town"] == "Bath") for row in rows]
    >>> AutoSVR().fit(rows, prices).predict({"area": "70", "town": "bath"}).round(-4)
    array([260000.])
    """

    quantile: float | None

    def __init__(
        self,
        *,
        kernel: str = "auto",
        C: float | None = None,
        gamma: float | None = None,
        quantile: float | None = None,
        scoring: Any = None,
        cv: Any = 5,
        time_limit: float | None = None,
        search_rows: int | None = 10_000,
        drop: Any = None,
        kinds: dict[Any, str] | None = None,
        device: str | None = None,
        n_landmarks: int | str | None = "auto",
        random_state: int | None = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._set_parameters(locals())

    @property
    def _tunes_tube(self) -> bool:
        return self.quantile is None

    def _lesson(self, y: Array, weights: Vector | None) -> Lesson:
        targets = quantities_of(y)
        self.target_scale_ = TargetScale.learn(targets, np.ones(len(y)) if weights is None else weights)
        return Lesson(targets, np.zeros(len(y), np.intp), weights, [])

    def _svm_targets(self, y: Array) -> Array:
        return self.target_scale_.apply(quantities_of(y))

    def _usual_metric(self) -> tuple[str, Any]:
        if self.quantile is not None:
            return "neg_pinball_loss", make_scorer(mean_pinball_loss, greater_is_better=False, alpha=self.quantile)
        return "r2", make_scorer(partial(_explained, self.target_scale_.spread))

    def _svm(self, kernel: str, linear: type[LinearSVR], general: type[SVR]) -> Any:
        shared: dict[str, Any] = {"quantile": self.quantile, "n_jobs": self.n_jobs}
        if kernel != "linear":
            return general(kernel=kernel, coef0=float(kernel == "poly"), device=self.device, **shared)
        return linear(loss="squared_epsilon_insensitive" if self.quantile is None else "epsilon_insensitive", **shared)

    def _candidate(self, kernel: str, scorer: Any) -> Any:
        return self._svm(kernel, _FoldLinearSVR, _FoldSVR)

    def _constant(self) -> Any:
        return DummyRegressor(strategy="mean" if self.quantile is None else "quantile", quantile=self.quantile)

    def _final(self, choice: Choice, X: Rows, lesson: Lesson, rows: Indices) -> Any:
        svm = choice.applied_to(self._svm(choice.kernel, LinearSVR, SVR))
        return svm.fit(X, self.target_scale_.apply(lesson.y[rows]), lesson.weights_of(rows))

    def _decisions(self, X: Rows, lesson: Lesson, rows: Indices) -> Decisions | None:
        targets = self.target_scale_.apply(lesson.y[rows])
        return held_out_predictions(self.estimator_, X, targets, lesson.weights_of(rows))

    def predict(self, X: Any) -> Array:
        """The predicted targets, in their own units."""
        return self._answers(X, lambda rows: self.target_scale_.undo(self.estimator_.predict(rows)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R². Targets are read as they are in `fit`."""
        predicted = np.asarray(self.predict(X))
        return scored(r2_score, quantities_of(target_column(y, len(predicted), "score")[0]), predicted, sample_weight)


def _explained(spread: float, y: Vector, predicted: Vector, sample_weight: Any = None) -> float:
    """A score whose mean over the folds is the R² of all their predictions together, even if a fold has one row."""
    return 1 - float(np.average(((y - predicted) / spread) ** 2, weights=sample_weight))
