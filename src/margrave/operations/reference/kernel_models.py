"""The dual problem of each kernel SVM, with a fitted model's coefficients and intercept put into it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from sklearn.base import BaseEstimator

from margrave.arrays import Vector
from margrave.operations.reference.fitted import Binary, Fitted, Regression
from margrave.operations.reference.kernel_values import is_convex
from margrave.operations.reference.optimality import Group, certify
from margrave.operations.reference.training import Training
from margrave.solvers.certificate import Certificate


def soft_margin(model: BaseEstimator, training: Training) -> Certificate:
    """C-SVC."""
    fitted = Fitted(model, training)
    return _whole(fitted, (_soft_margin(fitted, *one) for one in enumerate(fitted.binaries())))


def _soft_margin(fitted: Fitted, problem: int, binary: Binary) -> Certificate:
    beta, signs, C = binary.coefficients, binary.signs, fitted.model.C
    values = fitted.values(problem, binary.rows, beta)
    group = _group(fitted, beta, values - signs, signs * _costs(C, binary.weights), 0.0)
    half_norm = float(beta @ values) / 2
    certificate = _with_its_loss(fitted, group, binary.intercept, half_norm - float(signs @ beta))
    if np.isinf(C) and group.infeasibility() <= group.rounding:
        # Dividing w and b by the least margin makes them feasible, which bounds the optimum from above.
        margin = np.min((signs * (values + binary.intercept))[binary.weights > 0])
        gap = half_norm / margin**2 + certificate.objective if margin > 0 else np.inf
        return replace(certificate, duality_gap=max(float(gap), 0.0))
    return certificate


def nu_margin(model: BaseEstimator, training: Training) -> Certificate:
    """ν-SVC, in the scale that it reports: divided by ρ, so that the margins are at ±1."""
    fitted = Fitted(model, training)
    binaries = fitted.binaries(use_class_weight=not fitted.from_scikit_learn)
    return _whole(fitted, (_nu_margin(fitted, *one) for one in enumerate(binaries)))


def _nu_margin(fitted: Fitted, problem: int, binary: Binary) -> Certificate:
    beta, size = binary.coefficients, np.abs(binary.coefficients).sum()
    limits = binary.signs * binary.weights * size / (fitted.model.nu * binary.weights.sum())  # Σ|β| is νW/ρ.
    values = fitted.values(problem, binary.rows, beta)
    sides = {sign: binary.signs == sign for sign in (1, -1)}
    groups = [_group(fitted, beta[at], values[at], limits[at], sign * size / 2) for sign, at in sides.items()]
    multipliers = [sign - binary.intercept for sign in sides]
    certificate = certify(groups, multipliers, float(beta @ values) / 2, fitted.model.tol)
    return certificate if size else Certificate(np.inf, np.inf, 0.0, converged=False)


def tube(model: BaseEstimator, training: Training) -> Certificate:
    """ε-SVR. Each row has a coefficient for either side of the tube."""
    fitted = Fitted(model, training)
    return _whole(fitted, (_tube(fitted, *one) for one in enumerate(fitted.regressions())))


def _tube(fitted: Fitted, problem: int, regression: Regression) -> Certificate:
    beta, targets, epsilon = regression.coefficients, regression.targets, fitted.model.epsilon
    epsilon = fitted.model.epsilon_ if epsilon is None else epsilon
    costs, quantile = _costs(fitted.model.C, fitted.weights), getattr(fitted.model, "quantile", None) or 0.5
    values, loss = fitted.values(problem, fitted.rows, beta), getattr(fitted.model, "loss", "")
    if loss == "least_squares" or ("square" in loss and epsilon == 0 and np.isfinite(costs).all()):
        group = _group(fitted, beta, values - targets, costs, 0.0)
        return _with_its_loss(fitted, group, regression.intercept, float(beta @ (values / 2 - targets)), two_sided=True)
    group = _group(
        fitted,
        np.concatenate([np.maximum(beta, 0), np.minimum(beta, 0)]),
        np.concatenate([values - targets + epsilon, values - targets - epsilon]),
        np.concatenate([2 * quantile * costs, -2 * (1 - quantile) * costs]),
        0.0,
    )
    objective = beta @ (values / 2 - targets) + epsilon * np.abs(beta).sum()
    return _with_its_loss(fitted, group, regression.intercept, float(objective))


def _with_its_loss(
    fitted: Fitted, group: Group, intercept: float, objective: float, two_sided: bool = False
) -> Certificate:
    """Certify a margin or a tube, given its dual for the plain loss. Squaring the loss turns the costs into a ridge."""
    loss, costs, beta = getattr(fitted.model, "loss", "hinge"), group.upper - group.lower, group.coefficients
    if "square" in loss and np.isfinite(costs).all():
        ridge = 1 / (2 * np.where(costs > 0, costs, 1.0))
        either = (costs > 0) & (two_sided or loss == "least_squares")
        lower, upper = np.where(either | (group.lower < 0), -np.inf, 0), np.where(either | (group.upper > 0), np.inf, 0)
        group = replace(group, gradient=group.gradient + ridge * beta, lower=lower, upper=upper, ridge=ridge)
        objective += float(ridge @ beta**2) / 2
    return certify([group], [-intercept], objective, fitted.model.tol)


def nu_tube(model: BaseEstimator, training: Training) -> Certificate:
    """ν-SVR. The model does not state its ε, so it is given the one that suits it best."""
    fitted = Fitted(model, training)
    return _whole(fitted, (_nu_tube(fitted, *one) for one in enumerate(fitted.regressions())))


def _nu_tube(fitted: Fitted, problem: int, regression: Regression) -> Certificate:
    beta, targets, intercept = regression.coefficients, regression.targets, regression.intercept
    costs = _costs(fitted.model.C, fitted.weights)
    values = fitted.values(problem, fitted.rows, beta)
    gradient, total = values - targets, fitted.model.nu * costs.sum() / 2
    spare = total - np.abs(beta).sum() / 2
    shared = _share_out(spare * (spare > fitted.rounding * total), costs - np.abs(beta), gradient + intercept)
    above = _group(fitted, np.maximum(beta, 0) + shared, gradient, costs, total)
    below = _group(fitted, np.minimum(beta, 0) - shared, gradient, -costs, -total)
    # The two multipliers are −b − ε and −b + ε, so each group gives an interval for ε.
    (above_low, above_high), (below_low, below_high) = above.extremes(), below.extremes()
    least = max(-intercept - above_high, intercept + below_low)
    most = min(-intercept - above_low, intercept + below_high)
    epsilon = (least + most) / 2
    multipliers = [-intercept - epsilon, -intercept + epsilon]
    return certify([above, below], multipliers, float(beta @ (values / 2 - targets)), fitted.model.tol)


def _share_out(spare: float, room: Vector, residuals: Vector) -> Vector:
    """What both of a row's coefficients hold in common, which their difference in `dual_coef_` hides.

    It is nonzero only when the tube has no width, and then belongs to the rows that are fitted best.
    """
    order = np.argsort(np.abs(residuals))
    before = np.cumsum(room[order]) - room[order]
    shared = np.empty_like(room)
    shared[order] = np.maximum(np.minimum(spare - before, room[order]), 0)
    return shared


def one_class(model: BaseEstimator, training: Training) -> Certificate:
    """The one-class SVM."""
    fitted = Fitted(model, training)
    beta, total = fitted.coefficients[0], model.nu * fitted.weights.sum()
    values = fitted.values(0, fitted.rows, beta, total)
    group = _group(fitted, beta, values, fitted.weights, total)
    return _whole(fitted, [certify([group], [-model.intercept_[0]], beta @ values / 2, model.tol)])


def sphere(model: BaseEstimator, training: Training) -> Certificate:
    """SVDD. A row's squared distance from the centre is βᵀKβ / total² − 2 gradient / total."""
    fitted = Fitted(model, training)
    beta, total, kernel = fitted.coefficients[0], model.nu * fitted.weights.sum(), fitted.kernel.centred()
    values, linear = kernel.apply(fitted.rows, beta, total), -total / 2 * kernel.diagonal(fitted.rows)
    group = _group(fitted, beta, values + linear, fitted.weights, total)
    squared_radius = model.radius_**2 or -model.offset_[0]  # An indefinite kernel can make it negative.
    multiplier = (beta @ values / total - total * squared_radius) / 2
    # The intercept says the same as the radius, but from the true origin, where it may have fewer digits.
    from_origin = values if kernel is fitted.kernel else fitted.kernel.apply(fitted.rows, beta, total)
    terms = np.array([model.intercept_[0], beta @ from_origin / total / 2, -total * squared_radius / 2])
    disagreement = 0.0 if abs(terms.sum()) <= fitted.rounding * np.abs(terms).sum() else terms.sum()
    worse = max(multiplier - disagreement, multiplier, key=group.violation)
    return _whole(fitted, [certify([group], [worse], beta @ (values / 2 + linear), model.tol)])


def _costs(C: float, weights: Vector) -> Vector:
    """C times the weights. A row of no weight costs nothing even when C is infinite."""
    return np.where(weights > 0, C, 0.0) * weights


def _group(fitted: Fitted, coefficients: Vector, gradient: Vector, limits: Vector, total: float) -> Group:
    """Coefficients that each lie between zero and a signed limit."""
    return Group(
        coefficients, gradient, np.minimum(limits, 0), np.maximum(limits, 0), total, fitted.rounding, fitted.leeway
    )


def _whole(fitted: Fitted, parts: Iterable[Certificate]) -> Certificate:
    whole, convex = Certificate.combine(list(parts)), fitted.landmarks is not None or is_convex(fitted.model)
    if not fitted.disagreement <= fitted.model.tol:
        whole = Certificate(max(fitted.disagreement, whole.kkt_violation), np.inf, whole.objective, converged=False)
    return replace(whole, convex=convex, landmarks=fitted.landmarks)
