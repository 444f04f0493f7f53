"""A model's answers on some labelled rows, worked out once for a report's findings, tables and plots."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import gen_batches

from margrave.arrays import Array, Indices, Mask, Rows, Vector, row_count, sampled, take
from margrave.estimators.validation.inputs import checked_targets, one_for_each_row
from margrave.models.drift_reference import class_leads
from margrave.operations import subject
from margrave.operations.given import at_most, codes_among, sliceable
from margrave.operations.recognition import trained_on
from margrave.runtime.cluster import is_dask
from margrave.workflows.auto.classifier import AutoSVC
from margrave.workflows.parts import Parts
from margrave.workflows.targets import quantities_of, target_column

# Rows are sampled once scoring them all would pass this many multiplications, or this many decision values.
MOST_WORK, MOST_VALUES, LEAST_ROWS = 2e11, 3e7, 5000
# Decision values held at a time.
CHUNK = 1 << 21


@dataclass(frozen=True)
class Exam:
    """Each array has an entry for each of `rows`, which are at `positions` among the `given` rows."""

    parts: Parts
    scheme: str
    given: int
    positions: Indices
    rows: Rows
    # Whether they are the training rows, if the model can tell.
    seen: bool | None
    # Positions among the classes; for multilabel targets and regression, a column for each label or target.
    truth: Array
    predicted: Array
    # How far each row is on the right side of its nearest boundary, in margins. A regression has none.
    margins: Vector
    # The chance that the model gave to an event, and whether it came about: for two classes, the second; for more,
    # the likeliest; for multilabel targets, each label. They are empty without probabilities.
    chances: Vector
    outcomes: Mask
    # The rows that were left out because the model does not know their label.
    unknown: int = 0

    @staticmethod
    def of(model: Any, X: Any, y: Any, job: str) -> "Exam":
        parts, X = Parts.of(model, job), X.compute() if is_dask(X) else X
        svm, scheme, rows = parts.svm, subject.scheme_of(parts.svm), sliceable(parts.encode(X))
        subject.values_of(svm, at_most(rows, 1))  # Its own checks of the columns come before any use of them.
        given, truth = row_count(rows), _truth(parts, scheme, y, row_count(rows))
        known = np.flatnonzero(truth >= 0) if scheme in ("binary", "ovo", "ovr") else np.arange(given)
        most = max(min(MOST_WORK / max(subject.row_cost(svm), 1), MOST_VALUES / len(svm.intercept_)), LEAST_ROWS)
        positions, seen = known[sampled(len(known), int(most))], trained_on(svm, rows)
        rows, truth = rows if len(positions) == given else take(rows, positions), truth[positions]
        batches = gen_batches(len(positions), CHUNK // len(svm.intercept_) + 1)
        answers = zip(*(_answers(parts, scheme, take(rows, at), truth[at]) for at in batches), strict=True)
        predicted, margins, chances, outcomes = map(np.concatenate, answers)
        exam = Exam(parts, scheme, given, positions, rows, seen, truth, predicted, margins, chances, outcomes)
        if scheme == "outliers" and (detector := parts.workflow):  # It has a threshold of its own.
            margins = detector.decision_function(parts.owners_rows(X))[positions]
            return replace(exam, predicted=margins >= 0, margins=margins)
        return replace(exam, unknown=given - len(known))

    @property
    def classes(self) -> list[Any]:
        """The labels as the user wrote them, in the order of the SVM's."""
        return self.parts.owner.classes_.tolist()

    @property
    def one_class_each(self) -> bool:
        return self.scheme in ("binary", "ovo", "ovr")

    @property
    def residuals(self) -> Array:
        return self.truth - self.predicted

    @property
    def tube(self) -> Vector:
        """ε for each target, in the target's units."""
        svm = self.parts.svm
        epsilon = getattr(svm, "epsilon_", getattr(svm, "epsilon", None))
        if epsilon is None:  # A ν model finds its own.
            epsilon = np.nan_to_num(svm.fitted_.support.margins / 2)
        return np.full(len(svm.intercept_), epsilon * self.unit)

    @property
    def unit(self) -> float:
        """What 1 in the SVM's own target is worth in the user's."""
        return scale.spread if (scale := _target_scale(self.parts)) else 1.0

    def zones(self) -> dict[str, Mask]:
        """Which rows lie where, from the safest to the worst. A row is on an edge if it is within `tol` of it."""
        slack = max(getattr(self.parts.svm, "tol", 0) or 0, 1e-3)
        if self.scheme == "regression":
            beyond = (np.abs(self.residuals) - self.tube).max(axis=1) / self.unit
            return {"inside the tube": beyond < -slack, "on its edge": abs(beyond) <= slack, "outside": beyond > slack}
        margins = self.margins
        if self.scheme == "outliers":
            return {"normal": margins >= 0, "outliers": margins < 0}
        return {
            "outside the margin": margins > 1 + slack,
            "on the margin": np.abs(margins - 1) <= slack,
            "inside the margin": (margins > 0) & (margins < 1 - slack),
            "on the wrong side": margins <= 0,
        }

    def violators(self, count: int) -> Indices:
        """The rows that the model contradicts most, the worst first."""
        if self.scheme == "regression":
            harm = (np.abs(self.residuals) - self.tube).max(axis=1)
        else:
            wrong = (self.predicted != self.truth).reshape(len(self.truth), -1).any(axis=1)
            harm = np.where(wrong, -self.margins, 0.0)
        order = np.argsort(-harm, kind="stable")[:count]
        return order[harm[order] > 0]


def _target_scale(parts: Parts) -> Any:
    return getattr(parts.workflow, "target_scale_", None)


def _truth(parts: Parts, scheme: str, y: Any, count: int) -> Array:
    svm, owner = parts.svm, parts.owner
    if scheme == "outliers":
        return np.ones(count, bool)
    if scheme not in ("regression", "multilabel"):
        return codes_among(target_column(y, count, type(owner).__name__)[0], owner.classes_)
    if scheme == "multilabel":
        truth: Array = one_for_each_row(svm, y, count) > 0
    elif owner is svm:
        truth = checked_targets(svm, y, count)
    else:
        truth = quantities_of(target_column(y, count, type(owner).__name__)[0])
    if (truth := truth.reshape(count, -1)).shape[1] != len(svm.intercept_):
        raise ValueError(f"y has {truth.shape[1]} columns, but the model predicts {len(svm.intercept_)}.")
    return truth


def _answers(parts: Parts, scheme: str, rows: Rows, truth: Array) -> tuple[Array, Vector, Vector, Mask]:
    """`predicted`, `margins`, `chances` and `outcomes` for some of the rows."""
    svm, values, empty = parts.svm, subject.values_of(parts.svm, rows), (np.empty(0), np.empty(0, bool))
    if scheme == "regression":
        return scale.undo(values.T) if (scale := _target_scale(parts)) else values.T, np.empty(0), *empty
    if scheme == "outliers":
        return values[0] >= 0, values[0], *empty
    calibration, each = getattr(svm, "calibration_", None), np.arange(len(truth))
    chances: Any = None if calibration is None else np.exp(calibration.log_probabilities(values.T))
    if scheme == "multilabel":
        margins = np.where(truth.T, values, -values).min(axis=0)
        events: tuple[Vector, Mask] = empty if chances is None else (chances.ravel(), truth.ravel())
        return values.T > 0, margins, *events
    if scheme == "ovr" and getattr(svm, "multi_class", None) != "crammer_singer":
        margins = np.where(np.arange(len(values))[:, None] == truth, values, -values).min(axis=0)
    else:  # Crammer and Singer's margin is the whole of a class's lead.
        margins = class_leads(scheme, values)[truth, each] * (2 if scheme == "ovr" else 1)
    if isinstance(workflow := parts.workflow, AutoSVC):
        predicted = workflow._chosen(chances)
    else:
        predicted = codes_among(svm.predict(rows), svm.classes_)
    if chances is None:
        return predicted, margins, *empty
    event = np.ones_like(truth) if scheme == "binary" else chances.argmax(axis=1)
    return predicted, margins, chances[each, event], event == truth
