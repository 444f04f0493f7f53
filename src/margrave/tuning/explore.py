"""The search without a grid: a climb over a lattice of C (or ν) and γ, racing the cells across the folds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import product
from math import log10, sqrt
from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor

from margrave.arrays import Vector
from margrave.estimators.base import KernelSVM
from margrave.kernels.kernel import KERNELS_WITH_GAMMA
from margrave.tuning.folds import Fold
from margrave.tuning.trials import Trials

# A place on the lattice, with a number of steps from the centre for each axis.
Point = tuple[int, ...]

# Steps in a factor of ten. The climb strides by tens, and then looks between.
DECADE = 2
# A cell is dropped once it trails the best by this many standard errors of their difference.
DOUBT = 2.0
# Folds that every cell gets before it can be dropped.
FIRST_FOLDS = 2
# About how many cells a fold sees.
USUAL_CELLS = 12


@dataclass(frozen=True)
class Axis:
    """A parameter, its value at each step from the centre, and how many decades it may stray either way."""

    name: str
    value: Callable[[float], float]
    lowest: int
    highest: int


def axes_of(fold: Fold) -> list[Axis]:
    """The parameters to search, centred on what suits the training rows of one fold."""
    svm, axes = fold.last, []
    if hasattr(svm, "C"):
        # A regressor's coefficients must grow with its targets.
        raw = is_regressor(svm) and not getattr(svm, "_standardises_target", False)
        spread = float(np.std(np.asarray(fold.arrivals.y_, float))) if raw else 1.0
        centre = 10.0 ** round(log10(spread)) if 0 < spread < np.inf else 1.0
        axes.append(Axis("C", lambda decades: centre * 10**decades, -6, 5))
    elif hasattr(svm, "nu"):
        axes.append(Axis("nu", lambda decades: 1 / (1 + 4 * 10 ** (decades / 2)), -3, 4))
    else:
        raise ValueError(
            f"{type(svm).__name__} has neither C nor nu, so there is no default range to search. Pass param_grid."
        )
    if isinstance(svm, KernelSVM) and isinstance(svm.kernel, str) and svm.kernel in KERNELS_WITH_GAMMA:
        probe, arrivals = clone(svm).set_params(gamma="scale"), fold.arrivals
        if hasattr(probe, "nu"):
            probe.nu = 1e-9  # Feasible for any classes.
        scale = probe._prepare(arrivals.X_, arrivals.y_, arrivals.params_.get("sample_weight")).kernel.gamma
        axes.append(Axis("gamma", lambda decades: scale * 10**decades, -6, 6))
    return axes


class Climb:
    """One search. `metric` picks the score to climb from a record's test scores."""

    def __init__(self, trials: Trials, metric: Callable[[Any], float]) -> None:
        fold = trials.fold({}, 0)
        if isinstance(fold, Exception):
            raise fold
        self.trials, self.metric, self.axes = trials, metric, axes_of(fold)
        self.numbers: dict[Point, int] = {}

    def run(self) -> None:
        centre, self.trials.cells = (0,) * len(self.axes), USUAL_CELLS
        self._race([centre])
        for stride in (DECADE, 1):
            while not self.trials.late and (points := self._around(self._best() or centre, stride)):
                self._race(points)

    def _around(self, point: Point, stride: int) -> list[Point]:
        """The neighbours that have not been tried."""
        ranges = [
            [step for step in (at - stride, at, at + stride) if axis.lowest <= step / DECADE <= axis.highest]
            for at, axis in zip(point, self.axes, strict=True)
        ]
        return [neighbour for neighbour in product(*ranges) if neighbour not in self.numbers]

    def _race(self, points: Iterable[Point]) -> None:
        """Try the points on a few folds, and those that still have a chance on the rest."""
        alive, count = [], len(self.trials.splits)
        for point in points:
            values = (float(f"{axis.value(step / DECADE):.3g}") for axis, step in zip(self.axes, point, strict=True))
            names = (self.trials.prefix + axis.name for axis in self.axes)
            self.numbers[point] = self.trials.add(dict(zip(names, values, strict=True)))
            alive.append(point)
        done = 0
        while alive and done < count and not self.trials.late:
            splits = range(done, min(max(2 * done, FIRST_FOLDS), count))
            self.trials.run([self.numbers[point] for point in alive], splits)
            done, best = splits.stop, self._best()
            alive = [point for point in alive if best is None or self._has_a_chance(point, best)]

    def _scores(self, point: Point) -> Vector:
        """A score for each split, NaN where there is none."""
        scores = np.full(len(self.trials.splits), np.nan)
        for split, record in self.trials.records[self.numbers[point]].items():
            if record["fit_error"] is None:
                scores[split] = self.metric(record["test_scores"])
        return scores

    def _best(self) -> Point | None:
        means = {point: mean for point in self.numbers if not np.isnan(mean := self._scores(point).mean())}
        return max(means, key=means.__getitem__, default=None)

    def _has_a_chance(self, point: Point, best: Point) -> bool:
        lead = (self._scores(point) - self._scores(best))[: len(self.trials.records[self.numbers[point]])]
        return len(lead) > 1 and bool(lead.mean() + DOUBT * lead.std(ddof=1) / sqrt(len(lead)) >= 0)
