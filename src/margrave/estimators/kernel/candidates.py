"""Copies of a kernel SVM that differ only in C, ν or ε, fitted together over one kernel matrix."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_outlier_detector

from margrave.arrays import Indices
from margrave.estimators.kernel.base import KernelSVM
from margrave.estimators.kernel.pairs import Pairs
from margrave.estimators.kernel.solved import Solved
from margrave.estimators.kernel.training import TrainingSet
from margrave.estimators.validation.inputs import checked_weights
from margrave.estimators.validation.parameters import check_parameters
from margrave.matrices.gram.exponents import DistanceTable
from margrave.models.build import model_of, support_of, support_vectors_of
from margrave.models.model import Model
from margrave.problems.merging import Coefficients
from margrave.solvers.kernel.batch import shared_out
from margrave.solvers.kernel.path import PathPoint, PathSolver
from margrave.solvers.kernel.settings import Settings
from margrave.solvers.kernel.solution import Solution
from margrave.solvers.kernel.solve import Solver


@dataclass
class Candidate:
    """One step of a path, on its way from parameters to a fitted estimator."""

    step: dict[str, Any]
    svm: KernelSVM
    solved: Solved | None = None
    # For each binary problem, what a later path can start from.
    points: Sequence[PathPoint | None] = ()
    error: Exception | None = None

    @property
    def pending(self) -> bool:
        return self.solved is None and self.error is None

    def warn(self) -> None:
        """Give the warnings of an ordinary fit."""
        assert self.solved is not None
        self.svm._warn_if_short(self.solved)

    def fitted(self, training: TrainingSet) -> KernelSVM:
        assert self.solved is not None
        self.svm._adopt(training, self.solved)
        return self.svm


def default_gamma(svm: KernelSVM, X: Any, y: Any, sample_weight: Any) -> float:
    """What gamma="scale" comes to on these rows."""
    probe = clone(svm).set_params(gamma="scale")
    if hasattr(probe, "nu"):
        probe.nu = 1e-9  # Feasible for any classes.
    return float(probe._prepare(X, y, sample_weight).kernel.gamma)


def prepared(
    svm: KernelSVM, steps: Sequence[dict[str, Any]], X: Any, y: Any, sample_weight: Any, threads: int
) -> tuple[list[Candidate], TrainingSet | None]:
    """A candidate for each step, and the training set of the first whose parameters are sound."""
    candidates, training = [], None
    for step in steps:
        candidates.append(candidate := Candidate(step, copy(svm)))
        candidate.svm.__dict__.update(step, n_jobs=threads)
        try:
            if training is None:
                training = candidate.svm._prepare(X, y, sample_weight)
                svm = candidate.svm  # Later candidates copy what it now knows of the columns and the classes.
                continue
            check_parameters(candidate.svm)
            if "nu" in step:  # Whether it is feasible depends on the classes.
                candidate.svm._targets(y, checked_weights(sample_weight, len(training.targets.values)))
        except Exception as error:
            candidate.error = error
    return candidates, training


def solve_in_batches(candidates: Sequence[Candidate], training: TrainingSet, settings: Settings, tabled: bool) -> None:
    """Solve a classifier's candidates if its pairs of classes are small: a path of C in one go, and each ν alone."""
    for run in [[one] for one in candidates] if hasattr(candidates[0].svm, "nu") else [candidates]:
        if (pairs := Pairs.of(run[0].svm, training, settings, tabled)) is None:
            return
        factors = np.array([getattr(one.svm, "C", 1.0) for one in run], float) / pairs.cost
        for one, solved in zip(run, pairs.path(factors), strict=True):
            one.solved = solved


def solve_along_path(
    candidates: Sequence[Candidate], training: TrainingSet, settings: Settings, table: DistanceTable | None,
    starts: Sequence[PathPoint | None] | None,
) -> None:  # fmt: skip
    """Take each binary problem down the whole path before the next, while its kernel values are at hand."""
    jobs = [one.svm._jobs(training.targets, training.merger, training.gram) for one in candidates]
    solver = Solver(training.gram, shared_out(training.gram, jobs[0], settings)[0], table)
    found: list[list[tuple[Solution, PathPoint | None]]] = [[] for _ in candidates]
    for number, own_jobs in enumerate(zip(*jobs, strict=True)):
        path = PathSolver(solver, starts[number] if starts else None)
        for candidate, job, own in zip(candidates, own_jobs, found, strict=True):
            try:
                own.append((path.solve(job.state()), path.start))
            except ValueError as error:
                candidate.error = error
    for candidate, own in zip(candidates, found, strict=True):
        if candidate.error is None:
            candidate.points = [point for _, point in own]
            try:
                candidate.solved = candidate.svm._interpret([solution for solution, _ in own])
            except ValueError as error:
                candidate.error = error


def table_order(training: TrainingSet) -> Indices:
    """The rows in the order that suits a distance table: each class's together."""
    labels = training.targets.values
    return labels.argsort(kind="stable") if labels.ndim == 1 and labels.dtype.kind == "i" else np.arange(len(labels))


def joint_model(candidates: Sequence[Candidate], training: TrainingSet) -> Model | None:
    """The decision functions of these solved candidates side by side, so that a support vector is evaluated once.

    None if those do not suffice: outlier detectors need their fitted attributes, and huge columns their weights.
    """
    solved = [one.solved for one in candidates if one.solved]
    if not solved or is_outlier_detector(candidates[0].svm) or any(one.weights for one in solved):
        return None
    parts, intercepts = [one.start.coefficients for one in solved], np.array([one.intercepts for one in solved])
    shifted = ((part.problems + turn * intercepts.shape[1], part.rows, part.values) for turn, part in enumerate(parts))
    terms = training.terms(Coefficients(*map(np.concatenate, zip(*shifted, strict=True))), intercepts.size)
    support = support_of(terms)
    vectors = support_vectors_of(training.kernel, training.X, support)
    return model_of(training.kernel, vectors, support, terms, intercepts.ravel())
