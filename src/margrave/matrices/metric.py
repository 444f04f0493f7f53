"""A learned map of the rows, after which the Euclidean distance between them suits a kernel."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Rows, Vector, dense, read_only
from margrave.compiled.features.warps import interpolate, locate, mix


@dataclass(frozen=True)
class Metric:
    """Warps each column by a rising piecewise-linear function, and then mixes the most telling ones linearly.

    A warp is flat beyond its first and last knots, so no value takes a row further away than the training rows reach.
    The rarely filled columns of a sparse matrix are only scaled, and come last in the result.
    """

    # The columns that are warped, and a row of knots and of heights for each. Spare knots repeat the last.
    warped: Indices
    knots: Array
    heights: Array
    # Places among the warped columns, and the matrix that gives their new values from all the result's columns.
    mixed: Indices
    mixing: Array
    # The other columns, and the factor on each.
    scaled: Indices
    scales: Vector

    def apply(self, X: Rows) -> Rows:
        """The mapped rows, which are sparse if any column is only scaled."""
        cells = positions_in(X, self.warped, self.knots)
        interpolate(cells, read_only(self.heights))
        mix(cells, read_only(self.mixed), read_only(self.mixing), np.empty(len(self.mixed)))
        if not len(self.scaled):
            return cells
        rest = sparse.csr_array(sparse.csr_array(X[:, self.scaled]).multiply(self.scales))
        cells[:, self.mixed] += rest @ self.mixing[len(self.warped) :]
        return sparse.hstack([sparse.csr_array(cells), rest], format="csr")


def positions_in(X: Rows, columns: Indices, knots: Array) -> Array:
    """Where the cells of these columns lie among their knots, in the terms of `compiled.features.warps`."""
    cells = np.array(dense(X if len(columns) == X.shape[1] else X[:, columns]), np.float64, order="C")
    locate(cells, read_only(knots))
    return cells
