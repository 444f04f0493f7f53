"""scikit-learn's scalers."""

from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.base import BaseEstimator

from margrave.io.onnx.graph import Value
from margrave.sklearn_private import standardiser

# Below this, scikit-learn takes a length, or a power's distance from its special case, for zero.
NEGLIGIBLE = np.finfo(np.float64).eps


def _standard(rows: Value, step: BaseEstimator) -> Value:
    rows = rows - step.mean_ if step.with_mean else rows
    return rows / step.scale_ if step.with_std else rows


def _robust(rows: Value, step: BaseEstimator) -> Value:
    rows = rows - step.center_ if step.with_centering else rows
    return rows / step.scale_ if step.with_scaling else rows


def _min_max(rows: Value, step: BaseEstimator) -> Value:
    rows = rows * step.scale_ + step.min_
    return rows.Clip(*map(float, step.feature_range)) if step.clip else rows


def _max_abs(rows: Value, step: BaseEstimator) -> Value:
    rows = rows / step.scale_
    return rows.Clip(-1.0, 1.0) if getattr(step, "clip", False) else rows


def _normalised(rows: Value, step: BaseEstimator) -> Value:
    if step.norm == "l2":
        lengths = (rows * rows).total().Sqrt()
    else:
        lengths = rows.Abs().total() if step.norm == "l1" else rows.Abs().ReduceMax([1])
    return rows / (lengths < 10 * NEGLIGIBLE).Where(1.0, lengths)


def _power(rows: Value, step: BaseEstimator) -> Value:
    def box_cox(base: Value, powers: Any) -> Value:
        flat = np.abs(powers) < NEGLIGIBLE
        return rows.graph.node("Where", flat, base.Log(), (base.Pow(powers) - 1.0) / np.where(flat, 1.0, powers))

    if step.method == "box-cox":
        rows = box_cox(rows, step.lambdas_)
    else:
        base = rows.Abs() + 1.0
        rows = (rows < 0.0).Where(box_cox(base, 2 - step.lambdas_).Neg(), box_cox(base, step.lambdas_))
    return _standard(rows, standardiser(step)) if step.standardize else rows


SCALERS = {
    preprocessing.StandardScaler: _standard,
    preprocessing.RobustScaler: _robust,
    preprocessing.MinMaxScaler: _min_max,
    preprocessing.MaxAbsScaler: _max_abs,
    preprocessing.Normalizer: _normalised,
    preprocessing.PowerTransformer: _power,
}
