"""The linear kernel on columns so large that float64 cannot hold the coefficients which balance them.

A weight is Σ βx, so on a column of size s one rounding of β moves a decision value by about s² roundings. The weights
of such columns are therefore unknowns of their own, found by the proximal point method. Each round adds a slight
charge for moving the decision values that those columns give, which turns the problem into an ordinary one on
columns that are shrunk to a safe size. At the end the weights are Σ βx for rows that differ from the true ones by no
more than `BALANCE` of each entry, or differ from Σ βx by too little to show in the objective.

A column's load is Σ |β| x², which is what its rounding grows with.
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

# Columns are shrunk to a load of this many tolerances. More leaves rounding, and less takes more rounds.
SAFE_LOAD, FINEST_TOL = 1e11, 1e-5
# A problem is solved this way once its columns have so many safe loads, times the root of the number of rows.
OVERLOAD = 1e3
# The share of Σ |βx| + ‖w‖ by which a weight may differ from Σ βx, and the rounds allowed for getting there.
BALANCE, ROUNDS = 1e-10, 20
# While rounds repeat the same move, the weights are on a long flat slope, and each stride is so many times the last.
HASTE = 30
# A row whose coefficient drops keeps this share of its load, so that a column grows back no further than it must.
FADING = 1e-6
# Under infinite bounds, the smallest column is first taken to have this share of the safe load.
LIGHTEST = 1e-6
# The most entries in the large columns, which are held dense.
MOST_ENTRIES = 1 << 26

# Solves a problem from a guess, when so many steps have been taken already. Also returns each variable.
Solver = Callable[[Gram, Dual, Vector | None, int], tuple[Solution, Vector]]


@dataclass(frozen=True)
class _Round:
    """The solution on shrunken columns; its variables; each row's β; w; and whether w is near enough to Σ βx."""

    found: Solution
    variables: Vector
    beta: Vector
    weights: Vector
    balanced: bool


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
        overload = OVERLOAD * sqrt(len(rows))
        if dual.margin is None and sizes.sum() * gram.max_norm**2 <= overload * _safe_load(dual, tol):
            return None
        sizes = np.ones(len(rows)) if dual.hard else sizes
        by_row = np.bincount(rows, sizes, gram.size).astype(np.float64)
        spread = moments(gram.features(np.arange(len(by_row))), by_row)
        loads = sizes.sum() * (spread.variance + spread.mean**2)
        least = loads.min(where=loads > 0, initial=loads.max()) or 1.0
        margin = 1.0 if dual.margin is None else min(least, 1.0)
        safe = _safe_load(dual, tol, margin)
        factor = LIGHTEST * safe / least if dual.hard else 1.0
        columns = np.flatnonzero(factor * loads > safe)
        if factor * loads.sum() <= overload * safe or not 0 < len(columns) * (len(rows) + len(columns)) <= MOST_ENTRIES:
            return None
        return Unscaled(gram, dual, tol, gram.features(rows), columns, factor * sizes, margin)

    @single_threaded_blas()
    def solve(self, solver: Solver, guess: Vector | None) -> Solution:
        """The optimum, with its `weights`."""
        sizes, margin, anchor = self.sizes, self.margin, np.zeros(len(self.columns))
        last, move, stride = None, anchor, 1
        for number in range(ROUNDS):
            load = min(2**number, OVERLOAD) * _safe_load(self.dual, self.tol, margin)  # Later rounds risk more.
            steps = last.found.steps if last else 0
            now = self._round(solver, sizes / load, anchor, last.variables if last else guess, steps)
            finished = now.balanced and (now.found.certificate.converged or (last and last.balanced))
            if finished or now.found.status not in (Status.CONVERGED, Status.ROUNDING):
                break
            earlier, move = move, now.weights[self.columns] - anchor
            large = self._centred(sizes)
            steady = HASTE * np.abs(large @ (move - earlier)).max() < np.abs(large @ move).max()
            stride = HASTE * stride if steady and not now.balanced else 1
            last, anchor, sizes = now, anchor + stride * move, np.maximum(np.abs(now.beta), FADING * sizes)
            if self.dual.margin is not None:
                margin = max(self.dual.margin(now.found.multipliers), self.margin)
        return self._certified(now)

    def _round(self, solver: Solver, charges: Vector, anchor: Vector, guess: Vector | None, steps: int) -> _Round:
        """Solve with each row's charge on the square of what the large weights add by leaving their `anchor`."""
        dual, large, rows = self.dual, self._centred(charges), np.arange(len(charges)).repeat(self.dual.copies)
        shrinking = whitening(large, charges)
        shrunk, held = large @ shrinking, anchor - shrinking @ (anchor @ shrinking)
        gram = computed_gram(Kernel("linear"), self._with(shrunk), self.gram.threads)
        easier = replace(dual, rows=rows, linear=dual.linear + (large @ held)[rows])
        found, variables = solver(gram, easier, guess, steps)
        beta = np.bincount(rows, variables).astype(np.float64)
        weights = beta @ self.X
        weights[self.columns] = held + shrinking @ (beta @ shrunk)
        large = self._centred(np.abs(beta))  # Rows with no coefficient, however far off, excuse nothing.
        leeway = BALANCE * (np.abs(beta) @ np.abs(large) + np.linalg.norm(weights))
        balanced = bool((np.abs(beta @ large - weights[self.columns]) <= leeway).all())
        return _Round(found, variables, beta, weights, balanced)

    @cached_property
    def _large(self) -> Array:
        return dense(self.X[:, self.columns]).astype(np.float64)

    def _centred(self, sizes: Vector) -> Array:
        """The large columns less their medians by these `sizes`, if the problem is the same wherever its origin is."""
        if sum(self.dual.sums) or not sizes.any():
            return self._large
        return self._large - np.quantile(self._large, 0.5, axis=0, weights=sizes, method="inverted_cdf")

    def _with(self, shrunk: Array) -> Rows:
        """The rows, with these columns in place of the large ones."""
        others = self.X[:, np.delete(np.arange(self.X.shape[1]), self.columns)]
        if sparse.issparse(others):
            return sparse.hstack([others, sparse.csr_array(shrunk)], format="csr")
        return np.ascontiguousarray(np.hstack([others, shrunk]))

    def _certified(self, last: _Round) -> Solution:
        """The last round's solution, judged on the true rows by the gradient that its weights give."""
        dual, found, problem = self.dual, last.found, Subproblem.of(self.dual, last.variables)
        problem.gradient[: problem.count] += (self.X @ last.weights).repeat(dual.copies)
        solution = conclude(dual, problem, self.tol, found.noise, found.steps, found.status)
        if not last.balanced:
            unproven = replace(solution.certificate, kkt_violation=np.inf, duality_gap=np.inf, converged=False)
            solution = replace(solution, certificate=unproven)
        short = found.status is Status.CONVERGED and not solution.certificate.converged
        status = Status.ROUNDING if short else found.status
        return replace(solution, weights=last.weights, quadratic=float(last.weights @ last.weights), status=status)


def _safe_load(dual: Dual, tol: float, margin: float = 1.0) -> float:
    """Rounds get nowhere unless it is also well above the linear term."""
    return max(SAFE_LOAD * max(tol, FINEST_TOL) * margin, OVERLOAD * dual.scale)
