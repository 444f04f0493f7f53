"""Choosing the kernel, its parameters and the scaling of a table by cross-validation."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import inf, nan, sqrt
from time import perf_counter
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.estimators.validation.kernels import ScalingWarning
from margrave.runtime.messages import parameter
from margrave.runtime.quiet import quietly
from margrave.runtime.threads import OutOfTime, deadline
from margrave.tuning.search import SVMSearchCV
from margrave.workflows.splits import Split
from margrave.workflows.tables.encoding import Encoding
from margrave.workflows.tables.scaling import Scaling
from margrave.workflows.tables.schema import Readings

# Where one of C and γ is given, the other is tried at these multiples of its usual value.
MULTIPLES = 10.0 ** np.arange(-3, 3.1, 0.5)
# Tubes to try, in standard deviations of the target.
TUBES = (0.01, 0.03, 0.1, 0.3)
# The simpler of two models wins unless it trails by this many standard errors: the linear, or the smaller C.
ALLOWANCE = 0.5
# In a table with text, a kernel must gain this share of what the text does.
CURVE_SHARE = 0.1
# The share of its time that a contest keeps back.
WINDING_UP = 0.15


@dataclass(frozen=True)
class Choice:
    """A model's settings, and what they scored on each split. `tame` and any `idf_power` are the encoding's."""

    kernel: str
    parameters: dict[str, float]
    tame: bool = False
    scores: Vector = field(default_factory=lambda: np.empty(0))
    # The `cv_results_` of the search over C and γ.
    results: dict[str, Any] = field(default_factory=dict)
    # The parameters whose best value, with no rival near it, is the least or the greatest that the search tried.
    on_edge: tuple[str, ...] = ()
    # Gives the final SVM a solution to start from.
    start: Callable[[Any], Any] | None = None

    def on_landmarks(self, count: int | str | None) -> "Choice":
        """The choice with so many landmarks, if that is a number and its kernel has any use for them."""
        if count is None or isinstance(count, str) or self.kernel == "linear":
            return self
        return replace(self, parameters={**self.parameters, "n_landmarks": count})

    def encoding_of(self, readings: Readings) -> Encoding:
        return Encoding.learn(readings, self.tame, self.parameters.get("idf_power", 1.0))

    def applied_to(self, svm: Any) -> Any:
        svm.set_params(**{name: value for name, value in self.parameters.items() if name != "idf_power"})
        return svm if self.start is None else self.start(svm)

    @staticmethod
    def among(kernel: str, tame: bool, results: dict[str, Any], splits: int, dropped: list[Any]) -> "Choice":
        """The best cell of a search's `cv_results_`. It also tried the cells `dropped`."""
        scores = np.array([results[f"split{split}_test_score"] for split in range(splits)]).T
        best = scores[np.argmin(results["rank_test_score"])]
        if np.isnan(best).any():
            raise ValueError(
                "The score is undefined on some fold, as AUC is on one that lacks a class. "
                f"Pass another {parameter('scoring')}."
            )
        # Scores often level off along a ridge of ever larger C, whose near end is faster and no worse.
        level = [cell for cell, own in enumerate(scores) if not np.isnan(own).any() and not beats(best, own)]
        chosen = min(level, key=lambda cell: (results["params"][cell].get("svm__C", 0), -scores[cell].mean()))
        parameters = {name.removeprefix("svm__"): float(value) for name, value in results["params"][chosen].items()}
        tried = {name: {cell[f"svm__{name}"] for cell in results["params"] + dropped} for name in parameters}
        edges = (name for name, own in tried.items() if len(own) > 1 and parameters[name] in (min(own), max(own)))
        return Choice(kernel, parameters, tame, scores[chosen], results, tuple(edges) if len(level) == 1 else ())

    @property
    def score(self) -> float:
        return float(self.scores.mean()) if len(self.scores) else nan


class _FoldEncoder(TransformerMixin, BaseEstimator):
    """Takes a column of row numbers, and encodes those rows of `readings` by what it learned from the ones at `fit`.

    `learned` keeps that by the rows, for the next search on the same folds.
    """

    def __init__(self, readings: Readings, tame: bool, learned: dict[Any, Encoding]) -> None:
        self.readings, self.tame, self.learned = readings, tame, learned

    def __sklearn_clone__(self) -> "_FoldEncoder":
        return _FoldEncoder(self.readings, self.tame, self.learned)  # Shared, not copied.

    def fit(self, X: Array, y: Any = None) -> Self:
        if (key := (self.tame, X.tobytes())) not in self.learned:
            self.learned[key] = Encoding.learn(self.readings[X[:, 0]], self.tame, spelled=False)
        self.encoding_ = self.learned[key]
        return self

    def transform(self, X: Array) -> Rows:
        return self.encoding_.apply(self.readings[X[:, 0]])


class _Weighted(Pipeline):
    """Takes weights by their plain name, under which a search gives them to its scorer too."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        return super().fit(X, y, **({} if sample_weight is None else {"svm__sample_weight": sample_weight}))


@dataclass(frozen=True)
class Contest:
    """The rows to choose on, and how to judge. `model` makes an unfitted SVM with a given kernel."""

    readings: Readings
    y: Array
    weights: Vector | None
    model: Callable[[str], Any]
    kernels: Sequence[str]
    # The values of C and γ that are not to be searched.
    fixed: dict[str, float]
    tunes_tube: bool
    scoring: Any
    n_jobs: int | None
    verbose: bool
    _encodings: dict[Any, Encoding] = field(default_factory=dict)

    def run(
        self, rows: Indices, splits: list[Split], end: float, finalists: Sequence[Choice] = ()
    ) -> tuple[list[Choice], bool]:
        """Each kernel's best settings on `rows`, the winner's first; and whether all was tried by the time `end`.

        Given `finalists`, only those are scored.
        """
        found: dict[str, Choice] = {}
        # Searches wind up early, so that they can report before the deadline cuts them off.
        soon = end if end == inf else end - WINDING_UP * (end - perf_counter())
        # The warnings concern cells that will not be chosen.
        with suppress(OutOfTime), deadline(end), quietly(ConvergenceWarning, ScalingWarning):
            again = (self._varied(choice, {}, splits, soon) for choice in finalists)
            for choice in again if finalists else self._improvements(rows, splits, soon):
                found[choice.kernel] = choice
        return _ranked(list(found.values())), perf_counter() < soon

    def score_of(self, constant: Any, splits: list[Split]) -> float:
        """The mean score of a model that ignores the columns."""
        weights = {} if self.weights is None else {"sample_weight": self.weights}
        search = SVMSearchCV(constant, {}, cv=splits, scoring=self.scoring, refit=False)
        return float(search.fit(np.zeros((len(self.y), 1)), self.y, **weights).best_score_)

    def _improvements(self, rows: Indices, splits: list[Split], end: float) -> Iterator[Choice]:
        """Each kernel's best so far, whenever it changes."""
        best: dict[str, Choice] = {}
        for turn, kernel in enumerate(self.kernels):
            share = perf_counter() + (end - perf_counter()) / (len(self.kernels) - turn)
            if best and self.readings.texts and not self._curves(kernel, best["linear"], splits, share):
                break
            best[kernel] = self._search(kernel, False, self._grid(kernel), splits, share)
            yield best[kernel]
        heavy_tails = len(Scaling.learn(self.readings[rows], asinh=True).asinh_columns) > 0
        for kernel in reversed(list(best)) if heavy_tails else ():
            # Only if the logarithmic scale does better at the same settings does it get a search of its own.
            if self._varied(replace(best[kernel], tame=True), {}, splits, end).score > best[kernel].score:
                tamed = self._search(kernel, True, self._grid(kernel), splits, end)
                if beats(tamed.scores, best[kernel].scores):
                    best[kernel] = tamed
                    yield tamed
        if self.tunes_tube:
            winner = _ranked(list(best.values()))[0]
            if (tubed := self._varied(winner, {"epsilon": list(TUBES)}, splits, end)).score > winner.score:
                yield tubed

    def _curves(self, kernel: str, linear: Choice, splits: list[Split], end: float) -> bool:
        """Whether the columns other than text call for `kernel`. On text it is slow, and no better than `linear`."""
        rest = replace(self, readings=replace(self.readings, texts=()), _encodings={})
        flat, curved = (rest._search(one, True, rest._grid(one), splits, end) for one in ("linear", kernel))
        from_text = linear.score - flat.score
        return beats(curved.scores, flat.scores) and curved.score - flat.score > CURVE_SHARE * from_text

    def _varied(self, choice: Choice, changes: dict[str, list[float]], splits: list[Split], end: float) -> Choice:
        """The best of `choice` with these changes, scored on `splits`."""
        grid = {name: [value] for name, value in choice.parameters.items()} | changes
        found = self._search(choice.kernel, choice.tame, grid, splits, end)
        return replace(choice, parameters=found.parameters, scores=found.scores)

    def _grid(self, kernel: str) -> dict[str, list[float]] | None:
        """None leaves the whole range to the search."""
        names = ("C",) if kernel == "linear" else ("C", "gamma")
        if not self.fixed.keys() & names:
            return None
        # Each column of the table adds about 1 to a row's squared length, as ready features do in all.
        width = self.readings.numbers.shape[1] + len(self.readings.categories) + len(self.readings.texts)
        usual = {"C": 1.0, "gamma": 1 / (width or 1)}
        return {
            name: [self.fixed[name]] if name in self.fixed else (usual[name] * MULTIPLES).tolist() for name in names
        }

    def _search(
        self, kernel: str, tame: bool, grid: dict[str, list[float]] | None, splits: list[Split], end: float
    ) -> Choice:
        if (left := end - perf_counter()) <= 0:
            raise OutOfTime
        search = SVMSearchCV(
            _Weighted([("table", _FoldEncoder(self.readings, tame, self._encodings)), ("svm", self.model(kernel))]),
            None if grid is None else {f"svm__{name}": values for name, values in grid.items()},
            cv=splits,
            scoring=self.scoring,
            refit=False,
            error_score="raise",
            n_jobs=self.n_jobs,
            verbose=self.verbose,
            time_limit=None if left == inf else left,
        )
        weights = {} if self.weights is None else {"sample_weight": self.weights}
        results = search.fit(np.arange(len(self.y))[:, None], self.y, **weights).cv_results_
        return Choice.among(kernel, tame, results, len(splits), search.dropped_params_)


def _ranked(choices: Sequence[Choice]) -> list[Choice]:
    ranked = sorted(choices, key=lambda choice: -choice.score)
    linear = next((choice for choice in ranked[1:] if choice.kernel == "linear"), None)
    if linear is None or beats(ranked[0].scores, linear.scores):
        return ranked
    return [linear, *(choice for choice in ranked if choice is not linear)]


def beats(scores: Vector, simpler: Vector) -> bool:
    """Whether the scores on each split are ahead of a simpler model's by more than noise."""
    lead = scores - simpler
    return bool(lead.mean() > ALLOWANCE * lead.std() / sqrt(max(len(lead) - 1, 1)))
