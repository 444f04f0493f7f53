"""Solving a classifier's problem again with some rows left out, in order to score those rows."""

from dataclasses import replace

import numpy as np

from margrave.arrays import Vector
from margrave.matrices.gram.base import Gram
from margrave.matrices.gram.computed import LinearGram
from margrave.problems.dual import Dual
from margrave.solvers.certificate import Status
from margrave.solvers.kernel.decomposition import SMALL, Settings, solve, step_limit
from margrave.solvers.kernel.descent import Descent
from margrave.solvers.kernel.linear_start import linear_guess
from margrave.solvers.kernel.rounding import suits_float32
from margrave.solvers.kernel.start import feasible
from margrave.solvers.kernel.subproblem import Subproblem

# Scores for calibration need no tighter tolerance than this share of the margin, and so no float64 finish.
ENOUGH = 0.02


def reweighted_values(gram: Gram, dual: Dual, factors: Vector, beta: Vector, settings: Settings) -> Vector:
    """The decision values on all of `dual.rows`, with the bounds multiplied by `factors`, starting from `beta`.

    They are in units of the margin, and zero if there is none.
    """
    kept, scale = factors > 0, np.where(factors > 0, factors, 1.0)
    dual = dual.reweighted(scale)
    dual = replace(dual, lower=np.where(kept, dual.lower, 0.0), upper=np.where(kept, dual.upper, 0.0))
    # A coefficient at its bound is likely to stay there.
    beta = np.where(np.abs(beta) * scale >= (1 - 1e-9) * (dual.upper - dual.lower), beta * factors, beta)
    if len(kept) > SMALL and gram.whole is None and gram.float32 is not None and suits_float32(dual):
        problem = Subproblem.of(dual, feasible(dual, beta))
        if _descend_roughly(gram.float32, dual, problem, settings):
            return _in_margins(
                dual,
                problem.gradient[: problem.count] - dual.linear - (problem.ridge * problem.beta)[: problem.count],
                problem.middle,
            )

    part = dual.part(kept)
    guess = linear_guess(gram, part) if suits_float32(part) else None  # Where there is one, it is far nearer.
    solution = solve(gram, part, settings, beta[kept] if guess is None else guess)
    if solution.status is Status.COLLAPSED or not _margin(dual, solution.multipliers) > solution.noise * len(dual.sums):
        return np.zeros(len(kept))
    if solution.weights is not None:
        assert isinstance(gram, LinearGram)
        return _in_margins(dual, gram.matrix(dual.rows) @ solution.weights, solution.multipliers)
    everything = Subproblem.of(replace(dual, linear=np.zeros(len(kept)), ridge=None), beta)
    if len(solution.support):
        everything.add(gram.whole or gram, solution.support, solution.coefficients)
    return _in_margins(dual, everything.gradient[: len(kept)], solution.multipliers)


def _descend_roughly(rough: Gram, dual: Dual, problem: Subproblem, settings: Settings) -> bool:
    """Descend in float32, and say whether that was enough."""

    def goal(part: Subproblem) -> float:
        return max(settings.tol, ENOUGH) * _margin(dual, part.middle)

    budget = step_limit(problem.count) if settings.max_steps is None else settings.max_steps
    rounding = rough.typical_rounding(dual.rows)
    descent = Descent(rough, rounding, budget, settings.shrinking, settings.scratch, lambda *_: None)
    descent.load(problem)
    descent.run(problem, goal, settings.memory)
    problem.drop_residue(rough)
    return max(problem.survey()[0], descent.likely_error) < goal(problem)


def _margin(dual: Dual, multipliers: Vector) -> float:
    return 1.0 if dual.margin is None else dual.margin(multipliers)


def _in_margins(dual: Dual, sums: Vector, multipliers: Vector) -> Vector:
    return (sums - multipliers.sum() / len(multipliers)) / _margin(dual, multipliers)
