"""A subproblem whose gradient stays on a device, so that only a block crosses in each round."""

from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.smo.state import BETA, GROUP, LOWER, RIDGE, UPPER
from margrave.matrices.gram.base import Gram
from margrave.runtime.device import to_host
from margrave.solvers.kernel.subproblem import Subproblem, Update


class DeviceSubproblem(Subproblem):
    """Shares the state of `problem`, whose own gradient is out of date between `upload` and `download`."""

    def __init__(self, problem: Subproblem, gram: Gram) -> None:
        assert gram.device is not None
        self.__dict__.update(vars(problem))
        self._device, self._xp = gram.device, gram.device.xp
        self._sums = gram.sums_on_device(self.distinct)
        self._places = self._xp.arange(len(self.rows), dtype=self._xp.int64, device=self._device.place)
        self._row_of = None
        if self._spread is not None:
            self._row_of = self._device.put(np.pad(self._spread, (0, len(self.rows) - self.count)))
        groups = len(self.low)
        self._signs = self._device.put(np.array([[1.0], [-1.0]] * groups))
        self.upload()

    def upload(self) -> None:
        self._gradient, self._barriers = (
            self._device.put(self.gradient),
            self._device.put(self._barriers_of(self.state)),
        )

    def download(self) -> None:
        self.gradient[:] = to_host(self._gradient)

    def _barriers_of(self, state: Array) -> Array:
        """For each group, a row for rising and one for falling: 0 where a variable can, and else ∞."""
        moves = state[BETA] < state[UPPER], state[BETA] > state[LOWER]
        can = [move & (state[GROUP] == group) for group in range(len(self.low)) for move in moves]
        return np.where(can, 0.0, np.inf)

    def kkt_violation(self) -> tuple[float, int]:
        xp = self._xp
        self._keys = self._signs * self._gradient + self._barriers  # The worst violators have the least keys.
        least = xp.stack([xp.min(self._keys[side, :]) for side in range(2 * len(self.low))])
        opposite = xp.reshape(xp.flip(xp.reshape(least, (-1, 2)), axis=1), (-1, 1))
        live = xp.sum(xp.astype(xp.any(self._keys <= -opposite, axis=0), xp.float64), keepdims=True)
        *ends, count = to_host(xp.concat([least, live])).tolist()
        self.low[:], self.high[:] = ends[::2], np.negative(ends[1::2])
        finite = np.isfinite([self.low, self.high])
        self.middle[:] = np.where(finite, [self.low, self.high], 0).sum(axis=0) / np.maximum(finite.sum(axis=0), 1)
        return max(float((self.high - self.low).max()), 0.0), int(count)

    def worst_violators(self, size: int, kept: Indices) -> Indices:
        xp, sides = self._xp, 2 * len(self.low)
        ranked = xp.stack([xp.argsort(self._keys[side, :])[:size] for side in range(sides)])
        ranked = to_host(ranked).T.ravel()  # The worst of each side first, then the second worst of each, and so on.
        can = np.isfinite(self._barriers_of(self.state[:, ranked]))[
            np.arange(len(ranked)) % sides, np.arange(len(ranked))
        ]
        candidates = np.concatenate([kept, ranked[can]])
        return candidates[np.sort(np.unique(candidates, return_index=True)[1])][:size]

    def block(self, positions: Indices, spare: int = 0) -> tuple[Array, Indices]:
        self.gradient[positions] = to_host(self._xp.take(self._gradient, self._device.put(positions)))
        return super().block(positions, spare)

    def commit(self, positions: Indices, block: Array, rows: Indices, norm_bounds: Vector) -> Update:
        # The standard has no assignment through an index array, so each variable looks itself up in the block.
        xp, order = self._xp, np.argsort(positions)
        sorted_positions = self._device.put(np.append(positions[order], len(self.rows)))
        barriers: Any = self._device.put(self._barriers_of(block[:, np.append(order, 0)]))
        found = xp.searchsorted(sorted_positions, self._places)
        chosen = xp.take(sorted_positions, found) == self._places
        self._barriers = xp.where(chosen, xp.take(barriers, found, axis=1), self._barriers)
        if self.ridge[positions].any():
            change = block[RIDGE, order] * (block[BETA, order] - self.beta[positions[order]])
            self._gradient += xp.take(self._device.put(np.append(change, 0.0)), found) * xp.astype(chosen, xp.float64)
        return super().commit(positions, block, rows, norm_bounds)

    def add(self, gram: Gram, columns: Indices, coefficients: Vector) -> None:
        if len(columns):
            sums = self._sums(columns, coefficients)
            self._gradient += sums if self._row_of is None else self._xp.take(sums, self._row_of)
