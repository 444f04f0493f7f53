"""Many small pairs of classes, solved in compiled batches with no Python for each pair."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from math import log10, sqrt

import numpy as np

from margrave.arrays import Array, Indices, Mask, Vector
from margrave.compiled.smo.small_paths import STATISTICS, solve_paths
from margrave.compiled.support.lanes import PADDING, padded
from margrave.matrices.gram.base import Gram
from margrave.problems.dual import Dual
from margrave.problems.merging import Coefficients
from margrave.runtime.progress import Report
from margrave.runtime.threads import checkpoint, run_all
from margrave.solvers.certificate import Certificate
from margrave.solvers.kernel.engines import workspace_for
from margrave.solvers.kernel.plan import worth_rows_on_demand
from margrave.solvers.kernel.refinement import FINE
from margrave.solvers.kernel.settings import Settings
from margrave.solvers.kernel.subproblem import Subproblem

# The most rounding, as a share of `tol`, for which the gradient needs no second look.
MOST_NOISE = 1e-4
# The variables of the pairs in one task, which stay in the second-level cache.
TASK_VARIABLES = 8192
# The share of `tol` that a fit aims at, unless it is polished.
AIM = 0.9


@dataclass(frozen=True)
class Members:
    """Rows sorted by class, and how many each class has."""

    rows: Indices
    counts: Indices

    @staticmethod
    def of(codes: Indices, used: Mask, classes: int) -> "Members":
        rows = used.nonzero()[0]
        return Members(rows[codes[rows].argsort(kind="stable")], np.bincount(codes[rows], minlength=classes))

    def side_by_side(self, pairs: Indices) -> tuple[Indices, Indices, Indices]:
        """The rows of each class of each pair in turn, how many those are, and where each pair starts and ends."""
        sizes = self.counts[sides := pairs.ravel()]
        edges = np.concatenate([[0], sizes.cumsum()])
        shifts = (self.counts.cumsum() - self.counts)[sides] - edges[:-1]
        return self.rows[np.arange(edges[-1]) + shifts.repeat(sizes)], sizes, edges[::2].copy()


@dataclass(frozen=True)
class PairSolutions:
    """The solutions of all the pairs in units of their margins, with an entry of each array for each pair."""

    coefficients: Coefficients
    multipliers: Vector
    quadratics: Vector
    objectives: Vector
    # The margin ρ of ν-SVC, and otherwise 1.
    margins: Vector
    steps: Vector
    certificate: Certificate

    @staticmethod
    def of(problems: Indices, rows: Indices, values: Vector, statistics: Array, tol: float) -> "PairSolutions | None":
        multipliers, violations, quadratics, separable, gaps, steps, margins = statistics.T.copy()
        if not (violation := float((violations / margins).max())) <= tol:
            return None
        quadratics, gap = quadratics / margins**2, float((gaps / margins**2).sum())
        objectives = quadratics / 2 + separable
        certificate = Certificate(violation, max(gap, 0.0), float(objectives.sum()), True)
        coefficients = Coefficients(problems, rows, values / margins[problems])
        return PairSolutions(coefficients, multipliers / margins, quadratics, objectives, margins, steps, certificate)


@dataclass(frozen=True)
class SmallPairs:
    """The binary problems, each as its positive class and its negative in `pairs`.

    Methods give None where rounding, memory or conditioning calls for the general solver.
    """

    gram: Gram
    # States a problem from its rows, signs and weights. It is ν-SVC if there is a `nu`.
    state: Callable[[Indices, Vector, Vector], Dual]
    nu: float | None
    pairs: Indices
    members: Members
    settings: Settings
    threads: int

    def tasks(self, repeats: int = 1) -> list[slice]:
        """The pairs, cut into tasks."""
        ends = repeats * self.members.counts[self.pairs].sum(axis=1).cumsum()
        cuts = {*ends.searchsorted(np.arange(0, ends[-1], TASK_VARIABLES)).tolist(), len(ends)}
        return [slice(*span) for span in pairwise(sorted(cuts))]

    def path(self, weights: Vector, factors: Vector, report: Report) -> list[PairSolutions | None]:
        """The solutions with C multiplied by each of the rising `factors`. `report` hears of each task."""
        spans = self.tasks()

        def solve(task: int) -> list[tuple[Indices, Indices, Vector, Array]] | None:
            rows, sizes, starts = self.members.side_by_side(self.pairs[spans[task]])
            if (found := self._solve(rows, sizes, starts, weights[rows], factors, np.empty(0))) is None:
                return None
            report(task, 0.0)
            problems = np.arange(spans[task].start, spans[task].stop).repeat(sizes[::2] + sizes[1::2])
            steps = zip(*found, found[0] != 0, strict=True)
            return [(problems[kept], rows[kept], beta[kept], statistics) for beta, statistics, kept in steps]

        parts = [part for part in run_all(solve, range(len(spans)), self.threads) if part]
        if len(parts) < len(spans):
            return [None] * len(factors)
        joined = ([np.concatenate(one) for one in zip(*step, strict=True)] for step in zip(*parts, strict=True))
        return [PairSolutions.of(one[0], one[1], one[2], one[3], self.settings.tol) for one in joined]

    def held_out_values(
        self, weights: Array, scored: Members, folds: Indices, places: Indices
    ) -> list[tuple[Indices, Vector]] | None:
        """Each pair's `scored` rows and their decision values, each by the model of its own fold.

        `weights` has a row for each fold. For each row, `folds` has its fold, and `places` the position among its
        class's members of the row that stands for it.
        """

        def score(span: slice) -> list[tuple[Indices, Vector]] | None:
            pairs = self.pairs[span]
            rows, sizes, starts = self.members.side_by_side(np.tile(pairs, (len(weights), 1)))
            own = weights[np.arange(len(weights)).repeat(len(rows) // len(weights)), rows]
            if (found := self._solve(rows, sizes, starts, own, np.ones(1), sums := np.empty(len(rows)))) is None:
                return None
            wanted, counts, ends = scored.side_by_side(pairs)
            sides = np.arange(pairs.size).repeat(counts) + pairs.size * folds[wanted]
            statistics = found[1][0, sides // 2]
            values = (sums[(sizes.cumsum() - sizes)[sides] + places[wanted]] - statistics[:, 0]) / statistics[:, -1]
            return [(wanted[start:end], values[start:end]) for start, end in pairwise(ends.tolist())]

        parts = run_all(score, self.tasks(len(weights)), self.threads)
        return None if None in parts else [scores for part in parts for scores in part or ()]

    def _solve(
        self, rows: Indices, sizes: Indices, starts: Indices, weights: Vector, factors: Vector, sums: Vector
    ) -> tuple[Array, Array] | None:
        """For each factor, the coefficients and `STATISTICS` of the pairs that lie side by side in `rows`.

        `sums`, unless it is empty, gets Kβ at the last factor.
        """
        gram, settings, count, size = self.gram, self.settings, len(starts) - 1, padded(int(np.diff(starts).max()))
        together = self.state(rows, np.where(np.arange(len(sizes)) % 2, -1.0, 1.0).repeat(sizes), weights)
        noise = gram.worst_rounding * gram.max_norm * together.max_magnitude * factors[-1] * sqrt(size)
        if not noise < MOST_NOISE * settings.tol or 8 * (size**2 + len(factors) * len(rows)) > settings.memory // 2:
            return None
        target = settings.target if settings.polish else (FINE if settings.on_path else AIM) * settings.tol
        # A round figure, so that the same rows stop at the same step whether they are dense or sparse.
        stops = target, 10.0 ** round(log10(10 * noise + 1e-300))
        whole = Subproblem.of(together, self._start(together, sizes, weights))
        betas, statistics = np.empty((len(factors), len(rows))), np.empty((len(factors), count, STATISTICS))
        workspace, ends = workspace_for(size, 0, gram.dtype, settings.scratch), np.empty((3, len(together.sums)))
        lazy, problem = self.nu is None and worth_rows_on_demand(gram, size), 0
        demand = gram.source_of(np.resize(rows, lazy * padded(len(rows) + PADDING)), settings.scratch)
        workspace.kernel[: 0 if lazy else size**2] = 0.0
        arguments = gram.compiled_source(size), demand, whole.state, whole.rows, starts, factors, stops, workspace, ends
        while 0 <= problem < count:
            checkpoint()
            problem = solve_paths(*arguments, problem, betas, statistics, sums)
        return None if problem < 0 else (betas, statistics)

    def _start(self, together: Dual, sizes: Indices, weights: Vector) -> Vector:
        """Zero; or for ν-SVC, each class's half of the sum, spread evenly."""
        if self.nu is None:
            return np.zeros(len(weights))
        totals = np.add.reduceat(weights, sizes.cumsum() - sizes).reshape(-1, 2)
        shares = np.minimum(self.nu * totals.mean(axis=1, keepdims=True) / totals, 1.0)
        return (together.lower + together.upper) * shares.repeat(sizes)
