"""Classification and regression on a table, by the Auto models."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, is_classifier

import margrave
from margrave.arrays import Array
from margrave.cli import scores
from margrave.cli.columns import column, column_names, labels_in, quantities_in
from margrave.cli.data import Data, training_data
from margrave.cli.output import Printout
from margrave.cli.tasks.base import Task, with_probabilities
from margrave.cli.tasks.request import Request
from margrave.runtime.messages import listed
from margrave.workflows.tables import cells, columns
from margrave.workflows.tables.frames import cells_of
from margrave.workflows.targets import FEW_VALUES, is_quantity


class Supervised(Task):
    def fit(self, request: Request) -> tuple[Any, Printout]:
        model, data, y, groups = unfitted_model(request)
        classes = self.train(model, data, y, groups)
        return model, self.describe(model) + classes

    def train(self, model: BaseEstimator, data: Data, y: Array, groups: Any) -> Printout:
        """Fit an Auto model. Returns each class's held-out results, if it has classes and there was time."""
        vars(model.fit(data.X, y, groups=groups)).update(data.conventions)
        if (confusion := getattr(model, "cv_confusion_", None)) is None:
            return Printout("", {})
        truth, guess = np.divmod(np.arange(confusion.size).repeat(confusion.ravel()), len(confusion))
        return scores.of_each_class(truth, guess, model.classes_, "Cross-validated")

    def answers(self, model: BaseEstimator, X: Any) -> dict[str, Array]:
        if not is_classifier(model):
            return super().answers(model, X)
        probabilities = model.predict_proba(X)
        return with_probabilities(model.classes_[model.decide(probabilities)], model.classes_, probabilities)


def unfitted_model(request: Request, data: Data | None = None) -> tuple[Any, Data, Array, Any]:
    """The Auto model that was asked for, and the data, target and groups to fit it on."""
    data, y, task, settings = prepare_data(request, data)
    model = request.estimator(margrave.AutoSVC if task == "classification" else margrave.AutoSVR, "groups")
    return model.set_params(**settings), data, y, groups_in(request, data)


def prepare_data(request: Request, data: Data | None = None) -> tuple[Data, Array, str, dict[str, Any]]:
    """The data, its target, the task, and the parameters `drop` and `kinds` in the file's own spelling."""
    data = data or training_data(request.data, request.target, word_columns(request))
    task = request.task or task_in(data.y)
    respelled = task == "classification" and data.y.dtype == pl.String  # As 1.125 may have been, for a number.
    y = target_of(data.frame[data.y.name] if respelled else data.y, task)
    return data, y, task, column_settings(request, data)


def word_columns(request: Request) -> list[str]:
    return [name for name, kind in request.options.get("kinds", {}).items() if kind != "number"]


def column_settings(request: Request, data: Data) -> dict[str, Any]:
    options = request.options
    drop: list[Any] = [*options.get("drop", ()), *filter(None, [options.get("groups")])]
    if isinstance(data.X, pl.DataFrame):
        drop = [name for name in column_names(data.frame, drop) if name in data.X.columns]
    else:
        drop = _positions(drop, data)
    return {"drop": drop or None, "kinds": options.get("kinds") or None}


def target_of(cells: pl.Series, task: str) -> Array:
    return quantities_in(cells) if task == "regression" else class_labels(cells)


def _positions(features: Sequence[str], data: Data) -> list[int]:
    """A feature of LIBSVM text goes by its index in the file, or as in a summary, where the first is x0."""
    base, width = int(not data.conventions["zero_based_"]), data.X.shape[1]
    places = {}
    for name in (name for one in features for name in one.split(",")):
        digits = name.removeprefix("x")
        places[name] = int(digits) - base * (digits == name) if digits.isdecimal() else -1
    if wrong := [name for name, place in places.items() if not 0 <= place < width]:
        raise ValueError(f"The features are numbered from {base} to {width + base - 1}, not {listed(wrong)}.")
    return list(places.values())


def groups_in(request: Request, data: Data) -> Any:
    name = request.options.get("groups")
    if name is None:
        return None
    if (own := column(data.frame, name)).name == getattr(data.y, "name", None):
        raise ValueError("--groups names the target, so no fold could learn its classes. Name a column of identifiers.")
    found = columns.categories(cells_of(own))
    return np.array(found.values, object)[found.codes]


def task_in(target: pl.Series) -> str:
    """Regression if the target holds many different numbers, even among a few words, and is no code such as 007."""
    declared = target.dtype in (pl.Categorical, pl.Enum)
    if declared or (target.dtype == pl.String and target.str.contains(r"^0\d+$").any()):
        return "classification"
    read = columns.numbers(cells_of(target))
    numbers = read.values[~np.isnan(read.values)]
    mostly = len(np.unique(numbers)) > max(FEW_VALUES, 2 * len(read.unreadable)) or not read.unreadable
    return "regression" if len(numbers) and mostly and is_quantity(numbers) else "classification"


def class_labels(target: pl.Series) -> Array:
    labels = labels_in(target)
    distinct = columns.Factor.of(labels).values
    spellings = {cells.tidy(label) for label in distinct}
    if dotted := [label for label in distinct if str(label).endswith(".") and cells.tidy(label)[:-1] in spellings]:
        warnings.warn(f"In the target, a full stop makes {listed(dotted)} a class apart. Is it a slip?", stacklevel=2)
    if doubtful := [label for label in distinct if cells.tidy(label) == cells.GAP]:
        warnings.warn(
            f"In the target, {listed(doubtful)} counts as a class. If it marks a gap, fill in or remove those rows.",
            stacklevel=2,
        )
    return labels


task = Supervised()
