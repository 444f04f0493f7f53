"""A tuned regressor from a raw table."""

from functools import partial
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import make_scorer, mean_pinball_loss, r2_score
from sklearn.utils.validation import check_is_fitted

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.estimators.kernel.manual import documented
from margrave.estimators.kernel.regressors import SVR
from margrave.estimators.linear.regressor import LinearSVR
from margrave.estimators.scores import scored
from margrave.estimators.svm import SVM
from margrave.models.drift_reference import MOST_ROWS, Decisions, Sample
from margrave.runtime.messages import listed, parameter
from margrave.workflows.auto.choice import Choice
from margrave.workflows.auto.held_out import HeldOut
from margrave.workflows.auto.intervals import Intervals
from margrave.workflows.auto.manual import ATTRIBUTES, PARAMETERS
from margrave.workflows.auto.model import AutoModel
from margrave.workflows.auto.scores import regression_scores
from margrave.workflows.auto.summary import Summary
from margrave.workflows.auto.target import Target
from margrave.workflows.tables.scaling import range_without_outliers
from margrave.workflows.tables.schema import Readings
from margrave.workflows.targets import TargetScale, quantities_of, quantity_notes, target_column

# A target with fewer distinct values than this has no usual range by which to tell an outlier.
MIN_DISTINCT = 20
# Far values in more than this share of the rows are no slips.
OUTLIER_SHARE = 0.005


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
    target_range_ : ndarray of shape (2,)
        The bounds to which the training targets were clipped. They are infinite unless a target lay very far out.
    offset_ : float
        What is added to the standardised predictions of a quantile on a learned metric. Such a model follows its
        training rows closely, so the offset comes from the held-out errors. It is 0 for any other model.
    intervals_ : Intervals or None
        What `predict_interval` knows of the held-out errors.
    """,
    PARAMETERS,
    ATTRIBUTES,
)
class AutoSVR(RegressorMixin, AutoModel):
    """Imputes, encodes and scales inside the folds, the target too; learns a kernel, chooses a model and refits.

    Examples
    --------
    >>> from margrave import AutoSVR
    >>> rows = [{"area": area, "town": town} for area in range(40, 120, 5) for town in ("Ely", "Bath")]
    >>> prices = [3000 * row["area"] + 50_000 * (row["town"] == "Bath") for row in rows]
    >>> AutoSVR().fit(rows, prices).predict({"area": "70", "town": "bath"}).round(-4)
    array([260000.])
    """

    quantile: float | None
    intervals_: Intervals | None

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

    def read_target(self, y: Array, weights: Vector | None) -> Target:
        given = quantities_of(y)
        self.target_range_ = np.array(_range_of(given))
        targets = given.clip(*self.target_range_)
        notes = [_outlier_note(given[given != targets])] if (given != targets).any() else []
        self.target_scale_ = TargetScale.learn(targets, np.ones(len(y)) if weights is None else weights)
        return Target(targets, np.zeros(len(y), np.intp), weights, quantity_notes(given) + notes)

    def svm_targets(self, y: Array) -> Array:
        return self.target_scale_.apply(quantities_of(y).clip(*self.target_range_))

    def _usual_scorer(self) -> tuple[str, Any]:
        if self.quantile is not None:
            return "neg_pinball_loss", make_scorer(mean_pinball_loss, greater_is_better=False, alpha=self.quantile)
        return "r2", make_scorer(partial(_explained, self.target_scale_.spread))

    def _svm(self, choice: Choice, linear: type[LinearSVR], general: type[SVR]) -> SVM:
        shared: dict[str, Any] = {"quantile": self.quantile, "n_jobs": self.n_jobs}
        if choice.kernel == "linear":
            loss = "squared_epsilon_insensitive" if self.quantile is None else "epsilon_insensitive"
            return linear(loss=loss, **shared)
        if choice.learns_metric:
            shared |= {"gamma": 1.0, "loss": "least_squares" if self.quantile is None else "epsilon_insensitive"}
        return general(kernel=choice.kernel, coef0=float(choice.kernel == "poly"), device=self.device, **shared)

    def _candidate(self, choice: Choice, searched: bool) -> SVM:
        return self._svm(choice, _FoldLinearSVR, _FoldSVR)

    def _final(self, choice: Choice, X: Rows, target: Target, rows: Indices, held_out: HeldOut | None) -> SVM:
        svm = choice.applied_to(self._svm(choice, LinearSVR, SVR))
        return svm.fit(X, self.target_scale_.apply(target.y[rows]), target.weights_of(rows))

    def _adopt_held_out(self, held_out: HeldOut | None, readings: Readings, target: Target) -> Decisions | None:
        self.intervals_, self.offset_ = None, 0.0
        if held_out is None:
            return None
        values, truth = self.target_scale_.apply(held_out.values), self.target_scale_.apply(target.y[held_out.rows])
        errors, weights = truth - values[0], held_out.weights(target)
        if self.quantile is not None and self.metric_learner_ is not None:
            self.offset_ = float(np.quantile(errors, self.quantile, method="inverted_cdf", weights=weights))
        # Where no target is negative, as with prices and counts, no bound is.
        least = float(self.target_scale_.apply(np.zeros(1))[0]) if target.y.min() >= 0 else -np.inf
        drawn = Sample.of(weights, MOST_ROWS).rows
        X, predictions = self.encoding_.apply(readings[held_out.rows[drawn]]), values[0, drawn] + self.offset_
        self.intervals_ = Intervals.fit(X, predictions, truth[drawn] - predictions, held_out.rows[drawn], least)
        return self._decisions("regression", held_out, values, readings, target)

    def _scored(self, account: Summary, held_out: HeldOut, target: Target) -> Summary:
        scorer = self.named_scorer()[1]
        if account.time_column and account.metric == "r2" and self.scoring is None:  # Later rows have their own spread.
            spread = TargetScale.learn(target.y[held_out.rows], held_out.weights(target)).spread
            scorer = make_scorer(partial(_explained, spread))
        return regression_scores(account, held_out, target, scorer, self.quantile)

    def predict(self, X: Any) -> Array:
        """The predicted targets, in their own units."""
        return self._answers(X, lambda rows: self.target_scale_.undo(self.estimator_.predict(rows) + self.offset_))

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Vector, Vector]:
        """A lower and an upper bound for each row, between which the share `level` of new targets should fall.

        They come from the errors on held-out rows, and are further apart where those errors were larger. The share
        holds on average over rows that are like the training rows.
        """
        if isinstance(level, bool) or not isinstance(level, Real) or not 0 < float(level) < 1:
            raise ValueError(f"{parameter('level', level)} is not a share between 0 and 1. For 90%, pass 0.9.")
        check_is_fitted(self)
        if (intervals := self.intervals_) is None:
            raise ValueError(
                "The model has no held-out errors to make intervals from, as its fit had too few rows or too little "
                "time, or was made by release 0.2.0. Fit it again."
            )
        blocks = self.encoding_.blocks(readings := self.read(X))
        predictions = np.split(self.target_scale_.apply(self.predict(readings)), np.cumsum([*map(len, blocks)])[:-1])
        bounds = map(partial(intervals.bounds, level=float(level)), map(self.encoding_.apply, blocks), predictions)
        lower, upper = self.target_scale_.undo(np.hstack([*bounds]))
        return lower, upper

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R². Targets are read as they are in `fit`."""
        predicted = np.asarray(self.predict(X))
        return scored(r2_score, quantities_of(target_column(y, len(predicted), "score")[0]), predicted, sample_weight)


def _range_of(targets: Vector) -> tuple[float, float]:
    """The bounds on the training targets. Under a squared loss, one mistyped value would outweigh all the others."""
    if len(np.unique(targets)) < MIN_DISTINCT:
        return -np.inf, np.inf
    median = np.median(targets)
    offsets, (low, high) = targets - median, range_without_outliers(targets - median)
    kept = targets[(offsets >= low) & (offsets <= high)]
    if len(targets) - len(kept) > max(OUTLIER_SHARE * len(targets), 1):
        return -np.inf, np.inf
    return kept.min() if offsets.min() < low else -np.inf, kept.max() if offsets.max() > high else np.inf


def _outlier_note(outliers: Vector) -> str:
    return (
        f"{parameter('y')} holds {listed(np.unique(outliers).tolist())}, very far from its other values, so the fit "
        "and its score count that as the nearest of them. If it is a mistake, correct it."
    )


def _explained(spread: float, y: Vector, predicted: Vector, sample_weight: Any = None) -> float:
    """A score whose mean over the folds is the R² of all their predictions together, even if a fold has one row."""
    return 1 - float(np.average(((y - predicted) / spread) ** 2, weights=sample_weight))
