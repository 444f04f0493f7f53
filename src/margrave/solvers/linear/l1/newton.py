"""A squared loss with the L1 penalty, by proximal Newton steps on a working set of columns.

The steps are those of newGLMNET (Yuan, Ho and Lin, 2012), and the working set grows as in Celer (Massias,
Gramfort and Salmon, 2018).
"""

from dataclasses import dataclass

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.linear import lasso as loops
from margrave.compiled.linear.lasso_pivots import pivot
from margrave.compiled.linear.losses import derivatives, line_derivatives
from margrave.matrices.design.base import Design
from margrave.matrices.design.products import transposed
from margrave.problems.linear import LinearProblem
from margrave.runtime import costs
from margrave.runtime.threads import checkpoint
from margrave.solvers.certificate import Certificate
from margrave.solvers.linear.certificates import (
    balanced,
    losses_and_gaps,
    nearest_rmatvec,
    ordinary_square,
    residuals_of,
)
from margrave.solvers.linear.l2.newton import line_search
from margrave.solvers.linear.l2.systems import (
    MAX_ORDER,
    RunningGram,
    cholesky,
    factor_time,
    solve_definite,
    symmetrised,
)
from margrave.solvers.linear.solution import Goal, LinearSolution, Monitor, Start

NEARLY_SEPARABLE = 30.0  # From this C‖x‖, the rows may be as good as separated.
_MANY_STEPS = 25  # Most fits take fewer steps.
_MAX_STEPS = 300
_NOISY = 1e5  # From this C‖x‖, rounding spoils the dual point, so it is `_refined`.
_REFINEMENTS = 3
_FIRST_COLUMNS = 300  # The size of the first working set.
_STEPS = 4  # The most steps on one working set.
_DROP = 0.02  # A working set is also left once its violation has fallen by this factor.
_MODEL_DROP = 1e-3  # A step's sweeps end when they gain this fraction of what the first did.
_GRAM_WIDTH = 700  # More sparse columns than this are quicker to sweep themselves, unless they are correlated.
_DAMPING = 1e-13  # A fraction added to the Hessian's diagonal. It settles the weights of duplicate columns.
_PIVOTS = 4  # The most pivots in one step, for each column.
_SWEEPS = 500  # The most sweeps in one step without the Gram matrix.
_CELLS_BETWEEN_CHECKS = 100_000_000  # The most cells of the Gram matrix to read between two checks for Ctrl-C.


class OverBudget(Exception):
    """Ends Newton's method in favour of the regularisation path."""


@dataclass
class Budget:
    """The seconds, by the cost model, that a solve may still take."""

    seconds: float = np.inf

    def charge(self, seconds: float) -> None:
        self.seconds -= seconds
        if self.seconds < 0:
            raise OverBudget


def effective_l1_c(design: Design, problem: LinearProblem) -> float:
    """C‖x‖ for a typical row. Huge columns are left out, since they act as a few more intercepts."""
    return float(problem.mean_cost * np.sqrt(design.derived(ordinary_square)))


def _certify(
    design: Design, problem: LinearProblem, weights: Vector, beta: Vector, residuals: Vector, tol: float, noisy: bool
) -> tuple[Vector, Vector, Certificate]:
    """β scaled until no column's correlation Σ βx exceeds 1, the correlations before that, and the certificate."""
    beta = balanced(problem, beta) if design.free else beta
    correlations = design.rmatvec(beta)
    if noisy:
        optimal = np.where(weights, np.sign(weights), np.clip(correlations, -1, 1))
        correlations = nearest_rmatvec(design, beta, correlations, optimal)
    shrink = 1 / max(1.0, np.abs(design.penalised * correlations).max())
    beta = shrink * beta
    losses, gaps = losses_and_gaps(problem, residuals, beta)
    support = np.flatnonzero((weights != 0) & (design.penalised != 0))
    sizes = np.abs(weights[support])
    gaps += np.maximum(sizes - shrink * weights[support] * correlations[support], 0).sum()
    return beta, correlations, Certificate.of_gap(gaps, sizes.sum() + losses, tol)


def _loss_derivatives(problem: LinearProblem, residuals: Vector) -> tuple[Vector, Vector]:
    beta, hessian_weights = np.empty((2, len(residuals)))
    derivatives(residuals, problem.lower, problem.upper, problem.squared_smoothing, beta, hessian_weights)
    return beta, hessian_weights


def _refined(design: Design, problem: LinearProblem, weights: Vector, beta: Vector, hessian_weights: Vector) -> Vector:
    """β, moved as little as makes the correlation of each column in use exactly ±1.

    β is 2C times the residuals, so a huge C magnifies their rounding until it bounds nothing.
    """
    support, active = np.flatnonzero(weights[:-1]), np.flatnonzero(hessian_weights != 0)
    if not (len(active) and 0 < len(support) < MAX_ORDER):
        return beta
    part, own = design.columns(support), weights[np.append(support, -1)]
    held = np.flatnonzero((own != 0) | (part.penalised == 0))
    gram = symmetrised(part.gram(active, hessian_weights[active]))[np.ix_(held, held)]
    np.einsum("ii->i", gram)[:] *= 1 + _DAMPING
    direction = np.zeros(part.width)
    for _ in range(_REFINEMENTS):
        direction[held] = solve_definite(gram, (part.penalised * np.sign(own) - part.rmatvec(beta))[held])
        beta = problem.clipped(beta + hessian_weights * part.matvec(direction))
    return beta


def _working_columns(weights: Vector, correlations: Vector) -> Indices:
    """The columns in use, and as many again of those with the largest correlations."""
    used = weights[:-1] != 0
    waiting = np.flatnonzero(~used & (np.abs(correlations[:-1]) > 0.9))
    room = max(_FIRST_COLUMNS, int(np.count_nonzero(used)))
    if len(waiting) > room:
        waiting = waiting[np.argpartition(-np.abs(correlations[waiting]), room)[:room]]
    used[waiting] = True
    return np.flatnonzero(used)


def _violation(penalties: Vector, weights: Vector, neg_gradient: Vector) -> float:
    return float(
        np.where(weights, np.abs(neg_gradient - penalties * np.sign(weights)), np.abs(neg_gradient) - penalties).max()
    )


def _pivot(
    hessian: Array, penalties: Vector, weights: Vector, neg_gradient: Vector, tolerance: float, budget: Budget
) -> None:
    """Newton steps with the signs held, in place, which sweeps cannot match on correlated columns."""
    signs = np.where(penalties, np.sign(weights), 1.0)
    support, size = np.argsort(signs == 0, kind="stable"), int(np.count_nonzero(signs))
    budget.charge(factor_time(size))
    if (first := cholesky(hessian.take(support[:size], axis=0).take(support[:size], axis=1))) is None:
        return
    factor, batch, left = np.empty_like(hessian), 1 + _CELLS_BETWEEN_CHECKS // hessian.size, _PIVOTS * len(weights)
    factor[:size, :size] = first
    while size >= 0 and left > 0:
        checkpoint()
        each, most = costs.DESIGN_DENSE_ENTRY * size * (size + len(weights)), min(batch, left)
        size, steps = pivot(
            hessian, penalties, weights, neg_gradient, factor, support, signs, size, tolerance, _DAMPING, most
        )
        left -= steps
        budget.charge(each * steps)


def _model_minimum_by_gram(
    gram: Array, penalties: Vector, weights: Vector, neg_gradient: Vector, exact: bool, budget: Budget
) -> Vector:
    hessian = 2 * symmetrised(gram)
    np.einsum("ii->i", hessian)[:] = 2 * (1 + _DAMPING) * np.maximum(gram.diagonal(), 1e-150)
    weights, neg_gradient = weights.copy(), neg_gradient.copy()
    tolerance = (1e-9 if exact else _MODEL_DROP) * loops.sweep_gram(hessian, penalties, weights, neg_gradient)
    each = costs.DESIGN_DENSE_ENTRY * len(weights) * int(np.count_nonzero(weights))
    for _ in range(5 + len(weights) // 15):  # This number of sweeps costs about as much as a factorisation.
        checkpoint()
        budget.charge(each)
        if loops.sweep_gram(hessian, penalties, weights, neg_gradient) <= tolerance:
            return weights
    _pivot(hessian, penalties, weights, neg_gradient, tolerance / len(weights), budget)
    return weights


def _model_minimum_by_columns(
    design: Design, hessian_weights: Vector, weights: Vector, neg_gradient: Vector, budget: Budget
) -> tuple[Vector, bool]:
    """Also says whether the sweeps finished."""
    active = np.flatnonzero(hessian_weights != 0)
    roots = np.sqrt(2 * hessian_weights[active])
    factor = transposed(design, active, roots)
    squares = np.maximum(factor.row_squares, 1e-150)
    weights, moved = weights.copy(), np.zeros(factor.width)
    first = loops.sweep_columns(factor.rows, squares, design.penalised, weights, neg_gradient, moved)
    for _ in range(_SWEEPS):
        checkpoint()
        budget.charge(2 * factor.count * factor.row_time)
        if (
            loops.sweep_columns(factor.rows, squares, design.penalised, weights, neg_gradient, moved)
            <= _MODEL_DROP * first
        ):
            return weights, True
    return weights, False


def _improve(
    design: Design, problem: LinearProblem, weights: Vector, residuals: Vector, monitor: Monitor, budget: Budget
) -> None:
    """Take proximal Newton steps on these columns, in place, until the violation has fallen well."""
    penalties, gram, first = design.penalised, RunningGram(design), 0.0
    by_gram = design.width <= (_GRAM_WIDTH if design.sparse else MAX_ORDER)
    # Towards a hard margin the problem is nearly a linear program, on which inexact steps get nowhere.
    exact = monitor.steps > _MANY_STEPS or effective_l1_c(design, problem) >= NEARLY_SEPARABLE
    for _ in range(_STEPS):
        beta, hessian_weights = _loss_derivatives(problem, residuals)
        active = np.flatnonzero(hessian_weights != 0)
        neg_gradient = design.partial_rmatvec(active, beta[active])
        violation = _violation(penalties, weights, neg_gradient)
        if violation < _DROP * first or monitor.exhausted:
            return
        first = first or violation
        monitor.steps += 1
        budget.charge(costs.L1_STEP + 2 * design.count * design.row_time)
        if not len(active):
            target = np.where(penalties, 0.0, weights)
        elif not by_gram:
            target, finished = _model_minimum_by_columns(design, hessian_weights, weights, neg_gradient, budget)
            by_gram = not finished and design.width <= MAX_ORDER
        if by_gram and len(active):
            budget.charge(
                gram.rows_to_read(hessian_weights, active) * design.gram_time
                + 16 * costs.DESIGN_DENSE_ENTRY * design.width**2
            )
            target = _model_minimum_by_gram(
                gram.at(hessian_weights, active), penalties, weights, neg_gradient, exact, budget
            )
        direction = target - weights
        change = design.matvec(direction)
        before = penalties @ np.abs(weights) + losses_and_gaps(problem, residuals, beta)[0]
        after = penalties @ np.abs(target) + losses_and_gaps(problem, residuals - change, beta)[0]
        # The whole step keeps the model's exact zeros. Near the optimum its gain is lost in the rounding.
        whole = after <= before * (1 + 1e-14)
        step = 1.0 if whole else _best_step(problem, penalties, weights, direction, residuals, change)
        if whole and monitor.steps > _MANY_STEPS:  # A row with a huge entry can hold a weight back until it is passed.
            step = max(step, _best_step(problem, penalties, weights, direction, residuals, change))
        weights += step * direction
        residuals -= step * change


def _best_step(
    problem: LinearProblem, penalties: Vector, weights: Vector, direction: Vector, residuals: Vector, change: Vector
) -> float:
    """An exact search lands past the row that spoilt the whole step, so that the next model includes it."""

    def slope_and_curvature(step: float) -> tuple[float, float]:
        slope, curvature = line_derivatives(
            residuals, change, step, problem.lower, problem.upper, problem.squared_smoothing
        )
        moved = weights + step * direction
        return slope + float(penalties @ (direction * np.sign(np.where(moved, moved, direction)))), curvature

    decrement = -slope_and_curvature(0.0)[0]
    return line_search(slope_and_curvature, 0.0, 0.0, decrement) if decrement > 0 else 0.0


def proximal_newton(design: Design, problem: LinearProblem, start: Start, goal: Goal, budget: Budget) -> LinearSolution:
    """An iteration is one proximal Newton step."""
    weights, monitor = start.weights.copy(), Monitor(goal, start.iterations, _MAX_STEPS)
    residuals, fresh = residuals_of(design, problem, weights), True
    noisy = problem.mean_cost * np.sqrt(design.typical_square) >= _NOISY
    while True:
        duals = _loss_derivatives(problem, residuals)
        noisy = noisy or monitor.idle >= 2  # The sample that sizes the columns can miss a rare huge entry.
        beta, correlations, certificate = _certify(design, problem, weights, duals[0], residuals, goal.tol, noisy)
        if noisy and certificate.kkt_violation > goal.aim:
            beta_refined = _refined(design, problem, weights, *duals)
            refined = _certify(design, problem, weights, beta_refined, residuals, goal.tol, noisy)
            if refined[2].duality_gap < certificate.duality_gap:
                beta, _, certificate = refined
        if status := monitor.stop_reason(certificate):
            if fresh:
                return monitor.solution(weights, beta, certificate, status)
            residuals, fresh = residuals_of(design, problem, weights), True  # Drop the accumulated rounding.
            continue
        working, fresh = _working_columns(weights, correlations), False
        if not design.sparse and 2 * len(working) > design.width:
            _improve(design, problem, weights, residuals, monitor, budget)
            continue
        part, place = design.columns(working), np.append(working, design.width - 1)
        some = weights[place]
        _improve(part, problem, some, residuals, monitor, budget)
        weights[place] = some
