"""Linear decision functions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Rows, Vector, dense
from margrave.models.model import RowwiseModel
from margrave.runtime.cluster import ShardedRows
from margrave.runtime.threads import run_in_parts, thread_count

# Float32 entries widened at a time.
CHUNK = 1 << 17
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
            return np.hstack(X.shards.each(self.values))
        if isinstance(X, np.ndarray) and X.dtype != np.float64:
            step = max(CHUNK // X.shape[1], 1)
            chunks = (X[start : start + step].astype(np.float64) for start in range(0, len(X), step))
            return np.hstack([self.values(chunk) for chunk in chunks])
        products = dense(X @ self.weights.T) if isinstance(X, np.ndarray) else self._sparse_products(X, n_jobs)
        products += self.intercepts
        return products.T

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
