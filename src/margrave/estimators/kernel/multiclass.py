"""A kernel classifier: its labels as binary problems, and their answers put together."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.utils import Tags

from margrave.arrays import Array, Indices, Vector
from margrave.estimators.kernel.base import KernelSVM
from margrave.estimators.kernel.fitted import Published
from margrave.estimators.kernel.held_out import folds_of, kernel_scores
from margrave.estimators.kernel.pairs import Pairs
from margrave.estimators.kernel.solved import Solved
from margrave.estimators.kernel.training import Targets, TrainingSet
from margrave.estimators.probabilities import Probabilistic, calibrated
from margrave.estimators.scores import Classifier
from margrave.estimators.validation.devices import array_dispatch
from margrave.estimators.validation.inputs import Labels, checked_labels
from margrave.matrices.gram.base import Gram
from margrave.models import voting
from margrave.models.calibration import Calibration
from margrave.models.expansion import CallableExpansion, PrecomputedExpansion
from margrave.models.fitted import Classes, FittedModel
from margrave.models.warm_start import Start
from margrave.problems.dual import Dual
from margrave.problems.merging import Merger
from margrave.solvers.kernel.batch import Job


class KernelClassifier(Classifier, KernelSVM, Probabilistic):
    """A subclass states one binary problem, and says what its solution means."""

    class_weight: Any
    multi_class: str
    decision_function_shape: str
    break_ties: bool
    _classes: Classes

    classes_: Any = Published("classes.labels")
    class_weight_: Any = Published("classes.weights")
    calibration_: Any = Published("calibration", or_none=True)
    drift_reference_: Any = Published("drift_reference", or_none=True)

    @abstractmethod
    def _dual(self, rows: Indices, signs: Vector, weights: Vector) -> Dual: ...

    def _check_balance(self, labels: Labels) -> None:
        """Refuse classes whose weights make some binary problem infeasible."""

    def _targets(self, y: Any, sample_weight: Vector) -> Targets:
        labels = checked_labels(self, y, sample_weight, self.class_weight)
        self.classes_, self.class_weight_ = labels.classes, labels.class_weight
        many = self.multi_class if len(labels.classes) > 2 else "binary"
        self._classes = Classes(labels.classes, labels.class_weight, "multilabel" if labels.multilabel else many)
        self._check_balance(labels)
        return Targets(labels.codes, labels.weights)

    @property
    def _scheme(self) -> str:
        return self._classes.scheme

    @property
    def _calibration(self) -> Calibration | None:
        return self.fitted_.calibration

    def _sides(self) -> list[tuple[int, int | None]]:
        """For each binary problem, its positive class or label, and its negative class unless that is the rest."""
        if self._scheme == "ovo":
            return list(combinations(range(len(self.classes_)), 2))
        return [(1, None)] if self._scheme == "binary" else [(code, None) for code in range(len(self.classes_))]

    def _describe(self, number: int) -> str:
        positive, negative = (0, 1) if self._scheme == "binary" else self._sides()[number]
        names = self.classes_.tolist()
        return f"{names[positive]!r} and {'the rest' if negative is None else repr(names[negative])}"

    def _jobs(self, targets: Targets, merger: Merger, gram: Gram) -> list[Job]:
        codes, multilabel = targets.values, self._scheme == "multilabel"

        def against_rest(code: int) -> tuple[Indices, Vector, Vector]:
            own = merger.merged(targets.weights[:, code]) if multilabel else weights
            rows = own.nonzero()[0]
            return rows, np.where(codes[rows, code] if multilabel else codes[rows] == code, 1.0, -1.0), own[rows]

        def state(positive: int, negative: int | None) -> Dual:
            if negative is None:
                return self._dual(*against_rest(positive))
            rows = np.concatenate([members[positive], members[negative]])
            return self._dual(rows, np.where(codes[rows] == positive, 1.0, -1.0), weights[rows])

        if not multilabel:
            weights = merger.merged(targets.weights)
            members = [((codes == code) & (weights > 0)).nonzero()[0] for code in range(len(self.classes_))]
        jobs = []
        for positive, negative in self._sides():
            size = len(codes) if negative is None else len(members[positive]) + len(members[negative])
            jobs.append(Job(size, partial(state, positive, negative)))
        return jobs

    def _solve(self, training: TrainingSet, guess: Start | None = None) -> Solved:
        pairs = Pairs.of(self, training, training.settings(self)) if self._scheme == "ovo" and guess is None else None
        return (pairs and pairs.solved(type(self).__name__, bool(self.verbose))) or super()._solve(training, guess)

    def _completed(self, fitted: FittedModel, training: TrainingSet, solved: Solved) -> FittedModel:
        fitted = super()._completed(fitted, training, solved)
        if not self._wants_probabilities:
            return fitted
        targets, pairs = training.targets, Pairs.of(self, training, training.settings(self))
        folds = folds_of(targets.values, targets.weights, training.merger)
        if (scores := pairs.scores(folds) if pairs else None) is None:
            jobs = self._jobs(targets, training.merger, training.gram)
            scores = kernel_scores(training, jobs, folds, solved, replace(training.settings(self), polish=False))
        X, decision, matrix = training.X, fitted.decision, training.gram.matrix
        if (
            isinstance(decision, CallableExpansion)
            and matrix is not None
            and len(matrix) == len(training.targets.values)
        ):
            assert fitted.support is not None  # The training rows' values are read, and the function is spared.
            X, fitted = (
                matrix,
                replace(
                    fitted,
                    decision=PrecomputedExpansion(fitted.support.rows, decision.coefficients, decision.intercepts),
                ),
            )
        return replace(calibrated(fitted, scores, X, training.unseen, training.threads), decision=decision)

    @property
    def probA_(self) -> Vector:
        """With `probB_`, LIBSVM's form of each sigmoid: the first class has the chance 1 / (1 + exp(Af + B))."""
        return np.empty(0) if self._calibration is None else -self._calibration.slopes

    @property
    def probB_(self) -> Vector:
        """See `probA_`. For two classes, LIBSVM's f is the negative of `decision_function`."""
        sign = 1 if self.fitted_.scheme == "binary" else -1
        return np.empty(0) if self._calibration is None else sign * self._calibration.offsets

    @array_dispatch
    def decision_function(self, X: Any) -> Array:
        """Decision values: of shape (n_samples,) for two classes, positive for the second.

        For more, a column for each class; with `decision_function_shape="ovo"`, one for each pair.
        """
        values = self.decision_values(X)
        if self._scheme == "ovo" and self.decision_function_shape == "ovr":
            return voting.class_scores(values.T).T
        return values

    @array_dispatch
    def predict(self, X: Any) -> Array:
        """The class of each row; after a multilabel fit, an indicator matrix."""
        X = self.check_rows(X)
        choices = self._fitted.decision.decide(X, self._rule, self.n_jobs)
        return choices if self._scheme == "multilabel" else self._classes.labels.take(choices.reshape(-1))

    @property
    def _rule(self) -> voting.Rule:
        if self._scheme == "ovo" and self.break_ties:
            return voting.by_scores
        if (source := self._fitted.source) and source.order:
            return source.order.by_votes
        return {"ovo": voting.by_votes, "ovr": voting.by_highest}.get(self._scheme, voting.by_sign)

    @array_dispatch
    def distance(self, X: Any) -> Array:
        """The signed distance to the boundary in the kernel's feature space; a column for each binary problem."""
        return self._distances(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
