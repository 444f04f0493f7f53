"""A tuned, calibrated classifier from a raw table."""

from collections.abc import Iterator
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.metrics import get_scorer, make_scorer

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.estimators.kernel.classifiers import SVC
from margrave.estimators.kernel.manual import documented
from margrave.estimators.linear.classifier import LinearSVC
from margrave.estimators.svm import amended
from margrave.estimators.validation.cluster import on_cluster
from margrave.estimators.validation.inputs import class_factors
from margrave.models.calibration import Calibration
from margrave.models.drift_reference import Decisions
from margrave.runtime.messages import listed
from margrave.tuning.scoring import Scoring
from margrave.workflows.auto.choice import Choice, Contest
from margrave.workflows.auto.manual import ATTRIBUTES, CLASS_ATTRIBUTES, PARAMETERS
from margrave.workflows.auto.model import AutoModel, Lesson
from margrave.workflows.auto.summary import Summary, class_findings
from margrave.workflows.splits import Split
from margrave.workflows.tables.schema import Readings
from margrave.workflows.targets import class_codes, classes_of, right_answers, target_column
from margrave.workflows.text.final import fitted_on_text
from margrave.workflows.text.search import TextContest, enough_splits, is_mostly_text


@documented(CLASS_ATTRIBUTES, PARAMETERS, ATTRIBUTES)
class AutoSVC(ClassifierMixin, AutoModel):
    """Imputes, encodes and scales inside the folds, chooses a kernel, searches, calibrates and refits.

    Examples
    --------
    >>> from margrave import AutoSVC
    >>> rows = [{"colour": colour, "size": size} for colour in ("red", "green") for size in (1, 2, None, 4, 5)]
    >>> model = AutoSVC().fit(rows, ["ripe"] * 5 + ["raw"] * 5)
    >>> model.predict({"Size": 3, "Colour": " RED"}).tolist()
    ['ripe']
    """

    class_weight: Any

    def __init__(
        self,
        *,
        kernel: str = "auto",
        C: float | None = None,
        gamma: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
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

    def _lesson(self, y: Array, weights: Vector | None) -> Lesson:
        labels, asked = classes_of(y), self.class_weight
        if isinstance(asked, dict):
            places = {label: place for place, label in enumerate(labels.classes.tolist())}
            if unknown := [label for label in asked if label not in places]:
                raise ValueError(
                    f"class_weight names {listed(unknown)}, but the classes are {listed(list(places), 20)}."
                )
            asked = {places[label]: factor for label, factor in asked.items()}
        factors = class_factors(asked, np.arange(len(labels.classes)), np.bincount(labels.codes, weights))
        if not factors.all():
            raise ValueError("class_weight gives a class no weight. To leave a class out, drop its rows.")
        self.classes_, self.class_weight_ = labels.classes, factors
        # A user's own scorer may name a label. The built-in ones take the second class as the positive.
        targets = labels.classes[labels.codes] if callable(self.scoring) else labels.codes
        return Lesson(targets, labels.codes, weights, labels.notes)

    def _contest(self, readings: Readings) -> type[Contest]:
        return TextContest if "linear" in self._kernels(readings) and is_mostly_text(readings) else Contest

    def _splits(self, readings: Readings, lesson: Lesson, used: Indices, y: Array, groups: Any) -> list[Split]:
        splits = super()._splits(readings, lesson, used, y, groups)
        if self._contest(readings) is Contest or not isinstance(self.cv, Integral):
            return splits
        return enough_splits(splits, min((self.search_rows or len(used)) / len(used), 1))

    def _svm_targets(self, y: Array) -> Array:
        return class_codes(y, self.classes_)

    def _usual_metric(self) -> tuple[str, Any]:
        if self.class_weight is None:
            return "accuracy", get_scorer("accuracy")
        name = "balanced_accuracy" if self.class_weight == "balanced" else "weighted accuracy"
        return name, make_scorer(partial(_weighted_accuracy, self.class_weight_))

    def _svm(self, kernel: str, probability: bool, labels: Any) -> Any:
        asked = self.class_weight
        if isinstance(asked, dict):
            asked = dict(zip(labels, self.class_weight_, strict=True))
        shared = {"class_weight": asked, "probability": probability, "n_jobs": self.n_jobs}
        if kernel == "linear":
            return LinearSVC(**shared)
        return SVC(kernel=kernel, coef0=float(kernel == "poly"), device=self.device, **shared)

    def _candidate(self, kernel: str, scorer: Any) -> Any:
        labels = self.classes_.tolist() if callable(self.scoring) else range(len(self.classes_))
        return self._svm(kernel, not Scoring(scorer, "raise", False).sees_decisions_only, labels)

    def _constant(self) -> Any:
        return DummyClassifier()

    def _final(self, choice: Choice, X: Rows, lesson: Lesson, rows: Indices) -> Any:
        svm = choice.applied_to(self._svm(choice.kernel, True, range(len(self.classes_))))
        rough = "idf_power" in choice.parameters and not on_cluster(X)  # As its search was.
        fit = partial(fitted_on_text, svm) if rough else svm.fit
        return fit(X, lesson.strata[rows], lesson.weights_of(rows))

    def _decisions(self, X: Rows, lesson: Lesson, rows: Indices) -> Decisions | None:
        reference = self.estimator_.fitted_.drift_reference
        self.estimator_ = amended(self.estimator_, drift_reference=None)  # The table's replaces it.
        return reference.decisions

    def _findings(self, account: Summary, readings: Readings, lesson: Lesson) -> Iterator[str]:
        yield from super()._findings(account, readings, lesson)
        yield from class_findings(self.classes_, np.bincount(lesson.strata), self.class_weight is not None)

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`. They reflect the true frequencies, whatever `class_weight` is."""
        return self._answers(X, lambda rows: self.estimator_.predict_proba(rows))

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        return self._answers(X, lambda rows: self.estimator_.predict_log_proba(rows))

    def predict(self, X: Any) -> Array:
        """The most probable class; with `class_weight`, the one with the largest weight × probability."""
        places = self._answers(
            X, lambda rows: self._likeliest(self.estimator_.calibration_, self.estimator_.decision_values(rows))
        )
        return self.classes_.take(places)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows whose class is predicted right. Labels match as they do in `fit`."""
        predicted = np.asarray(self.predict(X))
        y = target_column(y, len(predicted), "score")[0]
        return float(np.average(right_answers(y, predicted, self.classes_), weights=sample_weight))

    def _likeliest(self, calibration: Calibration, values: Array) -> Indices:
        """The place in `classes_` that is predicted from each row's decision values."""
        return (calibration.class_logits(values) + np.log(self.class_weight_)).argmax(axis=1)

    def _chosen(self, probabilities: Array) -> Any:
        """The same from probabilities, of one row or of several."""
        return (probabilities * self.class_weight_).argmax(axis=-1)

    def decision_function(self, X: Any) -> Array:
        """The logarithm of weight × probability for each class; for two, the second's less the first's."""
        scores = self._answers(X, lambda rows: self.estimator_.predict_log_proba(rows)) + np.log(self.class_weight_)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores


def _weighted_accuracy(factors: Vector, y: Indices, predicted: Indices, sample_weight: Any = None) -> float:
    return float(np.average(y == predicted, weights=factors[y] * (1.0 if sample_weight is None else sample_weight)))
