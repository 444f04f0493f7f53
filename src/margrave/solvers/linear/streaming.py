"""Pegasos (Shalev-Shwartz, Singer, Srebro and Cotter, 2011) with averaging, one chunk of rows at a time.

Pegasos steps by 1/(λt), where λ = 1/(C × the number of rows). That is far too long at first, so each column's
rate here is 1 / (λt + its variance × √energy / stride), where the energy sums the squared steps so far, as in
AdaGrad. The penalty and the average are brought up to date once a block, which keeps sparse rows cheap.
On sparse rows, several problems form a team that shares each reading of a row. A few dense columns that are
nearly dependent are first turned to their principal axes, which leaves the penalty as it is.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import ceil, gcd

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
_BLOCK = 16.0  # A block's rows hold this many entries for each weight, which dwarfs the work between blocks.
_SAMPLE, _SETTLED = 1024, 8192  # The rows of each chunk that the column moments read, and the most in all.
_TEAM = 6  # The most problems in a team. A larger one reads the rows less often, but outgrows the cache.
_FEWEST = 4  # Fewer problems are quicker on a thread each.
_NARROW = 64  # Turning a row costs the square of its width, so wider rows stay as they are.
_FLAT = (1e-10, 0.02)  # An eigenvalue of the correlations in this range marks a slow direction; below, an empty one.
_TILE = 4096  # Columns whose weights are interleaved at a time, so that they stay in the cache.
_PIECE = 1 << 14  # Rows whose targets are gathered at a time.


@dataclass(frozen=True)
class Frame:
    """The rows in the coordinates where the steps are taken: along `axes`, if any. `scales` are their mean squares."""

    design: Design
    scales: Vector
    axes: Array | None

    def piece(self, rows: Indices) -> tuple[Design, Indices]:
        """A design that holds these rows, and their places in it."""
        design = self.design
        if self.axes is None:
            return design, rows
        turned = (design.X.take(rows, axis=0) - design.centre) @ self.axes
        return replace(design, X=turned, centre=np.zeros(len(self.axes))), np.arange(len(rows))

    def turn(self, weights: Array, back: bool = False) -> None:
        """Bring a stack of weights onto the axes, or back, in place."""
        if self.axes is not None:
            weights[..., :-1] = weights[..., :-1] @ (self.axes.T if back else self.axes)


@dataclass(frozen=True)
class Columns:
    """The running mean and variance of each column. Both have a last entry for the intercept.

    `covariance` is kept while the rows are dense and narrow.
    """

    count: int
    mean: Vector
    variance: Vector
    covariance: Array | None

    @staticmethod
    def of_width(width: int) -> "Columns":
        return Columns(
            0, np.zeros(width + 1), np.zeros(width + 1), np.zeros((width, width)) if width <= _NARROW else None
        )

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
        covariance = None
        if self.covariance is not None and not sparse.issparse(X):
            centred, between = sample - mean[:-1], share * np.outer(apart[:-1], apart[:-1])
            covariance = (1 - share) * (self.covariance + between) + share * centred.T @ centred / count
        return Columns(self.count + count, self.mean + share * apart, variance, covariance)

    def design(self, X: Rows, intercept_scaling: float | None) -> "Frame":
        """The rows, centred as far as that is free, and turned if that helps."""
        design = Design.of(X, intercept_scaling, centred=False)
        if design.free and not design.sparse:
            design = replace(design, centre=self.mean[:-1])
        elif design.free and self.count > 16 and (distant := self.mean**2 > 64 * self.variance).any():
            centre = np.where(distant, self.mean, 0.0)[:-1].astype(X.dtype).astype(np.float64)
            design = replace(design, X=less(X, centre), centre=centre)
        squares = self.variance[:-1] + (self.mean[:-1] - design.centre) ** 2
        squares *= 1 + (4 / self.count) ** 6  # The variance of two or three rows can be far too small.
        axes = None
        if self.covariance is not None and not design.sparse and self.count >= 4 * design.width:
            offset = self.mean[:-1] - design.centre
            axes, squares = _principal(self.covariance + np.outer(offset, offset)) or (None, squares)
        return Frame(design, np.append(squares, design.constant**2), axes)


def _principal(products: Array) -> tuple[Array, Vector] | None:
    """The principal axes and the mean square along each, if scaling the columns would leave a slow direction."""
    squares = products.diagonal()
    sizes = np.sqrt(np.where(squares > 0, squares, 1.0))
    if not np.isfinite(products).all():
        return None
    spectrum = np.linalg.eigvalsh(products / np.outer(sizes, sizes))
    if not ((spectrum > _FLAT[0]) & (spectrum < _FLAT[1])).any():
        return None
    order = np.argsort(-squares)  # With the large columns first, the small ones keep their digits.
    axes = np.linalg.eigh(products[np.ix_(order, order)])[1][np.argsort(order)]
    return axes, np.maximum(((products @ axes) * axes).sum(axis=0), _FLAT[0] * squares @ axes**2)


@dataclass(frozen=True)
class Learner:
    """One problem's latest and averaged hyperplanes, each ending in its intercept: `planes[:, :, lane]`.

    A team shares its `planes`.
    `level` and `spread` are the mean and the mean absolute deviation of the first `count` targets.
    """

    planes: Array
    lane: int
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

    def first_energy(self, problem: LinearProblem) -> float:
        """The energy so far, and at least that of one typical step."""
        step = (problem.mean_cost or 1.0) * ((self.spread or 1e-9) if problem.squared else 1.0)
        return max(self.energy, step**2)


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
    frame: Frame,
    problem_on: Callable[[int, Indices], LinearProblem],
    clocks: tuple[Clock, Clock],
    seed: int,
    threads: int,
) -> list[Learner]:
    """The learners after the passes over `frame` that lead from one clock to the other. None is a new learner.

    `problem_on(number, rows)` states a learner's problem on some rows, with the rows' weights for costs.
    """
    design, (before, after) = frame.design, clocks
    random, visits = np.random.default_rng([seed, before.visits]), after.visits - before.visits
    orders = [_Order.drawn(design.count, random) for _ in range(visits // design.count)]
    longest, rise = (
        max(32, int(_BLOCK * design.width / (design.row_entries + 1))),
        (after.penalty - before.penalty) / visits,
    )

    def run(numbers: Sequence[int]) -> list[Learner]:
        olds = [learners[number] for number in numbers]
        planes, done = _gathered(olds, design.width), 0
        team = [replace(old, planes=planes, lane=k) if old else Learner(planes, k) for k, old in enumerate(olds)]
        energy, room = np.empty(len(team)), np.empty((5, len(team)))
        state = (planes[0].ravel(), planes[1].ravel(), np.empty(planes[0].size), energy)
        weights = planes.transpose(0, 2, 1)
        for order, start in product(orders, range(0, design.count, _PIECE)):
            checkpoint()
            rows = order.piece(start)
            problems = [problem_on(number, rows) for number in numbers]
            if not done:
                team = [one.with_targets(problem, design.free) for one, problem in zip(team, problems, strict=True)]
                carried = design.last_weight(weights[..., :-1], weights[..., -1])
                weights[..., -1] = np.where([old is None for old in olds], [one.level for one in team], carried)
                frame.turn(weights)
                energy[:] = [one.first_energy(problem) for one, problem in zip(team, problems, strict=True)]
            strides = tuple(_STRIDE * (one.spread or 1.0) for one in team)
            schedule = (before.visits + done, longest, before.penalty + rise * done, rise, _POWER)
            columns, (part, places) = (frame.scales, design.penalised), frame.piece(rows)
            pegasos.learn(part.rows, places, _stacked(problems), columns, schedule, strides, state, room)
            done += len(rows)
        frame.turn(weights, back=True)
        weights[..., -1] = design.hyperplane(weights)[1]
        return [replace(one, energy=float(energy[one.lane])) for one in team]

    teams = run_all(run, _teams(len(learners), design.sparse, threads), threads)
    return [learner for team in teams for learner in team][: len(learners)]


def averages(learners: Sequence[Learner], threads: int) -> Array:
    """The averaged hyperplanes of what `learned` returned, a row for each, in column order."""
    blocks = [one.planes[1] for one in learners if one.lane == 0]
    width, size = blocks[0].shape
    joined = np.empty((width, len(blocks) * size))
    item = f"V{blocks[0][0].nbytes}"  # NumPy copies a team's weights much faster as one item.

    def join(start: int) -> None:
        tile = slice(start, start + _TILE)
        np.concatenate([block[tile].view(item) for block in blocks], axis=1, out=joined[tile].view(item))

    run_all(join, range(0, width, _TILE), threads)
    return joined[:, : len(learners)].T


def _teams(problems: int, sparse_rows: bool, threads: int) -> list[list[int]]:
    """Teams of one size, since each size is compiled anew. The last problem is repeated to fill its team."""
    size = 1
    if sparse_rows and problems >= _FEWEST:
        rounds = ceil(problems / (_TEAM * threads))
        size = max(ceil(problems / (rounds * threads)), 2)  # Lanes round alike, whatever their number.
    return [[min(first + lane, problems - 1) for lane in range(size)] for first in range(0, problems, size)]


def _gathered(team: Sequence[Learner | None], width: int) -> Array:
    """A copy of these learners' planes, side by side."""
    first, shape = team[0], (2, width, len(team))
    if first and first.planes.shape == shape and first.lane == 0:
        planes = first.planes.copy()  # Much quicker than lane by lane, and all there is to do for an unchanged team.
    else:
        first, planes = None, np.zeros(shape)
    for lane, one in enumerate(team):
        if one and not (first and one.planes is first.planes and one.lane == lane):
            planes[..., lane] = one.planes[..., one.lane]
        elif first and not one:
            planes[..., lane] = 0.0
    return planes


def _stacked(problems: Sequence[LinearProblem]) -> tuple[Array, Array, Array, float, bool]:
    targets, lower, upper, epsilons, squared = zip(*(problem.terms for problem in problems), strict=True)
    return np.array(targets), np.array(lower), np.array(upper), epsilons[0], squared[0]
