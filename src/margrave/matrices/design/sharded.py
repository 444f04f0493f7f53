"""The design matrix of rows that stay on the workers of a Dask cluster."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.matrices.design.base import Design
from margrave.matrices.rows import less
from margrave.runtime import costs
from margrave.runtime.cluster import ShardedRows, Shards, worker_threads
from margrave.runtime.threads import checkpoint


@dataclass(frozen=True, eq=False)
class ShardedDesign(Design):
    """Each worker has a `Design` of its own rows, and their sums are added on the client."""

    X: ShardedRows

    in_memory = False
    call_time = costs.DESIGN_CLUSTER_CALL

    @staticmethod
    def of(X: ShardedRows, intercept_scaling: float | None, threads: int = 1, centred: bool = True) -> "ShardedDesign":
        sample = Design.of(X.sample().astype(np.float64), intercept_scaling, centred=centred)
        return ShardedDesign(X, sample.centre, sample.constant, sample.free, threads)

    @cached_property
    def _parts(self) -> Shards:
        return self.X.shards.map(_part, self.centre, self.constant, self.free)

    @cached_property
    def sparse(self) -> bool:
        return self.X.sparse

    @cached_property
    def gram_time(self) -> float:
        return max(self._parts.gather_map(lambda part: part.gram_time))

    @cached_property
    def row_squares(self) -> Vector:
        return np.hstack(self._parts.gather_map(lambda part: part.row_squares))

    def columns(self, chosen: Indices) -> "ShardedDesign":
        return replace(self, X=self.X.columns(chosen), centre=self.centre[chosen])

    def subset(self, chosen: Indices) -> "ShardedDesign":
        return replace(self, X=self.X.subset(chosen))

    def local(self, chosen: Indices) -> tuple[Design, Indices]:
        return _part(self.X[chosen], self.centre, self.constant, self.free, self.threads), np.arange(len(chosen))

    def matvec(self, weights: Vector, out: Vector | None = None) -> Vector:
        checkpoint()
        return np.concatenate(self._parts.gather_map(Design.matvec, weights), out=out)

    def partial_rmatvec(self, chosen: Indices, scales: Vector) -> Vector:
        return self._sum(Design.partial_rmatvec, (self.width,), chosen, scales)

    def gram_diagonal(self, chosen: Indices, scales: Vector) -> Vector:
        return self._sum(Design.gram_diagonal, (self.width,), chosen, scales)

    def gram_matvec(self, chosen: Indices, scales: Vector, vector: Vector) -> Vector:
        return self._sum(Design.gram_matvec, (self.width,), chosen, scales, vector)

    def gram(self, chosen: Indices, scales: Vector) -> Array:
        return self._sum(Design.gram, (self.width, self.width), chosen, scales)

    def _sum(
        self, task: Callable[..., Array], shape: tuple[int, ...], chosen: Indices, scales: Vector, *more: Any
    ) -> Array:
        checkpoint()
        return sum(self._parts.gather_rows(task, self._parts.select(chosen), *more, values=scales), np.zeros(shape))


def _part(X: Rows, centre: Vector, constant: float, free: bool, threads: int | None = None) -> Design:
    if not isinstance(X, np.ndarray) and centre.any():
        X = less(X.astype(np.float64), centre)
    return Design(X, centre, constant, free, threads or worker_threads())


def design_of(X: Rows, intercept_scaling: float | None, threads: int, centred: bool = True) -> Design:
    """`Design.of`, for rows on this machine or on a cluster."""
    return (ShardedDesign if isinstance(X, ShardedRows) else Design).of(X, intercept_scaling, threads, centred)
