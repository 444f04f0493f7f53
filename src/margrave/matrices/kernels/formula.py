"""Each built-in kernel, stated in the terms of the compiled loop, with a bound on its rounding."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from margrave.arrays import Array, Indices, Vector, read_only
from margrave.compiled.kernel.expansion import Points
from margrave.compiled.kernel.terms import Pairing, Product, SquaredDifference, Transform
from margrave.compiled.support.rows import fill_norms, fill_shifted
from margrave.matrices.kernels.kernel import Kernel

# Up to this many columns the exponential is the cost, so float32 can afford differences, which do not cancel.
NARROW = 32
# Norms stop short of infinity, which would give NaN even where their factor is zero.
LARGEST_NORM = 1e305


@dataclass(frozen=True)
class Formula:
    """How to compute `kernel` in one precision.

    In float32, rows are moved by `centre` and scaled so that γ is 1, which keeps them in range.
    """

    kernel: Kernel
    dtype: type[np.floating]
    pairing: type[Pairing]
    transform: Transform
    scale: float
    centre: Vector | None

    @staticmethod
    def of(kernel: Kernel, dtype: type[np.floating], sparse: bool, features: int, centre: Vector | None) -> "Formula":
        row, float32 = kernel.type, dtype is np.float32
        scale = kernel.gamma ** (1 / row.gamma_power) if float32 and row.gamma_power else 1.0
        pairing, transform = (
            row.pairing,
            row.link.transform(1.0 if float32 else kernel.gamma, kernel.degree, kernel.coef0),
        )
        rate = transform.slope
        if not row.link.smooth:
            transform = transform._replace(row_factor=float(sparse))  # The loop makes whole distances from the norms.
        elif pairing is SquaredDifference and (sparse or (float32 and features > NARROW)):
            pairing, transform = Product, transform._replace(slope=-2 * rate, row_factor=rate, column_factor=rate)
        elif row.is_distance and sparse:
            transform = transform._replace(row_factor=rate)
        return Formula(kernel, dtype, pairing, transform, scale, centre)

    def paired(self, panel: tuple[int, ...]) -> Pairing:
        """The pairing, for a panel of this many registers."""
        return self.pairing(panel)  # type: ignore[call-arg]

    def points(self, values: Array, indices: Array | None, starts: Indices) -> Points:
        """Rows in this precision, with their norms."""
        row, norms = self.kernel.type, np.empty(len(starts) - 1)
        rounded = values if self.dtype is np.float64 else self._in_float32(values)
        # Without a γ nothing has scaled the rows, and only their own norms show whether float32 has held them.
        fill_norms(rounded if row.gamma_power else values, starts, row.norm_power == 2, norms)
        return Points(rounded, indices, starts, row.link.stored_norms(np.minimum(norms, LARGEST_NORM, out=norms)))

    def _in_float32(self, values: Array) -> Array:
        rounded = np.empty(len(values), np.float32)
        if self.centre is None:
            with np.errstate(over="ignore"):
                np.multiply(values, self.scale, out=rounded, dtype=np.float64, casting="same_kind")
        else:
            fill_shifted(values.reshape(-1, len(self.centre)), read_only(self.centre), self.scale, rounded)
        return read_only(rounded)

    def diagonal(self, norms: Vector) -> Vector:
        """K(x, x) for rows with these norms."""
        return self.kernel.type.link.diagonal(self.transform, norms)

    def error_bounds(self, norms: Vector, terms: float) -> tuple[Vector, Vector]:
        """The `rounding` and `norm_bounds` of a `Gram` on rows with these norms and `terms` entries each."""
        with np.errstate(over="ignore"):
            units, lengths = self.kernel.type.link.error_bounds(self.transform, norms, self.dtype is np.float32)
        return float(np.finfo(self.dtype).eps) * (1 + sqrt(terms) / 4) * units, lengths
