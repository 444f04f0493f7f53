"""Chooses an autoregression's C, γ and ε by how well it predicts one step ahead, on rolling folds."""

from itertools import pairwise

import numpy as np

from margrave.arrays import Indices
from margrave.estimators.kernel.regressors import SVR
from margrave.estimators.linear.regressor import LinearSVR
from margrave.tuning.search import SVMSearchCV
from margrave.workflows.forecast.autoregression import Ridge, TrainingSet

# The values to try. ε is in units of the noise.
LINEAR_COSTS = np.array([1e-4, 1e-3, 4e-3, 0.015, 0.06, 0.3, 3.0, 100.0])
COSTS = [0.7, 10.0]
GAMMAS = [0.05, 0.5]
EPSILONS = [0.1, 0.5]
# A linear SVR's C where there are too few rows for a fold.
DEFAULT_COST = 0.015


def linear_cost(training: TrainingSet, cuts: Indices, power: int) -> float:
    """The C with the least mean absolute error, or with `power` 2, squared error."""
    _, rows, targets, _ = training
    errors = []
    for start, end in _folds(training, cuts):
        predicted = Ridge.of(rows[:start], targets[:start], LINEAR_COSTS).coef_ @ rows[start:end].T
        errors.append((np.abs(predicted - targets[start:end]) ** power).mean(axis=1))
    return float(LINEAR_COSTS[np.sum(errors, axis=0).argmin()]) if errors else DEFAULT_COST


def linear_svr(training: TrainingSet, cost: float, threads: int) -> LinearSVR:
    epsilon, loss = EPSILONS[0] * _noise(training), "squared_epsilon_insensitive"
    return LinearSVR(C=cost, epsilon=epsilon, loss=loss, fit_intercept=False, n_jobs=threads)


def rbf_svr(training: TrainingSet, cuts: Indices, threads: int) -> SVR:
    noise = _noise(training)
    svm = SVR(epsilon=EPSILONS[0] * noise, n_jobs=threads)
    if not (splits := [(np.arange(start), np.arange(start, end)) for start, end in _folds(training, cuts)]):
        return svm
    grid = {"C": COSTS, "gamma": GAMMAS, "epsilon": [share * noise for share in EPSILONS]}
    search = SVMSearchCV(svm, grid, cv=splits, scoring="neg_mean_absolute_error", refit=False, n_jobs=threads)
    return svm.set_params(**search.fit(training.rows, training.targets).best_params_)


def _folds(training: TrainingSet, cuts: Indices) -> list[tuple[int, int]]:
    """The rows that each fold predicts, from all those before them."""
    return [(start, end) for start, end in pairwise(training.steps.searchsorted(cuts).tolist()) if 1 < start < end]


def _noise(training: TrainingSet) -> float:
    """The standard deviation of what a ridge regression leaves, allowing for what it fits by chance."""
    _, rows, targets, _ = training
    gram = rows.T @ rows
    inverse = np.linalg.inv(gram + np.eye(len(gram)))
    residuals = targets - targets.mean() - rows @ (inverse @ (rows.T @ targets))
    return float(np.sqrt(residuals @ residuals / max(len(rows) - 1 - np.sum(inverse * gram), 1)))
