"""Choosing the kernel, its parameters and the scaling of a table by cross-validation."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from time import perf_counter
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline

from margrave.arrays import Array, Indices
from margrave.estimators.validation.kernels import ScalingWarning
from margrave.models.drift_reference import class_leads
from margrave.runtime.blas import single_threaded_blas
from margrave.runtime.quiet import quietly
from margrave.runtime.threads import OutOfTime, deadline, run_all, thread_count
from margrave.tuning.search import SVMSearchCV
from margrave.workflows.auto.choice import Choice, beats, cv_results, defined, ranked
from margrave.workflows.auto.features import FoldEncoder, Training
from margrave.workflows.auto.held_out import HeldOut, by_class, rows_in
from margrave.workflows.auto.scores import neg_log_loss, uncalibrated_scorer
from margrave.workflows.splits import Split
from margrave.workflows.tables.scaling import Scaling

Grid = dict[str, list[float]]

# Where one of C and γ is given, the other is tried at these multiples of its usual value.
MULTIPLES = 10.0 ** np.arange(-3, 3.1, 0.5)
# The half-widths of the tube to try, in standard deviations of the target.
TUBES = (0.01, 0.03, 0.1, 0.3)
# The values of C to try for a linear classifier. With a rare class, the log loss is flat wherever the model overfits,
# and a local search would lose its way there.
LINEAR_COSTS = (1e-4, 1e-3, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 10.0, 100.0)
# The values of C to try for a quantile on a learned metric, whose own C suits only a squared loss.
QUANTILE_COSTS = (0.3, 1.0, 3.0, 10.0)
# In a table with text, a kernel must gain this share of what the text does.
CURVE_SHARE = 0.1
# The standard errors by which a model with a trend over time must be ahead of one without.
TREND_ALLOWANCE = 1.5
# The share of its time that a selection keeps back, so that its searches can report before the deadline.
RESERVE = 0.15
# The tolerance of a kernel fit that is only scored.
FOLD_TOLERANCE = 0.02


class _Weighted(Pipeline):
    """Takes weights by their plain name, under which a search gives them to its scorer too."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        return super().fit(X, y, **({} if sample_weight is None else {"svm__sample_weight": sample_weight}))


@dataclass(frozen=True)
class Selection:
    """The table to choose on, and how to judge."""

    # The grid of a linear classifier's C. With none, the search finds its own way.
    linear_costs: ClassVar[tuple[float, ...]] = LINEAR_COSTS

    training: Training
    # Makes an unfitted SVM for a choice. The second argument says whether a search is to score it.
    model: Callable[[Choice, bool], Any]
    # The kernels to try, simplest first.
    kernels: Sequence[str]
    # The values of C and γ that are not to be searched.
    fixed: dict[str, float]
    # The scorer to maximise, and whether it is defined on any few rows.
    scoring: Any
    divisible: bool
    n_jobs: int | None
    verbose: bool

    def run(
        self, rows: Indices, splits: list[Split], end: float, finalists: Sequence[Choice] = ()
    ) -> tuple[list[Choice], bool]:
        """Each kernel's best settings on `rows`, the winner's first; and whether all was tried by the time `end`.

        Given `finalists`, only those are scored.
        """
        found: dict[str, Choice] = {}
        soon = end if end == inf else end - RESERVE * (end - perf_counter())
        with suppress(OutOfTime), deadline(end):
            again = (self.judged(replace(choice, held_out=None), splits) for choice in finalists)
            for choice in again if finalists else self._improvements(rows, splits, soon):
                found[choice.kernel] = choice
        return ranked([found[kernel] for kernel in self.kernels if kernel in found]), perf_counter() < soon

    def plain(self, kernel: str) -> Choice:
        """The kernel with only the settings that the user has fixed."""
        return Choice(kernel, self.fixed, trend=not len(self.training.trends))

    def judged(self, choice: Choice, splits: list[Split]) -> Choice:
        """The choice with its answers for the held-out rows, scored as the finished model's would be."""
        held_out = choice.held_out or self.held_out(choice, splits)
        choice = replace(choice, held_out=held_out, scores=defined(held_out.scores(self.scoring, self.training.target)))
        return choice if choice.results else replace(choice, results=cv_results([choice]))

    def held_out(self, choice: Choice, splits: list[Split]) -> HeldOut:
        with quietly(ConvergenceWarning, ScalingWarning), single_threaded_blas():
            values = run_all(partial(self._values, choice, rows_in(splits)), splits, thread_count(self.n_jobs))
            return HeldOut.of(splits, values, self.training.target, self.divisible)

    def _values(self, choice: Choice, count: int, split: Split) -> Array:
        """The answers for one split's held-out rows, laid out as in `HeldOut`.

        The fold's rows weigh as much as all `count` rows do. Its SVM is then regularised as the final one will be, and
        its decision values have the same scale. A learned metric brings a C that suits the fold already.
        """
        (train, test), readings, target = split, self.training.readings, self.training.target
        features, svm = self.training.of_fold(choice, train), self.model(choice, False)
        if features.metric_learner is not None:
            svm.set_params(C=features.metric_learner.C_, tol=FOLD_TOLERANCE)
        svm = replace(choice, start=None).applied_to(svm)
        weights = target.weights_of(train) * (1.0 if choice.learns_metric else count / len(train))
        svm.fit(features.apply(readings[train]), target.y[train], weights)
        if target.labels is None:
            return svm.predict(features.apply(readings[test]))[None]
        values = svm.decision_values(features.apply(readings[test])).reshape(len(test), -1).T
        values = class_leads("ovo", values) if svm.fitted_.scheme == "ovo" else values
        return by_class(values, np.unique(target.strata[train]), len(target.labels))

    def _improvements(self, rows: Indices, splits: list[Split], end: float) -> Iterator[Choice]:
        """Each kernel's best so far, whenever it changes."""
        best: dict[str, Choice] = {}
        for turn, kernel in enumerate(self.kernels):
            share = perf_counter() + (end - perf_counter()) / (len(self.kernels) - turn)
            if best and self.training.readings.texts and not self._curves(kernel, best["linear"], splits, share):
                break
            best[kernel] = self.tune(self.plain(kernel), splits, share)
            yield best[kernel]
        for flat in reversed(list(best.values())) if len(self.training.trends) else ():
            # A model that sees the time carries its last rows' errors into the future, so a trend must earn its place.
            trial = self.tune(Choice(flat.kernel, self.fixed), splits, end)
            if beats(trial.scores, flat.scores, TREND_ALLOWANCE):
                best[flat.kernel] = trial
                yield trial
        heavy_tails = len(Scaling.learn(self.training.readings[rows], asinh=True).asinh_columns) > 0
        for plain in reversed(list(best.values())) if heavy_tails else ():
            # A metric has warps of its own. For the others, the logarithmic scale gets a search of its own only if it
            # does better at the same settings.
            trial = replace(plain, asinh=True, held_out=None)
            if not plain.learns_metric and self.judged(trial, splits).score > plain.score:
                tuned = self.tune(Choice(plain.kernel, self.fixed, True, plain.trend), splits, end)
                if beats(tuned.scores, plain.scores):
                    best[plain.kernel] = tuned
                    yield tuned
        winner = ranked(list(best.values()))[0]
        if self._has_tube(winner):
            grid = {name: [value] for name, value in winner.parameters.items()} | {"epsilon": list(TUBES)}
            found = replace(winner, parameters=self._search(winner, grid, splits, end).parameters, held_out=None)
            if (found := self.judged(found, splits)).score > winner.score:
                yield found

    def _has_tube(self, choice: Choice) -> bool:
        svm = self.model(choice, False)
        return getattr(svm, "loss", "").endswith("epsilon_insensitive") and svm.quantile is None

    def tune(self, choice: Choice, splits: list[Split], end: float) -> Choice:
        """The best settings for the kernel and the scaling of `choice`."""
        if choice.kernel == "linear" and self.scoring is neg_log_loss and "C" not in self.fixed and self.linear_costs:
            choice = replace(self._search(choice, {"C": list(self.linear_costs)}, splits, end), on_edge=())
        elif not choice.learns_metric:
            choice = self._search(choice, self._grid(choice.kernel), splits, end)
        elif getattr(self.model(choice, False), "quantile", None) is not None and "C" not in self.fixed:
            choice = self._search(choice, {"C": list(QUANTILE_COSTS)}, splits, end)
        return self.judged(choice, splits)

    def _curves(self, kernel: str, linear: Choice, splits: list[Split], end: float) -> bool:
        """Whether the columns other than text call for `kernel`. On text it is slow, and no better than `linear`."""
        table = self.training
        rest = replace(self, training=replace(table, readings=replace(table.readings, texts=()), _by_fold={}))
        flat, curved = (rest.tune(Choice(one, self.fixed, True), splits, end) for one in ("linear", kernel))
        from_text = linear.score - flat.score
        return beats(curved.scores, flat.scores) and curved.score - flat.score > CURVE_SHARE * from_text

    def _grid(self, kernel: str) -> Grid | None:
        """None leaves the whole range to the search."""
        names, readings = ("C",) if kernel == "linear" else ("C", "gamma"), self.training.readings
        if not self.fixed.keys() & names:
            return None
        # Each column of the table adds about 1 to a row's squared length, as ready features do in all.
        width = readings.numbers.shape[1] + len(readings.categories) + len(readings.texts)
        usual = {"C": 1.0, "gamma": 1 / (width or 1)}
        return {
            name: [self.fixed[name]] if name in self.fixed else (usual[name] * MULTIPLES).tolist() for name in names
        }

    def _search_scorer(self, splits: list[Split]) -> Any:
        """`scoring`, for candidates that are not calibrated."""
        if self.scoring is not neg_log_loss:
            return self.scoring
        strata = self.training.target.strata
        return uncalibrated_scorer(all(len(np.unique(strata[train])) > strata.max() for train, _ in splits))

    def _search(self, choice: Choice, grid: Grid | None, splits: list[Split], end: float) -> Choice:
        """The best of `grid`, with the kernel and the scaling of `choice`."""
        if (left := end - perf_counter()) <= 0:
            raise OutOfTime
        target, encoder = (
            self.training.target,
            FoldEncoder(self.training.readings, partial(self.training.of_fold, choice)),
        )
        search = SVMSearchCV(
            _Weighted([("table", encoder), ("svm", self.model(choice, True))]),
            None if grid is None else {f"svm__{name}": values for name, values in grid.items()},
            cv=splits,
            scoring=self._search_scorer(splits),
            refit=False,
            error_score="raise",
            n_jobs=self.n_jobs,
            verbose=self.verbose,
            time_limit=None if left == inf else left,
        )
        weights = {} if target.weights is None else {"sample_weight": target.weights}
        with quietly(ConvergenceWarning, ScalingWarning):  # They concern candidates that will not be chosen.
            results = search.fit(np.arange(len(target.y))[:, None], target.y, **weights).cv_results_
        return choice.best_of(results, len(splits), search.dropped_params_)
