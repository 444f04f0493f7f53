"""Linear decision functions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Rows, Vector, dense
from margrave.models.model import RowwiseModel
from margrave.runtime.cluster import ShardedRows
from margrave.runtime.threads import run_in_parts, thread_count

# Float32 entries widened at a time.
CHUNK = 1 << 17
_FLOAT32_ROWS = 256  # Fewer rows do not repay rounding the weights to float32.
_MANY_ROWS = 8  # Fewer are as quick to read as the weights are.
_PRODUCT_TIME = 3e-10  # The seconds that a sparse product takes for each entry and problem.
_SHARED_TIME = 2e-3  # A product that takes more seconds than this is shared among threads.


@dataclass(frozen=True)
class Hyperplane(RowwiseModel):
    """`X @ weights.T + intercepts`. The weights have a row for each problem, and may be sparse."""

    weights: Rows
    intercepts: Vector

    def values(self, X: Rows, n_jobs: int | None = None) -> Array:
        if isinstance(X, ShardedRows):
            return np.hstack(X.shards.gather_map(self.values))
        if isinstance(X, np.ndarray) and X.dtype != np.float64:
            step = max(CHUNK // X.shape[1], 1)
            chunks = (X[start : start + step].astype(np.float64) for start in range(0, len(X), step))
            return np.hstack([self.values(chunk) for chunk in chunks])
        products = dense(X @ self.weights.T) if isinstance(X, np.ndarray) else self._sparse_products(X, n_jobs)
        products += self.intercepts
        return products.T

    def ranks_in_float32(self, X: Any) -> bool:
        """Whether `X` is a large float32 array, on which `highest` is quicker than `values`."""
        if not (isinstance(X, np.ndarray) and X.dtype == np.float32 and isinstance(self.weights, np.ndarray)):
            return False
        return X.ndim == 2 and len(X) >= _FLOAT32_ROWS and len(self.intercepts) > 2

    def highest(self, X: Array) -> tuple[Indices, bool]:
        """`values(X).argmax(axis=0)` for float32 rows, and whether those values are all finite.

        It multiplies in float32, and again in float64 the rows whose answer the rounding could have changed.
        """
        weights, intercepts = self.weights.T.astype(np.float32), self.intercepts.astype(np.float32)
        # Two values may each be off by this much of ‖x‖‖w‖ + |b|. The norm has a floor for weights that underflow.
        error = (X.shape[1] + 4) * np.finfo(np.float32).eps
        norm, offset = np.sqrt(np.vecdot(self.weights, self.weights).max()) + 1e-30, np.abs(self.intercepts).max()
        best, sure = np.empty(len(X), np.intp), np.empty(len(X), bool)
        step = max(CHUNK // max(self.weights.shape), _FLOAT32_ROWS)
        for start in range(0, len(X), step):
            rows, part = X[start : start + step], slice(start, start + step)
            lengths, values = np.sqrt(np.einsum("ij,ij->i", rows, rows), dtype=np.float64) + 1e-18, rows @ weights
            values += intercepts
            every, best[part] = np.arange(len(rows)), values.argmax(axis=1)
            first = values[every, best[part]]
            values[every, best[part]] = -np.inf
            lead = first - values[every, values.argmax(axis=1)]
            sure[part] = (error * (lengths * norm + offset) + 1e-37 < lead) & (lead < np.inf)
        if sure.all():
            return best, True
        values = self.values(X[~sure])
        best[~sure] = values.argmax(axis=0)
        return best, bool(np.isfinite(values).all() and np.isfinite(X[~sure]).all())

    def _sparse_products(self, X: Rows, n_jobs: int | None) -> Array:
        weights, problems = self._by_column, len(self.intercepts)
        if (seconds := X.size * problems * _PRODUCT_TIME) < _SHARED_TIME:
            return dense(X @ weights)
        products = np.empty((X.shape[0], problems))

        def part(start: int, stop: int) -> None:
            products[start:stop] = dense(_stretch(X, start, stop) @ weights)

        run_in_parts(part, len(products), 1, seconds, thread_count(n_jobs))
        return products

    def shows_gaps_in(self, X: Any) -> bool:
        """Whether `X` is a large table in which any NaN or infinity would spoil the first problem's values.

        Those are then quicker to look through than `X` is. A product may skip a weight of zero.
        """
        shape: Any = () if sparse.issparse(X) else getattr(X, "shape", ())
        large = len(shape) == 2 and shape[0] >= _MANY_ROWS and shape[0] * shape[1] >= CHUNK
        return large and isinstance(self.weights, np.ndarray) and bool(self.weights[0].all())

    @cached_property
    def _by_column(self) -> Rows:
        """The weights as a product with sparse rows needs them. SciPy would otherwise copy them at every call."""
        return self.weights.T.tocsr() if sparse.issparse(self.weights) else np.ascontiguousarray(self.weights.T)


def _stretch(X: Rows, start: int, stop: int) -> Rows:
    """`X[start:stop]` of a CSR matrix. SciPy's own slicing would take as long as a product with many problems."""
    entries = slice(X.indptr[start], X.indptr[stop])
    starts = X.indptr[start : stop + 1] - entries.start
    return sparse.csr_array((X.data[entries], X.indices[entries], starts), (stop - start, X.shape[1]))
