"""Each kernel as its textbook formula, and its product with a vector of coefficients."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lu_factor, lu_solve
from sklearn.base import BaseEstimator

from margrave.arrays import Array, Indices, Rows, Vector, dense
from margrave.operations.reference.points import TILE_ROWS, Points, Tile, pieces
from margrave.runtime.blas import single_threaded_blas
from margrave.runtime.threads import run_all, thread_count
from margrave.sklearn_private import fitted_gamma, safe_indexing

DIAGONAL_ROWS = 32  # The diagonal is cut from blocks this small, so few values are wasted.
BALANCE = 5e-10  # The share of Σ |βx| + ‖w‖ by which a weight may differ from Σ βx. Centring may double that sum.


@dataclass(frozen=True)
class Kernel:
    """`take` gathers training rows by number, and `block` gives the kernel between two such gatherings."""

    take: Callable[[Indices], Any]
    block: Callable[[Any, Any], Array]
    tile_rows: int = TILE_ROWS
    threads: int = field(default=1, kw_only=True)

    def apply(self, rows: Indices, coefficients: Vector, total: float) -> Vector:
        """Kβ on the given rows, for coefficients that belong to the same rows and should sum to `total`."""
        support = np.flatnonzero(coefficients)

        def sums(down: slice) -> Vector:
            tile, values = self.take(rows[down]), np.zeros(len(rows[down]))
            for across in pieces(len(support), self.tile_rows):
                values += self.block(tile, self.take(rows[support[across]])) @ coefficients[support[across]]
            return values

        with single_threaded_blas():
            return np.concatenate(run_all(sums, list(pieces(len(rows), self.tile_rows)), self.threads))

    def diagonal(self, rows: Indices) -> Vector:
        tiles = (self.take(rows[piece]) for piece in pieces(len(rows), DIAGONAL_ROWS))
        return np.concatenate([np.diag(self.block(tile, tile)) for tile in tiles])

    def centred(self) -> "Kernel":
        """The kernel for a problem that is the same wherever the feature space has its origin."""
        return self

    def level_rounding(self, rows: Indices, sizes: Vector) -> float:
        """How far rounding may raise or lower all of Kβ together, for coefficients of these sizes."""
        return 0.0


@dataclass(frozen=True)
class LinearKernel(Kernel):
    """Goes through the weight vector. `offset` is the data's middle, from which `block` measures the rows."""

    offset: Vector | float = 0.0
    # The data's columns in the head and in the tail of a tile.
    columns: tuple[Indices, ...] = ()

    def centred(self) -> Kernel:
        return replace(self, offset=0.0)

    def level_rounding(self, rows: Indices, sizes: Vector) -> float:
        squares = sum(
            sizes[piece] ** 2 @ self.take(rows[piece]).moved ** 2 for piece in pieces(len(rows), self.tile_rows)
        )
        return float(np.finfo(float).eps * np.sum(np.abs(self.offset) * np.sqrt(squares)))

    def apply(self, rows: Indices, coefficients: Vector, total: float) -> Vector:
        centre = self._centre(rows, coefficients)
        return self._products(rows, centre, self._sums(rows, centre, coefficients, total)[0])

    def judge(self, weights: Rows, rows: Indices, coefficients: Vector, total: float) -> tuple[Vector, float]:
        """`apply` for a model that predicts by these `weights`, and how far its own values are from that.

        On a huge column the terms of Σ βx cancel to less than the last digit of a coefficient. A weight takes the sum's
        place if it is the sum for entries within `BALANCE` of the true ones, or too near for the objective to tell.
        """
        centre, stated = self._centre(rows, coefficients), _dense(weights[:, np.concatenate(self.columns)])[0]
        summed, sizes = self._sums(rows, centre, coefficients, total)
        used = np.where(np.abs(stated - summed) <= BALANCE * (sizes + np.linalg.norm(stated)), stated, summed)
        return self._products(rows, centre, used), float(np.ptp(self._products(rows, centre, stated - used)))

    def _tiles(self, rows: Indices) -> Iterator[tuple[slice, Tile]]:
        return ((piece, self.take(rows[piece])) for piece in pieces(len(rows), self.tile_rows))

    def _centre(self, rows: Indices, coefficients: Vector) -> Vector:
        """The middle of the support vectors. Sums about it cancel least, however far off the other rows are."""
        shares = np.abs(coefficients) / (np.abs(coefficients).sum() or 1.0)
        return np.sum([shares[piece] @ tile.head for piece, tile in self._tiles(rows)], axis=0)

    def _sums(self, rows: Indices, centre: Vector, coefficients: Vector, total: float) -> tuple[Vector, Vector]:
        """Σ βx and Σ |βx| for each column of the head, and then of the tail."""
        (sums, sizes), split = np.zeros((2, sum(map(len, self.columns))), np.longdouble), len(centre)
        for piece, tile in self._tiles(rows):
            own, moved = coefficients[piece], tile.head - centre
            # Summed wider: on unscaled columns the terms dwarf their sum.
            sums[:split] += np.einsum("i,ij->j", own, moved, dtype=np.longdouble)
            sizes[:split] += np.abs(own) @ np.abs(moved)
            if tile.tail is not None:
                sums[split:] += own @ tile.tail
                sizes[split:] += np.abs(own) @ abs(tile.tail)
        # The exact total stands in for the coefficients' own sum, whose rounding the centre would magnify.
        sums[:split] += total * (centre - (tile.origin - self.offset))
        return sums.astype(np.float64), sizes.astype(np.float64)

    def _products(self, rows: Indices, centre: Vector, weights: Vector) -> Vector:
        values, (head, tail) = np.empty(len(rows)), np.split(weights, [len(centre)])
        for piece, tile in self._tiles(rows):
            values[piece] = (tile.head - centre) @ head + (0.0 if tile.tail is None else tile.tail @ tail)
        return values + (centre - (tile.origin - self.offset)) @ head


@dataclass(frozen=True, kw_only=True)
class LandmarkKernel(Kernel):
    """Nyström's K(x, L) K(L, L)⁻¹ K(L, z), for the rows L at `landmarks`. Its `diagonal` stays the exact one."""

    landmarks: Indices

    @cached_property
    def matrix(self) -> Array:
        return np.vstack([tile for _, tile in self._tiles(self.landmarks)])

    @cached_property
    def _factors(self) -> Any:
        return lu_factor(self.matrix)

    def expansion(self, rows: Indices, coefficients: Vector) -> Vector:
        """The coefficients on the landmarks that give the same function as these on the rows."""
        support, sums = np.flatnonzero(coefficients), np.zeros(len(self.landmarks))
        for piece, tile in self._tiles(rows[support]):
            sums += coefficients[support[piece]] @ tile
        return lu_solve(self._factors, sums)

    def apply(self, rows: Indices, coefficients: Vector, total: float) -> Vector:
        expansion = self.expansion(rows, coefficients)
        return np.concatenate([tile @ expansion for _, tile in self._tiles(rows)])

    def _tiles(self, rows: Indices) -> Iterator[tuple[slice, Array]]:
        groups = [self.take(self.landmarks[piece]) for piece in pieces(len(self.landmarks), self.tile_rows)]
        for piece in pieces(len(rows), self.tile_rows):
            taken = self.take(rows[piece])
            yield piece, np.hstack([self.block(taken, group) for group in groups])


def named_kernel(model: BaseEstimator, X: Rows) -> Kernel:
    """The model's kernel on a checked matrix."""
    name = model.kernel
    if name == "precomputed":
        return Kernel(lambda rows: rows, lambda rows, columns: _dense(X[np.ix_(rows, columns)]))
    points = Points(X, centre=name in ("rbf", "exponential") or (name == "linear" and not hasattr(model, "row_coef_")))
    if name == "linear":
        return LinearKernel(points.tile, Tile.products, points.tile_rows, points.origin, points.columns)
    gamma = fitted_gamma(model)
    formulas: dict[str, Callable[[Tile, Tile], Array]] = {
        "poly": lambda a, b: (gamma * a.products(b) + model.coef0) ** model.degree,
        "sigmoid": lambda a, b: np.tanh(gamma * a.products(b) + model.coef0),
        "cosine": lambda a, b: a.products(b) / np.outer(_lengths(a), _lengths(b)),
        "tanimoto": _tanimoto,
        "rbf": lambda a, b: _decay(a.squared_distances(b, 1 / gamma if gamma else np.inf), gamma),
        "exponential": lambda a, b: _decay(np.sqrt(a.squared_distances(b, 0.0)), gamma),
        "laplacian": lambda a, b: _decay(a.manhattan_distances(b), gamma),
        "chi2": lambda a, b: _decay(a.chi2_distances(b), gamma),
    }
    return Kernel(points.tile, formulas[name], points.tile_rows, threads=thread_count(getattr(model, "n_jobs", None)))


def callable_kernel(function: Callable[[Any, Any], Any], X: Any) -> Kernel:
    """A caller's own kernel, which gets the rows in the container that they came in."""
    X = X.tocsr() if sparse.issparse(X) else X
    return Kernel(lambda rows: safe_indexing(X, rows), lambda a, b: _dense(function(a, b)))


def is_convex(model: BaseEstimator) -> bool:
    return not (model.kernel == "sigmoid" or (model.kernel == "poly" and model.coef0 < 0))


def _decay(distances: Array, gamma: float) -> Array:
    distances *= -gamma
    # exp is slow where it underflows, and values this small are lost in any sum.
    return np.exp(np.maximum(distances, -300, out=distances), out=distances)


def _tanimoto(a: Tile, b: Tile) -> Array:
    products = a.products(b)
    union = np.add.outer(a.squared_norms, b.squared_norms) - products
    return np.divide(products, union, out=np.ones_like(union), where=union > 0)


def _lengths(tile: Tile) -> Vector:
    """Row lengths, with 1 for an empty row: its cosine with everything is zero."""
    return np.sqrt(np.where(tile.squared_norms > 0, tile.squared_norms, 1.0))


def _dense(block: Any) -> Array:
    return np.asarray(dense(block), dtype=np.float64)
