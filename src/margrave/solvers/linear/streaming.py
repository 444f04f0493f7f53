"""Pegasos (Shalev-Shwartz, Singer, Srebro and Cotter, 2011) with averaging, one chunk of rows at a time.

Pegasos steps by 1/(λt), where λ = 1/(C × the number of rows). That is far too long at first, so each column's
rate here is 1 / (λt + its variance × √energy / stride), where the energy sums the squared steps so far, as in
AdaGrad. The penalty and the average are brought up to date once a block, which keeps sparse rows cheap.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import gcd

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.compiled import pegasos
from margrave.kernels.design import Design
from margrave.kernels.rows import less, moments
from margrave.problems.linear import LinearProblem
from margrave.runtime.threads import checkpoint, run_all

_STRIDE = 1.5  # In units of the targets' spread. Longer learns sooner, and is noisier.
_POWER = 4.0  # The average weighs visit t by t to one less than this, and so forgets the start.
_BLOCK = 8.0  # A block's rows hold this many entries for each weight, which dwarfs the work between blocks.
_SAMPLE, _SETTLED = 1024, 8192  # The rows of each chunk that the column moments read, and the most in all.
_PIECE = 1 << 14  # Rows whose targets are gathered at a time.


@dataclass(frozen=True)
class Columns:
    """The running mean and variance of each column. Both have a last entry for the intercept."""

    count: int
    mean: Vector
    variance: Vector

    @staticmethod
    def of_width(width: int) -> "Columns":
        return Columns(0, *np.zeros((2, width + 1)))

    def with_rows(self, X: Rows) -> "Columns":
        if self.count >= _SETTLED:
            return self
        sample = X[:: -(-X.shape[0] // _SAMPLE)]
        count = sample.shape[0]
        new = moments(sample if sparse.issparse(X) else np.ascontiguousarray(sample), np.ones(count))
        mean, variance = np.zeros((2, len(self.mean)))
        mean[new.columns], variance[new.columns] = new.mean, new.variance
        share, apart = count / (self.count + count), mean - self.mean
        variance = (1 - share) * (self.variance + share * apart**2) + share * variance
        return Columns(self.count + count, self.mean + share * apart, variance)

    def design(self, X: Rows, intercept_scaling: float | None) -> tuple[Design, Vector]:
        """The rows, centred as far as that is free; and each column's mean square in that form."""
        design = Design.of(X, intercept_scaling, centred=False)
        if design.free and not design.sparse:
            design = replace(design, centre=self.mean[:-1])
        elif design.free and self.count > 16 and (distant := self.mean**2 > 64 * self.variance).any():
            centre = np.where(distant, self.mean, 0.0)[:-1].astype(X.dtype).astype(np.float64)
            design = replace(design, X=less(X, centre), centre=centre)
        squares = self.variance[:-1] + (self.mean[:-1] - design.centre) ** 2
        squares *= 1 + (4 / self.count) ** 6  # The variance of two or three rows can be far too small.
        return design, np.append(squares, design.constant**2)


@dataclass(frozen=True)
class Learner:
    """One problem's latest and averaged hyperplanes, as the two rows of `planes`, each ending in its intercept.

    `level` and `spread` are the mean and the mean absolute deviation of the first `count` targets.
    """

    planes: Array
    energy: float = 0.0
    count: int = 0
    level: float = 0.0
    spread: float = 0.0

    def mirrored(self) -> "Learner":
        """The learner of the opposite labels."""
        return replace(self, planes=-self.planes, level=-self.level)

    def with_targets(self, problem: LinearProblem, free: bool) -> "Learner":
        """Labels have a spread of one, however rare a class is."""
        targets = problem.targets[problem.upper > problem.lower]
        if self.count >= _SETTLED or not len(targets):
            return self
        share = len(targets) / (self.count + len(targets))
        level = self.level + share * (targets.mean() - self.level) if free else 0.0
        deviation = np.abs(targets - level).mean() if (problem.upper * problem.lower).any() else 1.0
        spread = float(self.spread + share * (deviation - self.spread))
        return replace(self, count=self.count + len(targets), level=level, spread=spread)


@dataclass(frozen=True)
class Clock:
    """The rows visited, t, and the weight of the penalty against the sum of their losses, λt."""

    visits: int = 0
    penalty: float = 0.0


@dataclass(frozen=True)
class _Order:
    """A permutation that takes no memory: equal strides round a circle, which also mix rows that are sorted."""

    count: int
    first: int
    stride: int

    @staticmethod
    def drawn(count: int, random: np.random.Generator) -> "_Order":
        # A stride near a simple fraction of the circle would linger in a few places, so take the best of some.
        strides = random.integers(1, count + 1, size=32)
        turns = np.arange(1, min(count, 64))
        places = strides[:, None] * turns % count
        evenness = (np.minimum(places, count - places) * turns).min(axis=1, initial=count)
        stride = int(strides[evenness.argmax()])
        while gcd(stride, count) != 1:
            stride += 1
        return _Order(count, int(random.integers(count)), stride)

    def piece(self, start: int) -> Indices:
        steps = np.arange(min(_PIECE, self.count - start))
        return ((self.first + self.stride * start) % self.count + self.stride * steps) % self.count


def learned(
    learners: Sequence[Learner | None],
    design: Design,
    scales: Vector,
    problem_on: Callable[[int, Indices], LinearProblem],
    clocks: tuple[Clock, Clock],
    seed: int,
    threads: int,
) -> list[Learner]:
    """The learners after the passes over `design` that lead from one clock to the other. None is a new learner.

    `problem_on(number, rows)` states a learner's problem on some rows, with the rows' weights for costs.
    """
    before, after = clocks
    random, visits = np.random.default_rng([seed, before.visits]), after.visits - before.visits
    orders = [_Order.drawn(design.count, random) for _ in range(visits // design.count)]
    longest, rise = (
        max(32, int(_BLOCK * design.width / (design.row_entries + 1))),
        (after.penalty - before.penalty) / visits,
    )

    def run(number: int) -> Learner:
        old, rates = learners[number], np.empty(design.width)
        learner = replace(old, planes=old.planes.copy()) if old else Learner(np.zeros((2, design.width)))
        planes, done = learner.planes, 0
        for order, start in product(orders, range(0, design.count, _PIECE)):
            checkpoint()
            problem = problem_on(number, rows := order.piece(start))
            if not done:
                learner = learner.with_targets(problem, design.free)
                planes[:, -1] = design.last_weight(planes[:, :-1], planes[:, -1]) if old else learner.level
                one_step = (problem.mean_cost or 1.0) * ((learner.spread or 1e-9) if problem.squared else 1.0)
                energy, stride = max(learner.energy, one_step**2), _STRIDE * (learner.spread or 1.0)
            schedule = (before.visits + done, longest, before.penalty + rise * done, rise, stride, _POWER)
            state = (energy, planes, rates)
            energy = pegasos.learn(design.rows, rows, problem.terms, scales, design.penalised, schedule, *state)
            done += len(rows)
        planes[:, -1] = design.hyperplane(planes)[1]
        return replace(learner, energy=energy)

    return run_all(run, range(len(learners)), threads)
