"""How good predictions are, as `evaluate` and `fit` print it."""

import warnings
from dataclasses import asdict
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import BaseEstimator

from margrave.arrays import Array, Indices, Vector
from margrave.cli.output import Printout, grid
from margrave.operations.scores import Ranking, Score, class_scores, regression_scores
from margrave.operations.subject import costs_of
from margrave.runtime.messages import listed
from margrave.workflows.tables.columns import Factor

# With more classes than this, the confusion matrix is too wide to print, and is only in the JSON.
MAX_CONFUSION_CLASSES = 10


def listing(facts: dict[str, float]) -> Printout:
    """A line for each figure."""
    return Printout("\n".join(_line(name, value) for name, value in facts.items()), facts)


def _line(name: str, value: float) -> str:
    shown = f"{value:,}" if isinstance(value, int) else "-" if np.isnan(value) else f"{value:.6g}"
    return f"{name.replace('_', ' '):<18} {shown}"


def _beside_constant(scores: list[Score], rows: int) -> Printout:
    lines = [f"{_line(one.key, one.value):<31} a constant: {one.constant:.6g}" for one in scores]
    facts = {one.key: one.value for one in scores} | {"constant": {one.key: one.constant for one in scores}}
    return Printout("\n".join(lines), facts) + listing({"rows": rows})


def of_quantities(true: Vector, predicted: Vector, quantile: float | None) -> Printout:
    return _beside_constant(regression_scores(true, predicted, quantile), len(true))


def of_outliers(predicted: Array) -> Printout:
    flagged = int((predicted < 0).sum())
    return listing({"rows": len(predicted), "outliers": flagged, "outlier_share": flagged / len(predicted)})


def of_classes(model: BaseEstimator, X: Any, true: Array, predicted: Array, probabilities: Array | None) -> Printout:
    """A label that is none of the model's classes counts as a mistake."""
    classes, costs = model.classes_, costs_of(model)
    places = {label: place for place, label in enumerate(classes.tolist())}
    truth, guess = _codes(true, places), _codes(predicted, places)
    if new := list(places)[len(classes) :]:
        if (truth >= len(classes)).all():
            raise ValueError(f"The target holds {listed(new)}, but the model's classes are {listed(classes.tolist())}.")
        warnings.warn(f"The model has no class {listed(new)}, so those rows count as mistakes.", stacklevel=2)
        probabilities, costs = None, None if costs is None else np.r_[costs, np.ones(len(new))]
    ranking = None
    if len(places) == 2:
        ranking = Ranking.of(truth, probabilities, model.decision_function(X) if probabilities is None else None)
    printout = _beside_constant(class_scores(truth, guess, probabilities, ranking, costs), len(truth))
    printout += of_each_class(truth, guess, np.array(list(places), object), "Class")
    return printout if ranking is None else printout + _of_thresholds(ranking, classes.tolist()[ranking.positive])


def _of_thresholds(ranking: Ranking, label: Any) -> Printout:
    rows = [asdict(one) | {"recall": one.recall, "precision": one.precision} for one in ranking.thresholds()]
    header = [f"Threshold for {label}", *(name.replace("_", " ") for name in list(rows[0])[1:])]
    lines = [[f"{row['threshold']:g}", *list(row.values())[1:]] for row in rows]
    return Printout("\n" + grid([header, *lines]), {"positive_class": label, "thresholds": rows})


def _codes(labels: Array, places: dict[object, int]) -> Indices:
    """Each label's place. New labels are added to `places`."""
    factor = Factor.of(labels)
    return np.array([places.setdefault(label, len(places)) for label in factor.values])[factor.codes]


def of_each_class(truth: Indices, guess: Indices, classes: Array, title: str) -> Printout:
    """Precision, recall and F1, and what each class was taken for. `truth` and `guess` are places in `classes`."""
    count, labels = len(classes), classes.tolist()
    confusion = metrics.confusion_matrix(truth, guess, labels=np.arange(count))
    right, rows, called = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    with np.errstate(invalid="ignore"):
        figures = {"rows": rows, "precision": right / called, "recall": right / rows, "f1": 2 * right / (rows + called)}
    each = [
        {"label": label, **{name: values[at].item() for name, values in figures.items()}}
        for at, label in enumerate(labels)
    ]
    shown = count if count <= MAX_CONFUSION_CLASSES else 0
    header = [title, *figures, *(f"as {label}" for label in labels[:shown])]
    lines = [
        [str(one["label"]), *list(one.values())[1:], *row[:shown]] for one, row in zip(each, confusion, strict=True)
    ]
    return Printout("\n" + grid([header, *lines]), {"per_class": each, "confusion": confusion})
