"""Wide rows with a few columns that dwarf the rest, such as a price or a time beside words.

Such columns make all rows alike, which stalls coordinate descent and takes the digits out of their kernel. Their
weights are found by the proximal point method instead. Each round adds a charge for moving the scores that they give,
which leaves an ordinary problem on columns shrunk to the size of the others.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from margrave.arrays import Array, Indices, Vector
from margrave.matrices.design.base import Design
from margrave.problems.linear import LinearProblem
from margrave.solvers.certificate import Status
from margrave.solvers.linear.solution import Goal, LinearSolution, Start, certify, residuals_of, room_of

_MOST = 32  # Large columns, which are held dense.
_DWARFING = 4.0  # Their squares sum to so many times those of the rest.
_ROUNDS = 16
_ROUGHEST = 0.1  # The violation that the first round aims at.
# If a round leaves more than this share of the violation, the charge is divided by this.
_SLOW, _RELIEF = 0.1, 10.0
_ALIKE = 1e-10  # Columns that differ by a smaller share count as equal.

Solver = Callable[[Design, LinearProblem, Goal, Start | None], LinearSolution]


def shrinkage(large: Array, charges: Vector) -> Array:
    """T such that T Tᵀ is the inverse of I + largeᵀ diag(charges) large.

    A further charge on each weight keeps the rounding that is left between equal columns from passing for a feature.
    """
    charged = large * np.sqrt(charges)[:, None]
    own = np.diag(np.hypot(1.0, _ALIKE * np.linalg.norm(charged, axis=0)))
    return solve_triangular(np.linalg.qr(np.vstack([charged, own]), mode="r"), np.eye(len(own)))


def large_columns(design: Design) -> Indices:
    """The few columns, if any, that each outweigh all the smaller ones together, and in sum dwarf them."""
    squares = design.column_squares[:-1]
    if 2 * _MOST * squares.max(initial=0) <= design.typical_square:
        return np.empty(0, np.intp)
    filled = np.flatnonzero(squares > 0)
    order = filled[np.argsort(squares[filled])]
    sums, sizes = squares[order].cumsum(), np.arange(1, min(_MOST, len(order) // 4) + 1)
    rest = sums[-1 - sizes]
    fitting = sizes[(squares[order[-sizes]] > rest) & (design.typical_square > _DWARFING * rest)]
    return np.sort(order[len(order) - fitting.max(initial=0) :])


@dataclass(frozen=True)
class _Shrunken:
    """A design whose large `columns` are moved to the end, and shrunk to a mean square of at most `square` each."""

    whole: Design
    columns: Indices
    square: float

    @cached_property
    def _others(self) -> Indices:
        return np.delete(np.arange(self.whole.width - 1), self.columns)

    @cached_property
    def _parts(self) -> tuple[Array, Vector, Array]:
        """The large columns less their middles, those middles, and the shrinkage."""
        count = self.whole.count
        large = self.whole.columns(self.columns).dense(np.arange(count), np.ones(count))[:, :-1]
        middles = large.mean(axis=0) * self.whole.free
        large = large - middles
        return large, middles, shrinkage(large, np.full(count, 1 / (count * self.square)))

    @cached_property
    def _design(self) -> Design:
        (large, _, shrink), rest = self._parts, self.whole.columns(self._others)
        shrunk = large @ shrink
        X = sparse.hstack([rest.X, sparse.csr_array(shrunk)], "csr") if rest.sparse else np.hstack([rest.X, shrunk])
        return replace(rest, X=X, centre=np.append(rest.centre, np.zeros(len(shrink))))

    def round(self, solver: Solver, problem: LinearProblem, goal: Goal, start: Start | None) -> LinearSolution:
        """Solve with a charge for leaving the large weights of `start`. The certificate is the easier problem's."""
        (large, middles, shrink), others, held = self._parts, self._others, np.zeros(len(self.columns))
        if start is not None:
            anchor = start.weights[self.columns]
            held = anchor - shrink @ (anchor @ shrink)
            intercept = start.weights[-1] + middles @ anchor
            start = replace(start, weights=np.r_[start.weights[others], anchor @ shrink, intercept])
        found = solver(self._design, replace(problem, targets=problem.targets - large @ held), goal, start)
        weights = np.empty(self.whole.width)
        weights[others], moved = found.weights[: len(others)], held + shrink @ found.weights[len(others) : -1]
        weights[self.columns], weights[-1] = moved, found.weights[-1] - middles @ moved
        return replace(found, weights=weights, beta=self._matched(problem, found.beta, moved))

    def _matched(self, problem: LinearProblem, beta: Vector, wanted: Vector) -> Vector:
        """A β near this one whose pull on the large columns is `wanted` to the last digit."""
        large, _, shrink = self._parts
        axes = np.column_stack([large @ shrink, np.full(len(beta), self.whole.free * np.sqrt(self.square))])
        for _ in range(2):
            roots = np.sqrt(np.maximum(room_of(problem, beta), 0))
            missing = np.append((wanted - beta @ large) @ shrink, -beta @ axes[:, -1])
            beta = problem.clipped(beta + roots * np.linalg.lstsq(axes.T * roots, missing, rcond=1e-13)[0])
        return beta


def solve_in_rounds(
    solver: Solver, design: Design, problem: LinearProblem, goal: Goal, start: Start | None
) -> LinearSolution:
    """The optimum, by a `solver` that never sees the `large_columns` at their size."""
    columns, violation = large_columns(design), np.inf
    rest = np.delete(design.column_squares[:-1], columns).sum()
    shrunken = _Shrunken(design, columns, rest + 10 / (problem.mean_cost * design.count))
    for _ in range(_ROUNDS):
        aim = max(min(violation / 100, _ROUGHEST), goal.aim / 4)
        found = shrunken.round(solver, problem, replace(goal, tol=max(aim, goal.tol / 4), aim=aim), start)
        residuals = residuals_of(design, problem, found.weights)
        beta, certificate = certify(design, problem, found.weights, found.beta, residuals, goal.tol)
        spent = found.iterations >= goal.max_iter
        if spent or not (goal.aim < certificate.kkt_violation < np.inf and found.certificate.converged):
            break
        if certificate.kkt_violation > _SLOW * violation:
            shrunken = replace(shrunken, square=_RELIEF * shrunken.square)
        start, violation = Start(found.weights, beta, found.iterations), certificate.kkt_violation
    status = Status.CONVERGED if certificate.converged else Status.MAX_ITER if spent else Status.ROUNDING
    return LinearSolution(found.weights, beta, certificate, status, found.iterations)
