"""Fitting the last step of a fold at each point of a path."""

from collections.abc import Hashable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from math import log
from typing import Any

from sklearn.base import clone

from margrave.estimators.estimator import Estimator
from margrave.matrices.gram.exponents import TableCache
from margrave.runtime.memory import Scratch
from margrave.runtime.threads import checkpoint
from margrave.tuning.folds import Fold
from margrave.tuning.plan import Parameters

# A candidate's fitted last step for each side of its fold, or the error that its fit raised.
Fitted = dict[str, Any] | Exception


@dataclass
class WarmStartCache:
    """The steps that earlier tasks on the same path and fold have solved, with what to start from at each."""

    kept: bool
    entries: list[tuple[Parameters, Any]] = field(default_factory=list)

    def add(self, step: Parameters, start: Any) -> None:
        if self.kept:
            self.entries.append((step, start))

    def nearest(self, step: Parameters) -> Any:
        """What was left at the step most like this one, the earliest of equals; None if there is nothing."""

        def distance(entry: tuple[Parameters, Any]) -> float:
            pairs = [(step[name], entry[0][name]) for name in step if name in entry[0]]
            return sum(abs(log(abs(one) + 1e-300) - log(abs(other) + 1e-300)) for one, other in pairs)

        return min(self.entries, key=distance, default=(None, None))[1]


@dataclass(frozen=True)
class Tables:
    """Where a fold's tasks share its distances, the bytes that all folds' may take, and the candidates to come."""

    cache: TableCache
    fold: Hashable
    memory: int
    candidates: int


@dataclass(frozen=True)
class PathTask:
    """One path on one fold, and what it may use."""

    fold: Fold
    steps: Sequence[Parameters]
    warm_starts: WarmStartCache
    threads: int
    memory: int
    scratch: Scratch
    tables: Tables


def by_refitting(last: Any, task: PathTask) -> Iterator[Fitted]:
    """Any estimator, through its `fit`.

    Ours start from the step before, unless a limit on their steps would make the answer depend on the start.
    """
    ours, inputs = isinstance(last, Estimator), task.fold.inputs
    warm = ours and hasattr(last, "warm_start") and last.max_iter == -1
    if warm:
        last = task.warm_starts.nearest(task.steps[0]) or last.set_params(warm_start=True)
    for step in task.steps:
        checkpoint()
        candidate = copy(last) if ours else clone(last)
        if ours:
            vars(candidate).update(step, n_jobs=task.threads, verbose=False, _only_scored=True)
        else:
            candidate.set_params(**step)
        try:
            candidate.fit(inputs.X_, inputs.y_, **inputs.params_)
        except Exception as error:
            yield error
            continue
        if warm:
            last = candidate
            task.warm_starts.add(step, candidate)
        yield dict.fromkeys(task.fold.sides, candidate)
