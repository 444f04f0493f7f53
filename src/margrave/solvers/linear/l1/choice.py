"""Picks between Newton's method and the path for a problem with the L1 penalty.

Newton's method is quick unless the model nearly fits every row, and the shape of the data seldom tells. In doubt it
goes first, and gives way once it has cost a share of what the path would.
"""

from contextlib import suppress
from dataclasses import dataclass

from margrave.matrices.design.base import Design
from margrave.problems.linear import LinearProblem
from margrave.solvers.certificate import Status
from margrave.solvers.linear.l1.homotopy import path_end, path_time
from margrave.solvers.linear.l1.newton import STIFF_L1, Spend, freely, l1_stiffness, lasso
from margrave.solvers.linear.l2.systems import MAX_ORDER
from margrave.solvers.linear.solution import Goal, LinearSolution, Start, better
from margrave.solvers.linear.starts import warmed_up_l1

# The path is open to so few rows, or to up to so many for each column; and to so many entries, which it copies.
_FEW_ROWS, _ROWS_EACH, _MOST_ENTRIES = 300, 4, 1 << 24
_WIDE_ROWS = 2000  # Up to so many rows, if the columns are more and C is large, the path goes first.
_BRIEF = 2e6  # So it does if it takes fewer nanoseconds than this.
_SHARE = 0.5  # Of the path's time. More wastes time on hard problems, and less gives up on easy ones.


class _Spent(Exception):
    """Ends Newton's method in favour of the path."""


@dataclass
class _Allowance:
    left: float

    def spend(self, time: float) -> None:
        self.left -= time
        if self.left < 0:
            raise _Spent


def solve_l1(design: Design, problem: LinearProblem, goal: Goal, start: Start | None) -> LinearSolution:
    """A path counts as one iteration. It ends on the optimum unless rounding leads it astray, so it is checked."""

    def by_newton(spend: Spend) -> LinearSolution:
        return lasso(design, problem, start or warmed_up_l1(design, problem, spend), goal, spend)

    def by_path() -> LinearSolution:
        return lasso(design, problem, Start(path_end(design, problem), iterations=1), goal)

    if not (_has_path(design) and goal.max_iter > 0):
        return by_newton(freely)
    if start is not None or not _path_goes_first(design, problem):
        with suppress(_Spent):
            found = by_newton(_Allowance(_SHARE * path_time(design)).spend)
            return found if _is_final(found) else better(found, by_path())
    found = by_path()
    return found if _is_final(found) else better(by_newton(freely), found)


def _has_path(design: Design) -> bool:
    most = max(_FEW_ROWS, min(_ROWS_EACH * design.width, MAX_ORDER))
    return design.at_hand and design.count <= most and design.X.size <= _MOST_ENTRIES


def _path_goes_first(design: Design, problem: LinearProblem) -> bool:
    few = design.count <= max(_FEW_ROWS, min(design.width, _WIDE_ROWS))
    return (few and l1_stiffness(design, problem) >= STIFF_L1) or path_time(design) < _BRIEF


def _is_final(solution: LinearSolution) -> bool:
    return solution.status in (Status.CONVERGED, Status.MAX_ITER)
