"""The last step of a kernel: from a sum over the features of two rows, and the rows' norms, to the kernel's value."""

from abc import ABC, abstractmethod
from math import log
from typing import Any

import numpy as np

from margrave.arrays import Vector
from margrave.compiled.kernel import terms
from margrave.compiled.kernel.terms import Transform

LOG2_E = 1 / log(2)
# Squared norms outside this range, and its inverse, leave float32 too little room for their sums.
LARGEST_FLOAT32_NORM = 1e30


class Link(ABC):
    """What the compiled loop, a device and the solver need to know about one kind of last step."""

    # Whether the value has a finite slope in the sum, so that a distance may lose its digits near zero.
    smooth = True

    @abstractmethod
    def transform(self, gamma: float, degree: int, coef0: float) -> Transform:
        """The constants for `compiled.kernel.terms.finish`."""

    @abstractmethod
    def values(self, xp: Any, transform: Transform, argument: Any, row_norms: Any, column_norms: Any) -> Any:
        """Kernel values in the array namespace `xp`, from the `argument` that `affine` describes."""

    @abstractmethod
    def error_bounds(self, transform: Transform, norms: Vector, float32: bool) -> tuple[Vector, Vector]:
        """For rows with these norms: the rounding of their values in units of a sum's, and a bound on ‖φ(x)‖."""

    def affine(self, transform: Transform) -> tuple[float, float]:
        """The a and b of the argument a s + b, which a device folds into its matrix product."""
        return 1.0, 0.0

    def distances(self, sums: Vector) -> Vector:
        """What γ multiplies."""
        return sums

    def stored_norms(self, norms: Vector) -> Vector:
        """The norms as the compiled loop takes them."""
        return norms

    def diagonal(self, transform: Transform, norms: Vector) -> Vector:
        """K(x, x) for rows with these stored norms."""
        return np.ones(len(norms))

    def is_convex(self, degree: int, coef0: float) -> bool:
        """Whether the kernel is positive semi-definite."""
        return True


class Power(Link):
    """(γ s + coef0) ** degree."""

    def transform(self, gamma: float, degree: int, coef0: float) -> Transform:
        return Transform(terms.POWER, degree, gamma, coef0, 0.0, 0.0)

    def values(self, xp: Any, transform: Transform, argument: Any, row_norms: Any, column_norms: Any) -> Any:
        return argument if transform.degree == 1 else argument**transform.degree

    def affine(self, transform: Transform) -> tuple[float, float]:
        return transform.slope, transform.shift

    def diagonal(self, transform: Transform, norms: Vector) -> Vector:
        return (transform.slope * norms + transform.shift) ** transform.degree

    def error_bounds(self, transform: Transform, norms: Vector, float32: bool) -> tuple[Vector, Vector]:
        lengths = np.sqrt(transform.slope * norms + abs(transform.shift)) ** transform.degree
        return (1 + transform.degree) / 2 * lengths, lengths

    def is_convex(self, degree: int, coef0: float) -> bool:
        return degree <= 1 or coef0 >= 0


class Identity(Power):
    """s itself."""

    def transform(self, gamma: float, degree: int, coef0: float) -> Transform:
        return super().transform(1.0, 1, 0.0)

    def is_convex(self, degree: int, coef0: float) -> bool:
        return True


class Tanh(Link):
    """tanh(γ s + coef0)."""

    def transform(self, gamma: float, degree: int, coef0: float) -> Transform:
        return Transform(terms.TANH, 0, 2 * LOG2_E * gamma, 2 * LOG2_E * coef0, 0.0, 0.0)

    def values(self, xp: Any, transform: Transform, argument: Any, row_norms: Any, column_norms: Any) -> Any:
        return xp.tanh(argument)

    def affine(self, transform: Transform) -> tuple[float, float]:
        return transform.slope / (2 * LOG2_E), transform.shift / (2 * LOG2_E)

    def diagonal(self, transform: Transform, norms: Vector) -> Vector:
        return np.tanh((transform.slope * norms + transform.shift) / (2 * LOG2_E))

    def error_bounds(self, transform: Transform, norms: Vector, float32: bool) -> tuple[Vector, Vector]:
        lengths = 1 + np.sqrt(transform.slope * norms + abs(transform.shift))
        return lengths / 2, lengths

    def is_convex(self, degree: int, coef0: float) -> bool:
        return False


class Normalised(Link):
    """s / (‖x‖ ‖z‖), and 0 for a row of zeros."""

    def transform(self, gamma: float, degree: int, coef0: float) -> Transform:
        return Transform(terms.NORMALISED, 0, 0.0, 0.0, 1.0, 1.0)

    def stored_norms(self, norms: Vector) -> Vector:
        return 1 / np.sqrt(np.where(norms > 0, norms, np.inf))

    def values(self, xp: Any, transform: Transform, argument: Any, row_norms: Any, column_norms: Any) -> Any:
        lengths = xp.sqrt(row_norms) * xp.sqrt(column_norms)
        return argument / xp.where(lengths > 0, lengths, xp.ones_like(lengths))

    def diagonal(self, transform: Transform, norms: Vector) -> Vector:
        return np.sign(norms)

    def error_bounds(self, transform: Transform, norms: Vector, float32: bool) -> tuple[Vector, Vector]:
        return np.ones(len(norms)), np.ones(len(norms))


class Tanimoto(Link):
    """s / (‖x‖² + ‖z‖² − s), and 1 between two rows of zeros."""

    def transform(self, gamma: float, degree: int, coef0: float) -> Transform:
        return Transform(terms.TANIMOTO, 0, 0.0, 0.0, 1.0, 1.0)

    def values(self, xp: Any, transform: Transform, argument: Any, row_norms: Any, column_norms: Any) -> Any:
        union = row_norms + column_norms - argument
        empty = xp.astype(union <= 0, union.dtype)
        return (argument + empty) / (union + empty)

    def error_bounds(self, transform: Transform, norms: Vector, float32: bool) -> tuple[Vector, Vector]:
        # The denominator is at least half of the two norms, so it does not cancel. Only their range can fail.
        fits = (norms == 0) | ((norms > 1 / LARGEST_FLOAT32_NORM) & (norms < LARGEST_FLOAT32_NORM))
        return np.where(fits if float32 else norms < 1e300, 2.0, np.inf), np.ones(len(norms))


class Exponential(Link):
    """exp(−γ s)."""

    def transform(self, gamma: float, degree: int, coef0: float) -> Transform:
        return Transform(terms.EXPONENTIAL, 0, -gamma * LOG2_E, 0.0, 0.0, 0.0)

    def values(self, xp: Any, transform: Transform, argument: Any, row_norms: Any, column_norms: Any) -> Any:
        return xp.exp(argument)

    def affine(self, transform: Transform) -> tuple[float, float]:
        return (transform.row_factor or transform.slope) / LOG2_E, 0.0

    def error_bounds(self, transform: Transform, norms: Vector, float32: bool) -> tuple[Vector, Vector]:
        # A column much further out than the row is far from it too, and the exponential hides its error.
        growth = 1.0 if float32 else -transform.row_factor / LOG2_E
        return 1 + growth * norms if growth else np.ones(len(norms)), np.ones(len(norms))


class RootExponential(Exponential):
    """exp(−γ √s)."""

    smooth = False

    def transform(self, gamma: float, degree: int, coef0: float) -> Transform:
        return Transform(terms.ROOT_EXPONENTIAL, 0, -gamma * LOG2_E, 0.0, 0.0, 0.0)

    def distances(self, sums: Vector) -> Vector:
        return np.sqrt(sums)

    def values(self, xp: Any, transform: Transform, argument: Any, row_norms: Any, column_norms: Any) -> Any:
        return xp.exp(xp.sqrt(argument) * (transform.slope / LOG2_E))

    affine = Link.affine

    def error_bounds(self, transform: Transform, norms: Vector, float32: bool) -> tuple[Vector, Vector]:
        # Rounding a row moves its distances by a share of its length. A distance that is taken from the norms errs
        # by a few times that, as those that would err more are taken by differences.
        growth = (3.0 if transform.row_factor else float(float32)) * -transform.slope / LOG2_E
        return 1 + growth * np.sqrt(norms), np.ones(len(norms))
