"""How rows are held for the compiled loops: moved to the centre, dense or sparse, in one precision."""

from dataclasses import dataclass
from math import prod

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Rows, Vector, read_only
from margrave.compiled.support.rows import fill_sparse
from margrave.matrices.centres import distant_centre, medians, spaced_rows
from margrave.matrices.kernels.kernel import Kernel
from margrave.matrices.rows import features_in_use, flat, less, renumbered

# Dense rows go sparse when no more than this share of their entries differ from the column's median, as
# with standardised categories. A sparse entry costs about three dense ones.
SPARSE_SHARE = 0.3
# Below this many rows, converting costs more than it saves.
SPARSE_FROM = 200
# Sparse rows give distances as differences of norms, which lose digits beyond this γ‖x‖².
LARGEST_EXPONENT = 1e4
# Beyond this one they lose most of their digits, so the matrix is made dense.
MAX_EXPONENT = 1e10
# It is not if it would have more cells than this.
MOST_CELLS = 1 << 26
# Entries converted at a time, which bounds the temporary arrays. A prediction's chunk of rows takes one go.
CHUNK = 1 << 19


@dataclass(frozen=True)
class Layout:
    """The form that a kernel's rows take. Subtracting `offset` leaves its values as they are."""

    sparse: bool
    offset: Vector | None = None
    features: Array | None = None

    @staticmethod
    def of(kernel: Kernel, X: Rows) -> "Layout":
        """The fastest layout in which float64 loses nothing on these rows."""
        movable = kernel.type.translation_invariant
        if sparse.issparse(X):
            return Layout._of_sparse(kernel, X, movable)
        if len(X) >= SPARSE_FROM and kernel.origin is None:
            centre = medians(X) if movable else np.zeros(X.shape[1])
            if np.mean(spaced_rows(X) != centre) <= SPARSE_SHARE and not _cancels(kernel, X, centre):
                return Layout(True, centre if centre.any() else None)
        return Layout(False, kernel.origin)

    @staticmethod
    def _of_sparse(kernel: Kernel, X: Rows, movable: bool) -> "Layout":
        # Under a root, distances that cancel are still right, but slow, so a distant centre is always looked for.
        if kernel.type.link.smooth and not _cancels(kernel, X.data[:, None], 0.0):
            return Layout(True, kernel.origin, features_in_use(X))
        offset = distant_centre(X) if movable else None
        moved = X if offset is None else less(X, offset)
        if prod(X.shape) <= MOST_CELLS and _cancels(kernel, moved.data[:, None], 0.0, MAX_EXPONENT):
            return Layout(False)
        return Layout(True, offset, features_in_use(X))

    def arrange(self, X: Rows) -> tuple[Array, Array | None, Indices]:
        """`X` in this layout, as flat arrays. Rows that are in it already are not copied.

        Float32 rows stay float32, which is exact for the rows that the layout was made from.
        """
        X = renumbered(X, self.features)
        if self.sparse and isinstance(X, np.ndarray):
            return _compressed(X, np.zeros(X.shape[1]) if self.offset is None else self.offset)
        if not self.sparse and not isinstance(X, np.ndarray):
            X = X.toarray()
        return flat(X if self.offset is None else less(X, self.offset))


def _cancels(kernel: Kernel, X: Array, centre: Vector | float, limit: float = LARGEST_EXPONENT) -> bool:
    """Whether some row lies so far out that sparse distances would lose digits."""
    if not kernel.type.is_distance or not X.size:
        return False
    for axis in None, 0:  # The ends of all columns together come several times sooner, and mostly settle it.
        furthest = np.maximum(X.max(axis=axis) - centre, centre - X.min(axis=axis))
        if kernel.gamma * furthest.max() ** kernel.type.gamma_power <= limit:
            return False
    return True


def _compressed(X: Array, offset: Vector) -> tuple[Array, Array, Indices]:
    """`X - offset` as the flat arrays of a sparse matrix."""
    step = max(CHUNK // X.shape[1], 1)
    room = min(step, len(X)) * X.shape[1] + 1
    values, indices, starts = np.empty(room), np.empty(room, np.int32), np.zeros(len(X) + 1, np.intp)
    value_parts, index_parts = [], []
    for first in range(0, len(X), step):
        count = fill_sparse(read_only(X[first : first + step]), read_only(offset), values, indices, starts[first:])
        value_parts.append(values[:count].copy())
        index_parts.append(indices[:count].copy())
    return read_only(np.concatenate(value_parts)), read_only(np.concatenate(index_parts)), starts
