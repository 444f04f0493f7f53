"""The one way that solvers see data: as a matrix of kernel values, which is never held whole."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.compiled.kernel.terms import OnDemand
from margrave.compiled.support.lanes import PADDING, padded
from margrave.matrices.kernels.kernel import Kernel
from margrave.runtime import costs
from margrave.runtime.device import Device
from margrave.runtime.memory import Scratch

if TYPE_CHECKING:
    from margrave.compiled.smo.rounds import Computed
    from margrave.matrices.nystrom.landmarks import LandmarkGram

EPSILON = float(np.finfo(np.float64).eps)


def with_padding(rows: Indices) -> Indices:
    """`rows`, with the first repeated until they are as long as `block` and `apply` need."""
    return np.concatenate([rows, rows[:1].repeat(padded(len(rows)) - len(rows))])


class Gram(ABC):
    """The kernel matrix of a set of rows. Methods take positions of rows, and are safe from several threads.

    A subclass gives `diagonal`, `block` and `apply`. Its attributes state what those cost and what more it can do,
    and solvers choose their methods by these alone.
    """

    dtype: type[np.floating] = np.float64
    # A bound on each row's ‖φ(x)‖, so that |K[i, j]| ≤ norm_bounds[i] × norm_bounds[j].
    norm_bounds: Vector
    # Rounding moves K[i, j] by about rounding[i] × norm_bounds[j]. It is an estimate: sums of like terms err more.
    rounding: Vector

    # What it costs.

    seconds_per_entry: float
    threads: int = 1
    # The number of columns that take no longer to compute than one does.
    lanes: int = 1
    # The fewest variables in a block that keep the hardware busy.
    least_block: int = 192
    # The most problems that gain from being solved side by side. Memory is split that many ways, and not by the
    # thread count, which results would then follow.
    most_at_once: int = 16

    # What more it can do. Each attribute names the methods that it promises.

    # The built-in kernel that gives exactly these entries, if one does.
    kernel: Kernel | None = None
    # Whether compiled code computes the entries here, from rows of `width` columns that may be `sparse`:
    # `compiled_source`, `stored`, `apply_from`, and for a distance kernel `exponents`.
    fused: bool = False
    width: int = 0
    sparse: bool = False
    # Whether those are only the columns in use, of very many.
    renumbered: bool = False
    # Whether the rows are their own features, so that sums go through one weight vector: `features`.
    linear: bool = False
    # All the entries, if they are in memory.
    matrix: Array | None = None
    # The device that computes the entries: `sums_on_device`.
    device: Device | None = None
    # Whether the rows are on other machines, so that each pass over them is a round trip: `localised`.
    remote: bool = False
    # A stored copy of the matrix to solve on instead, once one has been found worth making.
    whole: "Gram | None" = None

    @property
    def float32(self) -> "Gram | None":
        """The same matrix in float32, where that is faster and within float32's range."""
        return None

    @property
    def nystrom(self) -> "LandmarkGram | None":
        """The rows' features, if the kernel is approximated through landmarks."""
        return None

    @property
    def size(self) -> int:
        return len(self.norm_bounds)

    @cached_property
    def worst_rounding(self) -> float:
        return float(self.rounding.max())

    @cached_property
    def mean_rounding(self) -> float:
        return float(self.rounding.mean())

    @cached_property
    def max_norm(self) -> float:
        return float(self.norm_bounds.max())

    @cached_property
    def typical_similarity(self) -> float:
        """The mean size of a sample of the entries, as a share of their bound."""
        spread = np.linspace(0, self.size - 1, 2 * PADDING).astype(np.intp)
        rows, columns = spread[::2].copy(), spread[1::2].copy()
        bound = self.norm_bounds[rows].mean() * self.norm_bounds[columns].mean()
        return float(np.abs(self.entries(rows, columns)).mean() / (bound or 1.0))

    def in_range(self) -> bool:
        """Whether float32 can hold these entries, and resolve them well enough to be of use."""
        return bool(self.mean_rounding < 1e-3 * self.norm_bounds.mean() and 1e-6 < self.norm_bounds.max() < 1e6)

    def is_convex(self, rows: Indices) -> bool:
        """Whether the matrix is positive semi-definite on these rows, as far as is known."""
        return self.kernel is None or self.kernel.convex

    def worth_keeping(self, count: int) -> bool:
        """Whether columns on `count` of the rows are worth the memory to keep them."""
        return self.seconds_per_entry > costs.WORTH_CACHING

    def on_demand(self, count: int) -> bool:
        """Whether a block of `count` rows is best computed a row at a time, from `source_of`, as SMO needs them."""
        return False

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

    def source_of(self, rows: Indices, scratch: Scratch) -> OnDemand:
        """What SMO needs to compute any row of this block."""
        raise NotImplementedError

    def compiled_source(self, spare: int) -> "Computed":
        """The matrix as compiled rounds take it, for one thread and sums over up to `size + spare` columns."""
        raise NotImplementedError

    def stored(self) -> "Gram":
        """A copy with all the entries in memory."""
        raise NotImplementedError

    def apply_from(self, X: Rows, coefficients: Vector, rows: Indices) -> Vector:
        """`product` with the new rows `X` for its columns."""
        raise NotImplementedError

    def exponents(self, rows: Indices, columns: Indices) -> Array:
        """`entries` of log₂ K at γ = 1."""
        raise NotImplementedError

    def features(self, rows: Indices) -> Rows:
        """φ(x) for each of `rows`."""
        raise NotImplementedError

    def sums_on_device(self, rows: Indices) -> Callable[[Indices, Vector], Any]:
        """`product` for these rows, as a function of the columns and coefficients whose result stays on `device`."""
        raise NotImplementedError

    def localised(self, rows: Indices) -> "Gram":
        """The entries among these rows, from a copy of them on this machine."""
        raise NotImplementedError
