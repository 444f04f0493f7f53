"""A squared loss with the L1 penalty, by proximal Newton steps on a working set of columns.

The steps are those of newGLMNET (Yuan, Ho and Lin, 2012), and the working set grows as in Celer (Massias,
Gramfort and Salmon, 2018).
"""

from collections.abc import Callable

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.linear import lasso as loops
from margrave.compiled.linear.lasso_pivots import pivot
from margrave.compiled.linear.losses import along, respond
from margrave.matrices.design.base import DENSE_ENTRY, Design
from margrave.problems.linear import LinearProblem
from margrave.runtime.threads import checkpoint
from margrave.solvers.certificate import Certificate
from margrave.solvers.linear.l2.newton import line_search
from margrave.solvers.linear.l2.systems import MAX_ORDER, RunningGram, cholesky, factor_time, mirrored, solve_definite
from margrave.solvers.linear.solution import (
    Goal,
    LinearSolution,
    Start,
    Watch,
    balanced,
    problem_gaps,
    residuals_of,
)

STIFF_L1 = 30.0  # From this C‖x‖, the rows may be as good as separated.
_MANY_STEPS, _MAX_STEPS = 25, 300  # Most fits take fewer than the first.
_NOISY, _REFINEMENTS = 1e5, 3  # From this C‖x‖, β is `_refined`, in so many steps.
_FIRST_COLUMNS = 300
_STEPS, _DROP = 4, 0.02  # A working set is left after so many steps, or once its violation has so fallen.
_MODEL_DROP = 1e-3  # A step's sweeps end when they gain this share of what the first did.
_GRAM_WIDTH = 700  # More sparse columns than this are quicker to sweep themselves, unless they are correlated.
_DAMPING = 1e-13  # Of the Hessian's diagonal. It settles the weights of columns that repeat one another.
_PIVOTS, _SWEEPS = 4, 500  # The most for one step: pivots for each column, or sweeps without the Gram matrix.
_STRETCH = 100_000_000  # The most cells of the Gram matrix to read between two chances for Ctrl-C.
_STEP_TIME = 1e5  # Nanoseconds of Python.

# Hears the modelled nanoseconds of each piece of work, and may end the fit by raising.
Spend = Callable[[float], None]


def freely(time: float) -> None:
    """A `Spend` with no limit."""


def l1_stiffness(design: Design, problem: LinearProblem) -> float:
    """The typical C‖x‖."""
    return float(problem.mean_cost * np.sqrt(design.typical_square))


def _judge(
    design: Design, problem: LinearProblem, weights: Vector, beta: Vector, residuals: Vector, tol: float
) -> tuple[Vector, Vector, Certificate]:
    """A feasible β, for which no column's pull exceeds its price; the pull before that; the certificate."""
    beta = balanced(problem, beta) if design.free else beta
    pull = design.pull_all(beta)
    shrink = 1 / max(1.0, np.abs(design.penalised * pull).max())
    beta = shrink * beta
    losses, gaps = problem_gaps(problem, residuals, beta)
    support = np.flatnonzero((weights != 0) & (design.penalised != 0))
    sizes = np.abs(weights[support])
    gaps += np.maximum(sizes - shrink * weights[support] * pull[support], 0).sum()
    return beta, pull, Certificate.of_gap(gaps, sizes.sum() + losses, tol)


def _respond(problem: LinearProblem, residuals: Vector) -> tuple[Vector, Vector]:
    beta, stiffness = np.empty((2, len(residuals)))
    respond(residuals, problem.lower, problem.upper, problem.squared_curve, beta, stiffness)
    return beta, stiffness


def _refined(design: Design, problem: LinearProblem, weights: Vector, beta: Vector, stiffness: Vector) -> Vector:
    """β, moved as little as makes each column in use pull exactly at its price.

    β is 2C times the residuals, so a huge C magnifies their rounding until it bounds nothing.
    """
    support, active = np.flatnonzero(weights[:-1]), np.flatnonzero(stiffness != 0)
    if not (len(active) and 0 < len(support) < MAX_ORDER):
        return beta
    part, own = design.columns(support), weights[np.append(support, -1)]
    held = np.flatnonzero((own != 0) | (part.penalised == 0))
    gram = mirrored(part.gram(active, stiffness[active]))[np.ix_(held, held)]
    np.einsum("ii->i", gram)[:] *= 1 + _DAMPING
    direction = np.zeros(part.width)
    for _ in range(_REFINEMENTS):
        direction[held] = solve_definite(gram, (part.penalised * np.sign(own) - part.pull_all(beta))[held])
        beta = problem.clipped(beta + stiffness * part.scores(direction))
    return beta


def _working_columns(weights: Vector, pull: Vector) -> Indices:
    """Those in use, and as many again of those that are pulled hardest."""
    used = weights[:-1] != 0
    waiting = np.flatnonzero(~used & (np.abs(pull[:-1]) > 0.9))
    room = max(_FIRST_COLUMNS, int(np.count_nonzero(used)))
    if len(waiting) > room:
        waiting = waiting[np.argpartition(-np.abs(pull[waiting]), room)[:room]]
    used[waiting] = True
    return np.flatnonzero(used)


def _violation(prices: Vector, weights: Vector, force: Vector) -> float:
    return float(np.where(weights, np.abs(force - prices * np.sign(weights)), np.abs(force) - prices).max())


def _pivot(hessian: Array, prices: Vector, weights: Vector, force: Vector, enough: float, spend: Spend) -> None:
    """Newton steps with the signs held, in place, which sweeps cannot match on correlated columns."""
    signs = np.where(prices, np.sign(weights), 1.0)
    support, size = np.argsort(signs == 0, kind="stable"), int(np.count_nonzero(signs))
    spend(factor_time(size))
    if (first := cholesky(hessian.take(support[:size], axis=0).take(support[:size], axis=1))) is None:
        return
    factor, stretch, left = np.empty_like(hessian), 1 + _STRETCH // hessian.size, _PIVOTS * len(weights)
    factor[:size, :size] = first
    while size >= 0 and left > 0:
        checkpoint()
        each, most = DENSE_ENTRY * size * (size + len(weights)), min(stretch, left)
        size, steps = pivot(hessian, prices, weights, force, factor, support, signs, size, enough, _DAMPING, most)
        left -= steps
        spend(each * steps)


def _model_minimum_by_gram(
    gram: Array, prices: Vector, weights: Vector, force: Vector, exact: bool, spend: Spend
) -> Vector:
    hessian = 2 * mirrored(gram)
    np.einsum("ii->i", hessian)[:] = 2 * (1 + _DAMPING) * np.maximum(gram.diagonal(), 1e-150)
    weights, force = weights.copy(), force.copy()
    enough = (1e-9 if exact else _MODEL_DROP) * loops.sweep_gram(hessian, prices, weights, force)
    each = DENSE_ENTRY * len(weights) * int(np.count_nonzero(weights))
    for _ in range(5 + len(weights) // 15):  # So many sweeps cost about as much as a factorisation.
        checkpoint()
        spend(each)
        if loops.sweep_gram(hessian, prices, weights, force) <= enough:
            return weights
    _pivot(hessian, prices, weights, force, enough / len(weights), spend)
    return weights


def _model_minimum_by_columns(
    design: Design, stiffness: Vector, weights: Vector, force: Vector, spend: Spend
) -> tuple[Vector, bool]:
    """Also says whether the sweeps finished."""
    active = np.flatnonzero(stiffness != 0)
    roots = np.sqrt(2 * stiffness[active])
    design, active = design.borrowed(active)
    factor = design.by_columns(active, roots)
    squares = np.maximum(factor.squares, 1e-150)
    weights, moved = weights.copy(), np.zeros(factor.width)
    first = loops.sweep_columns(factor.rows, squares, design.penalised, weights, force, moved)
    for _ in range(_SWEEPS):
        checkpoint()
        spend(2 * factor.count * factor.row_time)
        if loops.sweep_columns(factor.rows, squares, design.penalised, weights, force, moved) <= _MODEL_DROP * first:
            return weights, True
    return weights, False


def _improve(
    design: Design, problem: LinearProblem, weights: Vector, residuals: Vector, watch: Watch, spend: Spend
) -> None:
    """Take proximal Newton steps on these columns, in place, until the violation has fallen well."""
    prices, gram, first = design.penalised, RunningGram(design), 0.0
    by_gram = design.width <= (_GRAM_WIDTH if design.sparse else MAX_ORDER)
    # Towards a hard margin the problem is nearly a linear program, on which rough steps get nowhere.
    exact = watch.steps > _MANY_STEPS or l1_stiffness(design, problem) >= STIFF_L1
    for _ in range(_STEPS):
        beta, stiffness = _respond(problem, residuals)
        active = np.flatnonzero(stiffness != 0)
        force = design.pull(active, beta[active])
        violation = _violation(prices, weights, force)
        if violation < _DROP * first or watch.spent:
            return
        first = first or violation
        watch.steps += 1
        spend(_STEP_TIME + 2 * design.count * design.row_time)
        if not len(active):
            target = np.where(prices, 0.0, weights)
        elif not by_gram:
            target, finished = _model_minimum_by_columns(design, stiffness, weights, force, spend)
            by_gram = not finished and design.width <= MAX_ORDER
        if by_gram and len(active):
            spend(gram.rows_to_read(stiffness, active) * design.gram_time + 16 * DENSE_ENTRY * design.width**2)
            target = _model_minimum_by_gram(gram.at(stiffness, active), prices, weights, force, exact, spend)
        direction = target - weights
        change = design.scores(direction)
        before = prices @ np.abs(weights) + problem_gaps(problem, residuals, beta)[0]
        after = prices @ np.abs(target) + problem_gaps(problem, residuals - change, beta)[0]
        # The whole step keeps the model's exact zeros. Near the optimum its gain is lost in the rounding.
        step = (
            1.0 if after <= before * (1 + 1e-14) else _best_step(problem, prices, weights, direction, residuals, change)
        )
        weights += step * direction
        residuals -= step * change


def _best_step(
    problem: LinearProblem, prices: Vector, weights: Vector, direction: Vector, residuals: Vector, change: Vector
) -> float:
    """An exact search lands past the row that spoilt the whole step, so that the next model includes it."""

    def derivatives(step: float) -> tuple[float, float]:
        slope, curvature = along(residuals, change, step, problem.lower, problem.upper, problem.squared_curve)
        moved = weights + step * direction
        return slope + float(prices @ (direction * np.sign(np.where(moved, moved, direction)))), curvature

    promised = -derivatives(0.0)[0]
    return line_search(derivatives, 0.0, 0.0, promised) if promised > 0 else 0.0


def lasso(design: Design, problem: LinearProblem, start: Start, goal: Goal, spend: Spend = freely) -> LinearSolution:
    """An iteration is one proximal Newton step."""
    weights, watch = start.weights.copy(), Watch(goal, start.iterations, _MAX_STEPS)
    residuals, fresh = residuals_of(design, problem, weights), True
    while True:
        response = _respond(problem, residuals)
        beta, pull, certificate = _judge(design, problem, weights, response[0], residuals, goal.tol)
        if certificate.kkt_violation > goal.aim and l1_stiffness(design, problem) >= _NOISY:
            refined = _judge(
                design, problem, weights, _refined(design, problem, weights, *response), residuals, goal.tol
            )
            if refined[2].duality_gap < certificate.duality_gap:
                beta, _, certificate = refined
        if status := watch.verdict(certificate):
            if fresh:
                return watch.solution(weights, beta, certificate, status)
            residuals, fresh = residuals_of(design, problem, weights), True  # Shed the rounding drift.
            continue
        working, fresh = _working_columns(weights, pull), False
        if not design.sparse and 2 * len(working) > design.width:
            _improve(design, problem, weights, residuals, watch, spend)
            continue
        part, place = design.columns(working), np.append(working, design.width - 1)
        some = weights[place]
        _improve(part, problem, some, residuals, watch, spend)
        weights[place] = some
