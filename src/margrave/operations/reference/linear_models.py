"""The primal and dual objectives of the linear models, each written straight from its definition."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import compute_class_weight

from margrave.arrays import Array, Rows, Vector, dense
from margrave.operations.reference.training import UNKNOWN, Training, mismatch
from margrave.solvers.certificate import ONE_CLASS_FLOOR, Certificate

_TILE_ENTRIES = 1 << 20
_ROUNDING = 1e-9  # The relative distance within which dual coefficients meet their constraints.
_LAST_DIGITS = 1e-12  # The share of an entry that may differ, since on a huge column no float64 β balances exactly.


class _Fitted:
    """A model's weights and dual coefficients on its training rows. Arrays have a row for each problem."""

    def __init__(self, model: Any, training: Training, centred: bool = True) -> None:
        self.X, self.tol = training.matrix(model), getattr(model, "tol", 1e-4)
        self.coef = np.atleast_2d(dense(model.coef_)).astype(np.float64)
        intercept = model.intercept_ + np.zeros(len(self.coef))
        scaling = getattr(model, "intercept_scaling", None) if getattr(model, "fit_intercept", True) else 0.0
        self.free, self.scaling = scaling is None, scaling or 0.0
        # A free intercept lets the rows be measured from one of them, which keeps the digits of distant data.
        movable = self.free and centred and not sparse.issparse(self.X)
        self.origin = self.X[training.weights().argmax()].astype(np.float64) if movable else None
        level = intercept if self.origin is None else intercept + self.coef @ self.origin
        self.scores = np.hstack([self.coef @ tile.T for _, tile in self.tiles()]) + level[:, None]
        self.intercept = intercept
        self.penalised = np.column_stack([self.coef, intercept / self.scaling]) if self.scaling else self.coef
        self.beta = dense(model.dual_coef_) if hasattr(model, "dual_coef_") else None
        if self.beta is not None and self.beta.shape[1] != len(training):
            raise mismatch(f"it has {len(training)} rows, and the model was fitted on {self.beta.shape[1]}")

    def tiles(self) -> Iterator[tuple[slice, Rows]]:
        count = self.X.shape[0]
        step = max(_TILE_ENTRIES * count // max(self.X.size, 1), 1)
        for start in range(0, count, step):
            tile = self.X[start : start + step].astype(np.float64)
            yield slice(start, start + step), tile if self.origin is None else tile - self.origin

    def pull(self, beta: Array) -> Array:
        """Σ βx, with the column that stands for a penalised intercept."""
        pull = np.zeros_like(self.coef)
        for rows, tile in self.tiles():
            pull += beta[:, rows] @ tile
        return np.column_stack([pull, self.scaling * beta.sum(axis=1)]) if self.scaling else pull

    def nearest_pull(self, beta: Array) -> Array:
        """The `pull` that is nearest the weights, of those that the rows' last digits leave open."""
        pull, columns, shares = self.pull(beta), slice(self.coef.shape[1]), beta**2
        squares = sum(shares[:, rows] @ (tile * tile) for rows, tile in self.tiles())
        # Entries are measured from their mean, so that a distant origin excuses nothing.
        common = self.pull(shares)[:, columns] ** 2 / (shares.sum(axis=1, keepdims=True) + 1e-300)
        leeway = _LAST_DIGITS * np.sqrt(np.maximum(squares - common, 0))
        pull[:, columns] = np.clip(self.coef, pull[:, columns] - leeway, pull[:, columns] + leeway)
        return pull

    def certificate(self, primal: float, dual: float, feasible: bool, floor: float = 0.0) -> Certificate:
        return Certificate.of_gap(max(primal - dual, 0.0) if feasible else np.inf, primal, self.tol, floor)


def classifier(model: Any, training: Training) -> Certificate:
    """One-vs-rest, multilabel, or Crammer and Singer's problem."""
    fitted = _Fitted(model, training)
    outputs, squared = len(fitted.coef), model.loss == "squared_hinge"
    if np.ndim(getattr(model, "class_weight_", ())) == 2:
        positive = training.targets(outputs) == 1
        factors = np.where(positive, model.class_weight_[:, 1:], model.class_weight_[:, :1])
    else:
        numbers = training.class_numbers(model)
        positive = numbers == np.arange(len(model.classes_))[-outputs:, None]
        factors = np.where(numbers == UNKNOWN, 0.0, _class_factors(model, training)[numbers])
    cost, l1 = model.C * training.weights() * factors, getattr(model, "penalty", "l2") == "l1"
    if getattr(model, "multi_class", "ovr") == "crammer_singer":
        if outputs > 1:
            return _joint(fitted, positive, cost)
        cost, squared, l1 = 2 * cost, False, False
    return _separate(fitted, np.where(positive, 1.0, -1.0), cost * positive, cost * ~positive, 0.0, squared, l1)


def regressor(model: Any, training: Training) -> Certificate:
    fitted = _Fitted(model, training)
    targets = training.targets(len(fitted.coef))
    cost = model.C * training.weights() + np.zeros_like(targets)
    quantile = getattr(model, "quantile", None) or 0.5
    short, over = 2 * quantile * cost, 2 * (1 - quantile) * cost
    return _separate(fitted, targets, short, over, model.epsilon, model.loss.startswith("squared"), l1=False)


def one_class(model: Any, training: Training) -> Certificate:
    fitted, weights = _Fitted(model, training, centred=False), training.weights()
    total, beta = model.nu * weights.sum(), dense(model.dual_coef_)
    losses = weights @ np.maximum(-fitted.scores[0], 0)
    primal = (fitted.coef**2).sum() / 2 + total * fitted.intercept[0] + losses
    feasible = _within(beta, 0 * weights, weights) and abs(beta.sum() - total) <= _ROUNDING * total
    squares = np.concatenate([(tile * tile).sum(axis=1) for _, tile in fitted.tiles()])
    floor = ONE_CLASS_FLOOR * total**2 * np.average(squares, weights=weights)
    return fitted.certificate(primal, -(fitted.pull(beta) ** 2).sum() / 2, feasible, floor)


def _separate(
    fitted: _Fitted, targets: Array, short: Array, over: Array, epsilon: float, squared: bool, l1: bool
) -> Certificate:
    """Problems whose rows pay `short` for each unit below the target, and `over` for each above it."""
    residuals = targets - fitted.scores
    excess, cost = np.maximum(np.abs(residuals) - epsilon, 0), np.where(residuals > 0, short, over)
    losses = (cost * excess ** (2 if squared else 1)).sum(axis=1)
    beta = fitted.beta
    if beta is None:
        beta = np.sign(residuals) * cost * (2 * excess if squared else excess > 0)
        beta = _balanced(beta) if fitted.free else beta
    pull = fitted.pull(beta) if l1 else fitted.nearest_pull(beta)
    if l1:
        shrink = 1 / np.maximum(np.abs(pull).max(axis=1), 1.0)
        beta, primal, dual = beta * shrink[:, None], np.abs(fitted.penalised).sum(axis=1) + losses, 0.0
    else:
        primal, dual = (fitted.penalised**2).sum(axis=1) / 2 + losses, -(pull**2).sum(axis=1) / 2
    # With Σβ = 0 the targets can be measured from anywhere; their middle keeps most digits.
    level = np.median(targets, axis=1, keepdims=True) if fitted.free else 0.0
    dual = dual + (beta * (targets - level) - epsilon * np.abs(beta)).sum(axis=1)
    if squared:
        side = np.where(beta > 0, short, over)
        dual -= (beta**2 / np.where(side > 0, 4 * side, 1.0)).sum(axis=1)
        short, over = np.where(short > 0, np.inf, 0.0), np.where(over > 0, np.inf, 0.0)
    feasible = _within(beta, -over, short) and (not fitted.free or _cancels(beta, axis=1))
    return Certificate.combine([fitted.certificate(*pair, feasible) for pair in zip(primal, dual, strict=True)])


def _joint(fitted: _Fitted, own: Array, cost: Vector) -> Certificate:
    claims = fitted.scores - (fitted.scores * own).sum(axis=0) + ~own
    primal = (fitted.penalised**2).sum() / 2 + cost @ claims.max(axis=0)
    beta = fitted.beta
    if beta is None:
        beta = cost * (own - np.eye(len(own))[:, claims.argmax(axis=0)])
    dual = (beta * own).sum() - (fitted.pull(beta) ** 2).sum() / 2
    feasible = _within(beta, -np.inf, cost * own) and _cancels(beta, axis=0)
    return fitted.certificate(primal, dual, feasible and (not fitted.free or _cancels(beta, axis=1)))


def _class_factors(model: Any, training: Training) -> Vector:
    if hasattr(model, "class_weight_"):
        return model.class_weight_
    labels = model.classes_[training.class_numbers(model)]
    if model.class_weight != "balanced":
        return compute_class_weight(model.class_weight, classes=model.classes_, y=labels)
    totals = np.bincount(training.class_numbers(model), training.weights())
    return totals.mean() / totals


def _balanced(beta: Array) -> Array:
    """β with its heavier side scaled down to match the lighter."""
    up, down = np.maximum(beta, 0), np.maximum(-beta, 0)
    ups, downs = up.sum(axis=1, keepdims=True), down.sum(axis=1, keepdims=True)
    both = np.minimum(ups, downs)
    return both * (up / np.where(ups, ups, 1.0) - down / np.where(downs, downs, 1.0))


def _within(beta: Array, lower: Any, upper: Any) -> bool:
    return bool(np.all((beta >= lower * (1 + _ROUNDING)) & (beta <= upper * (1 + _ROUNDING))))


def _cancels(beta: Array, axis: int) -> bool:
    sizes = np.abs(beta).sum(axis=axis)
    return bool(np.all(np.abs(beta.sum(axis=axis)) <= _ROUNDING * sizes + 1e-14 * sizes.max()))
