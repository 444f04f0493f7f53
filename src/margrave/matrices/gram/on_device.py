"""The Gram matrix of a built-in kernel on a GPU, or on any device with the array API."""

from collections.abc import Iterator
from functools import cached_property
from math import log
from typing import Any

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Rows, Vector, dense
from margrave.compiled.kernel import terms as loop
from margrave.matrices.centres import medians
from margrave.matrices.device_rows import DenseRows, DeviceRows, SparseRows
from margrave.matrices.gram.base import Gram
from margrave.matrices.gram.layout import LARGEST_EXPONENT
from margrave.matrices.kernels.formula import Formula
from margrave.matrices.kernels.kernel import KERNELS_WITH_GAMMA, Kernel
from margrave.matrices.rows import less
from margrave.runtime.device import Device, copy_to_host, to_host
from margrave.runtime.threads import checkpoint

# Entries in a tile: enough that a launch costs less than its work. A tile's temporary arrays, in all the
# threads that may be at work, take up to so many bytes for each entry.
LARGEST_TILE, TILE_BYTES = 1 << 26, 256
# Columns in a tile.
WIDEST_TILE = 4096
# The rows take this many bytes an entry while they are prepared, and in both precisions afterwards.
ROW_BYTES = 32
# Rows on which float32 is checked against float64.
TRIAL = 256


class DeviceGram(Gram):
    """The rows stay on the device. The `Gram` methods take and give NumPy arrays; `sums` stays there."""

    least_block, most_at_once = 1024, 4

    def __init__(self, formula: Formula, rows: DeviceRows, terms: float, tile: int) -> None:
        self.formula, self.rows, self.dtype, self.device = formula, rows, formula.dtype, rows.device
        self._terms, self._tile, self._norms = terms, tile, rows.norms()
        self.rounding, self.reach = formula.error_bounds(self._norms, terms)
        self.seconds_per_entry = (5e-12 + 5e-14 * terms) * np.dtype(self.dtype).itemsize / 4

    @staticmethod
    def of(kernel: Kernel, X: Rows, device: Device, memory: int) -> "DeviceGram":
        is_sparse, movable = sparse.issparse(X), kernel.name in ("rbf", "laplacian")
        entries = X.nnz if is_sparse else X.size
        free = device.room_for(ROW_BYTES * entries)
        centre, power = medians(X) if movable else kernel.origin, _power(kernel)
        rows: DeviceRows
        if is_sparse:
            rows = SparseRows.of(
                device, X if centre is None or not centre.any() else less(X.astype(float), centre), power
            )
        else:
            rows = DenseRows.of(device, X, centre, power)
        by_norms = is_sparse or (kernel.name == "rbf" and kernel.gamma * rows.norms().max() <= LARGEST_EXPONENT)
        if kernel.name == "rbf" and not by_norms:  # Rows this far apart would lose digits to any one centre.
            rows = DenseRows.of(device, X, None, power)
        tile = max(min(LARGEST_TILE, min(free - ROW_BYTES * entries // 2, 4 * memory) // TILE_BYTES), 1 << 12)
        return DeviceGram(Formula.of(kernel, np.float64, by_norms, 0, None), rows, entries / X.shape[0], tile)

    @cached_property
    def rough(self) -> "DeviceGram | None":
        kernel = self.formula.kernel
        if self.dtype is np.float32 or kernel.name not in KERNELS_WITH_GAMMA:
            return None
        formula = Formula.of(kernel, np.float32, self.formula.transform.row_factor != 0, 0, None)
        with np.errstate(all="ignore"):
            rough = DeviceGram(formula, self.rows.narrowed(formula.scale, _power(kernel)), self._terms, self._tile)
        if not rough.in_range():
            return None
        # A library may be set to multiply float32 with fewer digits, as TF32 does, so the bound is put to the test.
        trial = np.linspace(0, len(self.reach) - 1, TRIAL).astype(np.intp)
        exact, rounded = np.empty((TRIAL, TRIAL)), np.empty((TRIAL, TRIAL))
        self.block(trial, trial, exact)
        rough.block(trial, trial, rounded)
        excess = np.abs(rounded - exact) / np.maximum(rough.rounding[trial] * rough.reach[trial, None], 1e-300)
        rough.rounding = rough.rounding * max(float(excess.max()), 1.0)
        return rough if rough.in_range() else None

    def worth_keeping(self, rows: int) -> bool:
        return False

    def diagonal(self) -> Vector:
        return self.formula.diagonal(self._norms)

    def block(self, rows: Indices, columns: Indices, out: Array) -> None:
        for across, down, tile in self._tiles(self.rows.select(rows), len(rows), columns):
            copy_to_host(tile, out[across, down])

    def apply(self, rows: Indices, columns: Indices, coefficients: Vector, out: Vector) -> None:
        if len(columns):
            out += to_host(self.sums(self.rows.select(rows), len(rows), columns, coefficients))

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
            chosen = columns[first : first + widest]
            features: Any = self.rows.features_of(chosen)
            left = self._as_columns(self.rows.select(chosen).tile(0, len(chosen), features))
            step = max(self._tile // max(len(chosen), 0 if features is None else 2 * left.shape[1]), 1)
            for start in range(0, count, step):
                checkpoint()
                stop = min(start + step, count)
                yield (
                    slice(first, first + widest),
                    slice(start, stop),
                    self._values(left, rows.tile(start, stop, features)),
                )

    def _as_columns(self, tile: Any) -> Any:
        """A tile of rows, changed so that its product with another is the kernel's argument."""
        xp, (kind, _, slope, shift, row_factor, column_factor) = self.device.xp, self.formula.transform
        if self.formula.pairing is not loop.Product or kind == loop.NORMALISED:
            return tile
        unit = {loop.EXPONENTIAL: log(2), loop.TANH: log(2) / 2, loop.POWER: 1.0}[kind]
        ends = [tile[:, -1:] * (unit * row_factor), tile[:, -2:-1] * (unit * column_factor) + unit * shift]
        return xp.concat([tile[:, :-2] * (unit * slope), *ends], axis=1)

    def _values(self, columns: Any, rows: Any) -> Any:
        xp, transform = self.device.xp, self.formula.transform
        if transform.kind == loop.NORMALISED:
            lengths = xp.sqrt(columns[:, -2:-1]) * xp.sqrt(rows[:, -2])
            return columns[:, :-2] @ rows[:, :-2].T / xp.where(lengths > 0, lengths, xp.ones_like(lengths))
        if self.formula.pairing is not loop.Product:
            return xp.exp(self._distances(columns, rows) * (log(2) * transform.slope))
        argument = columns @ rows.T
        if transform.kind == loop.POWER:
            return argument if transform.degree == 1 else argument**transform.degree
        return xp.exp(argument) if transform.kind == loop.EXPONENTIAL else xp.tanh(argument)

    def _distances(self, columns: Any, rows: Any) -> Any:
        """Distances that no matrix product gives, a few features at a time."""
        xp, pairing, width = self.device.xp, self.formula.pairing, rows.shape[1] - 2
        # A sparse tile lacks the features that the columns lack. Those add what is missing from the norm.
        missing = rows[:, -2] - xp.sum(xp.abs(rows[:, :-2]), axis=1)
        total = xp.zeros_like(columns[:, -1:]) + missing * float(self.formula.transform.row_factor != 0)
        step = max(self._tile // (columns.shape[0] * rows.shape[0]), 1)
        for first in range(0, width, step):
            a, b = columns[:, None, first : min(first + step, width)], rows[None, :, first : min(first + step, width)]
            terms = xp.abs(a - b) if pairing is loop.AbsoluteDifference else (a - b) ** 2
            if pairing is loop.ChiSquared:
                terms = terms / xp.where(a + b > 0, a + b, xp.ones_like(terms))
            total = total + xp.sum(terms, axis=2)
        return total


def _power(kernel: Kernel) -> int:
    return 1 if kernel.name in ("laplacian", "chi2") else 2
