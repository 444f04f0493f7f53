"""The variables of a dual problem that are in play, with their gradient."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from margrave.arrays import Array, Indices, Mask, Vector
from margrave.compiled.smo.bookkeeping import commit, gather
from margrave.compiled.smo.selection import kkt_violation, list_free, select_violators
from margrave.compiled.smo.state import BETA, FIELDS, GRADIENT, GROUP, LOWER, RIDGE, UPPER
from margrave.compiled.support.lanes import padded
from margrave.matrices.gram.base import Gram
from margrave.problems.dual import Dual

# A residue of rounding is under this share of the coefficients' total size.
RESIDUE = 1e-12
# Removing it may move no gradient by more than this.
NEGLIGIBLE = 1e-9


@dataclass(frozen=True, slots=True)
class Moves:
    """Sums of ‖φ(x)‖ × |change| over changes of coefficients, and of its square. Rounding errors grow with them."""

    total: float = 0.0
    squares: float = 0.0

    @staticmethod
    def of(norms: Vector, changes: Vector) -> "Moves":
        sizes = norms * np.abs(changes)
        return Moves(float(np.add.reduce(sizes)), float(np.add.reduce(sizes * sizes)))

    def __add__(self, other: "Moves") -> "Moves":
        return Moves(self.total + other.total, self.squares + other.squares)


@dataclass(frozen=True, slots=True)
class Update:
    """What a block's solution changed: the places in it that moved, and by how much."""

    places: Indices
    change: Vector
    moves: Moves


class Subproblem:
    """Some variables of a `Dual`, the rest being held fixed.

    `state` has a column for each, and then at least one of padding, whose bounds let it go nowhere.
    """

    def __init__(self, state: Array, rows: Indices, count: int, groups: int, twins: bool) -> None:
        self.state, self.rows, self.count, self._twins = state, rows, count, twins
        self.gradient, self.beta, self.lower, self.upper = state[GRADIENT], state[BETA], state[LOWER], state[UPPER]
        self.ridge = state[RIDGE]
        # For each group: the least gradient that can rise, the greatest that can fall, and their middle.
        # They are infinite until `kkt_violation` has found them.
        self.low, self.high, self.middle = np.full((3, groups), np.inf)
        # The rows without repeats, padded, and each variable's place among them.
        self.distinct, self.distinct_count, self._spread = rows, count, None
        if twins and not (first := rows[1:count] != rows[: count - 1]).all():
            self._spread = np.concatenate(([0], first)).cumsum()
            self.distinct_count = int(self._spread[-1]) + 1
            self.distinct = rows[:1].repeat(padded(self.distinct_count))
            self.distinct[self._spread] = rows[:count]

    @staticmethod
    def of(dual: Dual, beta: Vector) -> "Subproblem":
        """All the variables at `beta`, with all but the kernel's term in their gradient."""
        count = len(beta)
        state = np.zeros((FIELDS, padded(count + 1)))
        state[GRADIENT, :count], state[BETA, :count] = dual.linear, beta
        state[LOWER, :count], state[UPPER, :count] = dual.lower, dual.upper
        if dual.ridge is not None:
            state[RIDGE, :count] = dual.ridge
            state[GRADIENT, :count] += dual.ridge * beta
        if dual.groups is not None:
            state[GROUP, :count] = dual.groups
        rows = np.empty(state.shape[1], np.intp)
        rows[:count], rows[count:] = dual.rows, dual.rows[0]
        return Subproblem(state, rows, count, len(dual.sums), count > 1 and rows[0] == rows[1])

    def upload(self) -> None:
        """Hand the state to wherever a subclass works on it."""

    def download(self) -> None:
        """Bring the state back from there."""

    @property
    def places(self) -> Indices:
        """Each variable's place in `distinct`."""
        return np.arange(self.count) if self._spread is None else self._spread

    def part(self, positions: Indices) -> "Subproblem":
        """A copy of the variables at `positions`, which are in order."""
        state, rows = self.block(positions, spare=1)
        return Subproblem(state, rows, len(positions), len(self.low), self._twins)

    def block(self, positions: Indices, spare: int = 0) -> tuple[Array, Indices]:
        """A padded copy of the state of the variables at `positions`, and their rows."""
        size = padded(len(positions) + spare)
        state, rows = np.empty((FIELDS, size)), np.empty(size, np.intp)
        gather(self.state, self.rows, positions, self.count, state, rows)
        return state, rows

    def commit(self, positions: Indices, block: Array, rows: Indices, norm_bounds: Vector) -> Update:
        """Take the coefficients of a solved `block`. The kernel's term of the gradient is the caller's to update."""
        places, change = np.empty(len(positions), np.intp), np.empty(len(positions))
        count, total, squares = commit(self.state, positions, block, rows, norm_bounds, places, change)
        return Update(places[:count], change[:count], Moves(total, squares))

    def kkt_violation(self) -> tuple[float, int]:
        """Bring `low`, `high` and `middle` up to date. Returns the violation, and how many variables share in one."""
        return kkt_violation(self.state, self.low, self.high, self.middle)

    def within(self, low: Vector, high: Vector, slack: Vector | float = 0.0) -> Mask:
        """The variables that can rise from at most their group's `high`, or fall from at least its `low`."""
        groups = self.state[GROUP].astype(np.intp) if len(low) > 1 else 0
        rises = (self.beta < self.upper) & (self.gradient - slack <= high[groups])
        return rises | ((self.beta > self.lower) & (self.gradient + slack >= low[groups]))

    def worst_violators(self, size: int, kept: Indices) -> Indices:
        """`kept`, and the worst violators up to `size` in all, as of the last `kkt_violation`."""
        chosen = np.empty(size, np.intp)
        chosen[: len(kept)] = kept
        keys = np.empty(len(self.rows), np.float32)
        return chosen[: select_violators(self.state, self.low, self.high, chosen, len(kept), keys)]

    def free(self, most: int) -> Indices | None:
        """The variables that are between their bounds; None if there are more than `most`."""
        listed = np.empty(most + 1, np.intp)
        count = list_free(self.state, self.count, listed)
        return listed[:count] if count <= most else None

    def drop_residue(self, gram: Gram) -> None:
        """If only the rounding of their sum keeps any coefficients off their bounds, put them there.

        With none between bounds the multiplier has a range, and a residue would pin it to one end, not the middle.
        """
        above, below = self.beta - self.lower, self.upper - self.beta
        residue = np.minimum(above, below).sum()
        if 0 < residue <= RESIDUE * np.abs(self.beta).sum() and residue * gram.max_norm**2 <= NEGLIGIBLE:
            bounds = np.where(above < below, self.lower, self.upper)
            self.add(gram, *self.net(bounds - self.beta))
            self.beta[:] = bounds

    def cancel_twins(self) -> None:
        """Where a row's two variables are both nonzero, keep only their sum, which lowers the ridge's term."""
        up, down = slice(0, self.count, 2), slice(1, self.count, 2)
        overlap = np.minimum(self.beta[up], -self.beta[down])
        for side, change in (up, -overlap), (down, overlap):
            self.beta[side] += change
            self.gradient[side] += self.ridge[side] * change

    def add(self, gram: Gram, columns: Indices, coefficients: Vector) -> None:
        """Add to the gradient the kernel values of these rows of `gram`, so weighted."""
        self._add(lambda out: gram.apply(self.distinct, columns, coefficients, out))

    def add_own(self, gram: Gram) -> None:
        """Add to the gradient the kernel values of these same variables, weighted by their coefficients."""
        self._add(lambda out: gram.apply_within(self.distinct, self._by_row(self.beta), out))

    def add_where(self, chosen: Mask, gram: Gram, columns: Indices, coefficients: Vector) -> None:
        """`add`, for only the rows that have a `chosen` variable."""
        places = self._by_row(chosen)[: self.distinct_count].nonzero()[0]
        self._add_at(places, gram.product(self.distinct[places], columns, coefficients))

    def net(self, change: Vector) -> tuple[Indices, Vector]:
        """The rows that a change in all the coefficients moves, and by how much."""
        change = self._by_row(change)
        moved = change.nonzero()[0]
        return self.distinct[moved], change[moved]

    def _add_at(self, places: Indices, sums: Vector) -> None:
        self._add(lambda out: np.add.at(out, places, sums))

    def _add(self, add_to: Callable[[Vector], None]) -> None:
        if self._spread is None:
            add_to(self.gradient)
        else:
            sums = np.zeros(len(self.distinct))
            add_to(sums)
            self.gradient[: self.count] += sums[self._spread]

    def _by_row(self, values: Array) -> Array:
        return values if self._spread is None else np.bincount(self._spread, values[: self.count], len(self.distinct))
