"""The sweeps of `coordinate` under the squared hinge, for several problems on the same sparse rows at once.

One reading of a row serves them all. The sums are in float32, so each problem is then certified, or finished, alone.
"""

from itertools import pairwise

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.compiled.linear import class_blocks
from margrave.compiled.linear.class_blocks import LANES
from margrave.compiled.linear.coordinates import shuffle
from margrave.compiled.linear.sweeps import SHRINKING, momentum, move_intercepts, slow_sweeps
from margrave.compiled.support.lanes import PADDING, REGISTER_BYTES
from margrave.matrices.design.base import Design
from margrave.matrices.design.tasks import interruptible_ranges
from margrave.problems.linear import LinearProblem
from margrave.solvers.linear.l2.coordinate import intercept_constant
from margrave.solvers.linear.solution import Goal, Start

_MOMENTUM = 0.7  # Less than one problem bears, as all the lanes share it.
_SWEEPS = 4  # The most sweeps for each problem. Those that still lag are quicker alone, with shrinking.


def blocks_of(problems: int) -> list[range]:
    """As few blocks as will fit the lanes, of about one size."""
    blocks = -(-problems // LANES)
    return [range(*ends) for ends in pairwise(problems * k // blocks for k in range(blocks + 1))]


class ClassBlock:
    """β, weights and intercepts, each with a lane for each of the `problems`."""

    def __init__(self, design: Design, problems: int, order: Indices) -> None:
        self.design, self.problems, self.order = design, problems, order
        self.beta, self.intercepts = np.zeros((design.count, LANES), np.float32), np.zeros(LANES, np.float32)
        # For each problem, each row's cost with the sign of its label.
        self.signed_costs = np.empty((problems, design.count), np.float32)
        buffer = np.zeros(design.width * LANES + PADDING, np.float32)
        self.table = buffer[-buffer.ctypes.data % REGISTER_BYTES // buffer.itemsize :][: design.width * LANES]
        self.weights, self.sweeps, self.threshold = self.table.reshape(-1, LANES), 0, np.inf

    def state_problem(self, lane: int, problem: LinearProblem, start: Start | None) -> None:
        """Put a problem in a lane, with its start if it has one."""
        design, self.signed_costs[lane] = self.design, problem.upper + problem.lower
        if start is not None and start.beta is not None:
            weights = design.rmatvec(start.beta)
            self.beta[:, lane], self.weights[:-1, lane] = start.beta, weights[:-1]
            self.intercepts[lane] = start.weights[-1] if design.free else design.constant * weights[-1]

    def approach(self, goal: Goal) -> None:
        """Sweep towards the `goal` for as long as that is quicker than taking the problems apart."""
        self.descend(goal.aim / 100, min(_SWEEPS * self.problems, goal.max_iter))

    def descend(self, gap: float, max_sweeps: int) -> None:
        """Sweep until a sweep begins within about the relative `gap` of the optimum, or `max_sweeps` times."""
        design, order, used = self.design, self.order, self.problems
        costs = np.zeros((design.count, LANES), np.float32)
        costs[:, :used] = self.signed_costs.T
        total_cost, last = float(np.abs(self.signed_costs).sum()) / used, np.zeros((LANES, 2))
        constant, state = intercept_constant(design, total_cost) ** 2, (self.beta, self.table, self.intercepts)
        slow, violation, previous = 0, np.inf, state
        for self.sweeps in range(1, max_sweeps + 1):
            if slow == 1:
                previous = self.beta.copy(), self.table.copy(), self.intercepts.copy()
            elif slow:  # This may take β past zero, which the sweep mends.
                for now, old in zip(state, previous, strict=True):
                    class_blocks.extrapolate(now.reshape(-1), old.reshape(-1), min(momentum(slow), _MOMENTUM))
            sums = np.zeros((3, LANES), np.float32)
            shuffle(order, self.sweeps)
            for start, stop in interruptible_ranges(len(order), design.row_time):
                class_blocks.sweep(design.rows, design.row_squares, costs, order[start:stop], state, constant, sums)
            if design.free:
                move_intercepts(self.intercepts, constant, sums[2], last)
            before, (violation, size, _) = violation, sums.sum(axis=1).tolist()
            slow = slow_sweeps(slow, before, violation)
            self.threshold = SHRINKING * np.sqrt(violation / (used * total_cost))
            if not violation > gap * size / 2:  # At the optimum, the objective is half the sum of |β|.
                return

    def start(self, lane: int) -> Start | None:
        """Where this problem stands, unless float32 has overflowed."""
        weights: Vector = self.weights[:, lane].astype(np.float64)
        weights[-1] = self.intercepts[lane] / (self.design.constant or 1.0)
        beta = self.beta[:, lane].astype(np.float64)
        return Start(weights, beta, self.sweeps, self.threshold) if self.threshold < np.inf else None
