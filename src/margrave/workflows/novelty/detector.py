"""`NoveltyDetector`: learn what is normal, and alert on the rest at a known rate of false alarms."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OutlierMixin

from margrave.arrays import Array, Indices, Vector
from margrave.estimators.kernel.outliers import SVDD, OneClassSVM
from margrave.estimators.validation.parameters import check_parameters
from margrave.models.drift_reference import Decisions, DriftReference
from margrave.runtime.blas import single_threaded_blas
from margrave.runtime.messages import listed, parameter
from margrave.runtime.threads import run_all, thread_count
from margrave.sklearn_private import Interval, StrOptions, constraints_of
from margrave.workflows.auto.model import AutoModel
from margrave.workflows.novelty import boundary, folds, reading
from margrave.workflows.novelty.evaluation import AlertScores, anomalies_of, score_alerts
from margrave.workflows.novelty.plot import plot_alerts
from margrave.workflows.novelty.space import Space, Watched
from margrave.workflows.splits import Split
from margrave.workflows.tables.frames import Table
from margrave.workflows.tables.model import TableModel
from margrave.workflows.tables.notes import warn_of
from margrave.workflows.tables.profile import columns_of
from margrave.workflows.tables.schema import Readings, ReadProblems, Schema

# The fewest rows to fit on; with a window, so many windows.
FEWEST_ROWS = 5
# An SVM that is fitted only to be looked at may be off by this much in its mean kernel value.
ROUGH = 1e-4


@dataclass(frozen=True)
class Settings:
    """What a fit chooses before it fits the SVM. The positions are those of `folds.fixed_columns`."""

    gamma: float
    time_series: bool
    constants: tuple[int, ...]
    closed_categories: tuple[int, ...]


class NoveltyDetector(OutlierMixin, TableModel):
    """Learns from normal rows, and flags new rows that are unlike them, at a set rate of false alarms.

    Parameters
    ----------
    false_alarm_rate : float in (0, 1), default=0.01
        The share of fresh normal rows that may be flagged. It takes at least 1 / rate training rows.
    nu : float in (0, 1], default=0.05
        The share of the training rows that may be anomalies, and that the boundary may leave out.
    gamma : float, optional
        The RBF kernel's coefficient on the encoded rows. By default, the largest that does not hug them.
    method : "one-class" or "svdd", default="one-class"
        `OneClassSVM` or `SVDD`. With the RBF kernel both draw the same boundary.
    window : int, optional
        For sensors: also judge each row by the mean and spread of this many rows up to it.
    time_series : bool, optional
        Whether rows are held out in blocks. By default they are if there is a window or a column of times, or if
        neighbouring rows are alike.
    max_rows : int, default=5000
        Given over twice this many rows, the SVM takes this many, and the others set the threshold.
    drop, kinds, random_state, n_jobs
        As for `AutoSVC`.

    Attributes
    ----------
    estimator_ : OneClassSVM or SVDD
        The fitted SVM, which takes the rows that `encode` gives. `fitted_rows_` says which training rows it took.
    held_out_scores_ : ndarray
        The sorted scores of normal rows, each from a model that had not seen it.
    offset_ : float
        The threshold on `score_samples`.
    false_alarm_rate_ : float
        The rate to expect: about the one asked for, or more if there were too few rows.
    settings_, schema_, encoding_, dropped_columns_
        What was chosen, what each column holds, what was learned of them, and the columns left out.

    Examples
    --------
    >>> import numpy as np
    >>> from margrave import NoveltyDetector
    >>> detector = NoveltyDetector().fit(np.random.default_rng(0).normal(size=(500, 3)))
    >>> detector.predict([[0, 1, 0], [0, 9, 0]])
    array([ 1, -1])
    >>> detector.explain([[0, 9, 0]], top=1)
    [{'x1': 0.9...}]
    """

    _parameter_constraints: ClassVar = {
        **constraints_of(AutoModel),
        "false_alarm_rate": [Interval(Real, 0, 1, closed="neither")],
        "max_rows": [Interval(Integral, 100, None, closed="left")],
        "method": [StrOptions({"one-class", "svdd"})],
        "time_series": ["boolean", None],
        "window": [Interval(Integral, 2, None, closed="left"), None],
    }

    def __init__(
        self,
        false_alarm_rate: float = 0.01,
        nu: float = 0.05,
        *,
        gamma: float | None = None,
        method: str = "one-class",
        window: int | None = None,
        time_series: bool | None = None,
        max_rows: int = 5000,
        drop: Any = None,
        kinds: dict[Any, str] | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.false_alarm_rate, self.nu, self.gamma, self.method = false_alarm_rate, nu, gamma, method
        self.window, self.time_series, self.max_rows = window, time_series, max_rows
        self.drop, self.kinds, self.random_state, self.n_jobs = drop, kinds, random_state, n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from `X`, a frame, array or list of dicts whose rows are normal. `y` is ignored."""
        with self._all_or_nothing(), single_threaded_blas():
            check_parameters(self)
            table = self._enough(Table.of(X))
            readings, notes = self._read_training(table, None)
            warn_of(notes, stacklevel=2)
            self.settings_ = self._choose(readings, reading.is_timed(self.schema_, table))
            self._learn(readings)
            self._warn()
        return self

    def _schema(self, table: Table, target: str | None) -> Schema:
        return reading.schema_of(table, self.kinds or {}, self.drop)

    def _readings(self, table: Table) -> tuple[Readings, ReadProblems]:
        """Infinity is refused: taken as a gap, it would pass for a typical value."""
        readings, problems = super()._readings(table)
        if infinite := [name for name, cells in problems.strays.items() if cells.keys() & {"inf", "-inf"}]:
            raise ValueError(
                f"{parameter('X')} has infinity in {listed(infinite)}. Put a large number there, or NaN for a gap."
            )
        disorder = reading.out_of_order(self.schema_, table) if self.window else []
        return readings, replace(problems, doubts=problems.doubts + disorder)

    def _enough(self, table: Table) -> Table:
        if table.shape[0] < (fewest := FEWEST_ROWS * self._span):
            window = parameter("window", self.window)
            why = f" for {window}. Add rows, or shorten the window" if self.window else ". Add normal rows"
            raise ValueError(
                f"{parameter('X')} has {table.shape[0]} sample(s), but a detector needs at least {fewest}{why}."
            )
        return table

    @property
    def _span(self) -> int:
        return self.window or 1

    def _sample(self, readings: Readings, ordered: bool) -> tuple[Indices, list[Split]]:
        seed, most = self.random_state or 0, max(self.max_rows, FEWEST_ROWS * self._span)
        rows = folds.fitted_rows(len(readings), most, ordered, self._span, seed)
        if ordered:
            return rows, folds.blocks_of(rows, readings.numbers, self._span)
        return rows, folds.shuffled_folds(rows, seed)

    def _choose(self, readings: Readings, timed: bool) -> Settings:
        if self.window and (self.time_series is False or not readings.numbers.shape[1]):
            raise ValueError("A window needs a time series with columns of numbers. Leave out window.")
        timed = timed or bool(self.window)
        ordered = (timed or folds.follow_on(readings.numbers)) if self.time_series is None else bool(self.time_series)
        rows, splits = self._sample(readings, ordered)
        fixed = folds.fixed_columns(readings, splits, self.false_alarm_rate)
        if self.gamma is not None:
            return Settings(float(self.gamma), ordered, *fixed)
        points = Space.learn(Watched.learn(readings[rows], *fixed), self._span * ordered, readings, rows)[1]
        return Settings(boundary.choose_gamma(partial(self._svm, points, rough=True), points, self.nu), ordered, *fixed)

    def _svm(self, points: Array, gamma: float, rough: bool) -> Any:
        svm = (SVDD if self.method == "svdd" else OneClassSVM)(nu=self.nu, gamma=gamma, n_jobs=self.n_jobs)
        svm.tol = max(svm.tol, rough * ROUGH * self.nu * len(points))
        return svm.fit(points)

    def _fitted(self, readings: Readings, rows: Indices, rough: bool) -> tuple[Space, Any]:
        columns = Watched.learn(readings[rows], self.settings_.constants, self.settings_.closed_categories)
        space, points = Space.learn(columns, self._span * self.settings_.time_series, readings, rows)
        return space, self._svm(points, self.settings_.gamma, rough)

    def _scores(self, readings: Readings, rows: Indices) -> Vector:
        points = (self.encoding_.apply(readings, batch) for batch in self.encoding_.batches(rows))
        return np.concatenate([boundary.scores_of(self.estimator_, own) for own in points])

    def _held_out(self, readings: Readings, split: Split) -> Vector:
        space, svm = self._fitted(readings, split[0], rough=True)
        # Reduced axes fit the rows that chose them, and differ from fold to fold.
        own = None if self.encoding_.projection.remainder_factor else self._scores(readings, split[1])
        return boundary.held_out_scores(self.estimator_, own, svm, space.apply(readings, split[1]))

    def _learn(self, readings: Readings) -> None:
        """Fit with `settings_`, and score rows that were held out."""
        rows, splits = self._sample(readings, self.settings_.time_series)
        self.n_samples_fit_, self.fitted_rows_ = len(readings), rows
        self.encoding_, self.estimator_ = self._fitted(readings, rows, rough=False)
        if len(spare := folds.left_over(len(readings), rows, self._span, self.false_alarm_rate)):
            scores = [self._scores(readings, spare)]
        else:
            scores = run_all(partial(self._held_out, readings), splits, thread_count(self.n_jobs))
        self.held_out_scores_ = np.sort(np.concatenate(scores))
        count = len(self.held_out_scores_)
        # A fresh normal row is as likely to fall in any of the count + 1 spaces between held-out scores.
        rank = int(self.false_alarm_rate * (count + 1) + 1e-9)
        self.offset_ = float(self.held_out_scores_[max(rank, 1) - 1])
        self.false_alarm_rate_ = max(rank, 1) / (count + 1)
        decisions = Decisions.of("outliers", self.held_out_scores_[None] - self.offset_, float(count))
        self.drift_reference_ = DriftReference(decisions, columns_of(self.schema_, readings))

    def _warn(self) -> None:
        count, supports, rows = len(self.held_out_scores_), len(self.estimator_.support_), len(self.fitted_rows_)
        if self.false_alarm_rate_ > self.false_alarm_rate + 1e-9:
            warnings.warn(
                f"With {count} rows to set the threshold, about {self.false_alarm_rate_:.2%} of normal rows will be "
                f"flagged. {parameter('false_alarm_rate', self.false_alarm_rate)} needs "
                f"{ceil(1 / self.false_alarm_rate) - 1} rows.",
                stacklevel=3,
            )
        if self.gamma is not None and supports > max(0.5, self.nu + boundary.HUGGING) * rows:
            warnings.warn(
                f"With gamma={self.gamma} the boundary hugs its rows: {supports} of {rows} are support vectors. "
                "Lower gamma, or leave it out.",
                stacklevel=3,
            )

    def score_samples(self, X: Any) -> Vector:
        """Higher is more normal. The score is minus a distance from the support vectors, and has no lower limit."""
        readings = self.read(X)
        with single_threaded_blas():
            return self._scores(readings, np.arange(len(readings)))

    def decision_function(self, X: Any) -> Vector:
        """Negative for an alert."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """-1 for an alert, and 1 for a normal row."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def p_values(self, X: Any) -> Vector:
        """For each row, the chance that a normal row scores as low. Those up to `false_alarm_rate_` are alerts."""
        return self.p_values_of(self.score_samples(X))

    def p_values_of(self, scores: Vector) -> Vector:
        """`p_values`, from what `score_samples` gave."""
        return (self.held_out_scores_.searchsorted(scores, "right") + 1) / (len(self.held_out_scores_) + 1)

    def explain(self, X: Any, top: int = 3, *, rows: Any = None) -> list[dict[str, float]]:
        """For each row, the `top` columns that most set it apart, each with its share of the squared distance.

        `rows` is a mask, such as `predict(X) < 0`, of the only rows to explain. The others still fill their windows.
        """
        if not isinstance(top, Integral) or top < 1:
            raise ValueError(f"top={top!r}, but it must be a whole number of columns, at least 1.")
        readings, found = self.read(X), []
        names = [field.name for kind in ("number", "category") for field in self.schema_.used[kind]]
        for batch in self.encoding_.batches(np.unique(np.arange(len(readings))[... if rows is None else rows])):
            offsets = boundary.offsets_of(self.estimator_, self.encoding_.apply(readings, batch))
            shares = self.encoding_.blame(readings, batch, offsets)
            shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
            order = np.argsort(-shares, axis=1, kind="stable")[:, :top]
            pairs = zip(order.tolist(), np.take_along_axis(shares, order, 1).tolist(), strict=True)
            found += [{names[at]: share for at, share in zip(*pair, strict=True)} for pair in pairs]
        return found

    def evaluate(self, X: Any, y: Any, k: int | None = None) -> AlertScores:
        """Score the alerts on labelled rows that were not in training. See `evaluate_novelty` for `y` and `k`."""
        margins = self.decision_function(X)
        return score_alerts(margins, anomalies_of(y, len(margins)), None, k)

    def plot(self, X: Any, y: Any = None, *, ax: Any = None) -> Any:
        """Draw each row's distance, the threshold and the alerts, over any true episodes `y`. Returns the axes."""
        scores = self.score_samples(X)
        return plot_alerts(-scores, -self.offset_, None if y is None else anomalies_of(y, len(scores)), ax)
