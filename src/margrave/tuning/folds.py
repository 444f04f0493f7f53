"""One split of the data, with a pipeline's earlier steps fitted on its training rows alone."""

from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object

from margrave.arrays import Indices, take
from margrave.sklearn_private import check_method_params, safe_split
from margrave.tuning.plan import Parameters


def last_step(estimator: BaseEstimator) -> tuple[str, Any]:
    """The estimator at the end of any pipelines, and what the names of its parameters start with."""
    if not isinstance(estimator, Pipeline):
        return "", estimator
    name, last = estimator.steps[-1]
    prefix, last = last_step(last)
    return f"{name}__{prefix}", last


def ending_in(estimator: BaseEstimator, last: Any) -> Any:
    """`estimator` with another last step. The earlier steps are shared, not copied."""
    if not isinstance(estimator, Pipeline):
        return last
    pipeline, (name, old) = copy(estimator), estimator.steps[-1]
    pipeline.steps = [*estimator.steps[:-1], (name, ending_in(old, last))]
    return pipeline


class InputRecorder(BaseEstimator):
    """Stands in for a pipeline's last step, and keeps what reaches it."""

    def __init__(self, last: Any) -> None:
        self.last = last

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        self.X_, self.y_, self.params_ = X, y, params
        return self

    def predict(self, X: Any) -> Any:
        return X

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self.last)


@dataclass(frozen=True)
class Data:
    """What a search is fitted on, with the metadata for the estimator and for the scorer."""

    X: Any
    y: Any
    fit_params: Parameters
    score_params: Parameters


@dataclass(frozen=True)
class Side:
    """The rows on one side of a split, as they were given, and the fitted earlier steps."""

    X: Any
    y: Any
    score_params: Parameters
    head: Any

    @cached_property
    def transformed(self) -> Any:
        """The rows as the last step sees them when it predicts."""
        return self.head.predict(self.X)


@dataclass(frozen=True)
class Fold:
    """The unfitted last step, what it is to be fitted on, and the sides to score, by their names in the results."""

    last: Any
    inputs: InputRecorder
    sides: dict[str, Side]

    @staticmethod
    def of(estimator: BaseEstimator, data: Data, train: Indices, test: Indices, score_train: bool) -> "Fold":
        """The earlier steps of `estimator` are fitted in place."""
        last = last_step(estimator)[1]
        inputs = InputRecorder(last)
        head, pairwise = ending_in(estimator, inputs), get_tags(estimator).input_tags.pairwise

        def side(rows: Indices) -> Side:
            X = safe_split(estimator, data.X, None, rows, train)[0] if pairwise else take(data.X, rows)
            y = None if data.y is None else take(data.y, rows)
            return Side(X, y, check_method_params(data.X, data.score_params, rows), head)

        training = side(train)
        head.fit(training.X, training.y, **check_method_params(data.X, data.fit_params, train))
        sides = {"test": side(test), "train": training} if score_train else {"test": side(test)}
        for scored in sides.values():
            with suppress(Exception):  # Done here, on one thread. An error comes again when the side is scored.
                scored.transformed  # noqa: B018
        return Fold(last, inputs, sides)
