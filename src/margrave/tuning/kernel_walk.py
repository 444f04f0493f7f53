"""Fitting a kernel SVM at each point of a path, over one kernel matrix."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import dataclass, replace
from math import inf

import numpy as np
from sklearn.base import is_outlier_detector

from margrave.arrays import Array
from margrave.estimators.kernel.base import KernelSVM
from margrave.estimators.kernel.pairs import Pairs
from margrave.estimators.kernel.solved import Solved
from margrave.estimators.kernel.training import TrainingSet
from margrave.estimators.validation.inputs import checked_weights
from margrave.estimators.validation.parameters import check_parameters
from margrave.matrices.gram.computed import ComputedGram
from margrave.matrices.gram.exponents import Exponents, can_be_tabled, table_bytes
from margrave.models.build import model_of, support_of, support_vectors_of
from margrave.problems.merging import Coefficients
from margrave.solvers.kernel.engines import Engines
from margrave.solvers.kernel.path import FINE, POLISH, PathSolver, Waypoint
from margrave.solvers.kernel.solution import Solution
from margrave.tuning.known import knowing, rows_of
from margrave.tuning.plan import Parameters
from margrave.tuning.walks import Fitted, Walk

# Cells are evaluated together up to this many decision functions, past which their sums leave the cache.
MOST_OUTPUTS = 512
# A table is made when computing an entry afresh in float64, once for every cell, would take this many seconds.
TABLE_SECONDS = 2.4e-8
# A pair of classes whose matrix takes longer than this to compute is better read from the table.
PAIR_SECONDS = 4.5e-4


@dataclass
class Cell:
    """One step of the path, on its way from parameters to a fitted estimator."""

    step: Parameters
    svm: KernelSVM
    solved: Solved | None = None
    error: Exception | None = None


def over_one_gram(svm: KernelSVM, walk: Walk, decisions_only: bool) -> Iterator[Fitted]:
    """With `decisions_only`, the estimators that come back know their decision values on the fold and no more."""
    cells, training = _prepare(svm, walk)
    if training is None:
        yield from (cell.error for cell in cells if cell.error)
        return
    _solve_small([cell for cell in cells if cell.error is None], training, walk)
    if left := [cell for cell in cells if cell.error is None and cell.solved is None]:
        _solve(left, training, walk, certified=not decisions_only)
    problems = max((len(cell.solved.intercepts) for cell in cells if cell.solved), default=1)
    at_once = max(min(MOST_OUTPUTS, walk.memory // (32 * len(training.targets.values))) // problems, 1)
    for first in range(0, len(cells), at_once):
        batch = cells[first : first + at_once]
        values = _known_values(batch, training, walk) if decisions_only else {}
        for cell in batch:
            yield cell.error or _fitted(cell, training, {name: next(one) for name, one in values.items()})


def _fitted(cell: Cell, training: TrainingSet, values: dict[str, Array]) -> Fitted:
    """The estimator with the `values` of each side, or else fitted in full; with an ordinary fit's warnings."""
    assert cell.solved is not None
    try:
        cell.svm._warn_if_short(cell.solved)
        if values:
            return {name: knowing(cell.svm, known) for name, known in values.items()}
        cell.svm._adopt(training, cell.solved)
        return defaultdict(lambda: cell.svm)
    except Exception as error:
        return error


def _prepare(svm: KernelSVM, walk: Walk) -> tuple[list[Cell], TrainingSet | None]:
    """A cell for each step, and the training set of the first whose parameters are sound."""
    arrivals, cells, training = walk.fold.arrivals, [], None
    weights = arrivals.params_.get("sample_weight")
    for step in walk.steps:
        cells.append(cell := Cell(step, copy(svm)))
        cell.svm.__dict__.update(step, n_jobs=walk.threads)
        try:
            if training is None:
                training = replace(cell.svm._prepare(arrivals.X_, arrivals.y_, weights), memory=walk.memory)
                svm = cell.svm  # Later cells copy what it now knows of the columns and the classes.
                continue
            check_parameters(cell.svm)
            if "nu" in step:  # Whether it is feasible depends on the classes.
                cell.svm._targets(arrivals.y_, checked_weights(weights, len(training.targets.values)))
        except Exception as error:
            cell.error = error
    return cells, training


def _solve_small(cells: list[Cell], training: TrainingSet, walk: Walk) -> None:
    """Solve a classifier's cells if its pairs of classes are small: a path of C in one go, and each ν alone."""
    seconds = PAIR_SECONDS if _wants_table(cells[0].svm, training, walk) else inf
    for run in [[cell] for cell in cells] if hasattr(cells[0].svm, "nu") else [cells]:
        if (pairs := Pairs.of(run[0].svm, training, seconds)) is None:
            return
        pairs = replace(pairs, settings=replace(pairs.settings, scratch=walk.scratch))
        factors = np.array([getattr(cell.svm, "C", 1.0) for cell in run], float) / pairs.cost
        for cell, solved in zip(run, pairs.path(factors, POLISH if pairs.settings.polish else FINE), strict=True):
            cell.solved = solved


def _solve(cells: list[Cell], training: TrainingSet, walk: Walk, certified: bool) -> None:
    """Take each binary problem down the whole path before the next, while its kernel values are at hand."""
    gram, jobs = training.gram, [cell.svm._jobs(training.targets, training.merger, training.gram) for cell in cells]
    settings, starts = replace(training.settings(cells[0].svm), scratch=walk.scratch), walk.trail.nearest(cells[0].step)
    found: list[list[tuple[Solution, Waypoint | None]]] = [[] for _ in cells]
    with _table(training, walk) if _wants_table(cells[0].svm, training, walk) else nullcontext() as table:
        engines = Engines.of(gram, max(job.size for job in jobs[0]), table, settings)
        for number, own_jobs in enumerate(zip(*jobs, strict=True)):
            solver = PathSolver(gram, settings, engines, starts[number] if starts else None, certified)
            for cell, job, own in zip(cells, own_jobs, found, strict=True):
                try:
                    own.append((solver.solve(job.state()), solver.start))
                except ValueError as error:
                    cell.error = error
    for cell, own in zip(cells, found, strict=True):
        if cell.error is None:
            walk.trail.mark(cell.step, [start for _, start in own])
            try:
                cell.solved = cell.svm._interpret([solution for solution, _ in own])
            except ValueError as error:
                cell.error = error


def _wants_table(svm: KernelSVM, training: TrainingSet, walk: Walk) -> bool:
    """Whether the fold's distances fit, will be read often enough, and need not be better than float32."""
    gram, tables = training.gram, walk.tables
    repays = tables.cells * gram.seconds_per_entry > TABLE_SECONDS and can_be_tabled(gram)
    return repays and table_bytes(gram.size) <= tables.memory and not training.settings(svm).polish


def _table(training: TrainingSet, walk: Walk) -> AbstractContextManager[Exponents]:
    """The fold's distances, with each class's rows together."""
    gram, tables, labels = training.gram, walk.tables, training.targets.values
    assert isinstance(gram, ComputedGram)
    order = labels.argsort(kind="stable") if labels.ndim == 1 and labels.dtype.kind == "i" else np.arange(len(labels))
    return tables.shelf.table(tables.fold, gram, order, tables.memory)


def _known_values(cells: list[Cell], training: TrainingSet, walk: Walk) -> dict[str, Iterator[Array]]:
    """For each side, each solved cell's decision values. A support vector is evaluated once for all the cells.

    Empty if they do not suffice: outlier detectors need their fitted attributes, and huge columns their weights.
    """
    solved, svm = [cell.solved for cell in cells if cell.solved], next((one.svm for one in cells if one.solved), None)
    if svm is None or is_outlier_detector(svm) or any(one.weights for one in solved):
        return {}
    parts, intercepts = [one.start.coefficients for one in solved], np.array([one.intercepts for one in solved])
    shifted = ((part.problems + cell * intercepts.shape[1], part.rows, part.values) for cell, part in enumerate(parts))
    terms = training.terms(Coefficients(*map(np.concatenate, zip(*shifted, strict=True))), intercepts.size)
    support = support_of(terms)
    vectors = support_vectors_of(training.kernel, training.X, support)
    model = model_of(training.kernel, vectors, support, terms, intercepts.ravel())
    try:
        values = {name: model.values(rows_of(svm, side), training.threads) for name, side in walk.fold.sides.items()}
    except Exception:  # On rows that it cannot predict, the scorer must meet the error itself.
        return {}
    return {name: iter(np.split(own, len(solved))) for name, own in values.items()}
