"""The fit that `AutoSVC` and `AutoSVR` share: read the table, choose the settings, and refit, all within a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from math import inf, nan
from numbers import Integral, Real
from time import perf_counter
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.utils.validation import check_is_fitted

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.estimators.validation.inputs import checked_weights
from margrave.estimators.validation.kernels import ScalingWarning
from margrave.estimators.validation.parameters import CONSTRAINTS, check_parameters
from margrave.models.drift_reference import Decisions, DriftReference
from margrave.runtime.device import Device
from margrave.runtime.messages import parameter
from margrave.runtime.progress import waiting_bar
from margrave.runtime.quiet import quietly
from margrave.runtime.threads import OutOfTime, deadline, run_all, thread_count
from margrave.sklearn_private import HasMethods, Interval, StrOptions
from margrave.workflows.auto import summary
from margrave.workflows.auto.choice import Choice, Contest
from margrave.workflows.auto.projection import at_scale
from margrave.workflows.auto.schedule import Schedule
from margrave.workflows.auto.summary import Summary
from margrave.workflows.parts import support_count
from margrave.workflows.splits import LaterSplits, Split, groups_of, splits_of, within
from margrave.workflows.tables.frames import Table
from margrave.workflows.tables.model import TableModel
from margrave.workflows.tables.notes import gap_shares, warn_of
from margrave.workflows.tables.profile import columns_of
from margrave.workflows.tables.schema import Readings
from margrave.workflows.targets import target_column

# Small tables are cross-validated again with other folds, until about so many rows have been scored.
SCORED_ROWS, MOST_REPEATS = 4000, 3


@dataclass(frozen=True)
class Lesson:
    """What is to be learned from the rows that have weight. `strata` are their classes, or all zero."""

    y: Array
    strata: Indices
    weights: Vector | None
    notes: list[str]

    def weights_of(self, rows: Indices) -> Vector:
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]


class AutoModel(TableModel, ABC):
    """A subclass reads its target, and makes and fits its SVMs."""

    _parameter_constraints: ClassVar = {
        **CONSTRAINTS,
        "C": [Interval(Real, 0, None, closed="neither"), None],
        "cv": [Interval(Integral, 2, None, closed="left"), HasMethods("split"), HasMethods("__iter__")],
        "drop": ["array-like", str, None],
        "gamma": [Interval(Real, 0, None, closed="neither"), None],
        "kernel": [StrOptions({"auto", "linear", "rbf", "laplacian", "poly"})],
        "kinds": [dict, None],
        "n_landmarks": [*CONSTRAINTS["n_landmarks"], StrOptions({"auto"})],
        "random_state": [Interval(Integral, 0, 2**32, closed="left"), None],
        "scoring": [str, callable, None],
        "search_rows": [Interval(Integral, 10, None, closed="left"), None],
        "time_limit": [Interval(Real, 0, None, closed="right"), None],
    }
    _searched: ClassVar[tuple[str, ...]] = ("C", "gamma")

    kernel: str
    C: float | None
    gamma: float | None
    scoring: Any
    cv: Any
    time_limit: float | None
    search_rows: int | None
    device: str | None = None
    n_landmarks: int | str | None = "auto"
    random_state: int | None
    n_jobs: int | None
    verbose: bool
    fitted_rows_: Indices

    @abstractmethod
    def _lesson(self, y: Array, weights: Vector | None) -> Lesson:
        """Read the target, and record its classes or its scale."""

    @abstractmethod
    def _svm_targets(self, y: Array) -> Array:
        """The user's targets as `estimator_` takes them. A label that is no class becomes −1."""

    @abstractmethod
    def _usual_metric(self) -> tuple[str, Any]:
        """`_metric` where `scoring` is not given."""

    @abstractmethod
    def _candidate(self, kernel: str, scorer: Any) -> Any:
        """An unfitted SVM for the search, which takes the lesson's target as it is."""

    @abstractmethod
    def _constant(self) -> Any:
        """An unfitted model that ignores the columns."""

    @abstractmethod
    def _final(self, choice: Choice, X: Rows, lesson: Lesson, rows: Indices) -> Any:
        """The SVM fitted on `X`, which are these rows of the lesson."""

    @abstractmethod
    def _decisions(self, X: Rows, lesson: Lesson, rows: Indices) -> Decisions | None:
        """The out-of-fold decision values of `estimator_`, summed up."""

    def _metric(self) -> tuple[str, Any]:
        """The name of the score, and the scorer."""
        if self.scoring is None:
            return self._usual_metric()
        return self.scoring if isinstance(self.scoring, str) else "score", get_scorer(self.scoring)

    def _contest(self, readings: Readings) -> type[Contest]:
        return Contest

    @property
    def _tunes_tube(self) -> bool:
        return False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Read the table, choose a model by cross-validation, and fit it.

        Parameters
        ----------
        X : DataFrame, array, sparse matrix or list of dicts, with n_samples rows
            Numbers, categories, truth values, dates, free text and gaps, as they are.
        y : array or Series of shape (n_samples,)
        sample_weight : array of shape (n_samples,), optional
            How much each row counts in the fit and in the score. A weight of 0 leaves it out.
        groups : array of shape (n_samples,), optional
            Rows of one group, such as one patient's, are never on both sides of a split.
        """
        with self._all_or_nothing():
            check_parameters(self)
            if self.device == "cuda":
                Device.cuda()  # Its absence must not wait for the linear search to end.
            end = perf_counter() + (inf if self.time_limit is None else self.time_limit)
            readings, lesson, used, y = self._take_in(self._table(X), y, sample_weight)
            self._learn(readings, lesson, self._splits(readings, lesson, used, y, groups), end)
            self.fitted_rows_ = used[self.fitted_rows_]
        return self

    def _take_in(self, table: Table, y: Any, sample_weight: Any) -> tuple[Readings, Lesson, Indices, Array]:
        """Read the rows that have weight. Also returns their positions, and all of `y`."""
        self.n_samples_fit_ = count = table.shape[0]
        y, name = target_column(y, count, type(self).__name__)
        self.target_name_ = name or None
        weights = None if sample_weight is None else checked_weights(sample_weight, count)
        used = np.arange(count) if weights is None else np.flatnonzero(weights)
        if len(used) < 2:
            raise ValueError("X has 1 sample with any weight. A model needs at least two.")
        lesson = self._lesson(y[used], None if weights is None else weights[used])
        readings, notes = self._read_training(table.take(used) if len(used) < count else table, name)
        warn_of(lesson.notes + notes, stacklevel=3)
        return readings, replace(lesson, notes=lesson.notes + notes), used, y

    def _splits(self, readings: Readings, lesson: Lesson, used: Indices, y: Array, groups: Any) -> list[Split]:
        """Splits of the rows `used`. The user's own are of all the rows."""
        if not isinstance(self.cv, Integral) and not hasattr(self.cv, "split"):
            given = within(splits_of(self.cv, lesson.strata, y, None, 0), used)
            return [(used.searchsorted(train), used.searchsorted(test)) for train, test in given]
        repeats = min(max(SCORED_ROWS // len(used), 1), MOST_REPEATS)
        groups = groups_of(groups, len(y), used)
        cv = self.cv
        if isinstance(cv, Integral) and self.scoring is not None:  # A score such as AUC needs each class in each fold.
            cv = min(int(cv), max(int(np.bincount(lesson.strata).min()), 2))
        copies = partial(readings.copies, lesson.y)
        return splits_of(cv, lesson.strata, lesson.y, groups, self.random_state or 0, repeats, copies)

    def _learn(self, readings: Readings, lesson: Lesson, splits: list[Split], end: float) -> None:
        metric, scorer = self._metric()
        fixed = {name: float(value) for name in self._searched if (value := getattr(self, name)) is not None}
        kernels = self._kernels(readings)
        contest = self._contest(readings)(
            readings, lesson.y, lesson.weights, lambda kernel: self._candidate(kernel, scorer), kernels, fixed,
            self._tunes_tube, scorer, self.n_jobs, self.verbose,
        )  # fmt: skip
        most = min(self.search_rows or len(readings), len(readings))
        choices, searched, notes = Schedule(lesson.strata, self.random_state or 0, end).choose(contest, splits, most)
        best = choices[0] if choices else Choice(kernels[-1], fixed)
        self.fitted_rows_ = self._refit(best, readings, lesson, end)

        self.best_params_ = {"kernel": best.kernel, **best.parameters}
        self.best_score_, self.cv_results_ = best.score, best.results
        account = Summary(
            kernel=best.kernel,
            parameters=best.parameters,
            metric=metric,
            score=best.score,
            spread=float(best.scores.std()) if len(best.scores) else nan,
            baseline=contest.score_of(self._constant(), within(splits, searched)) if choices else nan,
            rivals={choice.kernel: choice.score for choice in choices[1:]},
            searched_rows=len(searched),
            later_rows=sum(len(test) for _, test in within(splits, searched)) * isinstance(splits, LaterSplits),
        )
        self._sum_up(account, readings, lesson, notes)

    def _sum_up(self, search: Summary, readings: Readings, lesson: Lesson, notes: list[str]) -> None:
        """Complete the account of a search, and its `notes`, with that of the final fit."""
        numbers = self.schema_.used["number"]
        account = replace(
            search,
            rows=len(readings),
            fitted_rows=len(self.fitted_rows_),
            support_share=support_count(self.estimator_) / len(self.fitted_rows_),
            columns=self.schema_.listing(),
            tamed=[numbers[at].name for at in self.encoding_.scaling.asinh_columns if at < len(numbers)],
            dropped=self.dropped_columns_,
        )
        self.summary_ = replace(account, findings=[*lesson.notes, *notes, *self._findings(account, readings, lesson)])

    def _kernels(self, readings: Readings) -> list[str]:
        if self.kernel == "linear" and self.gamma is not None:
            raise ValueError(
                f"{parameter('gamma', self.gamma)} means nothing to the linear kernel. "
                f"Leave it out, or use {parameter('kernel', 'rbf')}."
            )
        if self.kernel != "auto" or self.gamma is not None:
            return ["rbf" if self.kernel == "auto" else self.kernel]
        return ["linear"] if self.schema_.only_text or sparse.issparse(readings.numbers) else ["linear", "rbf"]

    def _refit(self, choice: Choice, readings: Readings, lesson: Lesson, end: float) -> Indices:
        """Fit the model on as many rows as there is time for, and return them."""
        fitted = np.empty(0, np.intp)
        # Rare categories can set off the warning.
        with suppress(OutOfTime), quietly(ScalingWarning), waiting_bar("final fit", self.verbose):
            for rows in Schedule(lesson.strata, self.random_state or 0, end).samples(len(readings), end):
                with deadline(end if len(fitted) else inf):
                    own = readings if len(rows) == len(readings) else readings[rows]
                    encoding = choice.encoding_of(own)
                    X = encoding.apply(own)
                    self.estimator_ = self._final(at_scale(self, choice, X, lesson, rows), X, lesson, rows)
                    self.encoding_, fitted = encoding, rows
                    columns = columns_of(self.schema_, own, lesson.weights_of(rows))
                    self.drift_reference_ = DriftReference(None, columns)  # It stays so if time runs out here.
                    self.drift_reference_ = DriftReference(self._decisions(X, lesson, rows), columns)
        return fitted

    def _findings(self, account: Summary, readings: Readings, lesson: Lesson) -> Iterator[str]:
        bounded = account.metric in ("accuracy", "balanced_accuracy", "macro-F1", "r2")
        yield from summary.score_findings(account, bounded, is_classifier(self))
        yield from summary.gap_findings(gap_shares(self.schema_, readings))
        if count := self.estimator_.certificate_.landmarks:
            yield summary.ON_LANDMARKS.format(count, parameter("n_landmarks", None))
        if not self.estimator_.certificate_.converged:
            yield f"The final fit did not converge. Pass a smaller {parameter('C')}."

    def _fitted_targets(self, y: Any) -> Array:
        """What `estimator_` was fitted to, given the targets of all the training rows."""
        return self._svm_targets(target_column(y, self.n_samples_fit_, type(self).__name__)[0][self.fitted_rows_])

    def _answers(self, X: Any, answer: Callable[[Rows], Array]) -> Array:
        """What `answer` makes of the encoded rows."""
        readings = self.read(X)
        if len(blocks := self.encoding_.blocks(readings)) == 1:
            return answer(self.encoding_.apply(readings))
        threads = thread_count(self.n_jobs)
        return np.concatenate(run_all(lambda block: answer(self.encoding_.apply(block)), blocks, threads))

    def summary(self) -> Summary:
        """What was chosen, its cross-validated score, the share of support vectors, and what looks wrong."""
        check_is_fitted(self)
        return self.summary_
