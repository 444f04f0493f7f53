"""The fit that the streaming estimators share: the forms in which rows arrive, and what is kept between chunks."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from margrave.arrays import Array, Rows, Vector, dense
from margrave.estimators.advice import overflow_error
from margrave.estimators.linear.fitted import LinearModel
from margrave.estimators.linear.mixing import StreamOrder
from margrave.estimators.validation.inputs import checked_rows, checked_weights
from margrave.estimators.validation.parameters import check_parameters
from margrave.models.fitted import FittedModel
from margrave.models.hyperplane import Hyperplane
from margrave.models.model import check_width
from margrave.models.warm_start import StreamState
from margrave.runtime.blas import single_threaded_blas
from margrave.runtime.progress import progress_bar
from margrave.runtime.threads import thread_count
from margrave.solvers.linear.sgd.lazy import all_averages, on_columns, some_averages, used_columns, uses_few_columns
from margrave.solvers.linear.sgd.pegasos import ChunkProblems, Learner, Stream, averages, learned
from margrave.solvers.linear.sgd.preconditioner import ColumnMoments

Learners = Sequence[Learner | None]
_ONE_THREAD = 100_000  # Visits to no more entries and columns are mostly Python, where threads only queue.
_LOOK_UP = 10_000  # Finding the weights for a prediction takes at least as long as gathering this number for `coef_`.


class StreamingModel(LinearModel, ABC):
    """A subclass reads a chunk's targets, and states their problems."""

    C: float
    n_samples: int | None
    max_iter: int
    random_state: Any
    _stream: Stream
    _width: int  # The stream's columns. Compiled loops trust this, and not `n_features_in_`, which may be edited.
    _looked_up: int  # The work that predictions have spent for want of `coef_`.

    @cached_property
    def coef_(self) -> Rows:
        """After a small chunk of wide rows, the weights are gathered only when they are wanted."""
        check_is_fitted(self)
        self._set_hyperplane(self._averages()[:, :-1], self.intercept_)
        return self.coef_

    @property
    def fitted_(self) -> FittedModel:
        return replace(super().fitted_, stream=StreamState(self._stream, self.n_samples_seen_))

    def install(self, fitted: FittedModel) -> Self:
        assert fitted.stream is not None
        self._stream, self.n_samples_seen_ = fitted.stream.stream, fitted.stream.rows_seen
        super().install(fitted)
        self._width = self._weights().shape[1]
        return self

    @abstractmethod
    def _problems(self, y: Any, sample_weight: Vector, learners: Learners) -> tuple[ChunkProblems, Learners]:
        """The chunk's problems, and a learner for each: those so far, of which there are none at first."""

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        check_parameters(self)
        self.__dict__.pop("_stream", None)
        with progress_bar(type(self).__name__, self.max_iter, bool(self.verbose)) as report:
            if y is not None or not _is_stream(X):
                self._learn(X, y, sample_weight, passes=self.max_iter)
                return self._publish(self._averages(), self.max_iter)
            if sample_weight is not None:
                raise ValueError("With chunks, give each its own weights, as (X, y, sample_weight).")
            passes = 1 if isinstance(X, Iterator) else self.max_iter
            order = StreamOrder(is_classifier(self))
            for chunk in _chunks(X, 0):
                order.add(self._learn(*chunk), chunk[1])
            if order.is_sorted and passes == 1:
                warnings.warn(
                    "The chunks are sorted by their targets, so after one pass the model mostly fits the last of them. "
                    "Shuffle the rows; or pass a function that returns the chunks, with max_iter of 2 or more.",
                    stacklevel=3,
                )
            for number in range(1, passes):
                report(number - 1, 0.0)
                if order.is_sorted:
                    self._learn_mixed(order, X, number)
                else:
                    for chunk in _chunks(X, number):
                        self._learn(*chunk, repeated=True)
            report(passes - 1, 0.0)
        return self._publish(self._averages(), passes)

    def _learn_mixed(self, order: StreamOrder, stream: Any, number: int) -> None:
        """Pass `number` over a sorted stream. The first pass, which was in the stream's order, is forgotten."""
        if number == 1:
            learners = [None] * len(self._stream.learners)
            self._stream = Stream(ColumnMoments.of_width(self._width), learners, self._stream.seed)
        checked = (
            (self._checked(X, False), np.asarray(dense(y)), checked_weights(weights, np.shape(y)[0]))
            for X, y, weights in _chunks(stream, number)
        )
        self._learn_rows(*order.sample(checked, np.random.default_rng([abs(self._stream.seed), number])), 1, True)

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        check_parameters(self)
        if "_stream" in vars(self) and _is_blank(y, sample_weight):
            return self
        self._learn(X, y, sample_weight)
        if self._stream.used is None:
            return self._publish(self._averages(), 1)
        self._publish(averages(self._stream, 1), 1)
        del self.coef_  # It has only this chunk's columns.
        self._looked_up = 0
        return self

    def _learn(self, X: Any, y: Any, sample_weight: Any = None, *, passes: int = 1, repeated: bool = False) -> Rows:
        """Check a chunk and learn from it. Returns the checked rows."""
        X = self._checked(X, "_stream" not in vars(self))
        self._learn_rows(X, y, sample_weight, passes, repeated)
        return X

    def _learn_rows(self, X: Rows, y: Any, sample_weight: Any, passes: int, repeated: bool) -> None:
        first = "_stream" not in vars(self)
        X, used = used_columns(X) if uses_few_columns(X, 1 if first else len(self._stream.learners)) else (X, None)
        threads = self._threads(passes * X.size + X.shape[1])
        if first:
            stream, self.n_samples_seen_ = Stream(ColumnMoments.of_width(X.shape[1]), [], self._seed(), used=used), 0
        else:
            stream = on_columns(self._stream, used, self._width, threads)
        problems, learners = self._problems(y, checked_weights(sample_weight, X.shape[0]), stream.learners)
        self.n_samples_seen_ += 0 if repeated else X.shape[0]
        stream = replace(stream, learners=learners)
        total_cost = float(self.C) * (self.n_samples or self.n_samples_seen_)
        blas = single_threaded_blas() if isinstance(X, np.ndarray) else nullcontext()
        with np.errstate(all="ignore"), blas:  # Overflow shows in the variances or the weights.
            self._stream = learned(stream, X, problems, self._scaling, passes, total_cost, threads)
            if (columns := self._stream.columns) is not stream.columns and not np.isfinite(columns.variance.sum()):
                raise overflow_error()

    def _checked(self, X: Any, first: bool) -> Rows:
        X = checked_rows(self, X, fitting=first)
        if first:
            self._width = X.shape[1]
        check_width(X, self._width)
        return X

    def _seed(self) -> int:
        """A whole number serves as it is: seeding a `RandomState` takes longer than a small fit."""
        seed = self.random_state
        return int(seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31))

    def _threads(self, work: int) -> int:
        return thread_count(self.n_jobs) if work > _ONE_THREAD else 1

    def _averages(self) -> Array:
        return all_averages(self._stream, self._width, self._threads(self._width))

    def _publish(self, planes: Array, passes: int) -> Self:
        self._set_hyperplane(planes[:, :-1], planes[:, -1].copy())
        self.n_iter_ = passes
        return self

    def decision_values(self, X: Any) -> Array:
        """Between chunks, a few rows look up their own weights, until gathering them all would have been as quick."""
        if "coef_" in vars(self) or "_stream" not in vars(self) or not uses_few_columns(X, len(self.intercept_)):
            return super().decision_values(X)
        self._looked_up += _LOOK_UP + X.nnz
        if self._looked_up > self._width:
            return super().decision_values(X)
        X, used = used_columns(self._checked(X, first=False))
        values = Hyperplane(some_averages(self._stream, used[:-1]), self.intercept_).values(X)
        return values[0] if len(values) == 1 else values.T

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self) or "_stream" in vars(self)

    def __copy__(self) -> Self:
        """Two streams cannot share their stored columns."""
        twin = super().__copy__()
        if "_stream" in vars(self) and self._stream.stored_columns is not None:
            twin._stream = deepcopy(self._stream)
        return twin


def _is_stream(X: Any) -> bool:
    """Whether `X` gives chunks, and is not itself a table of rows."""
    if isinstance(X, list | tuple) and X:
        return isinstance(X[0], list | tuple) and len(X[0]) > 0 and np.ndim(X[0][0]) == 2
    return callable(X) or (isinstance(X, Iterable) and not hasattr(X, "shape"))


def _is_blank(y: Any, sample_weight: Any = None) -> bool:
    """Whether a chunk has no rows, or no weight, as a filter on a stream may leave it."""
    weightless = sample_weight is not None and bool(np.all(np.asarray(sample_weight) == 0))
    return weightless or np.asarray(y).shape[:1] == (0,)


def _chunks(stream: Any, number: int) -> Iterator[tuple[Any, Any, Any]]:
    """The rows, targets and weights of each chunk that is not empty, on pass `number`."""
    found = False
    for chunk in stream() if callable(stream) else stream:
        if not isinstance(chunk, tuple | list) or len(chunk) not in (2, 3):
            raise ValueError(
                f"Each chunk must be (X, y) or (X, y, sample_weight), but one is a {type(chunk).__name__} that is "
                "neither."
            )
        if not _is_blank(*chunk[1:]):
            found = True
            yield chunk[0], chunk[1], chunk[2] if len(chunk) == 3 else None
    if not found:
        raise ValueError(
            f"The stream gave no chunks on pass {number + 1}, or only empty ones. Pass a list of "
            "(X, y) chunks, or a function that returns a new iterator over them at each call."
        )
