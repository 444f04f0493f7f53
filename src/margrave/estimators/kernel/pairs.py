"""A classifier's pairs of classes as one batch for the solver, and its answers as the estimator takes them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from margrave.arrays import Vector
from margrave.estimators.kernel.held_out import Holdout
from margrave.estimators.kernel.solved import Solved
from margrave.estimators.kernel.training import TrainingSet
from margrave.models.calibration import Scores
from margrave.models.voting import pairs_of
from margrave.models.warm_start import Start
from margrave.runtime.progress import progress_bar
from margrave.solvers.certificate import Status
from margrave.solvers.kernel.plan import worth_batching
from margrave.solvers.kernel.route import Route
from margrave.solvers.kernel.settings import Settings
from margrave.solvers.kernel.small_pairs import Members, PairSolutions, SmallPairs


@dataclass(frozen=True)
class Pairs:
    """Methods give None where the general solver must take over."""

    batch: SmallPairs
    training: TrainingSet
    # C for `SVC`, and 1 for `NuSVC`.
    cost: float

    @staticmethod
    def of(svm: Any, training: TrainingSet, settings: Settings, tabled: bool = False) -> "Pairs | None":
        """None unless the estimator has pairs of classes that are worth a batch."""
        if getattr(svm, "_scheme", None) not in ("ovo", "binary"):
            return None
        count, cost, nu = len(svm.classes_), getattr(svm, "C", 1.0), getattr(svm, "nu", None)
        members = Members.of(training.targets.values, training.merger.merged(training.targets.weights) > 0, count)
        if not members.counts.all():  # One class has all the weight.
            return None
        if not worth_batching(training.gram, settings, members.counts.tolist(), cost, tabled, nu is None):
            return None
        pairs = pairs_of(count).T if count > 2 else np.array([[1, 0]])
        return Pairs(
            SmallPairs(training.gram, svm._dual, nu, pairs, members, settings, training.threads), training, cost
        )

    def solved(self, title: str, verbose: bool) -> Solved | None:
        return self.path(np.ones(1), title, verbose)[0]

    def path(self, factors: Vector, title: str = "", verbose: bool = False) -> list[Solved | None]:
        """The fit with C multiplied by each of the rising `factors`."""
        with progress_bar(title, len(self.batch.tasks()), verbose) as report:
            found = self.batch.path(self.training.merger.merged(self.training.targets.weights), factors, report)
        return [_solved(one, self.cost * factor) if one else None for one, factor in zip(found, factors, strict=True)]

    def scores(self, folds: Sequence[Holdout]) -> list[Scores] | None:
        """Each problem's decision values on its rows, by the model of the fold that holds each out."""
        targets, merger, members = self.training.targets, self.training.merger, self.batch.members
        weights = np.array([merger.merged(fold.weights) for fold in folds])
        numbers = np.argmax([fold.held_out for fold in folds], axis=0)
        places = np.zeros(len(numbers), np.intp)
        places[members.rows] = np.arange(len(members.rows))
        places = places if merger.first is None else places[merger.first]
        places -= (members.counts.cumsum() - members.counts)[targets.values]
        everyone = Members.of(targets.values, targets.used, len(members.counts))
        batch = replace(self.batch, settings=replace(self.batch.settings, polish=False))
        found = batch.held_out_values(weights, everyone, numbers, places)
        return None if found is None else [Scores(*one) for one in found]


def _solved(found: PairSolutions, cost: float) -> Solved:
    start = Start(found.coefficients, cost / found.margins, found.quadratics, found.objectives)
    intercepts, widths = 0.0 - found.multipliers, np.full(len(found.margins), 2.0)
    return Solved(start, intercepts, widths, found.steps, found.certificate, Status.CONVERGED, (Route.BATCH,))
