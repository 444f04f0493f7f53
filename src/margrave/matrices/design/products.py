"""Matrices that are built from a design: its products with several vectors, its kernel and its transpose."""

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Vector
from margrave.matrices.design.base import TILE, Design, dense_rows
from margrave.runtime import costs
from margrave.runtime.threads import checkpoint, run_all

_FEW_CELLS = 60_000  # Up to this size, rows are multiplied sooner as one dense matrix.


def matmat(design: Design, weights: Array) -> Array:
    """`X @ weights.T`, for a row of weights for each class."""
    if _is_small(design):
        return design.derived(dense_rows) @ weights.T
    return np.stack(run_all(design.matvec, list(weights), design.threads), axis=1)


def rmatmat(design: Design, scales: Array) -> Array:
    """`scales.T @ X`, for a column of scales for each class."""
    if _is_small(design):
        return scales.T @ design.derived(dense_rows)
    return np.stack(run_all(design.rmatvec, list(scales.T), design.threads))


def _is_small(design: Design) -> bool:
    return design.in_memory and design.count * design.width <= _FEW_CELLS


def transposed(design: Design, chosen: Indices | None = None, scales: Vector | None = None) -> Design:
    """The transpose of `dense_rows`, as a design with no intercept. It is sparse if `design` is."""
    design, chosen = design.local(np.arange(design.count) if chosen is None else chosen)
    scales = np.ones(len(chosen)) if scales is None else scales
    if not design.sparse:
        columns, step = np.empty((design.width, len(chosen))), max(_FEW_CELLS // design.width, 8)
        for first in range(0, len(chosen), step):
            rows = slice(first, first + step)
            columns[:, rows] = dense_rows(design, chosen[rows], scales[rows]).T
        return Design.of(columns, 0.0)
    columns = sparse.vstack([design.X[chosen].T.tocsr(), np.full((1, len(chosen)), design.constant)], format="csr")
    columns.data = columns.data * scales[columns.indices]
    return Design.of(columns, 0.0)


def kernel(design: Design, chosen: Indices) -> Array:
    """`X[chosen] @ X[chosen].T`, without the constant."""
    if keeps_kernel(design):
        return design.derived(_whole_kernel).take(chosen, axis=0).take(chosen, axis=1)
    return _kernel(*design.local(chosen))


def keeps_kernel(design: Design) -> bool:
    """Whether the kernel of all the rows is small beside the data, and so is computed once and kept."""
    return design.in_memory and design.count**2 <= max(design.X.size, 2**20) and design.count <= design.width


def kernel_time(design: Design, rows: int) -> float:
    """The seconds that computing the kernel of this number of rows takes."""
    each = costs.DESIGN_SPARSE_PRODUCT if design.sparse else costs.FLOP
    return float(rows**2 * each * design.X.size / design.count)


def _whole_kernel(design: Design) -> Array:
    return _kernel(design, np.arange(design.count))


def _kernel(design: Design, chosen: Indices) -> Array:
    if design.sparse and len(chosen) * design.width <= _FEW_CELLS:
        tile = dense_rows(design, chosen)[:, :-1]
        return tile @ tile.T
    if design.sparse:
        rows = design.X[chosen].astype(np.float64, copy=False)
        return (rows @ rows.T).toarray()
    total = np.zeros((len(chosen), len(chosen)))
    for first in range(0, design.width - 1, TILE):
        checkpoint()
        tile = design.X[chosen, first : first + TILE] - design.centre[first : first + TILE]
        total += tile @ tile.T
    return total
