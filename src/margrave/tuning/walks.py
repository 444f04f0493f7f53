"""Fitting the last step of a fold at each point of a path."""

from collections.abc import Hashable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from math import log
from typing import Any

from sklearn.base import clone

from margrave.estimators.estimator import Estimator
from margrave.matrices.gram.exponents import Shelf
from margrave.runtime.memory import Scratch
from margrave.runtime.threads import checkpoint
from margrave.tuning.folds import Fold
from margrave.tuning.plan import Parameters

# A cell's fitted last step for each side of its fold, or the error that its fit raised.
Fitted = dict[str, Any] | Exception


@dataclass
class Trail:
    """Where earlier walks along the same path and fold have been, and what they left there to start from."""

    kept: bool
    marks: list[tuple[Parameters, Any]] = field(default_factory=list)

    def mark(self, step: Parameters, start: Any) -> None:
        if self.kept:
            self.marks.append((step, start))

    def nearest(self, step: Parameters) -> Any:
        """What was left at the step most like this one, the earliest of equals; None if there is nothing."""

        def distance(mark: tuple[Parameters, Any]) -> float:
            pairs = [(step[name], mark[0][name]) for name in step if name in mark[0]]
            return sum(abs(log(abs(one) + 1e-300) - log(abs(other) + 1e-300)) for one, other in pairs)

        return min(self.marks, key=distance, default=(None, None))[1]


@dataclass(frozen=True)
class Tables:
    """Where the walks on one fold share its distances, the bytes that all folds' may take, and the cells to come."""

    shelf: Shelf
    fold: Hashable
    memory: int
    cells: int


@dataclass(frozen=True)
class Walk:
    """One path on one fold, and what it may use."""

    fold: Fold
    steps: Sequence[Parameters]
    trail: Trail
    threads: int
    memory: int
    scratch: Scratch
    tables: Tables


def by_refitting(last: Any, walk: Walk) -> Iterator[Fitted]:
    """Any estimator, through its `fit`.

    Ours start from the step before, unless a limit on their steps would make the answer depend on the start.
    """
    ours, arrivals = isinstance(last, Estimator), walk.fold.arrivals
    warm = ours and hasattr(last, "warm_start") and last.max_iter == -1
    if warm:
        last = walk.trail.nearest(walk.steps[0]) or last.set_params(warm_start=True)
    for step in walk.steps:
        checkpoint()
        cell = copy(last) if ours else clone(last)
        if ours:
            vars(cell).update(step, n_jobs=walk.threads, verbose=False, _only_scored=True)
        else:
            cell.set_params(**step)
        try:
            cell.fit(arrivals.X_, arrivals.y_, **arrivals.params_)
        except Exception as error:
            yield error
            continue
        if warm:
            last = cell
            walk.trail.mark(step, cell)
        yield dict.fromkeys(walk.fold.sides, cell)
