"""The proximal point method for a few columns that are far larger than the rest, such as a time or a price.

Such columns make all rows alike, which stalls coordinate descent and takes the digits out of a Newton step. Each round
adds a penalty for moving the scores that their weights give. After a change of variables, that is an ordinary problem
in which those columns are uncorrelated and about as large as the others.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag, solve_triangular

from margrave.arrays import Array, Indices, Vector
from margrave.matrices.centres import distant_centre
from margrave.matrices.design.base import Design, dense_rows
from margrave.problems.linear import CrammerSingerProblem, LinearProblem, Problem
from margrave.solvers.certificate import Status
from margrave.solvers.linear.certificates import certify, distance_to_bounds, is_huge, residuals_of
from margrave.solvers.linear.crammer_singer import objective as multiclass
from margrave.solvers.linear.solution import Goal, LinearSolution, Start

_MAX_DOMINANT = 32
_DOMINANCE = 4.0  # The dominant columns' squares sum to at least this multiple of the others'.
_MAX_RESCALED = 128  # The most columns to rescale, since they are held dense.
_RESCALED_C = 100.0  # C‖x‖² for each rescaled column, if there are no others to match.
_ROUNDS = 16
_FIRST_AIM = 0.1  # The violation at which the first round stops.
_SLOW_ROUND = 0.1  # A round is slow if it leaves this fraction of the violation.
_RELAXATION = 10.0  # After a slow round, the proximal penalty is divided by this.
_INACTIVE_RELAXATION = 1e4  # The same for a row whose β is zero, since its huge entry may be what holds a weight back.
_UNSCALED = 1e12  # Rows with a larger mean square are rescaled as a whole, if no column stands out.
_COLLINEAR = 1e-10  # Columns that differ by a smaller fraction count as equal.

Solver = Callable[[Design, Problem, Goal, Start | None], LinearSolution]


def whitening(large: Array, penalties: Vector) -> Array:
    """T such that T Tᵀ is the inverse of I + largeᵀ diag(penalties) large.

    A further penalty on each weight keeps the rounding that is left between equal columns from passing for a feature.
    """
    weighted = large * np.sqrt(penalties)[:, None]
    ridge = np.diag(np.hypot(1.0, _COLLINEAR * np.linalg.norm(weighted, axis=0)))
    return solve_triangular(np.linalg.qr(np.vstack([weighted, ridge]), mode="r"), np.eye(len(ridge)))


def dominant_columns(squares: Vector) -> Indices:
    """Given the columns' mean squares, the few, if any, that each outweigh all the smaller ones together."""
    total = squares.sum()
    if 2 * _MAX_DOMINANT * squares.max(initial=0) <= total:
        return np.empty(0, np.intp)
    filled = np.flatnonzero(squares > 0)
    order = filled[np.argsort(squares[filled])]
    sums, sizes = squares[order].cumsum(), np.arange(1, min(_MAX_DOMINANT, len(order) // 4) + 1)
    rest = sums[-1 - sizes]
    fitting = sizes[(squares[order[-sizes]] > rest) & (total > _DOMINANCE * rest)]
    return np.sort(order[len(order) - fitting.max(initial=0) :])


def proximal_point(
    solver: Solver, design: Design, problem: Problem, goal: Goal, start: Start | None
) -> LinearSolution | None:
    """The optimum, by a `solver` that never sees the large columns at their size. None if there are none."""
    columns, rest = design.derived(_large_columns)
    if not 0 < len(columns) <= _MAX_RESCALED:
        return None
    square = rest + 10 / (problem.mean_cost * design.count) if rest else _RESCALED_C / problem.mean_cost
    centred = design.free and not (isinstance(problem, LinearProblem) and problem.total)
    rescaled = _Rescaled(design, columns, np.full(design.count, 1 / (design.count * square)), centred)
    violation = np.inf
    for _ in range(_ROUNDS):
        aim = max(min(violation / 100, _FIRST_AIM), goal.aim / 4)
        found = rescaled.round(solver, problem, replace(goal, tol=max(aim, goal.tol / 4), aim=aim), start)
        solution = _certified(design, problem, found, goal)
        previous, violation = violation, solution.certificate.kkt_violation
        if found.iterations >= goal.max_iter or not (goal.aim < violation < np.inf and found.certificate.converged):
            break
        if violation > _SLOW_ROUND * previous:
            relaxation = np.where(np.atleast_2d(solution.beta).any(axis=0), _RELAXATION, _INACTIVE_RELAXATION)
            rescaled = replace(rescaled, penalties=rescaled.penalties / relaxation)
        start = solution.start
    return solution


def _large_columns(design: Design) -> tuple[Indices, float]:
    """The columns to rescale, and the sum of the others' mean squares. A sample could miss a rare huge entry."""
    squares = design.gram_diagonal(np.arange(design.count), np.full(design.count, 1 / design.count))[:-1]
    large = is_huge(squares)
    large &= large.sum() <= _MAX_RESCALED - _MAX_DOMINANT
    large[dominant_columns(squares)] = True
    # Rows that are far from zero and cannot be centred make all the columns collinear.
    if not large.any() and (squares.sum() > _UNSCALED or (not design.free and distant_centre(design.X) is not None)):
        large = squares > 0
    return np.flatnonzero(large), float(squares[~large].sum())


def _certified(design: Design, problem: Problem, found: LinearSolution, goal: Goal) -> LinearSolution:
    """A round's solution, with the certificate and the status that it has in the original problem."""
    weights = found.weights
    if isinstance(problem, CrammerSingerProblem):
        weights, beta, certificate = multiclass.certify(design, problem, weights, found.beta.T, goal.tol)
    else:
        beta, certificate = certify(
            design, problem, weights, found.beta, residuals_of(design, problem, weights), goal.tol
        )
    stopped = Status.MAX_ITER if found.iterations >= goal.max_iter else Status.ROUNDING
    status = Status.CONVERGED if certificate.converged else stopped
    return LinearSolution(weights, beta.T, certificate, status, found.iterations)


@dataclass(frozen=True)
class _Rescaled:
    """A design whose large `columns` are moved to the end and whitened.

    Weights are a vector, or a row for each class.
    """

    whole: Design
    columns: Indices
    # For each row, the proximal penalty on the square of the change in its score.
    penalties: Vector
    centred: bool

    @cached_property
    def _others(self) -> Indices:
        return np.delete(np.arange(self.whole.width - 1), self.columns)

    @cached_property
    def _parts(self) -> tuple[Array, Vector, Array]:
        """The large columns less their means, those means, and the whitening matrix."""
        large = dense_rows(self.whole.columns(self.columns))[:, :-1]
        means = np.average(large, axis=0, weights=self.penalties) * self.centred
        large = large - means
        return large, means, whitening(large, self.penalties)

    @cached_property
    def _design(self) -> Design:
        (large, _, whiten), rest = self._parts, self.whole.columns(self._others)
        small = large @ whiten
        X = sparse.hstack([rest.X, sparse.csr_array(small)], "csr") if rest.sparse else np.hstack([rest.X, small])
        return replace(rest, X=X, centre=np.append(rest.centre, np.zeros(len(whiten))))

    def round(self, solver: Solver, problem: Problem, goal: Goal, start: Start | None) -> LinearSolution:
        """Solve with a penalty for leaving the large weights of `start`. The certificate is the rescaled problem's."""
        (large, means, whiten), others, fixed = self._parts, self._others, np.zeros(1)
        if start is not None:
            centre = start.weights[..., self.columns]
            fixed = centre - centre @ whiten @ whiten.T
            intercept = start.weights[..., -1:] + centre @ means[:, None]
            start = replace(start, weights=np.hstack([start.weights[..., others], centre @ whiten, intercept]))
        found = solver(self._design, problem.with_offsets(large @ fixed.T) if start else problem, goal, start)
        moved = fixed + found.weights[..., len(others) : -1] @ whiten.T
        weights = np.empty_like(found.weights)
        weights[..., others], weights[..., self.columns] = found.weights[..., : len(others)], moved
        weights[..., -1] = found.weights[..., -1] - moved @ means
        return replace(found, weights=weights, beta=self._matched(problem, found.beta, moved))

    def _matched(self, problem: Problem, beta: Array, wanted: Array) -> Array:
        """A β near this one whose Σ βx on the large columns is `wanted` to the last digit, and whose sum is right."""
        large, _, whiten = self._parts
        constant, total = self.whole.free / np.sqrt(self.penalties.sum()), getattr(problem, "total", 0.0)
        axes = np.column_stack([large @ whiten, np.full(len(large), constant)])
        for _ in range(2):
            missing = np.hstack(
                [(wanted - beta @ large) @ whiten, constant * (total - beta.sum(axis=-1, keepdims=True))]
            )
            if isinstance(problem, CrammerSingerProblem):
                beta = _corrected_multiclass(problem, beta.T, axes, missing).T
            else:
                roots = np.sqrt(np.maximum(distance_to_bounds(problem, beta), 0))
                beta = problem.clipped(beta + roots * np.linalg.lstsq(axes.T * roots, missing, rcond=1e-13)[0])
        return beta


def _corrected_multiclass(problem: CrammerSingerProblem, beta: Array, axes: Array, missing: Array) -> Array:
    """β changed so that `beta.T @ axes` gains `missing`. Each α moves in proportion to its size, within its simplex."""
    alpha = multiclass.alpha_of(problem, beta)
    rows = np.flatnonzero(np.count_nonzero(alpha, axis=1) > 1)
    alpha, axes, cost = alpha[rows], axes[rows], problem.cost[rows, None]
    coupled = (alpha[:, :, None] * axes[:, None, :]).reshape(len(rows), missing.size)
    system = block_diag(*((axes * (cost * own[:, None])).T @ axes for own in alpha.T)) - (cost * coupled).T @ coupled
    scores = axes @ np.linalg.lstsq(system, missing.ravel(), rcond=1e-13)[0].reshape(missing.shape).T
    beta = beta.copy()
    beta[rows] += cost * alpha * (scores - np.vecdot(alpha, scores)[:, None])
    return multiclass.feasible(problem, beta)
