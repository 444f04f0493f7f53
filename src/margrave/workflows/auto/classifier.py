"""A tuned, calibrated classifier from a raw table."""

from collections.abc import Iterator
from functools import partial
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import get_scorer, make_scorer
from sklearn.utils.validation import check_is_fitted

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.estimators.kernel.classifiers import SVC
from margrave.estimators.kernel.manual import documented
from margrave.estimators.linear.classifier import LinearSVC
from margrave.estimators.svm import SVM, amended
from margrave.estimators.validation.inputs import class_factors
from margrave.models.calibration import Calibration
from margrave.models.drift_reference import Decisions
from margrave.models.link import fit_link
from margrave.runtime.messages import listed, parameter
from margrave.tuning.scoring import Scoring
from margrave.workflows.auto.choice import Choice
from margrave.workflows.auto.held_out import HeldOut
from margrave.workflows.auto.manual import ATTRIBUTES, CLASS_ATTRIBUTES, PARAMETERS
from margrave.workflows.auto.model import AutoModel
from margrave.workflows.auto.scores import class_scores, neg_log_loss
from margrave.workflows.auto.selection import Selection
from margrave.workflows.auto.summary import Summary, class_findings
from margrave.workflows.auto.target import Target
from margrave.workflows.tables.schema import Readings
from margrave.workflows.targets import class_codes, classes_of, right_answers, target_column
from margrave.workflows.text.search import FINAL_TOLERANCE, TextSelection, is_mostly_text

# A class that no fold held out is calibrated on up to this many of its training rows.
UNSCORED_ROWS = 50


@documented(CLASS_ATTRIBUTES, PARAMETERS, ATTRIBUTES)
class AutoSVC(ClassifierMixin, AutoModel):
    """Imputes, encodes and scales inside the folds, learns a kernel, chooses a model, calibrates and refits.

    Examples
    --------
    >>> from margrave import AutoSVC
    >>> rows = [{"colour": colour, "size": size} for colour in ("red", "green") for size in (1, 2, None, 4, 5)]
    >>> model = AutoSVC().fit(rows, ["ripe"] * 5 + ["raw"] * 5)
    >>> model.predict({"Size": 3, "Colour": " RED"}).tolist()
    ['ripe']
    """

    class_weight: Any
    costs: dict[Any, float] | None = None
    cv_confusion_: Array | None

    def __init__(
        self,
        *,
        kernel: str = "auto",
        C: float | None = None,
        gamma: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        costs: dict[Any, float] | None = None,
        scoring: Any = None,
        cv: Any = 5,
        time_limit: float | None = None,
        search_rows: int | None = 10_000,
        drop: Any = None,
        kinds: dict[Any, str] | None = None,
        device: str | None = None,
        n_landmarks: int | str | None = "auto",
        random_state: int | None = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._set_parameters(locals())

    @property
    def _few_shot(self) -> bool:
        """Whether the features are good enough to learn a class from one row."""
        return False

    def read_target(self, y: Array, weights: Vector | None) -> Target:
        labels, asked = classes_of(y, self._few_shot), self.class_weight
        if isinstance(asked, dict):
            asked = _by_place(asked, labels.classes, "class_weight")
        factors = class_factors(asked, np.arange(len(labels.classes)), np.bincount(labels.codes, weights))
        if isinstance(asked, dict) and not factors.all():
            raise ValueError("class_weight gives a class no weight. To leave a class out, drop its rows.")
        factors = np.where(factors > 0, factors, 1.0)  # "balanced" gives 0 to a class whose rows have no weight.
        self.classes_, self.class_weight_ = labels.classes, factors
        _costs(self.costs, labels.classes)  # A mistake in them should not wait for the first prediction.
        # A user's own scorer may name a label. The built-in ones take the second class as the positive.
        names = labels.classes if callable(self.scoring) else np.arange(len(labels.classes))
        return Target(names[labels.codes], labels.codes, weights, labels.notes, names, factors)

    def svm_targets(self, y: Array) -> Array:
        return class_codes(y, self.classes_)

    def _selection_type(self, readings: Readings) -> type[Selection]:
        return TextSelection if "linear" in self._kernels(readings) and is_mostly_text(readings) else Selection

    def _usual_scorer(self) -> tuple[str, Any]:
        if self.class_weight is None:
            return "accuracy", get_scorer("accuracy")
        name = "balanced_accuracy" if self.class_weight == "balanced" else "weighted accuracy"
        return name, make_scorer(partial(_weighted_accuracy, self.class_weight_))

    def _criterion(self) -> tuple[str, Any]:
        return ("log loss", neg_log_loss) if self.scoring is None else self.named_scorer()

    def _svm(self, choice: Choice, probability: bool, labels: Any) -> SVM:
        shared: dict[str, Any] = {"probability": probability, "n_jobs": self.n_jobs}
        if choice.learns_metric:  # It estimates the true probabilities, and class weights enter at the decision.
            squared: dict[str, Any] = {"loss": "squared_hinge", "multi_class": "ovr"}
            return SVC(kernel=choice.kernel, gamma=1.0, device=self.device, **squared, **shared)
        asked = self.class_weight
        shared["class_weight"] = (
            dict(zip(labels, self.class_weight_, strict=True)) if isinstance(asked, dict) else asked
        )
        if choice.kernel == "linear":
            return LinearSVC(**shared)
        return SVC(kernel=choice.kernel, coef0=float(choice.kernel == "poly"), device=self.device, **shared)

    def _candidate(self, choice: Choice, searched: bool) -> SVM:
        labels = self.classes_.tolist() if callable(self.scoring) else range(len(self.classes_))
        scorer = self._criterion()[1]
        decisions_suffice = scorer is neg_log_loss or Scoring(scorer, "raise", False).sees_decisions_only
        return self._svm(choice, searched and not decisions_suffice, labels)

    def _needs_held_out(self, choice: Choice) -> bool:
        """A one-vs-one model calibrates each of its pairs itself."""
        return choice.kernel == "linear" or choice.learns_metric or len(self.classes_) == 2

    def _final(self, choice: Choice, X: Rows, target: Target, rows: Indices, held_out: HeldOut | None) -> SVM:
        svm = choice.applied_to(self._svm(choice, held_out is None, range(len(self.classes_))))
        if "idf_power" in choice.parameters:
            svm.set_params(tol=FINAL_TOLERANCE)
        svm.fit(X, target.strata[rows], target.weights_of(rows))
        if held_out is None:
            return svm
        return amended(svm, calibration=_calibration(svm, X, target, rows, held_out)).set_params(probability=True)

    def _adopt_held_out(self, held_out: HeldOut | None, readings: Readings, target: Target) -> Decisions | None:
        self.cv_confusion_ = None
        if held_out is None:
            return self._own_decisions()
        return self._decisions(self.estimator_.fitted_.scheme, held_out, held_out.values, readings, target)

    def _scored(self, account: Summary, held_out: HeldOut, target: Target) -> Summary:
        rows, first = np.unique(held_out.rows, return_index=True)
        count, guesses = len(self.classes_), self.decide(np.exp(held_out.log_probabilities()[first]))
        self.cv_confusion_ = np.bincount(target.strata[rows] * count + guesses, minlength=count**2).reshape(count, -1)
        return class_scores(account, held_out, target, self.named_scorer()[1])

    def _findings(self, account: Summary, readings: Readings, target: Target) -> Iterator[str]:
        yield from super()._findings(account, readings, target)
        weighted = self.class_weight is not None or bool(self.costs)
        yield from class_findings(self.classes_, np.bincount(target.strata), self.cv_confusion_, weighted)

    @property
    def costs_(self) -> Vector:
        """The cost of missing each of `classes_`. It follows `costs`, with no need to fit again."""
        check_is_fitted(self, "classes_")
        return _costs(self.costs, self.classes_)

    @property
    def decision_weights_(self) -> Vector:
        """The factor on each class's probability in a decision: its class weight times its cost."""
        return self.costs_ * self.class_weight_

    def decide(self, probabilities: Array) -> Any:
        """The place in `classes_` that `predict` picks from the probabilities of one row, or of each of several."""
        return (probabilities * self.decision_weights_).argmax(axis=-1)

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`. They reflect the true frequencies, whatever the weights and costs."""
        return self._answers(X, lambda rows: self.estimator_.predict_proba(rows))

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        return self._answers(X, lambda rows: self.estimator_.predict_log_proba(rows))

    def predict(self, X: Any) -> Array:
        """The most probable class; with `class_weight` or `costs`, the one with the largest weight × probability."""

        def places(rows: Rows) -> Indices:
            logits = self.estimator_.fitted_.calibration.class_logits(self.estimator_.decision_values(rows))
            return (logits + np.log(self.decision_weights_)).argmax(axis=1)

        chosen = self._answers(X, places)
        return self.classes_.take(chosen)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows whose class is predicted right. Labels match as they do in `fit`."""
        predicted = np.asarray(self.predict(X))
        y = target_column(y, len(predicted), "score")[0]
        return float(np.average(right_answers(y, predicted, self.classes_), weights=sample_weight))

    def decision_function(self, X: Any) -> Array:
        """The logarithm of weight × probability for each class; for two, the second's less the first's."""
        scores = self.predict_log_proba(X) + np.log(self.decision_weights_)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores


def _by_place(given: dict[Any, float], classes: Array, name: str) -> dict[int, float]:
    """A dict by label as one by place in `classes`. Labels match as they do in `fit`."""
    places = class_codes(np.fromiter(given, object, len(given)), classes).tolist() if given else []
    if unknown := [label for label, place in zip(given, places, strict=True) if place < 0]:
        raise ValueError(
            f"{parameter(name)} names {listed(unknown)}, but the classes are {listed(classes.tolist(), 20)}."
        )
    return dict(zip(places, given.values(), strict=True))


def _costs(given: dict[Any, float] | None, classes: Array) -> Vector:
    if not isinstance(given, dict | None):
        raise ValueError(
            f"costs is a {type(given).__name__}. Pass a dict from labels to costs, such as {{'late': 20}}."
        )
    costs = np.ones(len(classes))
    for place, cost in _by_place(given or {}, classes, "costs").items():
        if not (isinstance(cost, Real) and isfinite(cost) and float(cost) > 0):
            raise ValueError(
                f"{parameter('costs')} gives the class {classes.tolist()[place]!r} a cost of {cost!r}. "
                "A cost is a positive number, and 1 where none is given."
            )
        costs[place] = cost
    return costs


def _calibration(svm: SVM, X: Rows, target: Target, rows: Indices, held_out: HeldOut) -> Calibration | None:
    """That of the held-out rows.

    A class that is not among them would never be predicted, so some of its training rows join them, with its share.
    """
    codes, fitted, weights = target.strata[held_out.rows], target.strata[rows], held_out.link_weights(target)
    extra = [np.flatnonzero(fitted == code)[:UNSCORED_ROWS] for code in np.setdiff1d(fitted, codes[weights > 0])]
    if not extra:
        return held_out.calibration
    own, totals = np.concatenate(extra), np.bincount(fitted, target.weights_of(rows))
    shares = (totals / totals.sum())[fitted[own]] / np.bincount(fitted[own])[fitted[own]]
    values = np.hstack([held_out.values, svm.decision_values(X[own]).reshape(len(own), -1).T])
    return fit_link(values, np.r_[codes, fitted[own]], np.r_[weights, shares * weights.sum()])


def _weighted_accuracy(factors: Vector, y: Indices, predicted: Indices, sample_weight: Any = None) -> float:
    return float(np.average(y == predicted, weights=factors[y] * (1.0 if sample_weight is None else sample_weight)))
