"""All that is learned between a table's cells and its SVM: the encoding, and for the exponential kernel a metric."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone

from margrave.arrays import Array, Indices, Rows
from margrave.estimators.metric import MetricLearner
from margrave.workflows.auto.choice import Choice
from margrave.workflows.auto.target import Target
from margrave.workflows.tables.encoding import Encoding
from margrave.workflows.tables.profile import encoded_features
from margrave.workflows.tables.schema import Readings, Schema

# A fold's metric gets about half the steps of the final one. That makes its score a little pessimistic, and saves
# most of the time of a fit on a small table.
MIN_FOLD_STEPS = 40
ROWS_PER_FOLD_STEP = 65


@dataclass(frozen=True)
class Features:
    encoding: Encoding
    metric_learner: MetricLearner | None

    def apply(self, readings: Readings) -> Rows:
        rows = self.encoding.apply(readings)
        return rows if self.metric_learner is None else self.metric_learner.metric_.apply(rows)

    def importances(self, schema: Schema) -> dict[str, float]:
        """The share of each of the table's columns in any metric, largest first."""
        if (learner := self.metric_learner) is None or learner.column_groups is None:
            return {}
        # The squares of the shares of a category's indicators add up, as their squared distances do.
        spreads = np.sqrt(np.bincount(learner.column_groups, learner.feature_importances_**2))
        order = np.argsort(-spreads, kind="stable")[: np.count_nonzero(spreads)]
        return {schema.fields[at].name: float(spreads[at] / spreads.sum()) for at in order}


@dataclass(frozen=True)
class Training:
    """The training table, from any rows of which `Features` can be learned. `learner` is an unfitted template."""

    schema: Schema
    readings: Readings
    target: Target
    groups: Indices
    learner: MetricLearner
    # The places, among the numbers of `readings`, of the times that move on with the validation's.
    trends: Indices
    _by_fold: dict[Any, Features] = field(default_factory=dict)

    def features(self, choice: Choice, rows: Indices, spelled: bool = True, steps: int | None = None) -> Features:
        """What these rows alone teach. `spelled` is as in `Vocabulary.learn`, and `steps` are the metric's."""
        own, target = self.readings if len(rows) == len(self.readings) else self.readings[rows], self.target
        power, weight = choice.parameters.get("idf_power", 1.0), choice.parameters.get("term_weight", 0.0)
        encoding = Encoding.learn(own, choice.asinh, power, spelled=spelled, term_weight=weight)
        if not choice.trend:
            factors = encoding.scaling.factors.copy()
            factors[self.trends] = 0.0
            encoding = replace(encoding, scaling=replace(encoding.scaling, factors=factors))
        if not choice.learns_metric:
            return Features(encoding, None)
        sources = None if own.features is not None else encoded_features(self.schema, encoding).sources
        learner = clone(self.learner).set_params(column_groups=sources, max_iter=steps)
        y = target.y if target.labels is None else target.strata
        return Features(encoding, learner.fit(encoding.apply(own), y[rows], target.weights_of(rows), self.groups[rows]))

    def of_fold(self, choice: Choice, rows: Indices) -> Features:
        """`features`, kept for the next search on the same fold."""
        key = choice.asinh, choice.trend, choice.parameters.get("idf_power", 1.0), choice.learns_metric, rows.tobytes()
        if key not in self._by_fold:
            self._by_fold[key] = self.features(choice, rows, False, MIN_FOLD_STEPS + len(rows) // ROWS_PER_FOLD_STEP)
        return self._by_fold[key]


class FoldEncoder(TransformerMixin, BaseEstimator):
    """Takes a column of row numbers, and encodes those rows of `readings` by what `learn` made of those at `fit`."""

    def __init__(self, readings: Readings, learn: Callable[[Indices], Features]) -> None:
        self.readings, self.learn = readings, learn

    def __sklearn_clone__(self) -> "FoldEncoder":
        return FoldEncoder(self.readings, self.learn)  # The table is shared, not copied.

    def fit(self, X: Array, y: Any = None) -> Self:
        self.features_ = self.learn(X[:, 0])
        return self

    def transform(self, X: Array) -> Rows:
        return self.features_.apply(self.readings[X[:, 0]])
