"""A learned metric, as `matrices.metric` applies it."""

import numpy as np

from margrave.io.onnx.graph import Value
from margrave.matrices.metric import Metric


def mapped(rows: Value, metric: Metric) -> Value:
    """A warp is its first height, plus the rise of each piece times the share of that piece below the cell."""
    cells, knots = rows.Gather(metric.warped, axis=1), metric.knots.T
    warped = cells * 0.0 + metric.heights[:, 0]
    for start, width, rise in zip(knots, np.diff(knots, axis=0), np.diff(metric.heights.T, axis=0), strict=False):
        if rise.any():
            warped = warped + ((cells - start) / np.where(width > 0, width, 1.0)).Clip(0.0, 1.0) * rise
    if len(metric.scaled):
        warped = rows.graph.joined([warped, rows.Gather(metric.scaled, axis=1) * metric.scales])
    if not len(metric.mixed):
        return warped
    sources = np.arange(len(metric.mixing))
    sources[metric.mixed] = len(sources) + np.arange(len(metric.mixed))
    return rows.graph.joined([warped, warped @ metric.mixing]).Gather(sources, axis=1)
