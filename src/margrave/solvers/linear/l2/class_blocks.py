"""The sweeps of `coordinate` under the squared hinge, for several problems on the same sparse rows at once.

One reading of a row serves them all. The sums are in float32, so each problem is then certified, or finished, alone.
"""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.linear import many_classes
from margrave.compiled.linear.coordinates import shuffle
from margrave.compiled.linear.many_classes import LANES
from margrave.compiled.linear.sweeps import SLACK, momentum, move_intercepts, slow_sweeps
from margrave.compiled.support.lanes import PADDING, REGISTER_BYTES
from margrave.matrices.design.base import Design
from margrave.problems.linear import LinearProblem
from margrave.solvers.linear.l2.coordinate import stand_in_constant
from margrave.solvers.linear.solution import Goal, Start

_MOMENTUM = 0.7  # Less than one problem bears, as all the lanes share it.
_SWEEPS = 4  # For each problem. After so many, those that lag are better off alone, with shrinking.


def groups_of(problems: int) -> list[range]:
    """As few groups as will fit the lanes, of about one size."""
    groups = -(-problems // LANES)
    return [range(*ends) for ends in pairwise(problems * k // groups for k in range(groups + 1))]


class Together:
    """β, weights and intercepts, each with a lane for every one of so many `problems`."""

    def __init__(self, design: Design, problems: int, order: Indices) -> None:
        self.design, self.problems, self.order = design, problems, order
        self.beta, self.intercepts = np.zeros((design.count, LANES), np.float32), np.zeros(LANES, np.float32)
        room = np.zeros(design.width * LANES + PADDING, np.float32)
        self.table = room[-room.ctypes.data % REGISTER_BYTES // room.itemsize :][: design.width * LANES]
        self.weights, self.sweeps, self.slack = self.table.reshape(-1, LANES), 0, np.inf

    @staticmethod
    def near(design: Design, begun: Iterable[tuple[LinearProblem, Start | None]], count: int, goal: Goal) -> "Together":
        """So many problems, swept from their starts towards the `goal`."""
        together, bounds = Together(design, count, np.arange(design.count)), np.empty((count, design.count), np.float32)
        for lane, (problem, start) in enumerate(begun):
            bounds[lane] = problem.upper + problem.lower
            if start is not None and start.beta is not None:
                pull = design.pull_all(start.beta)
                together.beta[:, lane], together.weights[:-1, lane] = start.beta, pull[:-1]
                together.intercepts[lane] = start.weights[-1] if design.free else design.constant * pull[-1]
        together.descend(bounds, goal.aim / 100, min(_SWEEPS * count, goal.max_iter))
        return together

    def descend(self, bounds: Array, gap: float, most: int) -> None:
        """Sweep until a sweep begins within about this share of the optimum, or `most` times.

        `bounds` has a row for each problem, of each row's cost with the sign of its label.
        """
        design, order, used = self.design, self.order, self.problems
        costs = np.zeros((design.count, LANES), np.float32)
        costs[:, :used] = bounds.T
        total_cost, last = float(np.abs(bounds).sum()) / used, np.zeros((LANES, 2))
        constant, state = stand_in_constant(design, total_cost) ** 2, (self.beta, self.table, self.intercepts)
        slow, left, trail = 0, np.inf, state
        for self.sweeps in range(1, most + 1):
            if slow == 1:
                trail = self.beta.copy(), self.table.copy(), self.intercepts.copy()
            elif slow:  # This may take β past zero, which the sweep mends.
                for now, old in zip(state, trail, strict=True):
                    many_classes.coast(now.reshape(-1), old.reshape(-1), min(momentum(slow), _MOMENTUM))
            sums = np.zeros((3, LANES), np.float32)
            shuffle(order, self.sweeps)
            for start, stop in design.stretches(len(order)):
                many_classes.sweep(design.rows, design.squares, costs, order[start:stop], state, constant, sums)
            if design.free:
                move_intercepts(self.intercepts, constant, sums[2], last)
            before, (left, size, _) = left, sums.sum(axis=1).tolist()
            slow = slow_sweeps(slow, before, left)
            self.slack = SLACK * np.sqrt(left / (used * total_cost))
            if not left > gap * size / 2:  # At the optimum, the objective is half the sum of |β|.
                return

    def start(self, lane: int) -> Start | None:
        """Where this problem stands, unless float32 has overflowed."""
        weights: Vector = self.weights[:, lane].astype(np.float64)
        weights[-1] = self.intercepts[lane] / (self.design.constant or 1.0)
        beta = self.beta[:, lane].astype(np.float64)
        return Start(weights, beta, self.sweeps, self.slack) if self.slack < np.inf else None
