"""The variables of a dual problem that are in play, with their gradient."""

import numpy as np

from margrave.arrays import Array, Indices, Mask, Vector
from margrave.compiled.lanes import BETA, GRADIENT, GROUP, LOWER, UPPER, padded
from margrave.compiled.selection import choose, survey
from margrave.kernels.gram import Gram
from margrave.problems.dual import Dual


def pad(positions: Indices, filler: int) -> Indices:
    """`positions`, made up to whole panels with `filler`."""
    result = np.empty(padded(len(positions)), np.intp)
    result[: len(positions)], result[len(positions) :] = positions, filler
    return result


class Subproblem:
    """Some variables of a `Dual`, the rest being held fixed.

    `state` has a column for each, and then at least one of padding, whose bounds let it go nowhere.
    """

    def __init__(self, state: Array, rows: Indices, count: int, groups: int) -> None:
        self.state, self.rows, self.count = state, rows, count
        self.gradient, self.beta = state[GRADIENT], state[BETA]
        self.lower, self.upper = state[LOWER], state[UPPER]
        # For each group, the least gradient that can rise and the greatest that can fall.
        self.low, self.high = np.empty(groups), np.empty(groups)
        self.distinct, self.distinct_count, self._spread = rows, count, None
        repeats = rows[1:count] == rows[: count - 1]
        if repeats.any():
            first = np.append(True, ~repeats)
            self.distinct, self.distinct_count = pad(rows[:count][first], rows[0]), int(first.sum())
            self._spread = first.cumsum() - 1

    @staticmethod
    def of(dual: Dual, beta: Vector) -> "Subproblem":
        """All the variables at `beta`, with only the linear term in their gradient."""
        count = len(beta)
        state = np.zeros((5, padded(count + 1)))
        state[GRADIENT, :count], state[BETA, :count] = dual.linear, beta
        state[LOWER, :count], state[UPPER, :count] = dual.lower, dual.upper
        if dual.groups is not None:
            state[GROUP, :count] = dual.groups
        rows = np.full(state.shape[1], dual.rows[0])
        rows[:count] = dual.rows
        return Subproblem(state, rows, count, len(dual.sums))

    def part(self, positions: Indices) -> "Subproblem":
        """A copy of the variables at `positions`, which are in order."""
        columns = pad(np.append(positions, self.count), self.count)
        return Subproblem(self.state.take(columns, axis=1), self.rows[columns], len(positions), len(self.low))

    def survey(self) -> tuple[float, int]:
        """Bring `low` and `high` up to date. Returns the violation, and how many variables share in one."""
        return survey(self.state, self.low, self.high)

    def multipliers(self) -> Vector:
        """For each group, the middle of `low` and `high`, or the one of them that is finite."""
        pairs = zip(self.low.tolist(), self.high.tolist(), strict=True)
        return np.array(
            [high if low == np.inf else low if high == -np.inf else (low + high) / 2 for low, high in pairs]
        )

    def within(self, low: Vector, high: Vector, slack: Vector | float = 0.0) -> Mask:
        """The variables that can rise from at most their group's `high`, or fall from at least its `low`."""
        groups = self.state[GROUP].astype(np.intp) if len(low) > 1 else 0
        rises = (self.beta < self.upper) & (self.gradient - slack <= high[groups])
        return rises | ((self.beta > self.lower) & (self.gradient + slack >= low[groups]))

    def worst(self, size: int, kept: Indices) -> Indices:
        """`kept`, and the worst violators up to `size` in all, by the last survey."""
        chosen = np.empty(size, np.intp)
        chosen[: len(kept)] = kept
        keys = np.empty(len(self.rows), np.float32)
        return chosen[: choose(self.state, self.low, self.high, chosen, len(kept), keys)]

    def add(self, gram: Gram, columns: Indices, coefficients: Vector) -> None:
        """Add to the gradient the kernel values of these rows of `gram`, so weighted."""
        if self._spread is None:
            gram.apply(self.rows, columns, coefficients, self.gradient)
        else:
            sums = np.zeros(len(self.distinct))
            gram.apply(self.distinct, columns, coefficients, sums)
            self.gradient[: self.count] += sums[self._spread]

    def net(self, change: Vector) -> tuple[Indices, Vector]:
        """The rows that a change in all the coefficients moves, and by how much."""
        if self._spread is not None:
            change = np.bincount(self._spread, change[: self.count]).astype(np.float64, copy=False)
        moved = change.nonzero()[0]
        return self.distinct[moved], change[moved]
