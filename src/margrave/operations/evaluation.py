"""A model's answers on some labelled rows, worked out once for a report's findings, tables and plots."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import precision_recall_fscore_support
from sklearn.utils import gen_batches

from margrave.arrays import Array, Indices, Mask, Rows, Vector, row_count, sampled, take
from margrave.estimators.svm import SVM
from margrave.estimators.validation.inputs import checked_targets, one_for_each_row
from margrave.models.drift_reference import class_leads
from margrave.operations import subject
from margrave.operations.given import at_most, codes_among, sliceable
from margrave.operations.recognition import trained_on
from margrave.operations.scores import Ranking, Reliability, Score, class_scores, regression_scores
from margrave.runtime.cluster import is_dask
from margrave.workflows.parts import Parts
from margrave.workflows.targets import quantities_of, target_column

# Rows are sampled once scoring them all would pass `MAX_WORK` multiplications or `MAX_VALUES` decision values.
MAX_WORK = 2e11
MAX_VALUES = 3e7
# A sample has at least this many rows.
MIN_ROWS = 5000
# The number of decision values that are held at a time.
CHUNK = 1 << 21
# With fewer rows than this, a class's usual lead over its rivals is taken to be that of all the rows.
MIN_CLASS_ROWS = 10


@dataclass(frozen=True)
class Evaluation:
    """Each array has an entry for each of `rows`, which are at `positions` among the `given` rows."""

    parts: Parts
    scheme: str
    given: int
    positions: Indices
    # The rows as the SVM takes them, and as `parts.owner` does, which for an Auto model is as `Readings`.
    rows: Rows
    inputs: Any
    # Whether they are the training rows, if the model can tell.
    seen: bool | None
    # Positions among the classes; for multilabel targets and regression, a column for each label or target.
    truth: Array
    predicted: Array
    # How far each row is on the right side of its nearest boundary, in margins. A regression has none.
    margins: Vector = field(default_factory=lambda: np.empty(0))
    # For a model that has them, the probability of each class or label.
    probabilities: Array | None = None
    # Where each row has one class: the strongest of the other classes, and the lead of its own over that one.
    rivals: Indices | None = None
    leads: Vector | None = None
    # The number of rows that were left out because the model does not know their label.
    unknown: int = 0

    @staticmethod
    def of(model: BaseEstimator, X: Any, y: Any, job: str) -> "Evaluation":
        parts, X = Parts.of(model, job, thresholds=True), X.compute() if is_dask(X) else X
        parts.require_one_class(job)
        svm, scheme, workflow = parts.svm, subject.scheme_of(parts.svm), parts.workflow
        inputs = workflow.read(parts.owners_rows(X)) if workflow else sliceable(parts.encode(X))
        rows = workflow.encode(inputs) if workflow else inputs
        subject.values_of(svm, at_most(rows, 1))  # Its own checks of the columns come before any use of them.
        given, truth = row_count(rows), _truth(parts, scheme, y, row_count(rows))
        known = np.flatnonzero(truth >= 0) if scheme in ("binary", "ovo", "ovr") else np.arange(given)
        most = max(min(MAX_WORK / max(subject.row_cost(svm), 1), MAX_VALUES / svm.fitted_.problems), MIN_ROWS)
        positions, seen, every_row = known[sampled(len(known), int(most))], trained_on(svm, rows), inputs
        if len(positions) < given:
            rows, truth = take(rows, positions), truth[positions]
            inputs = inputs[positions] if workflow else rows
        if scheme == "outliers":  # A detector has a threshold of its own, and its windows need every row.
            margins = workflow.decision_function(every_row)[positions] if workflow else subject.values_of(svm, rows)[0]
            answers = {"predicted": margins >= 0, "margins": margins}
        elif scheme == "regression":
            answers = {"predicted": parts.owner.predict(inputs).reshape(truth.shape)}
        else:
            batches = gen_batches(len(positions), CHUNK // svm.fitted_.problems + 1)
            found = [_class_answers(svm, take(rows, at), truth[at]) for at in batches]
            answers = {name: np.concatenate([one[name] for one in found]) for name in found[0]}
            if scheme != "multilabel":
                said = np.asarray(model.predict(X))[positions] if parts.has_threshold else parts.owner.predict(inputs)
                answers["predicted"] = codes_among(said, parts.owner.classes_)
        return Evaluation(
            parts, scheme, given, positions, rows, inputs, seen, truth, **answers, unknown=given - len(known)
        )

    @property
    def classes(self) -> list[Any]:
        """The labels as the user wrote them, in the order of the SVM's."""
        return self.parts.owner.classes_.tolist()

    @property
    def one_class_each(self) -> bool:
        return self.scheme in ("binary", "ovo", "ovr")

    @property
    def costs(self) -> Vector | None:
        """The cost of missing each class, if the model was given any."""
        return subject.costs_of(self.parts.owner)

    @cached_property
    def ranking(self) -> Ranking | None:
        if self.scheme != "binary":
            return None
        return Ranking.of(self.truth, self.probabilities, self.margins * (2 * self.truth - 1))

    @property
    def positive(self) -> int:
        """Of two classes, the one that the plots are about."""
        return 1 if self.ranking is None else self.ranking.positive

    @cached_property
    def scores(self) -> list[Score]:
        """For a regression, or where each row has one class."""
        if self.scheme == "regression":
            return regression_scores(self.truth, self.predicted, getattr(self.parts.owner, "quantile", None))
        return class_scores(self.truth, self.predicted, self.probabilities, self.ranking, self.costs)

    @cached_property
    def by_class(self) -> tuple[Vector, Vector, Vector, Indices]:
        """Each class's or label's precision, recall, F1 and rows. What is undefined is NaN."""
        codes = np.arange(len(self.classes))
        return precision_recall_fscore_support(self.truth, self.predicted, labels=codes, zero_division=np.nan)

    @cached_property
    def reliability(self) -> Reliability | None:
        """That of the `positive` of two classes, of the likeliest of more, or of each of several labels."""
        if (probabilities := self.probabilities) is None:
            return None
        if self.scheme == "multilabel":
            return Reliability.of(probabilities.ravel(), self.truth.ravel())
        event = np.full_like(self.truth, self.positive) if self.scheme == "binary" else probabilities.argmax(axis=1)
        return Reliability.of(probabilities[np.arange(len(event)), event], event == self.truth)

    @property
    def residuals(self) -> Array:
        return self.truth - self.predicted

    @property
    def least_squares(self) -> bool:
        return getattr(self.parts.svm, "loss", None) == "least_squares"

    @property
    def tube(self) -> Vector:
        """ε for each target, in the target's units."""
        svm = self.parts.svm
        epsilon = 0.0 if self.least_squares else getattr(svm, "epsilon_", getattr(svm, "epsilon", None))
        if epsilon is None:  # A ν model finds its own.
            assert svm.fitted_.support is not None
            epsilon = np.nan_to_num(svm.fitted_.support.margins / 2)
        return np.full(len(svm.intercept_), epsilon * self.unit)

    @property
    def unit(self) -> float:
        """What 1 in the SVM's own target is worth in the user's."""
        return scale.spread if (scale := getattr(self.parts.workflow, "target_scale_", None)) else 1.0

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
            return _largest((np.abs(self.residuals) - self.tube).max(axis=1))[:count]
        if self.leads is None:
            return _largest(-self.margins)[:count]
        # A rare class trails on most of its own rows, so each boundary is moved to midway between its two classes.
        usual = np.full(len(self.classes), np.median(self.leads))
        for code in np.flatnonzero(np.bincount(self.truth) >= MIN_CLASS_ROWS):
            usual[code] = np.median(self.leads[self.truth == code])
        order = _largest((usual[self.truth] - usual[self.rivals]) / 2 - self.leads)
        ranks = np.empty(len(order), np.intp)
        for code in np.unique(self.truth[order]):
            own = self.truth[order] == code
            ranks[own] = np.arange(own.sum())
        return order[ranks < count / 2][:count]  # No class fills much over half of the list.


def _largest(values: Vector) -> Indices:
    """The positions of the positive values, from the largest down."""
    order = np.argsort(-values, kind="stable")
    return order[values[order] > 0]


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


def _class_answers(svm: SVM, rows: Rows, truth: Array) -> dict[str, Array]:
    """The fields of an `Evaluation` that follow from a classifier's decision values."""
    fitted, values, each = svm.fitted_, subject.values_of(svm, rows), np.arange(len(truth))
    answers = {}
    if fitted.calibration is not None:
        answers["probabilities"] = np.exp(fitted.calibration.log_probabilities(values.T))
    if (scheme := subject.scheme_of(svm)) == "multilabel":
        return answers | {"predicted": values.T > 0, "margins": np.where(truth.T, values, -values).min(axis=0)}
    leads = class_leads(scheme, values)
    own = leads[truth, each]
    leads[truth, each] = -np.inf
    if scheme == "ovr" and getattr(svm, "multi_class", None) != "crammer_singer":
        margins = np.where(np.arange(len(values))[:, None] == truth, values, -values).min(axis=0)
    else:  # Crammer and Singer's margin is the whole of a class's lead.
        margins = own * (2 if scheme == "ovr" else 1)
    return answers | {"margins": margins, "leads": own, "rivals": leads.argmax(axis=0)}
