"""Solving a classifier's problem again with some rows left out, in order to score those rows."""

from dataclasses import replace

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.matrices.gram.base import Gram
from margrave.problems.dual import Dual
from margrave.solvers.certificate import Status
from margrave.solvers.kernel.plan import SMALL, suits_linear_solver
from margrave.solvers.kernel.route import Route
from margrave.solvers.kernel.settings import Accuracy, Settings
from margrave.solvers.kernel.solve import solve
from margrave.solvers.kernel.subproblem import Moves

# Scores for calibration need no tighter tolerance than this share of the margin.
SCORING_TOL = 0.02


def reweighted_values(
    gram: Gram, dual: Dual, factors: Vector, beta: Vector, settings: Settings, rows: Indices
) -> Vector:
    """The decision values on `rows` once the costs are multiplied by `factors`, starting from `beta`.

    They are in units of the margin, and zero if there is none.
    """
    kept = factors > 0
    # A coefficient at its bound is likely to stay there.
    beta = np.where(np.abs(beta) >= (1 - 1e-9) * (dual.upper - dual.lower), beta * factors, beta)
    part = dual.part(kept).reweighted(factors[kept])
    if len(kept) > SMALL:
        settings = replace(settings, tol=max(settings.tol, SCORING_TOL), accuracy=Accuracy.SCORES)
    # The linear solvers come far nearer than a warm start does.
    solution = solve(gram, part, settings, None if suits_linear_solver(gram, part) else beta[kept])
    margin = 1.0 if dual.margin is None else dual.margin(solution.multipliers)
    if solution.status is Status.COLLAPSED or not margin > solution.noise * len(dual.sums):
        return np.zeros(len(rows))
    if solution.weights is not None:
        sums = gram.features(rows) @ solution.weights
    else:
        source, single = gram.whole or gram, gram.float32 if solution.route[-1] is Route.FLOAT32_BLOCKS else None
        moves = Moves.of(gram.norm_bounds[solution.support], solution.coefficients)
        if single is not None and single.mean_rounding * moves.total < SCORING_TOL * margin:
            source = single
        sums = source.product(rows, solution.support, solution.coefficients)
    return (sums - solution.multipliers.sum() / len(dual.sums)) / margin
