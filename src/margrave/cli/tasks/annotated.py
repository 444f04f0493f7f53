"""`predict` with further columns for each row: its reasons, or its interval."""

from dataclasses import dataclass
from typing import Any

import click
import numpy as np
from sklearn.base import BaseEstimator, is_classifier

import margrave
from margrave.arrays import Array
from margrave.cli.tasks.base import Task
from margrave.workflows.tables import columns
from margrave.workflows.tables.frames import Table
from margrave.workflows.targets import class_codes
from margrave.workflows.text.classifier import TextClassifier


@dataclass(frozen=True)
class Annotated(Task):
    """Adds an interval at any `level`, and the given number of `reasons`, to the answers of the model's own `task`."""

    task: Task
    reasons: int
    level: float | None

    @staticmethod
    def of(task: Task, model: BaseEstimator, reasons: int, level: float | None) -> "Annotated":
        if level and not hasattr(model, "predict_interval"):
            raise click.UsageError(f"{type(model).__name__} has no use for --interval, which is for AutoSVR.")
        if (type(task).predict, type(task).predictions) != (Task.predict, Task.predictions):  # Its rows are no table's.
            raise click.UsageError(f"{type(model).__name__} has no use for --explain.")
        return Annotated(task, reasons, level)

    def answers(self, model: BaseEstimator, X: Any) -> dict[str, Array]:
        answers = self.task.answers(model, X)
        if self.level:
            answers["lower"], answers["upper"] = model.predict_interval(X, self.level)
        if self.reasons:
            if "prediction" not in answers:
                raise ValueError("The model has several targets, and --explain takes one. Use explain from Python.")
            reasons = _words if isinstance(model, TextClassifier) else _columns
            names, effects = reasons(model, X, answers["prediction"], self.reasons)
            for at, (name, effect) in enumerate(zip(names.T, effects.T, strict=True), 1):
                answers |= {f"reason_{at}": np.where(effect != 0, name, ""), f"effect_{at}": effect}
        return answers


def _columns(model: BaseEstimator, X: Any, predicted: Array, count: int) -> tuple[Array, Array]:
    """Each row's strongest columns, and their effects. A classifier's are towards the class that it predicts."""
    explanation = margrave.explain(model, X)
    if not is_classifier(model):
        return explanation.top(count)
    if explanation.output_names is None:
        raise ValueError("--explain needs a score for each class. Set the model's decision_function_shape to 'ovr'.")
    codes = class_codes(predicted, model.classes_)
    names, effects = explanation.top(count, codes)
    return names, effects if explanation.values.ndim == 3 else effects * (2 * codes[:, None] - 1) + 0.0


def _words(model: TextClassifier, X: Any, predicted: Array, count: int) -> tuple[Array, Array]:
    """Each text's strongest words, and their effects towards the class that is predicted."""
    table = Table.of(X)
    names, effects = np.full((len(predicted), count), "", object), np.zeros((len(predicted), count))
    for row, text in enumerate(columns.texts(table.stored(model.schema_.positions(table)[0]))):
        for at, term in enumerate(list(model.explain(text).terms.items())[:count]):
            names[row, at], effects[row, at] = term
    return names, effects
