"""Chooses the methods for a linear problem from the shape of the data. Nothing else makes that choice."""

from dataclasses import dataclass, replace

import numpy as np

from margrave.matrices.design.base import Design
from margrave.problems.linear import CrammerSingerProblem, LinearProblem, Problem
from margrave.runtime import costs
from margrave.runtime.threads import thread_count
from margrave.solvers.linear.certificates import effective_c, is_huge
from margrave.solvers.linear.l1.homotopy import path_time
from margrave.solvers.linear.l1.newton import NEARLY_SEPARABLE, effective_l1_c
from margrave.solvers.linear.l2.systems import MAX_ORDER, factor_time
from margrave.solvers.linear.large_columns import dominant_columns
from margrave.solvers.linear.solution import Goal, Route

# Small tables.
_SMALL_CELLS = 20_000  # Up to this size, with few rows or few columns, solving to rounding error costs little.
_EXACT = 1e-11  # The violation that counts as rounding error.
_FEW_ROWS = 128  # `Route.SMALL_NEWTON` takes this number of rows of any width.
_SMALL_NEWTON_ROWS = 8000  # It takes up to this number if they are narrow.
_SMALL_NEWTON_WIDTH = 104
_SMALL_SQUARED_PRODUCTS = 1e7  # The most multiplications in its Hessian, for a squared loss.
_SMALL_HINGE_PRODUCTS = 4e7  # The same for a hinge, whose many steps reuse the Hessian.

# Coordinate descent against Newton's method. Passes grow with C‖x‖², and on many rows with C‖x‖² × rows / columns.
_NARROW = 128  # Up to this width, a Newton step costs no more than a few passes.
_WIDE = 2000  # From this width, sparse rows are better off with passes unless they far outnumber the columns.
_EASY_C = 4.0  # Up to this C‖x‖², passes are few on any rows that are not narrow.
_TALL_HINGE = 3000.0  # Up to this C‖x‖² × rows / columns, passes may be few for a hinge.
_TALL_SQUARED = 500.0  # The same for a squared loss.
_TALL_MULTICLASS = 1e5  # The same for Crammer and Singer's problem.
_SQUARED_STEPS = 12  # The usual number of Newton steps for a squared loss.
_HINGE_STEPS = 40  # The same for a hinge.
_MAX_PASSES = 2000

# Class blocks.
_BLOCK_PROBLEMS = 5  # Sweeping a block costs as much as sweeping this number of problems apart.
_CORE_ENTRIES = 20_000  # Problems that are apart use another core for each `_CORE_ENTRIES` entries.
_FLOAT32_RANGE = 1e8  # Costs and squared lengths within this factor of 1 are safe in float32.

# Large columns and large C.
_ILL_CONDITIONED = 1e12  # From this C‖x‖², a large column takes the digits out of a Newton step.
_MAX_MULTICLASS_C = 1e7  # Beyond this C‖x‖², a separated row's α is too small to keep its digits.

# The L1 penalty. Proximal Newton steps are quick unless the model nearly fits every row, which the shape seldom shows.
_PATH_ROWS = 300  # The path takes this number of rows of any width.
_PATH_ROWS_EACH = 4  # It also takes up to this number of rows for each column.
_PATH_ENTRIES = 1 << 24  # It copies the entries, so it takes no more.
_QUICK_PATH = 2e-3  # It goes first if it takes fewer seconds than this, or if the rows are wide and C is large.
_NEWTON_SHARE = 0.5  # Otherwise Newton's method gets this fraction of the path's time first.

# Fits that `max_iter` may cut short.
_FEW_ITERATIONS = 30  # Below this `max_iter`, a fit starts from the solution at a smaller C.
_SMALLER_C = 0.1  # That C, as a fraction of the problem's.
_START_ITERATIONS = 15  # The iterations allowed for that start, which do not count towards `max_iter`.


@dataclass(frozen=True)
class Stage:
    """One method, and the violation at which it stops. A plan is a list of stages, tried until one succeeds."""

    route: Route
    aim: float
    # The most passes of coordinate descent, or the uncounted iterations at a smaller C.
    iterations: int = 0
    # The modelled seconds after which proximal Newton steps give up.
    seconds: float = np.inf
    # For `Route.SMALLER_C`, the factor on C.
    factor: float = 1.0
    # Whether the next stage runs even if this one reaches its aim.
    start_only: bool = False


def choose(design: Design, problem: Problem, goal: Goal, l1: bool = False, warm: bool = False) -> list[Stage]:
    """The plan for `problem`, with the L1 penalty if `l1`. `warm` says that a start is given."""
    one_class = isinstance(problem, LinearProblem) and bool(problem.total)
    stages = direct_stages(design, problem, goal, l1, warm)
    if design.in_memory and not l1:
        rescaled = Stage(Route.PROXIMAL_POINT, goal.aim)
        if not one_class and _needs_rescaling(design, problem):
            return [rescaled, *stages]
        stages.append(rescaled)
    if goal.max_iter < _FEW_ITERATIONS and not (warm or one_class) and stages[0].route is not Route.HOMOTOPY:
        # The first iterates from a cold start overfit, where those near a more regularised optimum do not.
        stages.insert(0, Stage(Route.SMALLER_C, goal.aim, _START_ITERATIONS, factor=_SMALLER_C, start_only=True))
    return stages


def direct_stages(design: Design, problem: Problem, goal: Goal, l1: bool = False, warm: bool = False) -> list[Stage]:
    """The stages that take the columns as they are."""
    if isinstance(problem, CrammerSingerProblem):
        return _multiclass_stages(design, problem, goal)
    return _l1_stages(design, problem, goal, warm) if l1 else _l2_stages(design, problem, goal)


def class_block_goal(design: Design, first: Problem, problems: int, goal: Goal) -> Goal | None:
    """The goal of `Route.CLASS_BLOCKS` for `problems` like the `first`, or None if they are quicker apart."""
    if not (design.sparse and isinstance(first, LinearProblem) and first.squared) or first.two_sided:
        return None
    cores = min(thread_count(-1), 1 + design.X.size // _CORE_ENTRIES)  # Not the threads, which must change no result.
    ordinary = all(1 / _FLOAT32_RANGE < size < _FLOAT32_RANGE for size in (first.mean_cost, design.typical_square))
    if problems < _BLOCK_PROBLEMS * cores or not ordinary or not _passes(design, first):
        return None
    return None if _needs_rescaling(design, first) else replace(goal, aim=_aim(design, goal, 100))


def _l2_stages(design: Design, problem: LinearProblem, goal: Goal) -> list[Stage]:
    """Coordinate descent for as long as it is worth trying, and then Newton's method from where it ended."""
    stages, aim = [], _aim(design, goal, 100)
    if passes := _passes(design, problem):
        # A hinge gives its last digits slowly, but choosing a one-class intercept uses some of them up.
        first, last = (100, 100) if problem.total else (20, 100) if problem.squared else (1, 5)
        stages, aim = [Stage(Route.COORDINATE_DESCENT, _aim(design, goal, first), passes)], _aim(design, goal, last)
    if _fits_one_call(design, problem):
        stages.append(Stage(Route.SMALL_NEWTON, aim))
    return [*stages, Stage(Route.NEWTON, aim)]


def _multiclass_stages(design: Design, problem: CrammerSingerProblem, goal: Goal) -> list[Stage]:
    newton = Stage(Route.NEWTON, _aim(design, goal, 1))
    size, weights = effective_c(design, problem), problem.classes * design.width
    if size > 2 * _MAX_MULTICLASS_C:
        return [Stage(Route.SMALLER_C, goal.aim, factor=_MAX_MULTICLASS_C / size), newton]
    if not (design.in_memory and _passes_may_be_few(design, size, _TALL_MULTICLASS)):
        return [newton]
    passes = min(_SQUARED_STEPS + weights // 5, _MAX_PASSES)  # Newton's method costs a pass for every five weights.
    polish = _is_small(design) and weights <= 3 * _NARROW
    return [Stage(Route.COORDINATE_DESCENT, goal.aim, passes, start_only=polish), newton]


def _l1_stages(design: Design, problem: LinearProblem, goal: Goal, warm: bool) -> list[Stage]:
    aim = _aim(design, goal, 1)
    newton, path = Stage(Route.PROXIMAL_NEWTON, aim), Stage(Route.HOMOTOPY, aim)
    rows = max(_PATH_ROWS, min(_PATH_ROWS_EACH * design.width, MAX_ORDER))
    if not (design.in_memory and design.count <= rows and design.X.size <= _PATH_ENTRIES and goal.max_iter > 0):
        return [newton]
    wide = design.count <= max(_PATH_ROWS, design.width)
    if not warm and (path_time(design) < _QUICK_PATH or (wide and effective_l1_c(design, problem) >= NEARLY_SEPARABLE)):
        return [path, newton]
    return [replace(newton, seconds=_NEWTON_SHARE * path_time(design)), path, newton]


def _needs_rescaling(design: Design, problem: Problem) -> bool:
    """Whether large columns are likely to defeat the direct stages."""
    size, wide = effective_c(design, problem), design.width > min(_WIDE, design.count)
    if isinstance(problem, CrammerSingerProblem):
        if size > _MAX_MULTICLASS_C and is_huge(design.column_squares[:-1]).any():
            return True
    elif design.width <= _NARROW and not wide:
        return False  # A Cholesky factorisation over the columns does not depend on their scales.
    return size > (_EASY_C if wide else _ILL_CONDITIONED) and len(dominant_columns(design.column_squares[:-1])) > 0


def _aim(design: Design, goal: Goal, factor: float) -> float:
    """A violation `factor` times below the goal's, for where a few more digits cost little."""
    return min(goal.aim / factor, _EXACT if _is_small(design) else np.inf)


def _is_small(design: Design) -> bool:
    return design.count * design.width <= _SMALL_CELLS and min(design.count, design.width) <= _NARROW


def _fits_one_call(design: Design, problem: LinearProblem) -> bool:
    """Whether the problem is small enough for plain loops to beat calls to BLAS."""
    narrow = design.width <= _SMALL_NEWTON_WIDTH and design.count <= _SMALL_NEWTON_ROWS
    light = design.width**2 * design.count <= (_SMALL_SQUARED_PRODUCTS if problem.squared else _SMALL_HINGE_PRODUCTS)
    return ((narrow and light) or design.count <= _FEW_ROWS) and design.in_memory and not problem.total


def _passes_may_be_few(design: Design, size: float, tall_limit: float) -> bool:
    """Whether coordinate descent may need few passes at C‖x‖² = `size`. On wide rows it often does at any C."""
    easy = size <= _EASY_C and design.width > _NARROW
    return easy or 2 * design.count < design.width or size * design.count / design.width <= tall_limit


def _passes(design: Design, problem: LinearProblem) -> int:
    """How many passes of coordinate descent to allow: about what Newton's method would cost instead."""
    count, width, squared = design.count, design.width, problem.squared
    if not design.in_memory or _is_small(design) or (count <= _FEW_ROWS and not design.sparse):
        return 0
    tall = count > 2 * width
    if design.sparse and width > _WIDE and not (squared and tall):
        return _MAX_PASSES
    if squared and (width <= _NARROW or (count >= width and problem.two_sided)):
        return 0  # Newton's method is quick on narrow rows, and takes a step or two for a squared tube.
    if not _passes_may_be_few(design, effective_c(design, problem), _TALL_SQUARED if squared else _TALL_HINGE):
        return 0
    if squared and tall and design.sparse:
        return _SQUARED_STEPS  # Conjugate gradients take a step for about the price of a pass.
    step = design.row_time + factor_time(min(count, width)) / count
    steps = _SQUARED_STEPS if squared else _HINGE_STEPS
    return int(min(steps * step / (costs.COORDINATE_VISIT + 2 * design.row_time), _MAX_PASSES))
