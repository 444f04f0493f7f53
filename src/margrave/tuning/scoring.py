"""Scoring one fitted candidate of a search, with no more of the estimator than the scorer can see."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import get_config, metrics

from margrave.estimators.scores import QUICK_METRICS, scored
from margrave.sklearn_private import (
    MultimetricScorer,
    PassthroughScorer,
    Scorer,
    plain_metric,
    public_scorer,
    response_method,
    score,
)
from margrave.tuning.folds import Side, ending_in


@dataclass(frozen=True)
class Scoring:
    """A scorer of scikit-learn's, and what stands for the score of a candidate that fails."""

    scorer: Any
    error_score: float | str
    has_metadata: bool

    @cached_property
    def _parts(self) -> list[Any]:
        return (
            list(public_scorer(self.scorer).values()) if isinstance(self.scorer, MultimetricScorer) else [self.scorer]
        )

    @cached_property
    def sees_responses_only(self) -> bool:
        """Whether the scorer only asks for predictions on the rows that it is given.

        Any other gets the whole fitted pipeline and the rows as they came, as does a `score` method whose
        metadata the pipeline routes.
        """
        routed = self.has_metadata and get_config()["enable_metadata_routing"]
        return all(type(part) is Scorer or (type(part) is PassthroughScorer and not routed) for part in self._parts)

    @cached_property
    def sees_decisions_only(self) -> bool:
        """Whether, further, those predictions follow from the decision values, as probabilities do not."""
        methods = [np.ravel(response_method(part))[0] for part in self._parts]
        return self.sees_responses_only and set(methods) <= {"predict", "decision_function"}

    @cached_property
    def _quick_metric(self) -> tuple[Any, int] | None:
        found = plain_metric(self.scorer)
        return found if found and found[0] in [getattr(metrics, name) for name in QUICK_METRICS] else None

    def failure(self) -> Any:
        """The scores of a fit that failed."""
        several = isinstance(self.scorer, MultimetricScorer)
        return dict.fromkeys(public_scorer(self.scorer), self.error_score) if several else self.error_score

    def __call__(self, last: Any, side: Side) -> Any:
        """The scores of the fitted last step on one side of its fold."""
        if not self.sees_responses_only:
            return score(ending_in(side.head, last), side.X, side.y, self.scorer, side.score_params, self.error_score)
        try:
            X = side.transformed
            if self._quick_metric and not side.score_params:
                metric, sign = self._quick_metric
                return sign * scored(metric, side.y, last.predict(X))
        except Exception:  # scikit-learn meets the same error below, and reports it as `error_score` asks.
            last, X = ending_in(side.head, last), side.X
        return score(last, X, side.y, self.scorer, side.score_params, self.error_score)
