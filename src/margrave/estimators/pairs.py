"""A one-vs-one `SVC` whose pairs of classes are many and small, with no Python for each pair."""

from itertools import pairwise

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.compiled.small_paths import FACTS
from margrave.estimators.solved import Solved, Start
from margrave.estimators.training import TrainingSet
from margrave.kernels.computed import ComputedGram
from margrave.problems.formulations import soft_margin
from margrave.problems.merging import Coefficients
from margrave.runtime.threads import checkpoint, run_all
from margrave.solvers.certificate import Certificate, Status
from margrave.solvers.decomposition import POLISH, Settings
from margrave.solvers.small_paths import solve_small_paths

# With fewer classes, Python's share of a fit is small. A pair's whole matrix must take no more than so many
# seconds, since the general solver would compute only the rows that it needs.
LEAST_CLASSES, BRIEF = 5, 1.5e-4
# The variables of the pairs in one task, which stay in the second-level cache.
TASK_VARIABLES = 8192


def all_pairs(training: TrainingSet, classes: int, C: float, settings: Settings) -> Solved | None:
    """The solutions in the order of `itertools.combinations`. None where the general solver serves better."""
    gram, codes = training.gram, training.targets.values
    if classes < LEAST_CLASSES or not isinstance(gram, ComputedGram) or settings.max_steps is not None:
        return None
    costs = C * training.merger.merged(training.targets.weights)
    members = np.flatnonzero(costs > 0)
    members, counts = members[codes[members].argsort(kind="stable")], np.bincount(codes[members], minlength=classes)
    pairs = np.column_stack(np.triu_indices(classes, 1))
    ends = counts[pairs].sum(axis=1).cumsum()
    if np.sort(counts)[-2:].sum() ** 2 * gram.seconds_per_entry > BRIEF or not counts.all():
        return None

    def solve(span: tuple[int, int]) -> tuple[Indices, Indices, Vector, Vector] | None:
        sides = pairs[slice(*span)].ravel()
        sizes = counts[sides]
        edges = np.append(0, sizes.cumsum())
        rows = members[np.arange(edges[-1]) + ((counts.cumsum() - counts)[sides] - edges[:-1]).repeat(sizes)]
        together = soft_margin(rows, np.tile([1.0, -1.0], len(sides) // 2).repeat(sizes), costs[rows])
        starts, aim = edges[::2].copy(), POLISH if settings.polish else 0.9
        if (found := solve_small_paths(gram, together, starts, np.ones(1), aim, settings, checkpoint)) is None:
            return None
        kept = np.flatnonzero(beta := found[0][0])
        return np.arange(*span).repeat(np.diff(starts))[kept], rows[kept], beta[kept], found[1][0]

    cuts = np.unique([0, *ends.searchsorted(np.arange(0, ends[-1], TASK_VARIABLES)), len(pairs)])
    parts = [part for part in run_all(solve, list(pairwise(cuts.tolist())), training.threads) if part is not None]
    if len(parts) < len(cuts) - 1:
        return None
    problems, rows, values, facts = map(np.concatenate, zip(*parts, strict=True))
    multipliers, violations, quadratics, straights, gaps, steps = facts.reshape(-1, FACTS).T.copy()
    if not violations.max() <= settings.tol:
        return None
    objectives, each = quadratics / 2 + straights, np.ones(len(pairs))
    certificate = Certificate(float(violations.max()), max(float(gaps.sum()), 0.0), float(objectives.sum()), True)
    start = Start(Coefficients(problems, rows, values), C * each, quadratics, objectives)
    return Solved(start, 0.0 - multipliers, 2 * each, steps, certificate, Status.CONVERGED)
