"""Fitting a kernel SVM at each point of a path, over one kernel matrix."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from margrave.arrays import Array
from margrave.estimators.kernel import candidates as fitting
from margrave.estimators.kernel.base import KernelSVM
from margrave.estimators.kernel.candidates import Candidate
from margrave.estimators.kernel.training import TrainingSet
from margrave.solvers.kernel.plan import worth_a_table
from margrave.solvers.kernel.settings import Accuracy
from margrave.tuning.known import knowing, rows_of
from margrave.tuning.tasks import Fitted, PathTask

# Candidates are evaluated together up to this many decision functions, past which their sums leave the cache.
MOST_OUTPUTS = 512


def over_one_gram(svm: KernelSVM, task: PathTask, decisions_only: bool) -> Iterator[Fitted]:
    """With `decisions_only`, the estimators that come back know their decision values on the fold and no more."""
    inputs = task.fold.inputs
    weights = inputs.params_.get("sample_weight")
    candidates, training = fitting.prepared(svm, task.steps, inputs.X_, inputs.y_, weights, task.threads)
    if training is None:
        yield from (one.error for one in candidates if one.error)
        return
    training = replace(training, memory=task.memory)
    _solve([one for one in candidates if one.pending], training, task, decisions_only)
    problems = max((len(one.solved.intercepts) for one in candidates if one.solved), default=1)
    at_once = max(min(MOST_OUTPUTS, task.memory // (32 * len(training.targets.values))) // problems, 1)
    for first in range(0, len(candidates), at_once):
        batch = candidates[first : first + at_once]
        values = _known_values([one for one in batch if one.solved], training, task) if decisions_only else {}
        for one in batch:
            yield one.error or _fitted(one, training, {name: next(own) for name, own in values.items()})


def _solve(candidates: list[Candidate], training: TrainingSet, task: PathTask, decisions_only: bool) -> None:
    accuracy, tables = Accuracy.SCORES if decisions_only else Accuracy.CERTIFICATE, task.tables
    settings = replace(training.settings(candidates[0].svm), accuracy=accuracy, on_path=True, scratch=task.scratch)
    tabled = worth_a_table(training.gram, settings, tables.candidates, tables.memory)
    fitting.solve_in_batches(candidates, training, settings, tabled)
    if not (left := [one for one in candidates if one.pending]):
        return
    order = fitting.table_order(training)
    with tables.cache.table(tables.fold, training.gram, order, tables.memory) if tabled else nullcontext() as table:
        fitting.solve_along_path(left, training, settings, table, task.warm_starts.nearest(left[0].step))
    for one in left:
        if one.points:
            task.warm_starts.add(one.step, one.points)


def _fitted(candidate: Candidate, training: TrainingSet, values: dict[str, Array]) -> Fitted:
    """The estimator with the `values` of each side, or else fitted in full; with an ordinary fit's warnings."""
    try:
        candidate.warn()
        if values:
            return {name: knowing(candidate.svm, known) for name, known in values.items()}
        svm = candidate.fitted(training)
        return defaultdict(lambda: svm)
    except Exception as error:
        return error


def _known_values(solved: list[Candidate], training: TrainingSet, task: PathTask) -> dict[str, Iterator[Array]]:
    """For each side of the fold, each candidate's decision values. Empty if the candidates must be fitted in full."""
    if (model := fitting.joint_model(solved, training)) is None:
        return {}
    try:
        sides = task.fold.sides.items()
        values = {name: model.values(rows_of(solved[0].svm, side), training.threads) for name, side in sides}
    except Exception:  # On rows that it cannot predict, the scorer must meet the error itself.
        return {}
    return {name: iter(np.split(own, len(solved))) for name, own in values.items()}
