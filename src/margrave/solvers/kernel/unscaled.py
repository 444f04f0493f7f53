"""The linear kernel on columns so large that no float64 coefficients give their weights.

A weight is Σ βx, so on a column of size s one rounding of β moves a decision value by about s² roundings. The weights
of such columns are therefore unknowns of their own, found by the proximal point method, as `linear.large_columns` does
for the linear solvers. Each round adds a small penalty for moving the decision values that those columns give, which
turns the problem into an ordinary one on whitened columns. At the end the weights are Σ βx for rows that differ from
the true ones by no more than `BACKWARD_ERROR` of each entry, or differ from Σ βx by too little to show in the
objective.

A column's moment is Σ |β| x², which its rounding grows with.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Rows, Vector, dense
from margrave.matrices.gram.base import Gram
from margrave.matrices.gram.computed import computed_gram
from margrave.matrices.kernels.kernel import Kernel
from margrave.matrices.moments import moments
from margrave.problems.dual import Dual
from margrave.runtime.blas import single_threaded_blas
from margrave.solvers.certificate import Status
from margrave.solvers.kernel.solution import Solution, conclude
from margrave.solvers.kernel.subproblem import Subproblem
from margrave.solvers.linear.large_columns import whitening

# Columns are whitened to a moment of `SAFE_MOMENT` × tol. More leaves rounding, and less takes more rounds.
SAFE_MOMENT = 1e11
FINEST_TOL = 1e-5  # A finer tol counts as this one.
# A problem takes this route once its columns' moments exceed the safe one by `HUGE` × the root of the number of rows.
HUGE = 1e3
BACKWARD_ERROR = 1e-10  # The fraction of Σ |βx| + ‖w‖ by which a weight may differ from Σ βx.
ROUNDS = 20
# While rounds repeat the same move, the weights are on a long flat slope, so the move is extrapolated by this factor.
EXTRAPOLATION = 30
# A row whose β drops keeps this fraction of its weight in the moments, so that a column grows back gradually.
DECAY = 1e-6
# Under infinite bounds, the smallest column is first taken to have this fraction of the safe moment.
FIRST_HARD_MOMENT = 1e-6
MAX_ENTRIES = 1 << 26  # The most entries in the large columns, which are held dense.

# Solves a problem from a guess, given the number of steps taken so far. Also returns each variable.
Solver = Callable[[Gram, Dual, Vector | None, int], tuple[Solution, Vector]]


@dataclass(frozen=True)
class _Round:
    """The solution on whitened columns; its variables; each row's β; w; and whether w is near enough to Σ βx."""

    found: Solution
    variables: Vector
    beta: Vector
    weights: Vector
    consistent: bool


@dataclass(frozen=True)
class Unscaled:
    """A problem with its rows, and the `columns` of them that are too large."""

    gram: Gram
    dual: Dual
    tol: float
    X: Rows
    columns: Indices
    # What each row's |β| and the margin are taken to be, until a round has shown them.
    sizes: Vector
    margin: float

    @staticmethod
    def of(gram: Gram, dual: Dual, tol: float) -> "Unscaled | None":
        """None unless this is the linear kernel and some column is too large."""
        if not gram.linear or gram.renumbered:
            return None
        rows, sizes = dual.rows[:: dual.copies], dual.magnitudes[:: dual.copies]
        excess = HUGE * sqrt(len(rows))
        if dual.margin is None and sizes.sum() * gram.max_norm**2 <= excess * _safe_moment(dual, tol):
            return None
        sizes = np.ones(len(rows)) if dual.hard else sizes
        by_row = np.bincount(rows, sizes, gram.size).astype(np.float64)
        spread = moments(gram.features(np.arange(len(by_row))), by_row)
        column_moments = sizes.sum() * (spread.variance + spread.mean**2)
        least = column_moments.min(where=column_moments > 0, initial=column_moments.max()) or 1.0
        margin = 1.0 if dual.margin is None else min(least, 1.0)
        safe = _safe_moment(dual, tol, margin)
        factor = FIRST_HARD_MOMENT * safe / least if dual.hard else 1.0
        columns = np.flatnonzero(factor * column_moments > safe)
        if (
            factor * column_moments.sum() <= excess * safe
            or not 0 < len(columns) * (len(rows) + len(columns)) <= MAX_ENTRIES
        ):
            return None
        return Unscaled(gram, dual, tol, gram.features(rows), columns, factor * sizes, margin)

    @single_threaded_blas()
    def solve(self, solver: Solver, guess: Vector | None) -> Solution:
        """The optimum, with its `weights`."""
        sizes, margin, centre = self.sizes, self.margin, np.zeros(len(self.columns))
        last, move, extrapolation = None, centre, 1
        for number in range(ROUNDS):
            moment = min(2**number, HUGE) * _safe_moment(self.dual, self.tol, margin)  # Later rounds risk more.
            steps = last.found.steps if last else 0
            now = self._round(solver, sizes / moment, centre, last.variables if last else guess, steps)
            finished = now.consistent and (now.found.certificate.converged or (last and last.consistent))
            if finished or now.found.status not in (Status.CONVERGED, Status.ROUNDING):
                break
            earlier, move = move, now.weights[self.columns] - centre
            large = self._centred(sizes)
            steady = EXTRAPOLATION * np.abs(large @ (move - earlier)).max() < np.abs(large @ move).max()
            extrapolation = EXTRAPOLATION * extrapolation if steady and not now.consistent else 1
            last, centre, sizes = now, centre + extrapolation * move, np.maximum(np.abs(now.beta), DECAY * sizes)
            if self.dual.margin is not None:
                margin = max(self.dual.margin(now.found.multipliers), self.margin)
        return self._certified(now)

    def _round(self, solver: Solver, penalties: Vector, centre: Vector, guess: Vector | None, steps: int) -> _Round:
        """Solve with each row's proximal penalty on the square of what the large weights add by leaving `centre`."""
        dual, large, rows = self.dual, self._centred(penalties), np.arange(len(penalties)).repeat(self.dual.copies)
        whiten = whitening(large, penalties)
        whitened, fixed = large @ whiten, centre - whiten @ (centre @ whiten)
        gram = computed_gram(Kernel("linear"), self._with(whitened), self.gram.threads)
        rescaled = replace(dual, rows=rows, linear=dual.linear + (large @ fixed)[rows])
        found, variables = solver(gram, rescaled, guess, steps)
        beta = np.bincount(rows, variables).astype(np.float64)
        weights = beta @ self.X
        weights[self.columns] = fixed + whiten @ (beta @ whitened)
        large = self._centred(np.abs(beta))  # Rows with no coefficient, however far off, excuse nothing.
        leeway = BACKWARD_ERROR * (np.abs(beta) @ np.abs(large) + np.linalg.norm(weights))
        consistent = bool((np.abs(beta @ large - weights[self.columns]) <= leeway).all())
        return _Round(found, variables, beta, weights, consistent)

    @cached_property
    def _large(self) -> Array:
        return dense(self.X[:, self.columns]).astype(np.float64)

    def _centred(self, sizes: Vector) -> Array:
        """The large columns less their medians by these `sizes`, if the problem is the same wherever its origin is."""
        if sum(self.dual.sums) or not sizes.any():
            return self._large
        return self._large - np.quantile(self._large, 0.5, axis=0, weights=sizes, method="inverted_cdf")

    def _with(self, whitened: Array) -> Rows:
        """The rows, with these columns in place of the large ones."""
        others = self.X[:, np.delete(np.arange(self.X.shape[1]), self.columns)]
        if sparse.issparse(others):
            return sparse.hstack([others, sparse.csr_array(whitened)], format="csr")
        return np.ascontiguousarray(np.hstack([others, whitened]))

    def _certified(self, last: _Round) -> Solution:
        """The last round's solution, judged on the true rows by the gradient that its weights give."""
        dual, found, problem = self.dual, last.found, Subproblem.of(self.dual, last.variables)
        problem.gradient[: problem.count] += (self.X @ last.weights).repeat(dual.copies)
        solution = conclude(dual, problem, self.tol, found.noise, found.steps, found.status)
        if not last.consistent:
            unproven = replace(solution.certificate, kkt_violation=np.inf, duality_gap=np.inf, converged=False)
            solution = replace(solution, certificate=unproven)
        short = found.status is Status.CONVERGED and not solution.certificate.converged
        status = Status.ROUNDING if short else found.status
        return replace(solution, weights=last.weights, quadratic=float(last.weights @ last.weights), status=status)


def _safe_moment(dual: Dual, tol: float, margin: float = 1.0) -> float:
    """The moment to whiten to. Rounds make no progress unless it is also well above the linear term."""
    return max(SAFE_MOMENT * max(tol, FINEST_TOL) * margin, HUGE * dual.scale)
