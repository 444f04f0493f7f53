"""The primal and dual objectives of the linear models, each written straight from its definition."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import compute_class_weight

from margrave.arrays import Array, Rows, Vector, dense
from margrave.operations.reference.training import UNKNOWN, Training, mismatch
from margrave.solvers.certificate import HUGE_COLUMN, ONE_CLASS_FLOOR, Certificate

_TILE_ENTRIES = 1 << 20
_ROUNDING = 1e-9  # The relative distance within which dual coefficients meet their constraints.
_LAST_DIGITS = 1e-12  # The share of an entry that may differ, since on a huge column no float64 β balances exactly.


class _Fitted:
    """A model's weights and dual coefficients on its training rows. Arrays have a row for each problem."""

    def __init__(self, model: BaseEstimator, training: Training, centred: bool = True) -> None:
        self.X, self.tol = training.matrix(model), getattr(model, "tol", 1e-4)
        self.coef = np.atleast_2d(dense(model.coef_)).astype(np.float64)
        intercept = model.intercept_ + np.zeros(len(self.coef))
        scaling = getattr(model, "intercept_scaling", None) if getattr(model, "fit_intercept", True) else 0.0
        self.free, self.scaling = scaling is None, scaling or 0.0
        # A free intercept lets the rows be measured from their middle, which keeps the digits of distant data.
        self.origin = _middle(self.X, np.flatnonzero(training.weights())) if self.free and centred else None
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
            yield slice(start, start + step), tile if self.origin is None else _less(tile, self.origin)

    def rmatvec(self, beta: Array) -> Array:
        """Σ βx, with the column that stands for a penalised intercept."""
        product = np.zeros_like(self.coef)
        for rows, tile in self.tiles():
            product += beta[:, rows] @ tile
        return np.column_stack([product, self.scaling * beta.sum(axis=1)]) if self.scaling else product

    def nearest_rmatvec(self, beta: Array, l1: bool = False) -> Array:
        """The `rmatvec` that best suits the weights, of those that the last digits of the rows and of Σβ leave open."""
        product, sizes = self.rmatvec(beta), np.abs(beta)
        wanted = np.where(self.penalised, np.sign(self.penalised), np.clip(product, -1, 1)) if l1 else self.penalised
        totals = sizes.sum(axis=1, keepdims=True) + 1e-300
        means, (squares, magnitudes) = self.rmatvec(sizes / totals), np.zeros((2, *product.shape))
        for rows, tile in self.tiles():
            squares[:, : tile.shape[1]] += sizes[:, rows] @ (tile * tile) / totals
            magnitudes[:, : tile.shape[1]] += sizes[:, rows] @ abs(tile) / totals
        # The deviation ignores a distant origin, and the mean magnitude a huge entry whose β is tiny.
        leeway = _LAST_DIGITS * totals * np.minimum(np.sqrt(np.maximum(squares - means**2, 0)), magnitudes)
        leeway[leeway < _ROUNDING * np.abs(wanted).max(axis=1, keepdims=True)] = 0.0  # Ordinary columns need none.
        if not self.free:  # A change in Σβ moves the product along the mean row.
            weighted = means / (1 + leeway**2)
            change = np.vecdot(weighted, wanted - product) / (np.vecdot(weighted, means) + 1e-300)
            product += means * np.clip(change[:, None], -_LAST_DIGITS * totals, _LAST_DIGITS * totals)
        return np.clip(wanted, product - leeway, product + leeway)

    def certificate(self, primal: float, dual: float, feasible: bool, floor: float = 0.0) -> Certificate:
        return Certificate.of_gap(max(primal - dual, 0.0) if feasible else np.inf, primal, self.tol, floor)


def classifier(model: BaseEstimator, training: Training) -> Certificate:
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
            return _crammer_singer(fitted, positive, cost)
        cost, squared, l1 = 2 * cost, False, False
    return _separate(fitted, np.where(positive, 1.0, -1.0), cost * positive, cost * ~positive, 0.0, squared, l1)


def regressor(model: BaseEstimator, training: Training) -> Certificate:
    fitted = _Fitted(model, training)
    targets = training.targets(len(fitted.coef))
    cost = model.C * training.weights() + np.zeros_like(targets)
    quantile = getattr(model, "quantile", None) or 0.5
    short, over = 2 * quantile * cost, 2 * (1 - quantile) * cost
    return _separate(fitted, targets, short, over, model.epsilon, model.loss.startswith("squared"), l1=False)


def one_class(model: BaseEstimator, training: Training) -> Certificate:
    fitted, weights = _Fitted(model, training, centred=False), training.weights()
    total, beta = model.nu * weights.sum(), dense(model.dual_coef_)
    losses = weights @ np.maximum(-fitted.scores[0], 0)
    primal = (fitted.coef**2).sum() / 2 + total * fitted.intercept[0] + losses
    feasible = _within(beta, 0 * weights, weights) and abs(beta.sum() - total) <= _ROUNDING * total
    squares = sum(weights[rows] @ (tile * tile) for rows, tile in fitted.tiles()) / weights.sum()
    quartile = np.quantile(squares[squares > 0], 0.25, method="lower") if squares.any() else 0.0
    floor = ONE_CLASS_FLOOR * total**2 * squares[squares <= HUGE_COLUMN * quartile].sum()
    return fitted.certificate(primal, -(fitted.nearest_rmatvec(beta) ** 2).sum() / 2, feasible, floor)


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
    product = fitted.nearest_rmatvec(beta, l1)
    if l1:
        shrink = 1 / np.maximum(np.abs(product).max(axis=1), 1.0)
        beta, primal, dual = beta * shrink[:, None], np.abs(fitted.penalised).sum(axis=1) + losses, 0.0
    else:
        primal, dual = (fitted.penalised**2).sum(axis=1) / 2 + losses, -(product**2).sum(axis=1) / 2
    # With Σβ = 0 the targets can be measured from anywhere; their middle keeps most digits.
    level = np.median(targets, axis=1, keepdims=True) if fitted.free else 0.0
    dual = dual + (beta * (targets - level) - epsilon * np.abs(beta)).sum(axis=1)
    if squared:
        side = np.where(beta > 0, short, over)
        dual -= (beta**2 / np.where(side > 0, 4 * side, 1.0)).sum(axis=1)
        short, over = np.where(short > 0, np.inf, 0.0), np.where(over > 0, np.inf, 0.0)
    feasible = _within(beta, -over, short) and (not fitted.free or _cancels(beta, axis=1))
    return Certificate.combine([fitted.certificate(*pair, feasible) for pair in zip(primal, dual, strict=True)])


def _crammer_singer(fitted: _Fitted, own: Array, cost: Vector) -> Certificate:
    augmented = fitted.scores - (fitted.scores * own).sum(axis=0) + ~own
    primal = (fitted.penalised**2).sum() / 2 + cost @ augmented.max(axis=0)
    beta = fitted.beta
    if beta is None:
        beta = cost * (own - np.eye(len(own))[:, augmented.argmax(axis=0)])
    dual = (beta * own).sum() - (fitted.nearest_rmatvec(beta) ** 2).sum() / 2
    feasible = _within(beta, -np.inf, cost * own) and _cancels(beta, axis=0)
    return fitted.certificate(primal, dual, feasible and (not fitted.free or _cancels(beta, axis=1)))


def _middle(X: Rows, rows: Array) -> Vector:
    """Each column's median over a few of the `rows`. It is zero for a column that is mostly empty."""
    sample, middle = X[rows[:: len(rows) // 64 + 1]], np.zeros(X.shape[1])
    filled = np.flatnonzero(2 * np.ravel((sample != 0).sum(axis=0)) > sample.shape[0])
    middle[filled] = np.quantile(dense(sample[:, filled]), 0.5, axis=0, method="lower")
    return middle


def _less(tile: Rows, origin: Vector) -> Rows:
    if not sparse.issparse(tile):
        return tile - origin
    return sparse.csr_array(tile) - sparse.csr_array(np.ones((tile.shape[0], 1))) @ sparse.csr_array(origin[None])


def _class_factors(model: BaseEstimator, training: Training) -> Vector:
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
