"""Rows held on a device, which hand out dense tiles of themselves.

A tile has two columns beyond the features, the row's norm and a 1, so that one matrix product gives squared
distances.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.matrices.rows import flat
from margrave.runtime.device import Device, to_host


def _extended(xp: Any, features: Any, norms: Any) -> Any:
    return xp.concat([features, norms[:, None], xp.ones_like(norms)[:, None]], axis=1)


@dataclass(frozen=True)
class DenseRows:
    device: Device
    matrix: Any

    @staticmethod
    def of(device: Device, X: Array, centre: Vector | None, power: int) -> "DenseRows":
        """`X - centre` in float64, whose norms are the sums of |entry| ** `power`."""
        xp = device.xp
        features = xp.astype(device.put(X), xp.float64, copy=False)
        if centre is not None:
            features -= device.put(centre)
        return DenseRows(device, _extended(xp, features, xp.sum(xp.abs(features) ** power, axis=1)))

    def norms(self) -> Vector:
        return to_host(self.matrix[:, -2]).astype(np.float64)

    def narrowed(self, scale: float, power: int) -> "DenseRows":
        """The rows times `scale`, in float32."""
        factors = np.append(np.full(self.matrix.shape[1] - 2, scale), [scale**power, 1.0])
        return replace(
            self, matrix=self.device.xp.astype(self.matrix * self.device.put(factors), self.device.xp.float32)
        )

    def select(self, rows: Indices) -> "DenseRows":
        return replace(self, matrix=self.device.xp.take(self.matrix, self.device.put(rows), axis=0))

    def features(self, *others: Any) -> None:
        return None

    def tile(self, start: int, stop: int, features: None) -> Any:
        return self.matrix[start:stop, :]


@dataclass(frozen=True)
class SparseRows:
    """Entries under the key row × width + feature, in order, so that a tile is one search."""

    device: Device
    host: Rows
    keys: Any
    values: Any
    all_norms: Any
    rows: Any

    @staticmethod
    def of(device: Device, X: Rows, power: int) -> "SparseRows":
        values, indices, starts = flat(X)
        owners, values = np.repeat(np.arange(X.shape[0]), np.diff(starts)), values.astype(np.float64)
        norms = np.bincount(owners, np.abs(values) ** power, X.shape[0]).astype(np.float64)
        keys = np.append(owners * X.shape[1] + indices, np.iinfo(np.int64).max)  # A search never runs off the end.
        parts = keys, np.append(values, 0.0), norms, np.arange(X.shape[0])
        return SparseRows(device, X, *map(device.put, parts))

    def norms(self) -> Vector:
        return to_host(self.all_norms).astype(np.float64)

    def narrowed(self, scale: float, power: int) -> "SparseRows":
        xp = self.device.xp
        values, norms = xp.astype(self.values * scale, xp.float32), xp.astype(self.all_norms * scale**power, xp.float32)
        return replace(self, values=values, all_norms=norms)

    def select(self, rows: Indices) -> "SparseRows":
        return replace(self, rows=self.device.xp.take(self.rows, self.device.put(rows)))

    def features(self, *others: Any) -> Any:
        """The features that these rows and any `others` use. No other adds to their products with any row."""
        rows = np.concatenate([to_host(part.rows) for part in (self, *others)])
        return self.device.put(np.unique(self.host[rows].indices).astype(np.int64))

    def tile(self, start: int, stop: int, features: Any) -> Any:
        xp, rows = self.device.xp, self.rows[start:stop]
        wanted = xp.reshape(rows[:, None] * self.host.shape[1] + features[None, :], (-1,))
        places = xp.searchsorted(self.keys, wanted)
        found = xp.take(self.values, places) * xp.astype(xp.take(self.keys, places) == wanted, self.values.dtype)
        return _extended(xp, xp.reshape(found, (rows.shape[0], features.shape[0])), xp.take(self.all_norms, rows))


DeviceRows = DenseRows | SparseRows
