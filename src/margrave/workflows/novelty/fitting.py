"""Fits a detector's SVM and its kernel sum, and scores normal rows that they have not seen."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.estimators.kernel.outliers import SVDD, OneClassSVM
from margrave.runtime.threads import run_all, thread_count
from margrave.workflows.novelty import boundary, folds
from margrave.workflows.novelty.boundary import Boundary
from margrave.workflows.novelty.density import Density
from margrave.workflows.novelty.space import FeatureSpace, NoveltyEncoding
from margrave.workflows.splits import Split
from margrave.workflows.tables.schema import Readings

# The fewest rows to fit on; with a window, the fewest windows.
MIN_ROWS = 5
# An SVM that is fitted only for a fold or to choose γ may be off by this much in its mean kernel value.
LOOSE_TOLERANCE = 1e-4
# The weight of the distance by the narrow kernel sum, relative to that by the SVM.
DENSITY_WEIGHT = 3.0


@dataclass(frozen=True)
class Settings:
    """What a fit chooses before it fits the SVM. The positions are those of `folds.fixed_columns`."""

    gamma: float
    time_series: bool
    constants: tuple[int, ...]
    closed_categories: tuple[int, ...]


class Scorer(NamedTuple):
    space: FeatureSpace
    svm: Boundary
    density: Density | None

    def scores(self, readings: Readings, rows: Indices, n_jobs: int | None) -> Vector:
        def of_points(points: Array) -> Vector:
            local = 0.0 if self.density is None else DENSITY_WEIGHT * self.density.distances(points, n_jobs)
            return boundary.scores_of(self.svm, points) - local

        return np.concatenate([of_points(self.space.apply(readings, batch)) for batch in self.space.batches(rows)])

    def contributions(self, readings: Readings, rows: Indices) -> Array:
        """Each row's squared distance from the normal rows nearest to it, shared among the table's columns."""
        points, svm, density = self.space.apply(readings, rows), self.svm, self.density
        offsets = boundary.offsets_from(points, svm.support_vectors_, svm.dual_coef_[0], svm.gamma_)
        if density is not None:
            offsets += DENSITY_WEIGHT * boundary.offsets_from(points, density.points, np.ones(1), density.gamma)
        return self.space.contributions(readings, rows, offsets)


class Fitter:
    """`parameters` are the detector's. `unseen` are the `readings` as a seasonal profile of other days adjusts them."""

    def __init__(
        self,
        parameters: Mapping[str, Any],
        readings: Readings,
        unseen: Readings,
        time_series: bool,
        sensor_weights: Vector | None,
    ) -> None:
        self._parameters, self._readings, self._unseen, self._weights = parameters, readings, unseen, sensor_weights
        self._window, seed = parameters["window"] or 1, parameters["random_state"] or 0
        most = max(parameters["max_rows"], MIN_ROWS * self._window)
        self.rows = rows = folds.fitted_rows(len(readings), most, time_series, self._window, seed)
        if time_series:
            self._splits = folds.blocks_of(rows, readings.numbers, self._window)
        else:
            self._splits = folds.shuffled_folds(rows, seed)
        self._fixed = folds.fixed_columns(readings, self._splits, parameters["false_alarm_rate"])
        self._space, self._points = self._space_of(rows)
        if (gamma := parameters["gamma"]) is None:
            gamma = boundary.choose_gamma(partial(self._svm, self._points), self._points, parameters["nu"])
        self.settings = Settings(float(gamma), time_series, *self._fixed)
        # Rows that follow on from each other have near neighbours in training that later rows will lack.
        self._independent = self._window == 1 and not (time_series and folds.autocorrelated(readings.numbers))

    def final(self) -> Scorer:
        svm = self._svm(self._points, self.settings.gamma, exact=True)
        return Scorer(self._space, svm, Density.of(self._points) if self._independent else None)

    def held_out_scores(self, final: Scorer) -> Vector:
        """From the rows that the fit left over, if there are any, or else by cross-validation."""
        rate, n_jobs = self._parameters["false_alarm_rate"], self._parameters["n_jobs"]
        if len(spare := folds.left_over(len(self._readings), self.rows, self._window, rate)):
            return final.scores(self._unseen, spare, n_jobs)
        return np.concatenate(run_all(partial(self._fold_scores, final), self._splits, thread_count(n_jobs)))

    def _fold_scores(self, final: Scorer, split: Split) -> Vector:
        (train, test), n_jobs = split, self._parameters["n_jobs"]
        space, points = self._space_of(train)
        fold = self._svm(points, self.settings.gamma)
        # Reduced axes fit the rows that chose them, and differ from fold to fold.
        reduced = final.space.projection.remainder_factor
        own = None if reduced else final._replace(density=None).scores(self._unseen, test, n_jobs)
        scores = boundary.held_out_scores(final.svm, own, fold, tested := space.apply(self._unseen, test))
        if final.density is None:
            return scores
        if reduced:  # Held-out rows are alike in lying off the axes, and must not count as each other's neighbours.
            return scores - DENSITY_WEIGHT * Density(points, final.density.gamma).distances(tested, n_jobs)
        # The sum is over as many rows as the final one, less each row itself.
        others = space.apply(self._readings, np.setdiff1d(self.rows, test))
        density = Density(np.vstack([others, tested]), final.density.gamma)
        return scores - DENSITY_WEIGHT * density.distances(tested, n_jobs, own=True)

    def _space_of(self, rows: Indices) -> tuple[FeatureSpace, Array]:
        columns = NoveltyEncoding.learn(self._readings[rows], *self._fixed)
        return FeatureSpace.learn(columns, self._readings, rows, self._window, self._weights)

    def _svm(self, points: Array, gamma: float, exact: bool = False) -> Boundary:
        kind, nu = SVDD if self._parameters["method"] == "svdd" else OneClassSVM, self._parameters["nu"]
        svm = kind(nu=nu, gamma=gamma, n_jobs=self._parameters["n_jobs"])
        if not exact:
            svm.tol = max(svm.tol, LOOSE_TOLERANCE * nu * len(points))
        return svm.fit(points)
