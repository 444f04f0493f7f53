"""The Gram matrix of a built-in kernel on a GPU, or on any device with the array API."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from math import isqrt
from typing import Any

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Rows, Vector, dense
from margrave.compiled.kernel.expansion import CANCELLATION
from margrave.compiled.kernel.terms import AbsoluteDifference, ChiSquared, Product, SquaredDifference
from margrave.matrices.centres import medians
from margrave.matrices.device_rows import DenseRows, DeviceRows, SparseRows
from margrave.matrices.gram.base import Gram
from margrave.matrices.gram.layout import LARGEST_EXPONENT
from margrave.matrices.kernels.formula import Formula
from margrave.matrices.kernels.kernel import Kernel
from margrave.matrices.rows import less
from margrave.runtime import costs
from margrave.runtime.device import Device, copy_to_host, to_host
from margrave.runtime.threads import checkpoint

# The most entries in a tile: enough that a launch costs less than its work.
LARGEST_TILE = 1 << 26
# The bytes for each entry of a tile that its temporary arrays take, in all the threads that may be at work.
TILE_BYTES = 256
# Columns in a tile.
WIDEST_TILE = 4096
# The rows take this many bytes an entry while they are prepared, and in both precisions afterwards.
ROW_BYTES = 32
# Rows on which float32 is checked against float64.
TRIAL = 256


class DeviceGram(Gram):
    """The rows stay on the device. The `Gram` methods take and give NumPy arrays; `sums` stays there."""

    kernel: Kernel
    device: Device
    least_block = 1024
    most_at_once = 4

    def __init__(self, formula: Formula, rows: DeviceRows, terms: float, tile: int) -> None:
        self.formula, self.rows, self.dtype, self.device = formula, rows, formula.dtype, rows.device
        self.kernel, self._terms, self._tile, self._norms = formula.kernel, terms, tile, rows.norms()
        self.rounding, self.norm_bounds = formula.error_bounds(self._norms, terms)
        self.seconds_per_entry = costs.device_entry(terms, np.dtype(self.dtype).itemsize)

    @staticmethod
    def of(kernel: Kernel, X: Rows, device: Device, memory: int) -> "DeviceGram":
        is_sparse, row = sparse.issparse(X), kernel.type
        entries = X.nnz if is_sparse else X.size
        free = device.require_free(ROW_BYTES * entries)
        centre, power = medians(X) if row.translation_invariant else kernel.origin, row.norm_power
        rows: DeviceRows
        if is_sparse:
            rows = SparseRows.of(
                device, X if centre is None or not centre.any() else less(X.astype(float), centre), power
            )
        else:
            rows = DenseRows.of(device, X, centre, power)
        squares = row.pairing is SquaredDifference
        by_norms = is_sparse or (
            squares and kernel.gamma ** (2 / (row.gamma_power or 2)) * rows.norms().max() <= LARGEST_EXPONENT
        )
        if squares and not by_norms:  # Rows this far apart would lose digits to any one centre.
            rows = DenseRows.of(device, X, None, power)
        tile = max(min(LARGEST_TILE, min(free - ROW_BYTES * entries // 2, 4 * memory) // TILE_BYTES), 1 << 12)
        return DeviceGram(Formula.of(kernel, np.float64, by_norms, 0, None), rows, entries / X.shape[0], tile)

    @cached_property
    def float32(self) -> "DeviceGram | None":
        kernel = self.kernel
        if self.dtype is np.float32 or not kernel.type.float32:
            return None
        formula = Formula.of(kernel, np.float32, self.formula.transform.row_factor != 0, 0, None)
        with np.errstate(all="ignore"):
            single = DeviceGram(
                formula, self.rows.narrowed(formula.scale, kernel.type.norm_power), self._terms, self._tile
            )
        if not single.in_range() or np.any((single._norms == 0) > (self._norms == 0)):
            return None
        # A library may be set to multiply float32 with fewer digits, as TF32 does, so the bound is put to the test.
        trial = np.linspace(0, self.size - 1, TRIAL).astype(np.intp)
        exact, rounded = np.empty((TRIAL, TRIAL)), np.empty((TRIAL, TRIAL))
        self.block(trial, trial, exact)
        single.block(trial, trial, rounded)
        excess = np.abs(rounded - exact) / np.maximum(single.rounding[trial] * single.norm_bounds[trial, None], 1e-300)
        single.rounding = single.rounding * max(float(excess.max()), 1.0)
        return single if single.in_range() else None

    def worth_keeping(self, count: int) -> bool:
        return False

    def diagonal(self) -> Vector:
        return self.formula.diagonal(self._norms)

    def block(self, rows: Indices, columns: Indices, out: Array) -> None:
        for across, down, tile in self._tiles(self.rows.select(rows), len(rows), columns):
            copy_to_host(tile, out[across, down])

    def apply(self, rows: Indices, columns: Indices, coefficients: Vector, out: Vector) -> None:
        if len(columns):
            out += to_host(self.sums(self.rows.select(rows), len(rows), columns, coefficients))

    def sums_on_device(self, rows: Indices) -> Callable[[Indices, Vector], Any]:
        return partial(self.sums, self.rows.select(rows), len(rows))

    def sums(self, rows: DeviceRows, count: int, columns: Indices, coefficients: Any) -> Any:
        """`coefficients.T @ K[columns, rows]` in float64, on the device. The coefficients may be a sparse matrix."""
        xp, total, parts = self.device.xp, None, []
        for across, down, tile in self._tiles(rows, count, columns):
            if down.start == 0:
                weights = coefficients[across].T
                weights = self.device.put((dense(weights)).astype(self.dtype))
            parts.append(weights @ tile)
            if down.stop == count:
                part = xp.astype(parts[0] if len(parts) == 1 else xp.concat(parts, axis=-1), xp.float64)
                total, parts = part if total is None else total + part, []
        return total

    def _tiles(self, rows: DeviceRows, count: int, columns: Indices) -> Iterator[tuple[slice, slice, Any]]:
        """The kernel values of `columns` by `rows`, a tile at a time, with the rows running fastest."""
        widest = min(WIDEST_TILE, int(self._tile**0.5))
        for first in range(0, len(columns), widest):
            chosen = self.rows.select(columns[first : first + widest])
            features: Any = chosen.features()
            left = chosen.tile(0, min(widest, len(columns) - first), features)
            step = max(self._tile // max(left.shape[0], 0 if features is None else 2 * left.shape[1]), 1)
            for start in range(0, count, step):
                checkpoint()
                stop = min(start + step, count)
                right, link = rows.tile(start, stop, features), self.kernel.type.link
                sums = self._paired(left, right)
                if not link.smooth and self.formula.transform.row_factor:
                    sums = self._without_cancellation(sums, left[:, -2:-1] + right[:, -2], chosen, rows, start)
                values = link.values(self.device.xp, self.formula.transform, sums, right[:, -2], left[:, -2:-1])
                yield slice(first, first + widest), slice(start, stop), values

    def _paired(self, columns: Any, rows: Any) -> Any:
        """The link's argument for two tiles: a s + b, where s is the kernel's sum over their features."""
        xp, pairing, by_norms = self.device.xp, self.kernel.type.pairing, self.formula.transform.row_factor != 0
        slope, shift = self.kernel.type.link.affine(self.formula.transform)
        if pairing is Product:
            return xp.concat([slope * columns[:, :-2], 0 * columns[:, -1:], shift * columns[:, -1:]], axis=1) @ rows.T
        if pairing is SquaredDifference and by_norms:
            return slope * xp.concat([-2 * columns[:, :-2], columns[:, -1:], columns[:, -2:-1]], axis=1) @ rows.T
        # A sparse tile lacks the features that the columns lack. Those add what is missing from the norm.
        missing = rows[:, -2] - xp.sum(xp.abs(rows[:, :-2]), axis=1)
        total, width = xp.zeros_like(columns[:, -1:]) + missing * float(by_norms), rows.shape[1] - 2
        step = max(self._tile // (columns.shape[0] * rows.shape[0]), 1)
        for first in range(0, width, step):
            a, b = columns[:, None, first : min(first + step, width)], rows[None, :, first : min(first + step, width)]
            total = total + xp.sum(_TERMS[pairing](xp, a, b), axis=2)
        return slope * total

    def _without_cancellation(self, squares: Any, norms: Any, columns: DeviceRows, rows: DeviceRows, start: int) -> Any:
        """Squared distances, with those that are small beside their two `norms` taken again by differences."""
        xp, cancelled = self.device.xp, self.device.xp.reshape(squares < CANCELLATION * norms, (-1,))
        across, down = np.divmod(to_host(xp.nonzero(cancelled)[0]), squares.shape[1])
        room = self._tile // int(2 * self._terms + 2)
        step, parts = 1 + (room if columns.features() is None else isqrt(room)), [xp.zeros_like(squares[0, :1])]
        for first in range(0, len(across), step):
            pair = columns.select(across[first : first + step]), rows.select(start + down[first : first + step])
            features = pair[0].features(pair[1])
            a, b = (side.tile(0, min(step, len(across) - first), features)[:, :-2] for side in pair)
            parts.append(xp.sum((a - b) ** 2, axis=1))
        # The standard has no assignment through an index array, so each entry looks up its turn.
        turns = xp.cumulative_sum(xp.astype(cancelled, xp.int64))
        return xp.reshape(
            xp.where(cancelled, xp.take(xp.concat(parts), turns), xp.reshape(squares, (-1,))), squares.shape
        )


_TERMS: dict[type, Callable[[Any, Any, Any], Any]] = {
    SquaredDifference: lambda xp, a, b: (a - b) ** 2,
    AbsoluteDifference: lambda xp, a, b: xp.abs(a - b),
    ChiSquared: lambda xp, a, b: (a - b) ** 2 / xp.where(a + b > 0, a + b, xp.ones_like(a + b)),
}
