"""The one way that solvers see data: as a matrix of kernel values, which is never held whole."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.kernel.terms import OnDemand
from margrave.compiled.support.lanes import padded
from margrave.runtime.memory import Scratch

EPSILON = float(np.finfo(np.float64).eps)
# Entries that take longer than this, in seconds, are faster to read back than to compute again.
COSTLY = 1.5e-9


def with_padding(rows: Indices) -> Indices:
    """`rows`, with the first repeated until they are as long as `block` and `apply` need."""
    return np.concatenate([rows, rows[:1].repeat(padded(len(rows)) - len(rows))])


class Gram(ABC):
    """The kernel matrix of a set of rows. Methods take positions of rows, and are safe from several threads."""

    dtype: type[np.floating] = np.float64
    # Rounding moves entry (i, j) by about rounding[i] × reach[j]. It is an estimate: sums of like terms err more.
    rounding: Vector
    reach: Vector
    # About how long one thread takes to compute an entry, and how many threads may share the work.
    seconds_per_entry: float
    threads: int = 1
    # Columns that take no longer to compute than one does.
    lanes: int = 1
    # The fewest variables in a block that keep the hardware busy.
    least_block: int = 192
    # The most problems that gain from being solved side by side. Memory is split that many ways, and not by the
    # thread count, which results would then follow.
    most_at_once: int = 16
    # A stored copy of the matrix to solve on instead, once one has been found worth making.
    whole: "Gram | None" = None

    @cached_property
    def worst_rounding(self) -> float:
        return float(self.rounding.max())

    @cached_property
    def longest_reach(self) -> float:
        return float(self.reach.max())

    def typical_rounding(self, rows: Indices) -> float:
        return float(np.add.reduce(self.rounding[rows])) / len(rows)

    def in_range(self) -> bool:
        """Whether float32 can hold these entries, and resolve them well enough to be of use."""
        return bool(self.rounding.mean() < 1e-3 * self.reach.mean() and 1e-6 < self.reach.max() < 1e6)

    def on_demand(self, count: int) -> bool:
        """Whether a block of so many rows is best computed a row at a time, from a `source`, as SMO needs them."""
        return False

    def source_of(self, rows: Indices, scratch: Scratch) -> OnDemand:
        raise NotImplementedError

    def worth_keeping(self, rows: int) -> bool:
        """Whether columns on so many of the rows are worth the memory to keep them."""
        return self.seconds_per_entry > COSTLY

    @property
    def rough(self) -> "Gram | None":
        """The same matrix in float32, where that is faster and within float32's range."""
        return None

    @abstractmethod
    def diagonal(self) -> Vector:
        """K(x, x) for every row."""

    @abstractmethod
    def block(self, rows: Indices, columns: Indices, out: Array) -> None:
        """`out[j, i] = K[rows[i], columns[j]]`. The length of `rows` is a multiple of `lanes.PADDING`."""

    @abstractmethod
    def apply(self, rows: Indices, columns: Indices, coefficients: Vector, out: Vector) -> None:
        """`out += K[rows][:, columns] @ coefficients`, with `rows` padded as for `block`."""

    def entries(self, rows: Indices, columns: Indices) -> Array:
        """What `block` gives, for any number of rows."""
        out = np.empty((len(columns), padded(len(rows))), self.dtype)
        self.block(with_padding(rows), columns, out)
        return out[:, : len(rows)]

    def product(self, rows: Indices, columns: Indices, coefficients: Vector) -> Vector:
        """What `apply` adds, for any number of rows."""
        out = np.zeros(padded(len(rows)))
        if len(rows) and len(columns):
            self.apply(with_padding(rows), columns, coefficients, out)
        return out[: len(rows)]

    def apply_within(self, rows: Indices, coefficients: Vector, out: Vector) -> None:
        """`apply` with the same rows on both sides, where symmetry may save half the work."""
        support = coefficients.nonzero()[0]
        self.apply(rows, rows[support], coefficients[support], out)

    def shows_indefinite(self, rows: Indices) -> bool:
        """Whether a sample of these rows has a negative eigenvalue. A built-in kernel is known, and not probed."""
        return False
