"""Prediction on a device."""

from dataclasses import dataclass

import numpy as np

from margrave.arrays import Array, Rows, dense
from margrave.matrices.gram.on_device import DeviceGram
from margrave.models.expansion import Expansion
from margrave.models.model import Model
from margrave.runtime.device import Device, to_host
from margrave.runtime.memory import cache_bytes

# Numbers in a chunk of rows, or in its decision values.
CHUNK = 1 << 26


@dataclass(frozen=True)
class DeviceExpansion(Expansion):
    """An expansion that is summed on `device`, in float64. Its rows are dense."""

    device: Device

    decide = Model.decide

    def values(self, X: Rows, n_jobs: int | None) -> Array:
        columns = self._terms[0]
        vectors = dense(self.vectors[columns])
        values = np.tile(self.intercepts[:, None], len(X))
        step = max(CHUNK // max(X.shape[1], len(self.intercepts)), 1)
        for start in range(0, len(X) if len(columns) else 0, step):
            chunk = X[start : start + step]
            gram = DeviceGram.of(self.kernel, np.vstack([vectors, chunk]), self.device, cache_bytes(None))
            rows = gram.rows.select(len(columns) + np.arange(len(chunk)))
            sums = gram.sums(rows, len(chunk), np.arange(len(columns)), self.coefficients[columns])
            values[:, start : start + step] += to_host(sums)
        return values
