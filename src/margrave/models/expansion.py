"""Decision functions that are sums of kernel values: Σ coefficient × K(support vector, x) + intercept."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Rows, Vector, row_count, take
from margrave.compiled.kernel.collapse import fill_weights
from margrave.compiled.kernel.expansion import Weights
from margrave.compiled.support.lanes import padded
from margrave.matrices.gram.bits import BitGram, suits_bits
from margrave.matrices.gram.computed import ComputedGram
from margrave.matrices.gram.inverted import inverted_if_faster
from margrave.matrices.gram.supplied import LARGEST_TILE, call_diagonal, call_kernel
from margrave.matrices.kernels.kernel import Kernel
from margrave.matrices.rows import flat, less
from margrave.models.hyperplane import Hyperplane
from margrave.models.model import Model, RowwiseModel, check_width
from margrave.models.voting import Rule
from margrave.runtime.threads import run_all, thread_count

# Numbers in a chunk of rows, or in its decision values: they stay in the second-level cache or near it.
CHUNK = 1 << 18
# Work, in seconds, below which a second thread or a float32 pass does not repay setting it up.
BRIEF = 4e-4
# The seconds that a row takes for each of a vector's coefficients after the first.
TERM_SECONDS = 1e-10
# Added to every sum's error scale, to cover the coefficients that are too small for float32 to hold.
MIN_ERROR_SCALE = 1e-24
# Up to this many weights are held dense, which is faster, even if most are zero.
DENSE_WEIGHTS = 1 << 24
# From MANY_OUTPUTS outputs, a matrix product sums them faster if each vector counts in most, as a landmark does.
MANY_OUTPUTS = 32


@dataclass(frozen=True)
class Expansion(Model):
    """A built-in kernel's expansion. `coefficients` is sparse, with a row for each of `vectors`."""

    kernel: Kernel
    vectors: Rows
    coefficients: sparse.csr_array
    intercepts: Vector

    def __getstate__(self) -> dict[str, Any]:
        """The fields alone: what is cached suits this processor, and is soon made again."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _gram(self) -> ComputedGram:
        if suits_bits(self.kernel, self.vectors):
            return BitGram(self.kernel, self.vectors, 1)
        return inverted_if_faster(ComputedGram.of(self.kernel, self.vectors, 1))

    @cached_property
    def _terms(self) -> tuple[Indices, Weights, int]:
        """The vectors that have coefficients, those coefficients, and the number of outputs."""
        matrix = self.coefficients
        columns = (matrix.indptr[1:] > matrix.indptr[:-1]).nonzero()[0]
        starts = np.concatenate([matrix.indptr[columns], [matrix.nnz]], dtype=np.intp)
        return columns, Weights(np.array(matrix.data), matrix.indices.astype(np.intp), starts), matrix.shape[1]

    @cached_property
    def _error_scales(self) -> Vector:
        """For each problem, Σ |coefficient| ‖φ(vector)‖, which scales the rounding error of its float32 sums."""
        assert self._gram.float32 is not None
        return abs(self.coefficients).T @ self._gram.float32.norm_bounds + MIN_ERROR_SCALE

    @cached_property
    def _float32_matrix(self) -> Array | None:
        """The coefficients in float32, if they suit a matrix product. Its rounding varies, which `decide` allows."""
        matrix, (columns, _, outputs) = self.coefficients, self._terms
        suits = outputs >= MANY_OUTPUTS and 2 * matrix.nnz > len(columns) * outputs
        return matrix[columns].toarray().astype(np.float32) if suits else None

    @property
    def seconds_per_entry(self) -> float:
        """What the cost model gives for one kernel value."""
        return self._gram.seconds_per_entry

    def values(self, X: Rows, n_jobs: int | None) -> Array:
        parts = self._in_chunks(X, n_jobs, lambda chunk, threads: self._expand(self._gram, chunk, threads)[0])
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def decide(self, X: Rows, rule: Rule, n_jobs: int | None) -> Array:
        """Decide in float32, then in float64 for the rows where rounding could have changed the choice."""

        def in_float64(chunk: Rows, threads: int) -> Array:
            return rule(self._expand(self._gram, chunk, threads)[0], None)[0]

        def in_float32(chunk: Rows, threads: int) -> tuple[Array, Array | None]:
            assert single is not None
            with np.errstate(all="ignore"):  # A row beyond float32's range is left for float64.
                values, norms = self._expand(single, chunk, threads)
                rounding = single.worst_rounding_of(norms)
                rounding[~np.isfinite(values.sum(axis=0))] = np.inf
                return rule(values, (rounding, self._error_scales))

        if self._seconds(X) < BRIEF or (single := self._gram.float32) is None:
            return np.concatenate(self._in_chunks(X, n_jobs, in_float64))
        choices, certain = map(np.concatenate, zip(*self._in_chunks(X, n_jobs, in_float32), strict=True))
        if not certain.all():
            choices[~certain] = np.concatenate(self._in_chunks(X[~certain], n_jobs, in_float64))
        return choices

    def diagonal(self, X: Rows) -> Vector:
        """K(x, x) for each row."""
        formula, arrange = self._gram.formula, self._gram.layout.arrange
        norms = self._in_chunks(X, 1, lambda chunk, _: formula.points(*arrange(chunk)).norms)
        return formula.diagonal(np.concatenate(norms))

    def hyperplane(self, known: Mapping[int, Vector] | None = None) -> Hyperplane:
        """The linear kernel's functions as one dot product each. Some problems' weights may be `known` better."""
        origin, (problems, width) = self.kernel.origin, (len(self.intercepts), self.vectors.shape[1])
        vectors = self.vectors if origin is None else less(self.vectors, origin)
        if sparse.issparse(vectors) and problems * width > DENSE_WEIGHTS and not known:
            weights = self.coefficients.T @ vectors
        else:
            terms, weights = self.coefficients.tocsc(), np.empty((problems, width))
            rows, ends = terms.indices.astype(np.intp), terms.indptr.astype(np.intp)
            fill_weights(*flat(vectors), rows, terms.data, ends, np.zeros((2, width)), weights)
        for problem, own in (known or {}).items():
            weights[problem] = own
        return Hyperplane(weights, self.intercepts if origin is None else self.intercepts - weights @ origin)

    def _expand(self, gram: ComputedGram, X: Rows, threads: int) -> tuple[Array, Vector]:
        if gram.dtype is np.float32 and self._float32_matrix is not None:
            sums, norms = gram.expand_dense(X, self._terms[0], self._float32_matrix, threads)
        else:
            sums, norms = gram.expand(X, *self._terms, threads)
        sums += self.intercepts[:, None]
        return sums, norms

    def _seconds(self, X: Rows) -> float:
        columns, weights, _ = self._terms
        further = len(weights.values) - len(columns)
        return float(X.shape[0] * (len(columns) * self._gram.seconds_per_entry + further * TERM_SECONDS))

    def _in_chunks(self, X: Rows, n_jobs: int | None, task: Callable[[Rows, int], Any]) -> list[Any]:
        """`task` on each chunk of rows, widened to float64, and on the threads that it may use."""
        check_width(X, self.vectors.shape[1])
        count = X.shape[0]
        threads = thread_count(n_jobs) if self._seconds(X) > BRIEF else 1
        entries = X.nnz // count if self._gram.layout.sparse and not isinstance(X, np.ndarray) else X.shape[1]
        chunks = padded(count * max(entries, len(self.intercepts)) // CHUNK + 1, threads)  # So threads end together.
        step = padded(-(-count // chunks))
        if count <= step:
            return [task(X.astype(np.float64, copy=False), threads)]
        starts = range(0, count, step)
        return run_all(lambda at: task(X[at : at + step].astype(np.float64, copy=False), threads), starts, threads)


@dataclass(frozen=True)
class CallableExpansion(RowwiseModel):
    """The expansion of the user's kernel function, which is shown only the support vectors."""

    function: Callable[[Any, Any], Any]
    vectors: Rows
    coefficients: sparse.csr_array
    intercepts: Vector

    def values(self, X: Rows, n_jobs: int | None) -> Array:
        count, vectors = row_count(X), self.coefficients.shape[0]
        values = np.tile(self.intercepts[:, None], count)
        step = max(LARGEST_TILE**2 // max(vectors, 1), 1)
        for start in range(0, count if vectors else 0, step):
            rows = np.arange(start, min(start + step, count))
            tile = call_kernel(self.function, take(X, rows), self.vectors, (len(rows), vectors))
            values[:, rows] += (tile @ self.coefficients).T
        return values

    def diagonal(self, X: Rows) -> Vector:
        """K(x, x) for each row."""
        return call_diagonal(self.function, X, row_count(X))


@dataclass(frozen=True)
class PrecomputedExpansion(RowwiseModel):
    """An expansion whose input is the kernel values against every training row."""

    support: Indices
    coefficients: sparse.csr_array
    intercepts: Vector

    def values(self, X: Rows, n_jobs: int | None) -> Array:
        step = CHUNK // max(len(self.support), 1) + 1
        chunks = (X[start : start + step].take(self.support, axis=1) for start in range(0, len(X), step))
        return np.hstack([self._transposed @ chunk.T for chunk in chunks]) + self.intercepts[:, None]

    @cached_property
    def _transposed(self) -> sparse.csr_array:
        return self.coefficients.T.tocsr()
