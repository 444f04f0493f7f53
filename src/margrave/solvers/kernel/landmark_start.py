"""Newton's method on the primal of a landmark problem, as a start for the kernel solver, which then certifies it.

Descent needs a pass over the rows for every few hundred support vectors. The primal has one unknown for each
landmark, so about ten passes solve it however many rows there are. The hinge is smoothed over a zone that narrows
until few variables are in it; the others are then at the bounds where they will end. Samples of the rows go first, so
that the passes over all of them begin near the answer.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from margrave.arrays import Vector
from margrave.matrices.nystrom.landmarks import LandmarkGram
from margrave.problems.dual import Dual
from margrave.runtime.blas import single_threaded_blas
from margrave.solvers.kernel.landmark_primal import Primal

# Each sample has one row in this many of the next.
STRIDE = 6
# A sample has at least this many rows for each landmark.
LEAST_SAMPLE = 4
# It has at least this many rows in all.
SMALLEST_SAMPLE = 500
# A sample is done when it has this many variables in the smoothed zone for each landmark.
SAMPLE_SMOOTHED = 3.0
# The same for all the rows.
SMOOTHED = 2.5
# The factor by which the smoothed zone narrows at each stage.
NARROWING = 4.0
# The factor by which it widens for a larger sample.
WIDENING = 2.0
# The first zone is wide enough that the problem looks like one whose C·K(x, x) is at most this.
SOFTEST = 5.0
# A step of less than this many widths ends a stage.
LOOSE = 0.5
# A step of less than this many widths ends the last stage.
CLOSE = 0.05
# Rows take part in a stage if they are within this many widths of the zone.
NEAR = 3.0
# The most Newton steps between two passes over all the rows.
STEPS = 30
# The most of those passes in the last stage.
PASSES = 6
# The most stages.
STAGES = 25


@single_threaded_blas()
def landmark_guess(gram: LandmarkGram, dual: Dual, tol: float, report: Callable[[float], None]) -> Vector | None:
    """A point near the optimum. `report` hears the zone's width as a multiple of `tol`."""
    with np.errstate(all="ignore"):
        if dual.ridge is not None:
            return _smooth_minimum(gram, dual, tol)
        at = _solved(gram, dual, tol, SMOOTHED, report)
        for failures in range(PASSES):
            if not at.on_nearby_rows(2 * NEAR * 4**failures * at.width, partial(_settle, at, CLOSE)):
                break
    return at.beta if np.isfinite(at.point).all() else None


def _smooth_minimum(gram: LandmarkGram, dual: Dual, tol: float) -> Vector | None:
    """For a squared loss. A primal gradient g leaves the dual's wrong by ‖g‖ times a row's norm, or its square."""
    assert dual.ridge is not None
    at = Primal(gram, dual, np.zeros(gram.rank + 1), 0.5)
    at.converge(tol / (4 * (gram.max_norm + gram.max_norm**2 + dual.ridge.mean())))
    return at.beta if np.isfinite(at.point).all() else None


def _solved(gram: LandmarkGram, dual: Dual, tol: float, smoothed: float, report: Callable[[float], None]) -> Primal:
    """The rough minimum, with a zone narrow enough to hold only `smoothed` variables for each landmark."""
    if len(dual.rows) >= dual.copies * STRIDE * max(LEAST_SAMPLE * gram.rank, SMALLEST_SAMPLE):
        at = _solved(gram, dual.thinned(STRIDE), tol, SAMPLE_SMOOTHED, report)
        point, width = at.point, WIDENING * at.width
    else:
        point, width = _cold(gram, dual)
    at = Primal(gram, dual, point, width)
    at.on_nearby_rows(2 * NEAR * at.width, partial(_settle, at, LOOSE))

    def stage() -> None:
        at.narrow(at.width / NARROWING)
        _settle(at, LOOSE)

    for _ in range(STAGES):
        report(at.width / tol)
        margin = 1.0 if dual.margin is None else min(dual.margin(at.point[gram.rank :]), 1.0)
        if len(at.smoothed) <= smoothed * gram.rank or not at.width > tol * margin:
            break
        at.on_nearby_rows(NEAR * at.width, stage)
    return at


def _settle(at: Primal, size: float) -> None:
    for _ in range(STEPS):
        if not at.step() > size:
            return


def _cold(gram: LandmarkGram, dual: Dual) -> tuple[Vector, float]:
    """The point at which each group's sum is shared out evenly, and a zone that most variables are in."""
    groups = np.zeros(len(dual.rows), np.intp) if dual.groups is None else dual.groups.astype(np.intp)
    weights, gradient, costs = np.zeros(gram.rank), dual.linear, dual.upper - dual.lower
    if any(dual.sums):
        weights = gram.rmatvec(dual.rows, costs * (dual.sums / np.bincount(groups, costs))[groups])
        gradient = gradient + gram.matvec(dual.rows, weights)
    multipliers = np.bincount(groups, gradient) / np.bincount(groups)
    spread = float(np.std(gradient - multipliers[groups]))
    hardness = float(costs.mean() * np.square(gram.norm_bounds[dual.rows]).mean())
    return np.append(weights, multipliers), max(2 * spread, hardness / SOFTEST)
