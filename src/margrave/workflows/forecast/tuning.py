"""Chooses a member's C, γ and ε by how well it predicts one step ahead, on rolling folds."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.estimators.kernel.regressors import SVR
from margrave.estimators.linear.regressor import LinearSVR
from margrave.tuning.search import SVMSearchCV
from margrave.workflows.forecast.member import Lesson

# The values to try. ε is in units of the noise.
LINEAR_COSTS = np.array([1e-4, 1e-3, 4e-3, 0.015, 0.06, 0.3, 3.0, 100.0])
COSTS, GAMMAS, TUBES = [0.7, 10.0], [0.05, 0.5], [0.1, 0.5]
# A linear SVR's C where there are too few rows for a fold.
USUAL_COST = 0.015


class Tubeless(NamedTuple):
    """A linear SVR with a squared loss and ε = 0, which one system of equations solves.

    It stands in for the SVR on the folds, since the narrow tube hardly moves the weights.
    """

    coef_: Array

    @staticmethod
    def of(rows: Array, targets: Vector, costs: Vector | float) -> "Tubeless":
        """Given several costs, `coef_` has a row for each."""
        penalties = np.multiply.outer(0.5 / costs, np.eye(rows.shape[1]))
        return Tubeless(np.linalg.solve(rows.T @ rows + penalties, (targets @ rows)[:, None])[..., 0])


def linear_cost(lesson: Lesson, cuts: Indices) -> float:
    _, rows, targets, _ = lesson
    errors = []
    for start, end in _folds(lesson, cuts):
        predicted = Tubeless.of(rows[:start], targets[:start], LINEAR_COSTS).coef_ @ rows[start:end].T
        errors.append(np.abs(predicted - targets[start:end]).mean(axis=1))
    return float(LINEAR_COSTS[np.sum(errors, axis=0).argmin()]) if errors else USUAL_COST


def linear_svr(lesson: Lesson, cost: float, threads: int) -> LinearSVR:
    epsilon, loss = TUBES[0] * _noise(lesson), "squared_epsilon_insensitive"
    return LinearSVR(C=cost, epsilon=epsilon, loss=loss, fit_intercept=False, n_jobs=threads)


def rbf_svr(lesson: Lesson, cuts: Indices, threads: int) -> SVR:
    noise = _noise(lesson)
    svm = SVR(epsilon=TUBES[0] * noise, n_jobs=threads)
    if not (splits := [(np.arange(start), np.arange(start, end)) for start, end in _folds(lesson, cuts)]):
        return svm
    grid = {"C": COSTS, "gamma": GAMMAS, "epsilon": [tube * noise for tube in TUBES]}
    search = SVMSearchCV(svm, grid, cv=splits, scoring="neg_mean_absolute_error", refit=False, n_jobs=threads)
    return svm.set_params(**search.fit(lesson.rows, lesson.targets).best_params_)


def _folds(lesson: Lesson, cuts: Indices) -> list[tuple[int, int]]:
    """The rows that each fold predicts, from all those before them."""
    return [(start, end) for start, end in pairwise(lesson.steps.searchsorted(cuts).tolist()) if 1 < start < end]


def _noise(lesson: Lesson) -> float:
    """The standard deviation of what a ridge regression leaves, allowing for what it fits by chance."""
    _, rows, targets, _ = lesson
    gram = rows.T @ rows
    inverse = np.linalg.inv(gram + np.eye(len(gram)))
    residuals = targets - targets.mean() - rows @ (inverse @ (rows.T @ targets))
    return float(np.sqrt(residuals @ residuals / max(len(rows) - 1 - np.sum(inverse * gram), 1)))
