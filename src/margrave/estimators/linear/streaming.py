"""Linear estimators that learn from one chunk of rows at a time, in constant memory."""

from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.estimators.kernel.manual import documented
from margrave.estimators.linear.chunked import Learners, StreamingModel
from margrave.estimators.linear.fitted import LinearClassifier, LinearRegressor
from margrave.estimators.linear.manual import STREAMING_ATTRIBUTES, STREAMING_PARAMETERS
from margrave.estimators.validation.inputs import (
    checked_labels,
    checked_targets,
    class_factors,
    classes_in,
    one_for_each_row,
)
from margrave.models.fitted import FittedModel
from margrave.problems.linear import LinearProblem, against_rest, outputs_of, regression
from margrave.sklearn_private import Interval, constraints_of
from margrave.solvers.linear.sgd.pegasos import ChunkProblems

_PASSES = {"max_iter": [Interval(Integral, 1, None, closed="left")]}


@documented(
    """
    classes_, class_weight_
        The classes so far, and the factor on each.
    """,
    STREAMING_PARAMETERS,
    STREAMING_ATTRIBUTES,
)
class StreamingSVC(LinearClassifier, StreamingModel):
    """Linear support vector classification on rows that arrive in chunks, with no learning rate to tune.

    Examples
    --------
    >>> from margrave import StreamingSVC
    >>> chunks = [([[0, 0], [4, 1]], ["a", "b"]), ([[4, 0], [0, 1]], ["b", "a"])]
    >>> StreamingSVC().fit(chunks).predict([[5, 0]]).tolist()
    ['b']
    """

    _parameter_constraints: ClassVar = {**constraints_of(LinearClassifier), **_PASSES}
    _totals: Any = None  # The weight that each class has had.

    def __init__(
        self,
        *,
        C: float = 1.0,
        loss: str = "hinge",
        n_samples: int | None = None,
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        max_iter: int = 5,
        verbose: int = 0,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._set_parameters(locals())

    @property
    def fitted_(self) -> FittedModel:
        fitted = super().fitted_
        assert fitted.stream is not None
        declared = None if self._declared is None else np.asarray(self._declared)
        totals = None if self._multilabel else self._totals
        return replace(fitted, stream=replace(fitted.stream, declared_classes=declared, class_totals=totals))

    def install(self, fitted: FittedModel) -> Self:
        assert fitted.stream is not None
        self._declared = fitted.stream.declared_classes
        if fitted.stream.class_totals is not None:
            self._totals = fitted.stream.class_totals
        return super().install(fitted)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, classes: Any = None) -> Self:
        """Start afresh and make `max_iter` passes over arrays `X` and `y`, or over the chunks that `X` gives.

        Chunks are `(X, y)` or `(X, y, sample_weight)`, from an iterable or from a function that returns one.
        `classes` is needed only if the first chunk may hold a single class.
        """
        with self._all_or_nothing():
            self._declared = classes
            return self._fit(X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Make one pass over this chunk. A class that is new joins the model, unless `classes` has ruled it out."""
        with self._all_or_nothing():
            if classes is not None or "_stream" not in vars(self):
                self._declared = classes
            return self._partial_fit(X, y, sample_weight)

    def _problems(self, y: Any, sample_weight: Vector, learners: Learners) -> tuple[ChunkProblems, Learners]:
        y = one_for_each_row(self, y, len(sample_weight))
        if learners and y.shape[1:] != (self.classes_.shape if self._multilabel else ()):
            raise ValueError(
                f"y has shape {y.shape}, which does not match the earlier chunks. Give each the same columns."
            )
        self._multilabel = y.ndim == 2
        if self._multilabel:
            labels = checked_labels(self, y, sample_weight, self.class_weight)
            self.classes_, self.class_weight_ = labels.classes, labels.class_weight
            codes, weights = labels.codes, labels.weights
            learners = learners or [None] * y.shape[1]
        else:
            learners = self._admit(y, learners)
            codes = np.searchsorted(self.classes_, y)
            self._totals = self._totals + np.bincount(codes, sample_weight, len(self.classes_))
            self.class_weight_ = class_factors(self.class_weight, self.classes_, self._totals)
            weights = sample_weight if self.class_weight is None else sample_weight * self.class_weight_[codes]
        outputs, squared = outputs_of(codes, len(self.classes_)), self.loss == "squared_hinge"
        return lambda number, rows: against_rest(codes[rows], weights[rows], outputs[number], squared), learners

    def _admit(self, y: Array, learners: Learners) -> Learners:
        """Bring `classes_` up to date with this chunk, and return the learners in their order."""
        present = classes_in(y)
        if self._declared is not None:
            declared = np.unique(self._declared)
            if unlisted := sorted(set(present.tolist()) - set(declared.tolist())):
                raise ValueError(
                    f"y holds {unlisted}, which `classes` does not list. List every class, or leave `classes` out."
                )
            present = declared
        known = self.classes_ if learners else present[:0]
        if set(present.tolist()) <= set(known.tolist()):
            return learners
        if (known.dtype.kind in "biuf") != (present.dtype.kind in "biuf"):
            raise ValueError(
                f"The labels {present.tolist()[:3]} are of another type than the earlier "
                f"{known.tolist()[:3]}. Give every chunk the same type."
            )
        classes = np.union1d(known, present)
        if len(classes) < 2:
            raise ValueError(
                "The number of classes has to be greater than one; got 1 class. "
                "If more are to come, list them all as `classes`."
            )
        if len(known) == 2 and learners[0]:
            learners = [learners[0].negated(), learners[0]]
        earlier, totals = dict(zip(known.tolist(), learners, strict=True)), np.zeros(len(classes))
        totals[np.searchsorted(classes, known)] = self._totals if learners else 0.0
        self.classes_, self._totals = classes, totals
        return [earlier.get(label) for label in classes.tolist()] if len(classes) > 2 else [None]


@documented("", STREAMING_PARAMETERS, STREAMING_ATTRIBUTES)
class StreamingSVR(LinearRegressor, StreamingModel):
    """Linear support vector regression on rows that arrive in chunks, with no learning rate to tune.

    Examples
    --------
    >>> import numpy as np
    >>> from margrave import StreamingSVR
    >>> X = np.random.default_rng(0).normal(size=(5000, 2))
    >>> StreamingSVR().partial_fit(X, X @ [1, -2] + 1000).coef_.round(1)
    array([ 1., -2.])
    """

    _parameter_constraints: ClassVar = {**constraints_of(LinearRegressor), **_PASSES}

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.0,
        loss: str = "epsilon_insensitive",
        n_samples: int | None = None,
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        max_iter: int = 5,
        verbose: int = 0,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._set_parameters(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Start afresh and make `max_iter` passes over arrays `X` and `y`, or over the chunks that `X` gives.

        Chunks are `(X, y)` or `(X, y, sample_weight)`, from an iterable or from a function that returns one.
        """
        with self._all_or_nothing():
            return self._fit(X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Make one pass over this chunk."""
        with self._all_or_nothing():
            return self._partial_fit(X, y, sample_weight)

    def _problems(self, y: Any, sample_weight: Vector, learners: Learners) -> tuple[ChunkProblems, Learners]:
        targets = checked_targets(self, y, len(sample_weight)).reshape(len(sample_weight), -1)
        if learners and targets.shape[1] != len(learners):
            raise ValueError(
                f"y has {targets.shape[1]} column(s), but the earlier chunks had {len(learners)}. Give each the same."
            )
        squared = self.loss == "squared_epsilon_insensitive"

        def problem(number: int, rows: Indices) -> LinearProblem:
            return regression(targets[rows, number], sample_weight[rows], self.epsilon, squared)

        return problem, learners or [None] * targets.shape[1]
