"""Each built-in kernel, stated in the terms of the compiled loop, with a bound on its rounding."""

from dataclasses import dataclass
from math import log, sqrt

import numpy as np

from margrave.arrays import Array, Indices, Vector, read_only
from margrave.compiled.kernel import terms as loop
from margrave.compiled.kernel.expansion import Points
from margrave.compiled.kernel.terms import Transform
from margrave.compiled.support.rows import fill_norms, fill_shifted
from margrave.matrices.kernels.kernel import DISTANCE_KERNELS, Kernel

LOG2_E = 1 / log(2)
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
    pairing: type[loop.Pairing]
    transform: Transform
    scale: float
    centre: Vector | None

    @staticmethod
    def of(kernel: Kernel, dtype: type[np.floating], sparse: bool, features: int, centre: Vector | None) -> "Formula":
        name, exact = kernel.name, dtype is np.float64
        gamma = kernel.gamma if exact else 1.0
        scale = 1.0 if exact else kernel.gamma if name in ("laplacian", "chi2") else sqrt(kernel.gamma)
        rate = -gamma * LOG2_E
        pairing: type[loop.Pairing] = loop.Product
        if name == "rbf" and (sparse or (not exact and features > NARROW)):
            transform = Transform(loop.EXPONENTIAL, 0, -2 * rate, 0.0, rate, rate)
        elif name in DISTANCE_KERNELS:
            pairings = {
                "rbf": loop.SquaredDifference,
                "laplacian": loop.AbsoluteDifference,
                "chi2": loop.ChiSquared,
            }
            pairing = pairings[name]  # type: ignore[assignment]
            transform = Transform(loop.EXPONENTIAL, 0, rate, 0.0, rate if sparse else 0.0, 0.0)
        elif name == "sigmoid":
            transform = Transform(loop.TANH, 0, 2 * LOG2_E * gamma, 2 * LOG2_E * kernel.coef0, 0.0, 0.0)
        elif name == "cosine":
            transform = Transform(loop.NORMALISED, 0, 0.0, 0.0, 1.0, 1.0)
        elif name == "poly":
            transform = Transform(loop.POWER, kernel.degree, gamma, kernel.coef0, 0.0, 0.0)
        else:
            transform = Transform(loop.POWER, 1, 1.0, 0.0, 0.0, 0.0)
        return Formula(kernel, dtype, pairing, transform, scale, centre)

    def points(self, values: Array, indices: Array | None, starts: Indices) -> Points:
        """Rows in this precision, with their norms."""
        if self.dtype is np.float32:
            centre = np.zeros(1) if self.centre is None else self.centre
            source, values = values.reshape(-1, len(centre)), np.empty(len(values), np.float32)
            if self.centre is None:
                with np.errstate(over="ignore"):
                    np.multiply(source[:, 0], self.scale, out=values, dtype=np.float64, casting="same_kind")
            else:
                fill_shifted(source, read_only(centre), self.scale, values)
            values = read_only(values)
        norms = np.empty(len(starts) - 1)
        fill_norms(values, starts, self.kernel.name not in ("laplacian", "chi2"), norms)
        np.minimum(norms, LARGEST_NORM, out=norms)
        if self.kernel.name == "cosine":
            norms = 1 / np.sqrt(np.where(norms > 0, norms, np.inf))
        return Points(values, indices, starts, norms)

    def diagonal(self, norms: Vector) -> Vector:
        """K(x, x) for rows with these norms."""
        kind, degree, slope, shift = self.transform[:4]
        if kind == loop.EXPONENTIAL:
            return np.ones(len(norms))
        if kind == loop.NORMALISED:
            return np.sign(norms)
        base = slope * norms + shift
        return np.tanh(base / (2 * LOG2_E)) if kind == loop.TANH else base**degree

    def error_bounds(self, norms: Vector, terms: float) -> tuple[Vector, Vector]:
        """The `rounding` and `reach` of a `Gram` on rows with these norms and so many entries each."""
        kind, degree, slope, shift, factor, _ = self.transform
        unit = float(np.finfo(self.dtype).eps) * (1 + sqrt(terms) / 4)
        if kind == loop.EXPONENTIAL:
            # A column much further out than the row is far from it too, and the exponential hides its error.
            growth = 1.0 if self.dtype is np.float32 else -factor / LOG2_E
            return unit * (1 + growth * norms) if growth else np.full(len(norms), unit), np.ones(len(norms))
        if kind == loop.NORMALISED:
            return np.full(len(norms), unit), np.ones(len(norms))
        with np.errstate(over="ignore"):
            size = np.sqrt(slope * norms + abs(shift))
            reach = 1 + size if kind == loop.TANH else size**degree
            return unit * (1 + degree) / 2 * reach, reach
