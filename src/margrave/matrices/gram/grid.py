"""Rows whose entries are evenly spaced, as pixels and counts are. Their products are twice as fast in 16 bits."""

from dataclasses import dataclass

import numpy as np

from margrave.arrays import Array, Indices, Vector, read_only
from margrave.compiled.kernel.expansion import Points
from margrave.compiled.kernel.packed import fill_steps
from margrave.compiled.kernel.terms import Pairing, Product, WholeProduct
from margrave.matrices.centres import spaced_rows
from margrave.matrices.kernels.formula import Formula
from margrave.matrices.rows import flat

# On fewer columns the exponential is most of the cost.
LEAST_WIDTH = 40
# The rows from which the spacing is guessed.
PROBES = 8
# Entries that differ by under this share of the largest are one level, rounded in two ways.
SAME_LEVEL = 2.0**-16
# A row may lie off the grid by this share of its length, which is what rounding it to float32 twice could do.
OFF_GRID = 2 * float(np.finfo(np.float32).eps)
# Products of rows with less than this sum of squares fit in 32 bits.
LARGEST_NORM = 2.0**31


@dataclass(frozen=True)
class GridFormula(Formula):
    """A float32 formula for rows that lie whole multiples of `step` from the centre."""

    step: float

    @staticmethod
    def suiting(plain: Formula, X: Array) -> "GridFormula | None":
        """The formula for a grid on which a sample of the rows `X` lies, if there is one."""
        if plain.pairing is not Product or not plain.kernel.type.gamma_power or X.shape[1] < LEAST_WIDTH:
            return None
        sample = spaced_rows(X)[:: len(spaced_rows(X)) // PROBES + 1].astype(np.float64)
        levels = np.sort(np.append(np.abs(sample if plain.centre is None else sample - plain.centre), 0.0))
        gaps = np.diff(levels)
        if not len(gaps := gaps[gaps > SAME_LEVEL * levels[-1]]):
            return None
        grid = GridFormula(**vars(plain), step=float(levels[-1] / np.rint(levels[-1] / gaps.min())))
        return None if grid.packed(*flat(sample)) is None else grid

    def paired(self, panel: tuple[int, ...]) -> Pairing:
        return WholeProduct(panel, (self.scale * self.step) ** 2)

    def packed(self, values: Array, indices: Array | None, starts: Indices) -> Points | None:
        """`points`, with two entries in each float32. None if some row is off the grid."""
        X, unit = values.reshape(len(starts) - 1, -1), (self.scale * self.step) ** 2
        centre: Vector = np.zeros(X.shape[1]) if self.centre is None else self.centre
        steps, (norms, errors) = np.zeros((len(X), X.shape[1] + X.shape[1] % 2), np.int16), np.empty((2, len(X)))
        fill_steps(X, read_only(centre), self.step, steps, norms, errors)
        # A distance kernel's error bound also allows for a row at the centre, by the kernel's own width.
        allowed = OFF_GRID**2 * (unit * norms + (self.centre is not None))
        if not (norms.max() < LARGEST_NORM and (unit * errors <= allowed).all()):
            return None
        return Points(*flat(steps.view(np.float32)), unit * norms)
