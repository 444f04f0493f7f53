"""The search without a grid: a local search on a lattice of C (or ν) and γ, which races candidates across folds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import log10, sqrt
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from margrave.arrays import Vector
from margrave.estimators.kernel.base import KernelSVM
from margrave.estimators.kernel.candidates import default_gamma
from margrave.matrices.kernels.kernel import KERNELS_WITH_GAMMA
from margrave.tuning.folds import Fold
from margrave.tuning.trials import Trials

# A place on the lattice, with a number of steps from the centre for each axis.
Point = tuple[int, ...]

# Steps in a factor of ten. The search strides by tens, and then looks between.
DECADE = 2
# The moves along C, or along C and γ. Good candidates lie on a ridge where C rises as γ falls.
MOVES: dict[int, list[Point]] = {1: [(-1,), (1,)], 2: [(-1, 0), (1, 0), (0, -1), (0, 1), (1, -1), (-1, 1)]}
# A candidate is pruned once it trails the best by this many standard errors of their difference.
PRUNING_ERRORS = 1.0
# One fold gives no such error, so there it must trail by this share of the spread of the best candidate's scores.
# The share shrinks with each further fold.
PRUNING_SPREAD = 0.5
# From this many decades above the centre, each further decade of C costs several times the last. Strides stop there.
COSTLY_DECADES = 2
# A gain is clear when it is this many times the spread of the scores across the folds.
CLEAR_GAIN = 2.0
# A gain under this share of that spread leads only along a level ridge, to ever slower fits.
LEAST_GAIN = 0.05
# Where to look, in decades from the centre, if the search ends no better than a model too weak to learn.
RESTARTS: dict[int, list[Point]] = {1: [(2,)], 2: [(0, 2), (0, 3), (0, 4), (2, 2), (2, 0), (2, -2), (0, -3)]}
# About how many candidates a fold sees.
USUAL_CANDIDATES = 12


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
        spread = float(np.std(np.asarray(fold.inputs.y_, float))) if raw else 1.0
        centre = 10.0 ** (1 + round(log10(spread))) if 0 < spread < np.inf else 10.0
        centre = getattr(svm, "_usual_cost", centre)
        axes.append(Axis("C", lambda decades: centre * 10**decades, -5, 4))
    elif hasattr(svm, "nu"):
        axes.append(Axis("nu", lambda decades: 1 / (1 + 4 * 10 ** (decades / 2)), -3, 4))
    else:
        raise ValueError(
            f"{type(svm).__name__} has neither C nor nu, so there is no default range to search. Pass param_grid."
        )
    if isinstance(svm, KernelSVM) and isinstance(svm.kernel, str) and svm.kernel in KERNELS_WITH_GAMMA:
        scale = default_gamma(svm, fold.inputs.X_, fold.inputs.y_, fold.inputs.params_.get("sample_weight"))
        axes.append(Axis("gamma", lambda decades: scale * 10**decades, -6, 6))
    return axes


class LocalSearch:
    """One search. `metric` picks the score to maximise from a record's test scores."""

    def __init__(self, trials: Trials, metric: Callable[[Any], float]) -> None:
        fold = trials.fold({}, 0)
        if isinstance(fold, Exception):
            raise fold
        self.trials, self.metric, self.axes = trials, metric, axes_of(fold)
        self.numbers: dict[Point, int] = {}

    def run(self) -> None:
        centre, self.trials.expected_candidates = (0,) * len(self.axes), USUAL_CANDIDATES
        self._race([centre])
        self._ascend(DECADE)
        if not self._has_learned():
            self._race(self._untried(centre, RESTARTS[len(centre)], DECADE))
            self._ascend(DECADE)
        self._ascend(1)

    def _has_learned(self) -> bool:
        """Whether the best is clearly better than a candidate with the least C, which predicts a constant."""
        origin = (0,) * len(self.axes)
        weakest = (DECADE * self.axes[0].lowest, *origin[1:])
        self._race(self._untried(weakest, [origin], 0))
        if (best := self._best()) is None or weakest not in self.numbers:
            return False
        scores = self._scores(best)
        return not scores[0] - self._scores(weakest)[0] <= CLEAR_GAIN * _deviation(scores)

    def _ascend(self, stride: int) -> None:
        """Try the best candidate's neighbours, until none is untried or the last gained next to nothing."""
        moves, centre = MOVES[len(self.axes)], (0,) * len(self.axes)
        while not self.trials.late and (points := self._untried(origin := self._best() or centre, moves, stride)):
            self._race(points)
            scores = self._scores(self._best() or origin)
            if (scores - self._scores(origin)).mean() < LEAST_GAIN * _deviation(scores):
                return

    def _untried(self, origin: Point, moves: Iterable[Point], stride: int) -> list[Point]:
        points = (tuple(at + stride * step for at, step in zip(origin, move, strict=True)) for move in moves)
        return [
            point
            for point in points
            if point not in self.numbers
            and (stride == 1 or point[0] <= COSTLY_DECADES * DECADE)
            and all(axis.lowest <= at / DECADE <= axis.highest for at, axis in zip(point, self.axes, strict=True))
        ]

    def _race(self, points: list[Point]) -> None:
        """Try the points on one fold, those that still have a chance on two more, and so on to all the folds."""
        if self.trials.late:
            return
        for point in points:
            values = (float(f"{axis.value(step / DECADE):.3g}") for axis, step in zip(self.axes, point, strict=True))
            names = (self.trials.prefix + axis.name for axis in self.axes)
            self.numbers[point] = self.trials.add(dict(zip(names, values, strict=True)))
        done, count = 0, len(self.trials.splits)
        while points and done < count and not self.trials.late:
            splits = range(done, min(2 * done + 1, count) if self._best() else count)
            self.trials.run([self.numbers[point] for point in points], splits)
            done, points = splits.stop, list(filter(self._may_win, points))

    def _scores(self, point: Point) -> Vector:
        """A score for each split, NaN where there is none."""
        scores = np.full(len(self.trials.splits), np.nan)
        for split, record in self.trials.records[self.numbers[point]].items():
            if record["fit_error"] is None:
                scores[split] = self.metric(record["test_scores"])
        return np.where(np.isfinite(scores), scores, np.nan)

    def _best(self) -> Point | None:
        means = {point: mean for point in self.numbers if not np.isnan(mean := self._scores(point).mean())}
        return max(means, key=means.__getitem__, default=None)

    def _may_win(self, point: Point) -> bool:
        """Whether the point may yet match the best, going by the folds that it has been tried on."""
        best, tried = self._best(), len(self.trials.records[self.numbers[point]])
        if best is None or not tried:
            return False
        lead = (self._scores(point) - self._scores(best))[:tried]
        allowance = max(PRUNING_ERRORS * _deviation(lead), PRUNING_SPREAD * _deviation(self._scores(best)) / tried)
        return bool(lead.mean() + allowance / sqrt(tried) >= 0)


def _deviation(scores: Vector) -> float:
    return float(scores.std(ddof=1)) if len(scores) > 1 else 0.0
