"""Picks the method for a linear problem from the shape of the data."""

from dataclasses import replace

import numpy as np

from margrave.arrays import Rows, Vector
from margrave.matrices.design.base import Design
from margrave.problems.linear import JointProblem, LinearProblem
from margrave.runtime.blas import single_threaded_blas
from margrave.runtime.threads import thread_count
from margrave.solvers.certificate import Status
from margrave.solvers.linear.crammer_singer.coordinate import joint_descent
from margrave.solvers.linear.crammer_singer.newton import joint_newton
from margrave.solvers.linear.crammer_singer.objective import as_it_stands
from margrave.solvers.linear.intercept import settled_intercept
from margrave.solvers.linear.l1.choice import solve_l1
from margrave.solvers.linear.l2.coordinate import coordinate_descent
from margrave.solvers.linear.l2.newton import newton
from margrave.solvers.linear.l2.small import FEW_ROWS, is_brief, small_newton
from margrave.solvers.linear.l2.systems import factor_time
from margrave.solvers.linear.large_columns import large_columns, solve_in_rounds
from margrave.solvers.linear.solution import Goal, LinearSolution, Start, better, stiffness
from margrave.solvers.linear.starts import cold, leaning, warmed_up

# With no more cells, and few rows or columns, solving to rounding error costs little. That is the violation `_EXACT`.
_SMALL, _EXACT = 20_000, 1e-11
_NARROW = 128  # Up to this width, a Newton step costs no more than a few passes.
_WIDE = 2000  # From this width, sparse rows are better off with passes unless they far outnumber the columns.
# Passes are needed in proportion to C‖x‖², and on many rows to C‖x‖² × rows / columns. Up to these, they may be few.
_GENTLE, _TALL, _TALL_SQUARED, _TALL_JOINT = 4.0, 3000.0, 500.0, 1e5
_SQUARED_STEPS, _CORNER_STEPS = 12, 40  # What Newton's method usually takes.
_VISIT = 25.0  # Nanoseconds that a pass spends on a row, besides reading it.
_DWARFED = 1e12  # From this C‖x‖², a large column takes the digits out of a Newton step.
# A group's sweeps cost as much as so many problems do apart, where each core takes some if it has so many entries.
_TOGETHER, _CORE_ENTRIES = 5, 20_000
_FLOAT32 = 1e8  # Costs and squared lengths within this factor of 1 are safe in float32.
_MOST_PASSES = 2000
_STIFFEST_JOINT = 1e7  # Beyond this C‖x‖², a separated row's blame is too small to keep its digits.


def solve(
    design: Design, problem: LinearProblem | JointProblem, goal: Goal, start: Start | None = None, l1: bool = False
) -> LinearSolution:
    """Solve `problem`, with the L1 penalty if `l1`, which needs a squared loss. Hold BLAS to one thread."""
    if isinstance(problem, JointProblem):
        return _solve_joint(design, problem, goal, start)
    if l1:
        return solve_l1(design, problem, _sharpened(design, goal, 1), start)
    first, second = (_in_rounds, _solve_l2) if _is_dwarfed(design, problem) else (_solve_l2, _in_rounds)
    solution = first(design, problem, goal, start)
    if solution.status in (Status.ROUNDING, Status.STALLED) and _has_large_columns(design, problem):
        solution = better(solution, second(design, problem, goal, start))
    return settled_intercept(design, problem, solution, goal.tol)


def _in_rounds(design: Design, problem: LinearProblem, goal: Goal, start: Start | None) -> LinearSolution:
    return solve_in_rounds(_solve_l2, design, problem, goal, start)


def _has_large_columns(design: Design, problem: LinearProblem) -> bool:
    return design.at_hand and not problem.total and len(large_columns(design)) > 0


def _is_dwarfed(design: Design, problem: LinearProblem) -> bool:
    """Whether large columns are likely to do harm. Newton's method minds them little on tall or narrow tables."""
    harmless = _GENTLE if design.width > min(_WIDE, design.count) else _DWARFED if design.width > _NARROW else np.inf
    return stiffness(design, problem) > harmless and _has_large_columns(design, problem)


def shared_goal(design: Design, first: LinearProblem | JointProblem, problems: int, goal: Goal) -> Goal | None:
    """The goal for sweeping so many problems like the `first` together, or None if they are quicker apart."""
    if not (design.sparse and isinstance(first, LinearProblem) and first.squared) or first.upper @ first.lower:
        return None
    cores = min(thread_count(-1), 1 + design.X.size // _CORE_ENTRIES)  # Not the threads, which must change no result.
    ordinary = all(1 / _FLOAT32 < size < _FLOAT32 for size in (first.mean_cost, design.typical_square))
    if problems < _TOGETHER * cores or not ordinary or _is_dwarfed(design, first):
        return None
    return _sharpened(design, goal, 100) if _passes_worth_trying(design, first) else None


def _solve_l2(design: Design, problem: LinearProblem, goal: Goal, start: Start | None) -> LinearSolution:
    """Coordinate descent for as long as it is worth trying, and then Newton's method from where it ended."""
    finish = _sharpened(design, goal, 100)
    if passes := _passes_worth_trying(design, problem):
        # With a corner the last digits come slowly; but settling a one-class intercept uses some of them up.
        enough = finish if problem.total else _sharpened(design, goal, 20 if problem.squared else 1)
        solution = coordinate_descent(design, problem, start or leaning(design, problem), enough, passes)
        if solution.certificate.kkt_violation <= enough.aim or solution.iterations >= goal.max_iter:
            return solution
        start, finish = solution.start, finish if problem.squared or problem.total else _sharpened(design, goal, 5)
    if is_brief(design, problem) and (found := small_newton(design, problem, start or cold(design, problem), finish)):
        return found
    return newton(design, problem, start or warmed_up(design, problem), finish)


def _solve_joint(design: Design, problem: JointProblem, goal: Goal, start: Start | None) -> LinearSolution:
    start, weights = start or Start(np.zeros((problem.classes, design.width))), problem.classes * design.width
    if (stiff := problem.cost.mean() * design.typical_square) > 2 * _STIFFEST_JOINT:
        easier = replace(problem, cost=problem.cost * (_STIFFEST_JOINT / stiff))
        solution = _solve_joint(design, easier, goal, Start(start.weights))
        if same := as_it_stands(design, problem, solution, goal):
            return same
        start = Start(solution.weights, solution.beta, solution.iterations)
    elif design.at_hand and _may_be_few(design, stiff, _TALL_JOINT):
        # Newton's method costs about a pass for every five weights.
        solution = joint_descent(design, problem, start, goal, min(_SQUARED_STEPS + weights // 5, _MOST_PASSES))
        polish = _is_small(design) and weights <= 3 * _NARROW
        if solution.iterations >= goal.max_iter or (solution.certificate.converged and not polish):
            return solution
        start = solution.start
    return joint_newton(design, problem, start, _sharpened(design, goal, 1))


def zero_sum_optimum(
    X: Rows, targets: Vector, lower: Vector, upper: Vector, epsilon: float, threads: int, squared: bool = False
) -> Vector:
    """The β that minimises ½‖Xᵀβ‖² − targets·β + epsilon·‖β‖₁ within finite bounds around zero, with Σβ = 0.

    This is the dual of an SVM with the linear kernel. β is feasible, and as near the optimum as was reached.
    """
    problem = LinearProblem(targets, lower, upper, float(epsilon), squared)
    with single_threaded_blas():
        return solve(Design.of(X, None, threads), problem, Goal(tol=1e-5, aim=1e-5)).beta


def _sharpened(design: Design, goal: Goal, factor: float) -> Goal:
    """A goal below the tolerance, for where a few more digits cost little."""
    return replace(goal, aim=min(goal.aim / factor, _EXACT if _is_small(design) else np.inf))


def _is_small(design: Design) -> bool:
    return design.count * design.width <= _SMALL and min(design.count, design.width) <= _NARROW


def _may_be_few(design: Design, stiffness: float, limit: float) -> bool:
    """Whether coordinate descent may need few passes. On wide rows it often does, whatever C is."""
    gentle = stiffness <= _GENTLE and design.width > _NARROW
    return gentle or 2 * design.count < design.width or stiffness * design.count / design.width <= limit


def _passes_worth_trying(design: Design, problem: LinearProblem) -> int:
    """How many passes of coordinate descent to allow: about what Newton's method would cost instead."""
    count, width, squared = design.count, design.width, problem.squared
    if not design.at_hand or _is_small(design) or (count <= FEW_ROWS and not design.sparse):
        return 0
    tall = count > 2 * width
    if design.sparse and width > _WIDE and not (squared and tall):
        return _MOST_PASSES
    if squared and (width <= _NARROW or (count >= width and problem.upper @ problem.lower)):
        return 0  # Newton's method is quick on narrow rows, and takes a step or two for a squared tube.
    if not _may_be_few(design, stiffness(design, problem), _TALL_SQUARED if squared else _TALL):
        return 0
    if squared and tall and design.sparse:
        return _SQUARED_STEPS  # Conjugate gradients take a step for about the price of a pass.
    step = design.row_time + factor_time(min(count, width)) / count
    steps = _SQUARED_STEPS if squared else _CORNER_STEPS
    return int(min(steps * step / (_VISIT + 2 * design.row_time), _MOST_PASSES))
