"""A classifier whose pairs of classes are small, with no Python for each pair."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import isfinite
from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Mask, Vector
from margrave.estimators.kernel.held_out import Holdout
from margrave.estimators.kernel.solved import Solved, Start
from margrave.estimators.kernel.training import TrainingSet
from margrave.matrices.gram.computed import ComputedGram
from margrave.models.calibration import Scores
from margrave.models.voting import pairs_of
from margrave.problems.dual import Dual
from margrave.problems.merging import Coefficients
from margrave.runtime.progress import progress_bar
from margrave.runtime.threads import run_all
from margrave.solvers.certificate import Certificate, Status
from margrave.solvers.kernel.decomposition import POLISH, SMALL, Settings
from margrave.solvers.kernel.small_paths import solve_small_paths

# A pair's whole matrix must take no more than so many seconds, since the general solver would compute only the
# rows that it needs. It needs most rows of a small pair; and with few classes, Python's part in its fit is slight.
BRIEF, SMALL_SHARE, FEW_CLASSES, FEW_SHARE = 1.5e-4, 3, 4, 0.2
# The variables of the pairs in one task, which stay in the second-level cache.
TASK_VARIABLES = 8192
# The share of `tol` that is aimed at, unless the solution is polished.
AIM = 0.9


@dataclass(frozen=True)
class _Members:
    """Rows sorted by class, and how many each class has."""

    rows: Indices
    counts: Indices

    @staticmethod
    def of(codes: Indices, used: Mask, classes: int) -> "_Members":
        rows = used.nonzero()[0]
        return _Members(rows[codes[rows].argsort(kind="stable")], np.bincount(codes[rows], minlength=classes))

    def side_by_side(self, pairs: Indices) -> tuple[Indices, Indices, Indices]:
        """The rows of each class of each pair in turn, how many those are, and where each pair starts and ends."""
        sizes = self.counts[sides := pairs.ravel()]
        edges = np.concatenate([[0], sizes.cumsum()])
        shifts = (self.counts.cumsum() - self.counts)[sides] - edges[:-1]
        return self.rows[np.arange(edges[-1]) + shifts.repeat(sizes)], sizes, edges[::2].copy()


@dataclass(frozen=True)
class Pairs:
    """The binary problems, each as its positive class and its negative. Methods give None if one defeats them."""

    state: Callable[[Indices, Vector, Vector], Dual]
    # C for `SVC`, and ν for `NuSVC`.
    cost: float
    nu: float | None
    training: TrainingSet
    gram: ComputedGram
    settings: Settings
    classes: Indices
    members: _Members

    @staticmethod
    def of(svm: Any, training: TrainingSet, seconds: float | None = None) -> "Pairs | None":
        """None where the general solver serves better. A search says how many `seconds` a small pair may take."""
        gram, cost = training.gram, getattr(svm, "C", 1.0)
        if getattr(svm, "_scheme", None) not in ("ovo", "binary") or not isinstance(gram, ComputedGram):
            return None
        count = len(svm.classes_)
        members = _Members.of(training.targets.values, training.merger.merged(training.targets.weights) > 0, count)
        if not members.counts.all():  # One class has all the weight.
            return None
        size = sum(sorted(members.counts.tolist())[-2:])
        if seconds is None:
            seconds = BRIEF * (FEW_SHARE if count <= FEW_CLASSES else SMALL_SHARE if size <= SMALL else 1)
        elif size > SMALL:
            return None
        if size**2 * gram.seconds_per_entry > seconds or svm.max_iter >= 0 or not isfinite(cost):
            return None
        classes = pairs_of(count).T if count > 2 else np.array([[1, 0]])
        nu, settings = getattr(svm, "nu", None), training.settings(svm)
        return Pairs(svm._dual, cost, nu, training, gram, settings, classes, members)

    def solved(self, title: str, verbose: bool) -> Solved | None:
        return self.path(np.ones(1), POLISH if self.settings.polish else AIM, title, verbose)[0]

    def path(self, factors: Vector, aim: float, title: str = "", verbose: bool = False) -> list[Solved | None]:
        """The fit with C multiplied by each of the rising `factors`, solved to `aim` times `tol`."""
        weights, spans = self.training.merger.merged(self.training.targets.weights), self._spans()

        def solve(task: int) -> list[tuple[Indices, Indices, Vector, Array]] | None:
            rows, sizes, starts = self.members.side_by_side(self.classes[spans[task]])
            if (found := self._solve(rows, sizes, starts, weights[rows], factors, aim)) is None:
                return None
            report(task, 0.0)
            problems = np.arange(spans[task].start, spans[task].stop).repeat(sizes[::2] + sizes[1::2])
            steps = zip(*found, found[0] != 0, strict=True)
            return [(problems[kept], rows[kept], beta[kept], facts) for beta, facts, kept in steps]

        with progress_bar(title, len(spans), verbose) as report:
            parts = [part for part in run_all(solve, range(len(spans)), self.training.threads) if part]
        if len(parts) < len(spans):
            return [None] * len(factors)
        steps = zip(self.cost * factors, *parts, strict=True)
        return [self._assembled(cost, *map(np.concatenate, zip(*step, strict=True))) for cost, *step in steps]

    def _assembled(self, cost: float, problems: Indices, rows: Indices, values: Vector, facts: Array) -> Solved | None:
        multipliers, violations, quadratics, straights, gaps, steps, margins = facts.T.copy()
        if not (violation := float((violations / margins).max())) <= self.settings.tol:
            return None
        quadratics, gap = quadratics / margins**2, float((gaps / margins**2).sum())
        objectives = quadratics / 2 + straights
        certificate = Certificate(violation, max(gap, 0.0), float(objectives.sum()), True)
        coefficients = Coefficients(problems, rows, values / margins[problems])
        start, widths = Start(coefficients, cost / margins, quadratics, objectives), np.full(len(margins), 2.0)
        return Solved(start, 0.0 - multipliers / margins, widths, steps, certificate, Status.CONVERGED)

    def scores(self, folds: Sequence[Holdout]) -> list[Scores] | None:
        """Each problem's decision values on its rows, by the model of the fold that holds each out."""
        targets, merger, count = self.training.targets, self.training.merger, len(self.members.counts)
        weights = np.array([merger.merged(fold.weights) for fold in folds])
        numbers = np.argmax([fold.held_out for fold in folds], axis=0)
        everyone = _Members.of(targets.values, targets.used, count)
        # Each row's place among its class's distinct rows.
        places = np.zeros(len(numbers), np.intp)
        places[self.members.rows] = np.arange(len(self.members.rows))
        places = places if merger.first is None else places[merger.first]
        places -= (self.members.counts.cumsum() - self.members.counts)[targets.values]

        def score(span: slice) -> list[Scores] | None:
            pairs = self.classes[span]
            rows, sizes, starts = self.members.side_by_side(np.tile(pairs, (len(folds), 1)))
            own = weights[np.arange(len(folds)).repeat(len(rows) // len(folds)), rows]
            if (found := self._solve(rows, sizes, starts, own, np.ones(1), AIM, sums := np.empty(len(rows)))) is None:
                return None
            scored, counts, ends = everyone.side_by_side(pairs)
            sides = np.arange(pairs.size).repeat(counts) + pairs.size * numbers[scored]
            facts = found[1][0, sides // 2]
            values = (sums[(sizes.cumsum() - sizes)[sides] + places[scored]] - facts[:, 0]) / facts[:, -1]
            return [Scores(scored[start:end], values[start:end]) for start, end in pairwise(ends.tolist())]

        parts = run_all(score, self._spans(len(folds)), self.training.threads)
        return None if None in parts else [scores for part in parts for scores in part or ()]

    def _spans(self, repeats: int = 1) -> list[slice]:
        """The pairs, cut into tasks."""
        ends = repeats * self.members.counts[self.classes].sum(axis=1).cumsum()
        cuts = {*ends.searchsorted(np.arange(0, ends[-1], TASK_VARIABLES)).tolist(), len(ends)}
        return [slice(*span) for span in pairwise(sorted(cuts))]

    def _solve(
        self,
        rows: Indices,
        sizes: Indices,
        starts: Indices,
        weights: Vector,
        factors: Vector,
        aim: float,
        sums: Vector | None = None,
    ) -> tuple[Array, Array] | None:
        """`solve_small_paths` for the pairs that lie side by side in `rows`."""
        together, start = self.state(rows, np.where(np.arange(len(sizes)) % 2, -1.0, 1.0).repeat(sizes), weights), None
        if self.nu is not None:  # Each class starts with its half of the sum spread evenly.
            totals = np.add.reduceat(weights, sizes.cumsum() - sizes).reshape(-1, 2)
            shares = np.minimum(self.nu * totals.mean(axis=1, keepdims=True) / totals, 1.0)
            start = (together.lower + together.upper) * shares.repeat(sizes)
        return solve_small_paths(self.gram, together, starts, factors, aim, self.settings, start, sums)
