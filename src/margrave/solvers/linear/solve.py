"""Solves linear problems by running the stages that `plan` chooses. Callers hold BLAS to one thread."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np

from margrave.arrays import Rows, Vector
from margrave.matrices.design.base import Design
from margrave.problems.linear import CrammerSingerProblem, LinearProblem, Problem
from margrave.runtime.blas import single_threaded_blas
from margrave.runtime.threads import run_all
from margrave.solvers.certificate import Status
from margrave.solvers.linear import starts
from margrave.solvers.linear.crammer_singer import coordinate as multiclass_coordinate
from margrave.solvers.linear.crammer_singer import newton as multiclass_newton
from margrave.solvers.linear.crammer_singer import objective as multiclass
from margrave.solvers.linear.intercept import with_unique_intercept
from margrave.solvers.linear.l1.homotopy import path_end
from margrave.solvers.linear.l1.newton import Budget, OverBudget, proximal_newton
from margrave.solvers.linear.l2.class_blocks import ClassBlock, blocks_of
from margrave.solvers.linear.l2.coordinate import coordinate_descent
from margrave.solvers.linear.l2.newton import newton
from margrave.solvers.linear.l2.small import small_newton
from margrave.solvers.linear.large_columns import proximal_point
from margrave.solvers.linear.plan import Stage, choose, class_block_goal, direct_stages
from margrave.solvers.linear.solution import Goal, LinearSolution, Route, Start, rank

Kept = TypeVar("Kept")


def solve(
    design: Design,
    problem: Problem,
    goal: Goal,
    start: Start | None = None,
    l1: bool = False,
    plan: Sequence[Stage] | None = None,
) -> LinearSolution:
    """Solve `problem`, with the L1 penalty if `l1`, which needs a squared loss. Only tests pass a `plan`."""
    solution = _follow(plan or choose(design, problem, goal, l1, start is not None), design, problem, goal, start, l1)
    if isinstance(problem, CrammerSingerProblem):
        return solution
    return with_unique_intercept(design, problem, solution, goal.tol)


def solve_each(
    design: Design,
    problems: Sequence[Callable[[], Problem]],
    goal_of: Callable[[int], Goal],
    start_of: Callable[[int, Problem], Start | None],
    keep: Callable[[LinearSolution], Kept],
    l1: bool,
    threads: int,
) -> list[Kept]:
    """Solve several problems on one design, and return what `keep` takes from each solution.

    A problem is stated only when its turn comes, as each holds a few numbers for every row.
    """

    @np.errstate(all="ignore")  # Overflow shows in the certificate.
    def one(number: int, near: Start | None = None) -> Kept:
        problem = problems[number]()
        solution = solve(design, problem, goal_of(number), near or start_of(number, problem), l1)
        return keep(replace(solution, route=(Route.CLASS_BLOCKS, *solution.route)) if near else solution)

    @np.errstate(all="ignore")
    def block(goal: Goal, numbers: range) -> list[Kept]:
        lanes = ClassBlock(design, len(numbers), np.arange(design.count))
        for lane, number in enumerate(numbers):
            problem = problems[number]()
            assert isinstance(problem, LinearProblem)
            lanes.state_problem(lane, problem, start_of(number, problem))
        lanes.approach(goal)
        return run_all(lambda number: one(number, lanes.start(number - numbers.start)), numbers, threads)

    count = len(problems)
    if count > 1 and not l1 and (goal := class_block_goal(design, problems[0](), count, goal_of(0))):
        return list(chain.from_iterable(run_all(partial(block, goal), blocks_of(count), threads)))
    return run_all(one, range(count), threads)


def zero_sum_optimum(
    X: Rows, targets: Vector, lower: Vector, upper: Vector, epsilon: float, threads: int, squared: bool = False
) -> Vector:
    """The β that minimises ½‖Xᵀβ‖² − targets·β + epsilon·‖β‖₁ within finite bounds around zero, with Σβ = 0.

    This is the dual of an SVM with the linear kernel. β is feasible, and as near the optimum as was reached.
    If `squared`, the bounds are the costs of a squared loss, as in `LinearProblem`.
    """
    problem = LinearProblem(targets, lower, upper, float(epsilon), squared)
    with single_threaded_blas():
        return solve(Design.of(X, None, threads), problem, Goal(tol=1e-5, aim=1e-5)).beta


def _follow(
    plan: Sequence[Stage], design: Design, problem: Problem, goal: Goal, given: Start | None, l1: bool = False
) -> LinearSolution:
    """Run stages until one converges or reaches `max_iter`, and return the best solution.

    Coordinate descent and the solve at a smaller C pass their result on to the next stage as its start.
    """
    start, solutions, taken = given, list[LinearSolution](), list[Route]()
    for stage in plan:
        if stage.route is Route.SMALLER_C and stage.start_only:
            start = _regularised_start(design, problem, stage, l1)
            taken.append(stage.route)
            continue
        rescaled = stage.route is Route.PROXIMAL_POINT
        found = _run(stage, design, problem, replace(goal, aim=stage.aim), given if rescaled else start)
        if found or not rescaled:
            taken.append(stage.route)
        if found is None:
            continue
        if stage.route in (Route.COORDINATE_DESCENT, Route.SMALLER_C):
            reached = found.certificate.kkt_violation <= stage.aim and not stage.start_only
            if not reached and found.iterations < goal.max_iter:
                start = found.start
                continue
            found = found if found.certificate.converged else replace(found, status=Status.MAX_ITER)
        solutions.append(found)
        if found.status in (Status.CONVERGED, Status.MAX_ITER):
            break
    return replace(min(solutions, key=lambda solution: rank(solution.certificate)), route=tuple(taken))


def _run(stage: Stage, design: Design, problem: Problem, goal: Goal, start: Start | None) -> LinearSolution | None:
    """One stage. None means that it does not apply, or gave up with nothing worth keeping."""
    if stage.route is Route.PROXIMAL_POINT:
        return proximal_point(_solve_directly, design, problem, goal, start)
    if isinstance(problem, CrammerSingerProblem):
        return _run_multiclass(stage, design, problem, goal, start or Start(np.zeros((problem.classes, design.width))))
    match stage.route:
        case Route.COORDINATE_DESCENT:
            start = start or starts.best_intercept(design, problem)
            return coordinate_descent(design, problem, start, goal, stage.iterations)
        case Route.SMALL_NEWTON:
            return small_newton(design, problem, start or starts.cold(design, problem), goal)
        case Route.HOMOTOPY:  # The path counts as one iteration. Newton's method certifies it, and mends any rounding.
            return proximal_newton(design, problem, Start(path_end(design, problem), iterations=1), goal, Budget())
        case Route.PROXIMAL_NEWTON:
            budget = Budget(stage.seconds)
            try:
                return proximal_newton(
                    design, problem, start or starts.along_l1_path(design, problem, budget), goal, budget
                )
            except OverBudget:
                return None
    return newton(design, problem, start or starts.from_easier_problem(design, problem), goal)


def _run_multiclass(
    stage: Stage, design: Design, problem: CrammerSingerProblem, goal: Goal, start: Start
) -> LinearSolution:
    if stage.route is Route.COORDINATE_DESCENT:
        return multiclass_coordinate.coordinate_descent(design, problem, start, goal, stage.iterations)
    if stage.route is Route.SMALLER_C:  # Once no row has any loss, a larger C has the same solution.
        found = _solve_directly(design, problem.scaled(stage.factor), goal, Start(start.weights))
        weights, beta, certificate = multiclass.certify(design, problem, found.weights, found.beta.T, goal.tol)
        return LinearSolution(weights, beta.T, certificate, Status.CONVERGED, found.iterations)
    return multiclass_newton.newton(design, problem, start, goal)


def _solve_directly(design: Design, problem: Problem, goal: Goal, start: Start | None) -> LinearSolution:
    return _follow(direct_stages(design, problem, goal), design, problem, goal, start)


def _regularised_start(design: Design, problem: Problem, stage: Stage, l1: bool) -> Start:
    """An approximate solution at a smaller C, whose β is within the problem's bounds too."""
    easier, goal = problem.scaled(stage.factor), Goal(tol=1.0, aim=1.0, max_iter=stage.iterations)
    found = _follow(direct_stages(design, easier, goal, l1), design, easier, goal, None)
    return Start(found.weights, found.beta)
