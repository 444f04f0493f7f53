"""A model's settings with their scores, and how two of them are compared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import nan, sqrt
from typing import Any

import numpy as np

from margrave.arrays import Vector
from margrave.estimators.svm import SVM
from margrave.runtime.messages import parameter
from margrave.workflows.auto.held_out import HeldOut

# The simpler of two models wins unless it trails by this many standard errors: the linear one, or the smaller C.
ALLOWANCE = 0.5
# Among candidates that score alike, C should be near this. Much less gives decision values too small to calibrate.
SMALL_COST = 0.01
# The parameters that belong to the encoding, and not to the SVM.
ENCODING_SETTINGS = ("idf_power", "term_weight")


@dataclass(frozen=True)
class Choice:
    """A model's settings, and what they scored. `asinh` and any `ENCODING_SETTINGS` belong to the encoding."""

    kernel: str
    parameters: dict[str, float]
    asinh: bool = False
    # Whether the model sees the time itself, in a table that runs in time, and not only its cycles.
    trend: bool = True
    scores: Vector = field(default_factory=lambda: np.empty(0))
    held_out: HeldOut | None = None
    # The `cv_results_` of the search over C and γ.
    results: dict[str, Any] = field(default_factory=dict)
    # The parameters whose best value, with no rival near it, is the least or the greatest that the search tried.
    on_edge: tuple[str, ...] = ()
    # Gives the final SVM a solution to start from.
    start: Callable[[SVM], SVM] | None = None

    @property
    def learns_metric(self) -> bool:
        """Whether a `MetricLearner` comes before the SVM. It takes the place of γ."""
        return self.kernel == "exponential" and "gamma" not in self.parameters

    @property
    def score(self) -> float:
        return float(self.scores.mean()) if len(self.scores) else nan

    def on_landmarks(self, count: int | str | None) -> "Choice":
        """The choice with `count` landmarks, if that is a number and its kernel has any use for them."""
        if count is None or isinstance(count, str) or self.kernel == "linear":
            return self
        return replace(self, parameters={**self.parameters, "n_landmarks": count})

    def applied_to(self, svm: SVM) -> SVM:
        svm.set_params(**{name: value for name, value in self.parameters.items() if name not in ENCODING_SETTINGS})
        return svm if self.start is None else self.start(svm)

    def best_of(self, results: dict[str, Any], splits: int, dropped: list[Any]) -> "Choice":
        """The choice with the best parameters in a search's `cv_results_`. It also tried those `dropped`."""
        scores = np.array([results[f"split{split}_test_score"] for split in range(splits)]).T
        best = defined(scores[np.argmin(results["rank_test_score"])])
        # Scores often level off along a ridge of ever larger C, whose near end is faster and no worse.
        level = [at for at, own in enumerate(scores) if not np.isnan(own).any() and not beats(best, own)]
        costs = [candidate.get("svm__C", 0) for candidate in results["params"]]
        chosen = min(
            level, key=lambda at: (max(costs[at], SMALL_COST**2 / (costs[at] or SMALL_COST)), -scores[at].mean())
        )
        parameters = {name.removeprefix("svm__"): float(value) for name, value in results["params"][chosen].items()}
        tried = {name: {one[f"svm__{name}"] for one in results["params"] + dropped} for name in parameters}
        edges = (name for name, own in tried.items() if len(own) > 1 and parameters[name] in (min(own), max(own)))
        on_edge = tuple(edges) if len(level) == 1 and splits > 1 else ()
        return replace(
            self, parameters=parameters, scores=scores[chosen], held_out=None, results=results, on_edge=on_edge
        )


def defined(scores: Vector) -> Vector:
    if np.isnan(scores).any():
        raise ValueError(
            "The score is undefined on some fold, as AUC is on one that lacks a class. "
            f"Pass another {parameter('scoring')}."
        )
    return scores


def beats(scores: Vector, simpler: Vector, allowance: float = ALLOWANCE) -> bool:
    """Whether the scores on each split are ahead of a simpler model's by `allowance` standard errors."""
    lead = scores - simpler
    return bool(lead.mean() > allowance * lead.std() / sqrt(max(len(lead) - 1, 1)))


def ranked(choices: Sequence[Choice]) -> list[Choice]:
    """The winner, and then the others by their scores. The `choices` come simplest first."""
    winner = None
    for choice in choices:
        winner = choice if winner is None or beats(choice.scores, winner.scores) else winner
    return sorted(choices, key=lambda choice: (choice is not winner, -choice.score))


def cv_results(choices: Sequence[Choice]) -> dict[str, Any]:
    """Their parameters and scores, laid out as a search's `cv_results_`."""
    parameters = [{f"svm__{name}": value for name, value in choice.parameters.items()} for choice in choices]
    scores = np.array([choice.scores for choice in choices])
    losses = -np.nan_to_num(scores.mean(axis=1), nan=-np.inf)
    return {
        "params": parameters,
        **{f"param_{name}": np.array([one[name] for one in parameters]) for name in parameters[0]},
        **{f"split{split}_test_score": own for split, own in enumerate(scores.T)},
        "mean_test_score": scores.mean(axis=1),
        "std_test_score": scores.std(axis=1),
        "rank_test_score": np.sort(losses).searchsorted(losses) + 1,
    }
