"""`NoveltyDetector`: learn what is normal, and alert on the rest at a known rate of false alarms."""

import warnings
from dataclasses import replace
from math import ceil
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OutlierMixin
from sklearn.utils.validation import check_is_fitted

from margrave.arrays import Array, Vector
from margrave.estimators.validation.parameters import check_parameters
from margrave.models.drift_reference import Decisions, DriftReference
from margrave.runtime.blas import single_threaded_blas
from margrave.runtime.messages import listed, parameter
from margrave.sklearn_private import Interval, StrOptions, constraints_of
from margrave.workflows.auto.model import AutoModel
from margrave.workflows.novelty import folds, reading
from margrave.workflows.novelty.baseline import Baseline
from margrave.workflows.novelty.boundary import MAX_EXTRA_SUPPORT
from margrave.workflows.novelty.evaluation import AlertScores, anomalies_of, score_alerts
from margrave.workflows.novelty.fitting import MIN_ROWS, Fitter, Scorer
from margrave.workflows.novelty.plot import plot_alerts
from margrave.workflows.novelty.stream import Stream, p_values_of
from margrave.workflows.tables.frames import Table
from margrave.workflows.tables.model import TableModel
from margrave.workflows.tables.notes import warn_of
from margrave.workflows.tables.profile import columns_of
from margrave.workflows.tables.schema import Readings, ReadProblems, Schema


class NoveltyDetector(OutlierMixin, TableModel):
    """Learns from normal rows, and flags new rows that are unlike them, at a set rate of false alarms.

    Parameters
    ----------
    false_alarm_rate : float in (0, 1), default=0.01
        The share of fresh normal rows that may be flagged. It takes at least 1 / rate training rows.
    nu : float in (0, 1], default=0.05
        The share of the training rows that may be anomalies, and that the boundary may leave out.
    gamma : float, optional
        The RBF kernel's coefficient on the encoded rows. By default, the largest that does not overfit them.
    method : "one-class" or "svdd", default="one-class"
        `OneClassSVM` or `SVDD`. With the RBF kernel both draw the same boundary.
    window : int, optional
        For sensors: also judge each row by the mean and spread of this many rows up to it.
    time_series : bool, optional
        Whether the rows are a time series, whose season and slow drift are allowed for. By default they are if there
        is a window or a column of times, or if neighbouring rows are alike.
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
    baseline_, clock_, density_
        For a time series, its season and drift and where its times are; for other rows, a narrow kernel sum.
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
            self._learn(readings, table)
            self._warn()
        return self

    def _schema(self, table: Table, target: str | None) -> Schema:
        return reading.schema_of(table, self.kinds or {}, self.drop)

    def _readings(self, table: Table) -> tuple[Readings, ReadProblems]:
        """Infinity is refused: taken as a gap, it would pass for a typical value."""
        readings, problems = super()._readings(table)
        if infinite := [name for name, cells in problems.unreadable.items() if cells.keys() & {"inf", "-inf"}]:
            raise ValueError(
                f"{parameter('X')} has infinity in {listed(infinite)}. Put a large number there, or NaN for a gap."
            )
        disorder = reading.out_of_order(self.schema_, table) if self.window else []
        return readings, replace(problems, ambiguities=problems.ambiguities + disorder)

    def _enough(self, table: Table) -> Table:
        if table.shape[0] < (fewest := MIN_ROWS * (self.window or 1)):
            window = parameter("window", self.window)
            why = f" for {window}. Add rows, or shorten the window" if self.window else ". Add normal rows"
            raise ValueError(
                f"{parameter('X')} has {table.shape[0]} sample(s), but a detector needs at least {fewest}{why}."
            )
        return table

    def _learn(self, raw: Readings, table: Table) -> None:
        if self.window and (self.time_series is False or not raw.numbers.shape[1]):
            raise ValueError("A window needs a time series with columns of numbers. Leave out window.")
        timed = self.time_series
        if timed is None:
            timed = bool(self.window) or reading.is_timed(self.schema_, table) or folds.autocorrelated(raw.numbers)
        self.clock_, self.baseline_, readings, unseen, weights = None, None, raw, raw, None
        if timed and raw.numbers.shape[1]:
            self.clock_ = reading.Clock.find(self.schema_, table)
            seconds = self._seconds(table)
            self.baseline_, numbers, weights = Baseline.learn(raw.numbers, seconds, bool(self.window))
            readings = replace(raw, numbers=self.baseline_.adjust(raw.numbers, seconds, self.baseline_.start()))
            unseen = replace(raw, numbers=numbers)
        fitter = Fitter(self.get_params(), readings, unseen, bool(timed), weights)
        self.settings_, self.n_samples_fit_, self.fitted_rows_ = fitter.settings, len(raw), fitter.rows
        self.encoding_, self.estimator_, self.density_ = final = fitter.final()
        self.held_out_scores_ = np.sort(fitter.held_out_scores(final))
        count = len(self.held_out_scores_)
        # A fresh normal row is as likely to fall in any of the count + 1 spaces between held-out scores.
        rank = int(self.false_alarm_rate * (count + 1) + 1e-9)
        self.offset_ = float(self.held_out_scores_[max(rank, 1) - 1])
        self.false_alarm_rate_ = max(rank, 1) / (count + 1)
        decisions = Decisions.of("outliers", self.held_out_scores_[None] - self.offset_, float(count))
        self.drift_reference_ = DriftReference(decisions, columns_of(self.schema_, raw))

    def _seconds(self, table: Table) -> Vector:
        return np.full(table.shape[0], np.nan) if self.clock_ is None else self.clock_.seconds(table)

    @property
    def _scorer(self) -> Scorer:
        return Scorer(self.encoding_, self.estimator_, self.density_)

    def read(self, X: Any, state: Array | None = None) -> Readings:
        """The cells of `X` in typed form, without their season and drift. It is for Margrave's own use.

        `state` is the drift so far in a stream, which is advanced.
        """
        check_is_fitted(self)
        if isinstance(X, Readings) or self.baseline_ is None:
            return super().read(X)
        readings, seconds = super().read(table := self.table_of(X)), self._seconds(table)
        if self.baseline_.profile and self.clock_ and (untimed := np.count_nonzero(np.isnan(seconds))):
            place = f"the column {self.clock_.name!r}" if self.clock_.name else "the index"
            note = (
                f"{untimed:,} rows have no time in {place}, and are judged against the hour that they are most like. "
                "Give their times, to catch what is normal only at other hours."
            )
            warn_of([note], stacklevel=3)
        state = self.baseline_.start() if state is None else state
        return replace(readings, numbers=self.baseline_.adjust(readings.numbers, seconds, state))

    def _warn(self) -> None:
        count, supports, rows = len(self.held_out_scores_), len(self.estimator_.support_), len(self.fitted_rows_)
        if self.false_alarm_rate_ > self.false_alarm_rate + 1e-9:
            warnings.warn(
                f"With {count} rows to set the threshold, about {self.false_alarm_rate_:.2%} of normal rows will be "
                f"flagged. {parameter('false_alarm_rate', self.false_alarm_rate)} needs "
                f"{ceil(1 / self.false_alarm_rate) - 1} rows.",
                stacklevel=3,
            )
        if self.gamma is not None and supports > max(0.5, self.nu + MAX_EXTRA_SUPPORT) * rows:
            warnings.warn(
                f"With gamma={self.gamma} the boundary overfits: {supports} of {rows} are support vectors. "
                "Lower gamma, or leave it out.",
                stacklevel=3,
            )

    def score_samples(self, X: Any) -> Vector:
        """Higher is more normal. The score is minus a distance from the normal rows, and has no lower limit."""
        readings = self.read(X)
        with single_threaded_blas():
            return self._scorer.scores(readings, np.arange(len(readings)), self.n_jobs)

    def decision_function(self, X: Any) -> Vector:
        """Negative for an alert."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """-1 for an alert, and 1 for a normal row."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def p_values(self, X: Any) -> Vector:
        """For each row, the chance that a normal row scores as low. Those up to `false_alarm_rate_` are alerts."""
        return p_values_of(self.score_samples(X), self.held_out_scores_)

    def stream(self) -> Stream:
        """For rows that arrive a few at a time. Its `update(X)` judges them, and remembers windows and drift."""
        check_is_fitted(self)
        return Stream(self)

    def explain(self, X: Any, top: int = 3, *, rows: Any = None) -> list[dict[str, float]]:
        """For each row, the `top` columns that most set it apart, each with its share of the squared distance.

        `rows` is a mask, such as `predict(X) < 0`, of the only rows to explain. The others still fill their windows.
        """
        if not isinstance(top, Integral) or top < 1:
            raise ValueError(f"top={top!r}, but it must be a whole number of columns, at least 1.")
        readings, found = self.read(X), []
        names = [field.name for kind in ("number", "category") for field in self.schema_.used[kind]]
        for batch in self.encoding_.batches(np.unique(np.arange(len(readings))[... if rows is None else rows])):
            shares = self._scorer.contributions(readings, batch)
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
