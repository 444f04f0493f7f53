"""The design matrix of dense rows on a GPU, or on any device with the array API."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.matrices.design.base import Design
from margrave.runtime import costs
from margrave.runtime.device import Device, to_host
from margrave.runtime.threads import checkpoint

# Entries gathered at a time, which bounds the temporary arrays.
TILE = 1 << 24
# The bytes for each entry: the rows in float64, while they are prepared and beside the samples and columns of them.
ENTRY_BYTES = 24


@dataclass(frozen=True, eq=False)
class DeviceDesign(Design):
    """Passes over many rows run on `device`, in float64. What takes only a few rows uses the host's copy."""

    device: Device = field(kw_only=True)

    in_memory = False
    call_time = costs.DESIGN_DEVICE_CALL

    @staticmethod
    def on(device: Device | None, host: Design) -> Design:
        """`host` on `device`; or as it is, for None."""
        if device is None:
            return host
        if host.sparse:
            raise ValueError("A linear model on a device needs dense rows. Pass X.toarray(), or leave device unset.")
        device.require_free(ENTRY_BYTES * host.X.size)
        return DeviceDesign(host.X, host.centre, host.constant, host.free, device=device)

    @cached_property
    def _matrix(self) -> Rows:
        xp, put = self.device.xp, self.device.put
        centred = xp.astype(put(self.X), xp.float64, copy=False) - put(self.centre)
        return xp.concat(
            [centred, xp.full((self.count, 1), self.constant, dtype=xp.float64, device=self.device.place)], axis=1
        )

    def local(self, chosen: Indices) -> tuple[Design, Indices]:
        return Design(self.X, self.centre, self.constant, self.free, self.threads), chosen

    def matvec(self, weights: Vector, out: Vector | None = None) -> Vector:
        checkpoint()
        out = np.empty(self.count) if out is None else out
        out[:] = to_host(self._matrix @ self.device.put(weights))
        return out

    def partial_rmatvec(self, chosen: Indices, scales: Vector) -> Vector:
        return self._sum(lambda rows, own: own @ rows, (self.width,), chosen, scales)

    def gram_diagonal(self, chosen: Indices, scales: Vector) -> Vector:
        return self._sum(lambda rows, own: own @ rows**2, (self.width,), chosen, scales)

    def gram_matvec(self, chosen: Indices, scales: Vector, vector: Vector) -> Vector:
        there = self.device.put(vector)
        return self._sum(lambda rows, own: (own * (rows @ there)) @ rows, (self.width,), chosen, scales)

    def gram(self, chosen: Indices, scales: Vector) -> Array:
        return self._sum(lambda rows, own: (rows.T * own) @ rows, (self.width, self.width), chosen, scales)

    def _sum(self, term: Callable[[Any, Any], Any], shape: tuple[int, ...], chosen: Indices, scales: Vector) -> Array:
        """The total of `term` over tiles of the chosen rows, each with its scales."""
        xp, put, step = self.device.xp, self.device.put, max(TILE // self.width, 1)
        total = xp.zeros(shape, dtype=xp.float64, device=self.device.place)
        for top in range(0, len(chosen), step):
            checkpoint()
            total += term(xp.take(self._matrix, put(chosen[top : top + step]), axis=0), put(scales[top : top + step]))
        return np.array(to_host(total))
