"""Training, cross-validation and the search for C, with LIBLINEAR's problems, folds and result lines."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import floor, log2
from typing import Any

import click
import numpy as np
from sklearn.base import clone
from sklearn.utils.extmath import row_norms

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.cli.libsvm.folds import folds_of
from margrave.cli.libsvm.labels import (
    Weights,
    checked_classes,
    class_factors,
    ordered_classes,
    warn,
    warn_of_fractions,
)
from margrave.cli.libsvm.prediction import RunningScores
from margrave.estimators.linear.exact import ExactLinearModel
from margrave.io.libsvm.data import read_lines
from margrave.io.libsvm.linear_estimators import unfitted_for
from margrave.io.libsvm.linear_models import LOGISTIC, SOLVERS, LinearLayout, logistic_error, write_linear_model

# LIBLINEAR's search doubles C up to these limits, for each of EPSILON_STEPS tubes in a regression.
MOST_C_CLASSIFICATION = 2.0**10
MOST_C_REGRESSION = 2.0**20
EPSILON_STEPS = 20
# It ends sooner once SETTLED_STEPS doublings in a row have each moved the weights by under SETTLED of their norm.
SETTLED_STEPS = 3
SETTLED = 1e-3


@dataclass(frozen=True)
class LinearTrainer:
    """What the flags ask of the rows of one file."""

    solver: str
    template: ExactLinearModel
    bias: float
    factors: dict[float, float]
    X: Rows
    y: Vector
    say: Callable[[str], None]

    @staticmethod
    def of(
        path: str, number: int, bias: float, flags: dict[str, Any], weights: Weights, say: Callable[[str], None]
    ) -> "LinearTrainer":
        """`number` is -s, and `flags` are the other values under our parameters' names."""
        if number in LOGISTIC:
            raise logistic_error(f"-s {number}", LOGISTIC[number])
        if (solver := next((name for name, one in SOLVERS.items() if one.number == number), None)) is None:
            raise click.UsageError(f"-s {number} is no solver type. Pass 1 to 5, 11 to 13, or 21.")
        if solver == "ONECLASS_SVM" and bias >= 0:
            raise click.UsageError("A one-class SVM has its own offset. Leave out -B.")
        template = unfitted_for(solver, bias)
        template.set_params(**{name: flags[name] for name in template.get_params().keys() & flags})
        lines = read_lines(path, lowest=1)
        classes = checked_classes(lines.labels, "-s 11") if SOLVERS[solver].estimator == "LinearSVC" else None
        factors = class_factors(weights, classes)
        return LinearTrainer(solver, template, bias, factors, lines.matrix(1), lines.labels[:, 0], say)

    @cached_property
    def regresses(self) -> bool:
        return SOLVERS[self.solver].estimator == "LinearSVR"

    def write(self, path: str) -> None:
        """Train on all the rows, and write the model file."""
        layout = self._train(self.X, self.y, models := list[ExactLinearModel]())
        for model in models:
            sign = -1 if self.solver.endswith(("DUAL", "CS", "SVM")) else 1  # The dual is stated as a minimum.
            objective = sign * model.certificate_.objective
            self.say(f"optimization finished, #iter = {model.n_iter_}\nObjective value = {objective:f}")
        write_linear_model(path, layout)
        warn_of_fractions(layout.labels, "LIBLINEAR")

    def validation(self, folds: int) -> str:
        """LIBLINEAR's lines on the result of -v."""
        scores = RunningScores()
        for train, test in self._folds(folds):
            scores.add(self._train(self.X[train], self.y[train], []).predict(self.X[test]), self.y[test])
        return scores.validation_lines(self.regresses)

    def search(self, folds: int, first_cost: float | None, first_epsilon: float | None) -> str:
        """LIBLINEAR's line on the result of -C. Of equal scores, the first wins."""
        if self.solver == "ONECLASS_SVM":
            raise click.UsageError("A one-class SVM has no C to search for. Leave out -C.")
        self.say(f"Doing parameter search with {folds}-fold cross validation.")
        parts = [(self.X[train], self.y[train], self.X[test], self.y[test]) for train, test in self._folds(folds)]
        if not self.regresses:
            cost, accuracy = max(self._path(parts, first_cost, 0.0), key=lambda step: step[1])
            return f"Best C = {cost:g}  CV accuracy = {accuracy:g}%"
        tubes = np.arange(EPSILON_STEPS)[::-1] * np.abs(self.y).max() / EPSILON_STEPS
        tubes = tubes if first_epsilon is None else tubes[tubes <= first_epsilon]
        steps = [(*step, epsilon) for epsilon in tubes.tolist() for step in self._path(parts, first_cost, epsilon)]
        cost, error, epsilon = min(steps, key=lambda step: step[1])
        return f"Best C = {cost:g} Best p = {epsilon:g}  CV MSE = {error:g}"

    def _path(self, parts: list[Any], first: float | None, epsilon: float) -> Iterator[tuple[float, float]]:
        """Each C in turn, with its accuracy or its mean squared error. Every fit starts from the last of its fold."""
        most = MOST_C_REGRESSION if self.regresses else MOST_C_CLASSIFICATION
        cost, settled, last = min(first or self._first_cost(epsilon), most), 0, None
        models: list[list[ExactLinearModel]] = [[] for _ in parts]
        while cost <= most and settled < SETTLED_STEPS:
            settings = {"C": cost, "warm_start": True} | ({"epsilon": epsilon} if self.regresses else {})
            scores, found = RunningScores(), []
            for own, (X, y, X_test, y_test) in zip(models, parts, strict=True):
                found.append(layout := self._train(X, y, own, **settings))
                scores.add(layout.predict(X_test), y_test)
            weights = np.concatenate([np.append(one.weights, one.intercepts) for one in found])
            still = last is not None and np.linalg.norm(weights - last) <= SETTLED * np.linalg.norm(weights)
            score = scores.mean_squared_error if self.regresses else scores.accuracy
            figure = f"p={epsilon:7.2f}\tMean squared error" if self.regresses else "rate"
            self.say(f"log2c={log2(cost):7.2f}\t{figure}={score:g}")
            yield cost, score
            cost, settled, last = 2 * cost, settled + 1 if still else 0, weights

    def _first_cost(self, epsilon: float) -> float:
        """The power of two below which, by LIBLINEAR's bounds, the weights are too small to matter."""
        largest = float(row_norms(self.X, squared=True).max()) + max(self.bias, 0) ** 2 or 1.0
        if not self.regresses:
            return 2.0 ** floor(-log2(2 * len(self.y) * largest))
        loss = (np.maximum(np.abs(self.y) - epsilon, 0) ** 2).sum()
        return 2.0 ** floor(log2(loss / (800 * np.abs(self.y).sum() ** 2 * largest))) if loss else np.inf

    def _folds(self, folds: int) -> Iterator[tuple[Indices, Indices]]:
        if len(self.y) < 2:
            raise ValueError("Cross-validation needs at least two rows.")
        if folds > len(self.y):
            warn("there are more folds than rows, so each row is left out in turn.")
        return folds_of([np.arange(len(self.y))], min(folds, len(self.y)))

    def _train(self, X: Rows, y: Vector, models: list[ExactLinearModel], **settings: Any) -> LinearLayout:
        """`models` are those of an earlier call on these rows, or is empty and gets them."""
        labels, fits = self._fits(y)
        models += (clone(self.template) for _ in fits[len(models) :])
        for model, (targets, weights) in zip(models, fits, strict=True):
            model.set_params(**settings).fit(X, targets, weights)
        weights = np.vstack([model.coef_ for model in models] or [np.zeros(X.shape[1])])
        intercepts = np.hstack([model.intercept_ for model in models] or [0.0])
        layout = LinearLayout(self.solver, weights, intercepts, labels, self.bias)
        # Our lone problem is positive for the second class.
        binary = labels is not None and len(labels) == 2
        return replace(layout, weights=-weights, intercepts=-intercepts) if binary else layout

    def _fits(self, y: Vector) -> tuple[Vector | None, list[tuple[Array, Vector | None]]]:
        """The labels in LIBLINEAR's order, and the targets and sample weights of each fit that they need."""
        if SOLVERS[self.solver].estimator != "LinearSVC":
            return None, [(y, None)]
        classes, order = ordered_classes(y)
        labels, codes = classes[order], order.argsort()[classes.searchsorted(y)]
        factors = np.array([self.factors.get(label, 1.0) for label in labels.tolist()])
        if len(labels) > 2 and self.solver != "MCSVM_CS" and (factors != 1).any():
            # A class's factor counts only in its own problem, and not where it is among the rest.
            return labels, [(codes == at, np.where(codes == at, factor, 1.0)) for at, factor in enumerate(factors)]
        return labels, [(codes, factors[codes])] * (len(labels) > 1)
