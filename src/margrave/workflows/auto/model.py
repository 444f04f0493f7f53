"""The fit that `AutoSVC` and `AutoSVR` share: read the table, choose the settings, and refit, all within a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf
from numbers import Integral, Real
from time import perf_counter
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import PredefinedSplit
from sklearn.utils.validation import check_is_fitted

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.estimators.lineage import carry_over
from margrave.estimators.metric import MetricLearner
from margrave.estimators.svm import SVM
from margrave.estimators.validation.inputs import checked_weights
from margrave.estimators.validation.kernels import ScalingWarning
from margrave.estimators.validation.parameters import CONSTRAINTS, check_parameters
from margrave.models.drift_reference import FOLD_ERROR_ROWS, Decisions, DriftReference, Sample, rows_for
from margrave.runtime.device import Device
from margrave.runtime.messages import parameter
from margrave.runtime.progress import waiting_bar
from margrave.runtime.quiet import quietly
from margrave.runtime.threads import OutOfTime, deadline, run_all, thread_count
from margrave.sklearn_private import HasMethods, Interval, StrOptions
from margrave.workflows.auto import summary
from margrave.workflows.auto.choice import Choice
from margrave.workflows.auto.features import Features, Training
from margrave.workflows.auto.held_out import HeldOut, rows_in
from margrave.workflows.auto.projection import at_scale
from margrave.workflows.auto.schedule import Schedule
from margrave.workflows.auto.selection import Selection
from margrave.workflows.auto.summary import Summary
from margrave.workflows.auto.target import Target
from margrave.workflows.auto.validation import Validation, validation_of
from margrave.workflows.parts import support_count
from margrave.workflows.splits import groups_of
from margrave.workflows.tables.frames import Table
from margrave.workflows.tables.model import TableModel
from margrave.workflows.tables.notes import gap_shares, warn_of
from margrave.workflows.tables.profile import columns_of
from margrave.workflows.tables.schema import Readings
from margrave.workflows.targets import target_column

# A metric is learned on at least this many rows, and on at most this many columns of numbers.
MIN_METRIC_ROWS = 100
MAX_METRIC_COLUMNS = 2000
# Up to this many rows, a metric has little to learn from, and the plain RBF kernel is tried beside it.
PLAIN_KERNEL_ROWS = 500
# The held-out rows that are enough to choose by. Each fold of a learned metric costs more, so it settles for fewer.
ENOUGH_ROWS = 4000
ENOUGH_METRIC_ROWS = 1400
# A final fit on over this many times the searched rows gets held-out answers of its own.
OUTGROWN = 1.1


class AutoModel(TableModel, ABC):
    """A subclass reads its target, and makes and fits its SVMs."""

    _parameter_constraints: ClassVar = {
        **CONSTRAINTS,
        "C": [Interval(Real, 0, None, closed="neither"), None],
        "cv": [Interval(Integral, 2, None, closed="left"), HasMethods("split"), HasMethods("__iter__")],
        "costs": [dict, None],
        "drop": ["array-like", str, None],
        "gamma": [Interval(Real, 0, None, closed="neither"), None],
        "kernel": [StrOptions({"auto", "linear", "exponential", "rbf", "laplacian", "poly"})],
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
    estimator_: Any
    metric_learner_: MetricLearner | None
    fitted_rows_: Indices
    groups_: Indices | None
    summary_: Summary
    drift_reference_: DriftReference

    @abstractmethod
    def read_target(self, y: Array, weights: Vector | None) -> Target:
        """Read the target, and record its classes or its scale. It is for Margrave's own use."""

    @abstractmethod
    def svm_targets(self, y: Array) -> Array:
        """The user's targets as `estimator_` takes them, with −1 for an unknown label. It is for Margrave's own use."""

    @abstractmethod
    def _usual_scorer(self) -> tuple[str, Any]:
        """`named_scorer` where `scoring` is not given."""

    @abstractmethod
    def _candidate(self, choice: Choice, searched: bool) -> SVM:
        """An unfitted SVM for a fold, which takes `Target.y` as it is. `searched` says that a search will score it."""

    @abstractmethod
    def _final(self, choice: Choice, X: Rows, target: Target, rows: Indices, held_out: HeldOut | None) -> SVM:
        """The SVM fitted on `X`, which are these rows of the table."""

    @abstractmethod
    def _scored(self, account: Summary, held_out: HeldOut, target: Target) -> Summary:
        """The account with the scores of the held-out rows, and with a finding if a constant does as well."""

    @abstractmethod
    def _adopt_held_out(self, held_out: HeldOut | None, readings: Readings, target: Target) -> Decisions | None:
        """Keep what the fitted model needs of the held-out answers, and sum them up for `drift`."""

    def named_scorer(self) -> tuple[str, Any]:
        """The score that `best_score_` reports: its name, and the scorer. It is for Margrave's own use."""
        if self.scoring is None:
            return self._usual_scorer()
        return self.scoring if isinstance(self.scoring, str) else "score", get_scorer(self.scoring)

    def _criterion(self) -> tuple[str, Any]:
        """The score by which settings are chosen: its name, and the scorer."""
        return self.named_scorer()

    def _selection_type(self, readings: Readings) -> type[Selection]:
        return Selection

    def _needs_held_out(self, choice: Choice) -> bool:
        """Whether the final model is completed from held-out answers."""
        return True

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
            readings, target, used, y = self._take_in(self._table(X), y, sample_weight)
            validation = self._validation(self.cv, readings, target, used, y, groups)
            self._keep_groups(validation, used, groups is not None or not isinstance(self.cv, Integral))
            self._learn(readings, target, validation, end)
            self.fitted_rows_ = used[self.fitted_rows_]
        return self

    def fit_as_before(self, table: Table, y: Any, sample_weight: Any, places: Indices) -> Self:
        """Fit on other rows with the settings already chosen. It is for Margrave's own use.

        `places` has each old row's position among the new ones, or −1.
        """
        readings, target, used, y = self._take_in(table, y, sample_weight)
        among_used, groups = np.full(len(y) + 1, -1), None  # The last entry serves the place −1.
        among_used[used] = np.arange(len(used))
        start = partial(carry_over, self.estimator_, places=among_used[places[self.fitted_rows_]])
        if self.groups_ is not None:  # Rows that are new form a group of their own.
            groups = np.full(len(y) + 1, -1)
            groups[places] = self.groups_
            groups = groups[:-1] if np.ptp(groups[used]) else None
        # The user's own splits were of the old rows.
        validation = self._validation(
            self.cv if isinstance(self.cv, Integral) else 5, readings, target, used, y, groups
        )
        self._keep_groups(validation, used, groups is not None)
        asinh, account = len(self.encoding_.scaling.asinh_columns) > 0, self.summary_
        choice = Choice(account.kernel, account.parameters, asinh, account.trend, start=start)
        selection = self._selection(readings, target, validation, account.parameters)
        schedule = Schedule(validation, target.strata, self.random_state or 0, inf)
        if choice.learns_metric:  # Its held-out answers also decide on landmarks.
            choice = replace(choice, held_out=self._held_out(choice, selection, schedule, len(readings)))
        self._refit(choice, selection, schedule, validated=True)
        self.fitted_rows_, self.estimator_.warm_start = used[self.fitted_rows_], False
        account = replace(account, by_class={}, confusions=[], findings=summary.search_findings(account))
        self._sum_up(account, readings, target)
        return self

    def fit_encoded(self, X: Rows, y: Array) -> Self:
        """Fit the chosen SVM on rows that this model has encoded. It is for Margrave's own use."""
        target, rows, old = self.read_target(y, None), np.arange(len(y)), self.estimator_.fitted_
        choice = Choice(self.summary_.kernel, self.summary_.parameters)
        with quietly(ScalingWarning):
            self.estimator_ = self._final(self._at_scale(choice, X, target, rows), X, target, rows, None)
        if choice.learns_metric:  # Its decision values keep their meaning on more rows.
            self.estimator_.install(replace(self.estimator_.fitted_, calibration=old.calibration))
        elif is_classifier(self):
            self.drift_reference_ = replace(self.drift_reference_, decisions=self._own_decisions())
        self.n_samples_fit_, self.fitted_rows_ = len(y), rows
        share = support_count(self.estimator_) / len(y)
        self.summary_ = replace(self.summary_, rows=len(y), fitted_rows=len(y), support_share=share)
        return self

    def _take_in(self, table: Table, y: Any, sample_weight: Any) -> tuple[Readings, Target, Indices, Array]:
        """Read the rows that have weight. Also returns their positions, and all of `y`."""
        self.n_samples_fit_ = count = table.shape[0]
        y, name = target_column(y, count, type(self).__name__)
        self.target_name_ = name or None
        weights = None if sample_weight is None else checked_weights(sample_weight, count)
        used = np.arange(count) if weights is None else np.flatnonzero(weights)
        if is_classifier(self) and len(used) < count and len(set(y[used].tolist())) == 1:
            # As in a bootstrap sample. Against one weightless row of another class, the fit is a constant model.
            used = np.union1d(used, np.flatnonzero(y != y[used[0]])[:1])
        if len(used) < 2:
            raise ValueError("X has 1 sample with any weight. A model needs at least two.")
        target = self.read_target(y[used], None if weights is None else weights[used])
        readings, notes = self._read_training(table.take(used) if len(used) < count else table, name)
        warn_of(target.notes + notes, stacklevel=3)
        return readings, replace(target, notes=target.notes + notes), used, y

    def _validation(
        self, cv: Any, readings: Readings, target: Target, used: Indices, y: Array, groups: Any
    ) -> Validation:
        """How the rows `used` are held out. The user's own splits and groups are of all the rows."""
        cv = cv.split() if isinstance(cv, PredefinedSplit) else cv
        if not isinstance(cv, Integral) and not hasattr(cv, "split"):
            return Validation.listed(cv, len(y), used)
        if isinstance(cv, Integral) and self.scoring is not None:  # A score such as AUC needs each class in each fold.
            cv = min(int(cv), max(int(np.bincount(target.strata).min()), 2))
        enough = ENOUGH_METRIC_ROWS if "exponential" in self._kernels(readings) else ENOUGH_ROWS
        groups, seed = groups_of(groups, len(y), used), self.random_state or 0
        validation = validation_of(cv, self.schema_, readings, target, groups, seed, enough).further_ahead()
        return validation if self.scoring is None else validation.for_any_score(target.strata)

    def _keep_groups(self, validation: Validation, used: Indices, given: bool) -> None:
        """Groups that the user has `given` cannot be told from the rows, so `forget` and `update` need them kept."""
        self.groups_ = None
        if given:
            self.groups_ = np.full(self.n_samples_fit_, -1)
            self.groups_[used] = np.unique(validation.groups, return_inverse=True)[1]

    def _kernels(self, readings: Readings) -> list[str]:
        """Those to try, simplest first."""
        if self.kernel == "linear" and self.gamma is not None:
            raise ValueError(
                f"{parameter('gamma', self.gamma)} means nothing to the linear kernel. "
                f"Leave it out, or use {parameter('kernel', 'rbf')}."
            )
        if self.kernel != "auto" or self.gamma is not None:
            return ["rbf" if self.kernel == "auto" else self.kernel]
        if self.schema_.only_text or sparse.issparse(readings.numbers):
            return ["linear"]
        if readings.texts or len(readings) < MIN_METRIC_ROWS or readings.numbers.shape[1] > MAX_METRIC_COLUMNS:
            return ["linear", "rbf"]
        return ["linear", "rbf", "exponential"] if len(readings) <= PLAIN_KERNEL_ROWS else ["linear", "exponential"]

    def _selection(
        self, readings: Readings, target: Target, validation: Validation, fixed: dict[str, float]
    ) -> Selection:
        learner = MetricLearner(
            task="classification" if is_classifier(self) else "regression",
            C=fixed.get("C") if getattr(self, "quantile", None) is None else None,
            random_state=self.random_state or 0,
        )
        return self._selection_type(readings)(
            training=Training(self.schema_, readings, target, validation.groups, learner, validation.trends(readings)),
            model=self._candidate,
            kernels=self._kernels(readings),
            fixed=fixed,
            scoring=self._criterion()[1],
            divisible=self.scoring is None,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )

    def _learn(self, readings: Readings, target: Target, validation: Validation, end: float) -> None:
        fixed = {name: float(value) for name in self._searched if (value := getattr(self, name)) is not None}
        selection = self._selection(readings, target, validation, fixed)
        schedule = Schedule(validation, target.strata, self.random_state or 0, end)
        choices, searched, notes = list[Choice](), np.empty(0, np.intp), ["Only one class has any weight."]
        if target.weights is None or target.weights.all():
            choices, searched, notes = schedule.choose(selection, min(self.search_rows or len(readings), len(readings)))
        # With no time or rows to choose by, a plain kernel is safer than a learned one.
        best = choices[0] if choices else selection.plain("rbf" if len(selection.kernels) > 1 else selection.kernels[0])
        self._refit(best, selection, schedule, validated=bool(choices))

        criterion = self._criterion()[0]
        account = Summary(
            kernel=best.kernel,
            parameters=best.parameters | ({"C": self.estimator_.C} if best.learns_metric else {}),
            metric=self.named_scorer()[0],
            criterion=criterion,
            rivals={one.kernel: -one.score if criterion == "log loss" else one.score for one in choices[1:]},
            searched_rows=len(searched),
            trend=best.trend,
            findings=notes,
        )
        if best.held_out is not None:
            scored = len(np.unique(best.held_out.rows))
            account = replace(account, scored_rows=scored, time_column=validation.time_column)
            account = self._scored(account, best.held_out, target)
        self.best_params_ = {"kernel": best.kernel, **account.parameters}
        self.best_score_, self.cv_results_ = account.score, best.results
        self._sum_up(account, readings, target)

    def _refit(self, choice: Choice, selection: Selection, schedule: Schedule, validated: bool) -> None:
        """Fit the model on as many rows as there is time for. `validated` says that rows can be held out."""
        training, end = selection.training, inf  # The first fit takes place however late it is.
        readings, target = training.readings, training.target
        # Rare categories can set off the warning.
        with suppress(OutOfTime), quietly(ScalingWarning), waiting_bar("final fit", self.verbose):
            for rows in schedule.samples(len(readings), schedule.end):
                with deadline(end):
                    own = readings if len(rows) == len(readings) else readings[rows]
                    features = training.features(choice, rows)
                    X, learner = features.apply(own), features.metric_learner
                    costs = {} if learner is None else {"C": learner.C_}
                    final = self._at_scale(replace(choice, parameters=costs | choice.parameters), X, target, rows)
                    held_out = self._held_out(final, selection, schedule, len(rows)) if validated else None
                    self.estimator_ = self._final(final, X, target, rows, held_out)
                self.encoding_, self.metric_learner_, self.fitted_rows_ = features.encoding, learner, rows
                columns, end = columns_of(self.schema_, own, target.weights_of(rows)), schedule.end
                self.drift_reference_ = DriftReference(self._adopt_held_out(held_out, readings, target), columns)

    def _at_scale(self, choice: Choice, X: Rows, target: Target, rows: Indices) -> Choice:
        def fit(sample: Indices) -> SVM:
            return self._final(replace(asked, start=None), X[sample], target, rows[sample], None)

        asked = choice.on_landmarks(self.n_landmarks)
        return at_scale(asked, X, target.strata[rows], fit, self.n_landmarks == "auto" and self.device != "cuda")

    def _held_out(self, choice: Choice, selection: Selection, schedule: Schedule, count: int) -> HeldOut | None:
        """Held-out answers that stand for those of a fit on `count` rows: the search's, if they will do."""
        if not self._needs_held_out(choice):
            return None
        if choice.learns_metric:  # Its answers keep their scale on more rows.
            count = min(count, self.search_rows or count)
        known = choice.held_out
        if (
            known is not None
            and count <= OUTGROWN * rows_in(known.splits)
            and not isinstance(self.n_landmarks, Integral)
        ):
            return known
        splits = schedule.validation.within(schedule.sample(count), schedule.strata)
        return selection.held_out(choice, splits) if splits else known

    def _decisions(
        self, scheme: str, held_out: HeldOut, values: Array, readings: Readings, target: Target
    ) -> Decisions:
        """The held-out `values`, which are in the units of `estimator_`, summed up for `drift`."""
        sample = Sample.of(held_out.weights(target), rows_for(len(values)))
        first = held_out.rows[sample.rows[:FOLD_ERROR_ROWS]]
        own = self.estimator_.decision_values(self.encode_readings(readings[first])).reshape(len(first), -1).T
        return Decisions.of(
            scheme, values[:, sample.rows], min(sample.effective_size, len(np.unique(held_out.rows))), own
        )

    def _own_decisions(self) -> Decisions | None:
        """Take any reference that `probability=True` gave `estimator_`, since the table's replaces it."""
        reference = self.estimator_.fitted_.drift_reference
        self.estimator_.install(replace(self.estimator_.fitted_, drift_reference=None))
        return reference and reference.decisions

    def _sum_up(self, search: Summary, readings: Readings, target: Target) -> None:
        """Complete the account of a search with that of the final fit."""
        numbers = self.schema_.used["number"]
        account = replace(
            search,
            rows=len(readings),
            fitted_rows=len(self.fitted_rows_),
            support_share=support_count(self.estimator_) / len(self.fitted_rows_),
            columns=self.schema_.listing(),
            log_scale=[numbers[at].name for at in self.encoding_.scaling.asinh_columns if at < len(numbers)],
            dropped=self.dropped_columns_,
            importances=Features(self.encoding_, self.metric_learner_).importances(self.schema_),
        )
        findings = [*target.notes, *search.findings, *self._findings(account, readings, target)]
        self.summary_ = replace(account, findings=findings)

    def _findings(self, account: Summary, readings: Readings, target: Target) -> Iterator[str]:
        yield from summary.score_findings(account, hinge=self.estimator_.loss == "hinge")
        yield from summary.gap_findings(gap_shares(self.schema_, readings))
        if count := self.estimator_.certificate_.landmarks:
            yield summary.ON_LANDMARKS.format(count, parameter("n_landmarks", None))
        if not self.estimator_.certificate_.converged:
            yield f"The final fit did not converge. Pass a smaller {parameter('C')}."

    def fitted_targets(self, y: Any) -> Array:
        """What `estimator_` was fitted to, given all the training targets. It is for Margrave's own use."""
        return self.svm_targets(target_column(y, self.n_samples_fit_, type(self).__name__)[0][self.fitted_rows_])

    def encode_readings(self, readings: Readings) -> Rows:
        return Features(self.encoding_, self.metric_learner_).apply(readings)

    def _answers(self, X: Any, answer: Callable[[Rows], Array]) -> Array:
        """What `answer` makes of the encoded rows."""
        readings = self.read(X)
        if len(blocks := self.encoding_.blocks(readings)) == 1:
            return answer(self.encode_readings(readings))
        threads = thread_count(self.n_jobs)
        return np.concatenate(run_all(lambda block: answer(self.encode_readings(block)), blocks, threads))

    def summary(self) -> Summary:
        """What was chosen, its cross-validated score, the share of support vectors, and what looks wrong."""
        check_is_fitted(self)
        return self.summary_
