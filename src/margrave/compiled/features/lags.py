"""Weighted sums of a series' earlier values, for many neighbouring steps or many forecasts side by side."""

from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled_sums, inner
from margrave.compiled.support.lanes import pointer


@inner
def _add(target: Any, to: int, weight: float, source: Any, start: int, length: int) -> None:
    for j in range(length):
        target[to + j] += weight * source[start + j]


@compiled_sums
def filtered(values: Vector, starts: Indices, length: int, taps: tuple[Indices, Indices, Vector], width: int) -> Array:
    """`out[i, feature, j]` sums `weight × values[starts[i] + j − lag]` over the `taps`: (lags, features, weights)."""
    (lags, features, weights), out = taps, np.zeros((len(starts), width, length))
    target, source = pointer(out), pointer(values)
    for i, start in enumerate(starts):
        for tap in range(len(lags)):
            _add(target, (i * width + features[tap]) * length, weights[tap], source, start - lags[tap], length)
    return out


@compiled_sums
def feed_back(values: Array, lags: Indices, weights: Vector, predicted: Array, limit: float) -> None:
    """Add the weighted lags to each row of `predicted`, which within ±`limit` is then the next row of `values`."""
    horizon, paths = predicted.shape
    target, source = pointer(predicted), pointer(values)
    for ahead in range(horizon):
        now = len(values) - horizon + ahead
        for tap in range(len(lags)):
            _add(target, ahead * paths, weights[tap], source, (now - lags[tap]) * paths, paths)
        for path in range(paths):
            values[now, path] = min(max(predicted[ahead, path], -limit), limit)
