"""Scoring each training row by a model that was not trained on it, as calibration and `drift` need."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.estimators.kernel.solved import Solved
from margrave.estimators.kernel.training import TrainingSet
from margrave.models.calibration import Scores
from margrave.problems.merging import Merger
from margrave.runtime.threads import run_all
from margrave.solvers.kernel.batch import Job, shared_out
from margrave.solvers.kernel.folds import reweighted_values
from margrave.solvers.kernel.settings import Settings

FOLDS = 5
# Copies of a row are held out together, or each would be scored by a model that has seen it. But if rows with `FOLDS`
# copies or more are over the share `DISCRETE` of the data, new rows will be copies too, so copies may be split up.
DISCRETE = 0.1


@dataclass(frozen=True)
class Holdout:
    """The rows to score, and the weights to train with. For multilabel targets, each has a column a label."""

    held_out: Array
    weights: Array


def folds_of(codes: Indices, weights: Array, merger: Merger) -> list[Holdout]:
    """Stratified folds, the same on every run.

    Each class keeps its total weight in every fold, so a fold's model is regularised as the whole one is, and any
    feasible ν stays so. A class's only row is never left out.
    """
    if codes.ndim == 1:
        held_out, kept = _assigned_folds(codes, weights, merger)
    else:
        labels = [_assigned_folds(*label, merger) for label in zip(codes.T, weights.T, strict=True)]
        held_out, kept = (np.stack(parts, axis=-1) for parts in zip(*labels, strict=True))
    return [Holdout(rows, own) for rows, own in zip(held_out, kept, strict=True) if rows.any()]


def _assigned_folds(codes: Indices, weights: Vector, merger: Merger) -> tuple[Array, Array]:
    used, first = weights > 0, np.arange(len(codes))
    if merger.first is not None and np.mean(merger.merged(used)[merger.first[used]] >= FOLDS) <= DISCRETE:
        first = merger.first
    representatives = np.random.default_rng(0).permutation((used & (first == np.arange(len(codes)))).nonzero()[0])
    numbers = np.full(len(codes), -1)
    numbers[representatives[codes[representatives].argsort(kind="stable")]] = np.arange(len(representatives)) % FOLDS
    held_out, codes = numbers[first] == np.arange(FOLDS)[:, None], np.maximum(codes, 0)
    totals, kept = np.bincount(codes, weights), weights * ~held_out
    left = np.array([np.bincount(codes, own) for own in kept])
    factors = np.divide(totals, left, out=np.zeros_like(left), where=left > 0).take(codes, axis=1)
    return held_out, np.where(factors > 0, kept * factors, weights)


def kernel_scores(
    training: TrainingSet, jobs: Sequence[Job], folds: Sequence[Holdout], solved: Solved, settings: Settings
) -> list[Scores]:
    """Out-of-fold scores for each of the `jobs`. The folds share the kernel matrix, and start from `solved`."""
    weights, merger = training.targets.weights, training.merger
    columns = weights.reshape(len(weights), -1).T
    wholes = [merger.merged(column) for column in columns]
    parts = [[merger.merged(own) for own in fold.weights.reshape(len(weights), -1).T] for fold in folds]
    numbers = np.argmax([fold.held_out for fold in folds], axis=0).reshape(len(weights), -1).T
    first = np.arange(len(weights)) if merger.first is None else merger.first
    settings, at_once = shared_out(training.gram, list(jobs) * len(folds), settings)

    def score(problem: int) -> Scores:
        dual, label = jobs[problem].state(), problem % len(columns)
        support, coefficients = solved.start.coefficients.of(problem)
        places, beta = np.full(len(first), -1), np.zeros(len(dual.rows))
        places[dual.rows] = np.arange(len(dual.rows))
        # ν-SVC reports its coefficients over its margin, by way of its cost.
        beta[places[support]] = coefficients / (solved.start.costs[problem] if dual.margin else 1)

        rows = np.flatnonzero(places[first] >= 0)
        values = np.empty(len(rows))

        def fill(fold: int) -> None:
            factors, own = parts[fold][label][dual.rows] / wholes[label][dual.rows], numbers[label, rows] == fold
            scored, copies = np.unique(first[rows[own]], return_inverse=True)
            if len(scored):
                values[own] = reweighted_values(training.gram, dual, factors, beta, settings, scored)[copies]

        run_all(fill, range(len(folds)), training.threads, -(-at_once // len(jobs)))
        return Scores(rows, values)

    return run_all(score, range(len(jobs)), training.threads, at_once)
