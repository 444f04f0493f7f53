"""Pegasos (Shalev-Shwartz, Singer, Srebro and Cotter, 2011) with averaging, one chunk of rows at a time.

Pegasos steps by 1/(λt), where λ = 1/(C × the number of rows). That is far too long at first, so each column's rate here
is 1 / (λt + its variance × √accumulator / step size), where the accumulator sums the squared gradients, as in AdaGrad.
The penalty and the average are applied at intervals, which keeps sparse rows cheap. On sparse rows, several problems
form a block that shares each reading of a row.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import ceil

import numpy as np

from margrave.arrays import Array, Indices, Rows
from margrave.compiled.linear import pegasos
from margrave.matrices.design.base import Design
from margrave.problems.linear import LinearProblem
from margrave.runtime.threads import run_all
from margrave.solvers.linear.sgd.preconditioner import MAX_SAMPLED, SAMPLE, ColumnMoments, Preconditioned

_STEP_SIZE = 1.5  # In units of the targets' deviation. A larger one learns sooner, and is noisier.
_INTERVAL_ENTRIES = 16.0  # The entries read for each weight between two updates of the penalty and the average.
_MAX_BLOCK = 6  # The most problems in a block. A larger block reads the rows less often, but outgrows the cache.
_MIN_BLOCK = 3  # Fewer problems are quicker on a thread each.
_TILE = 1 << 16  # Weights interleaved at a time, so that they stay in the cache.
_PIECE = 1 << 14  # Visits whose targets are gathered at a time.
# States the problem with this number on some rows of a chunk, with the rows' weights for costs.
ChunkProblems = Callable[[int, Indices], LinearProblem]


@dataclass(frozen=True)
class Learner:
    """One problem's latest and averaged hyperplanes, each ending in its intercept: `planes[:, :, lane]`.

    The learners of a block share `planes`. Under lazy updates, `stored` has a latest and an averaged weight for every
    column. `target_mean` and `target_deviation` are the mean and the mean absolute deviation of the first `count`
    targets.
    """

    planes: Array
    lane: int
    accumulator: float = 0.0
    count: int = 0
    target_mean: float = 0.0
    target_deviation: float = 0.0
    stored: Array | None = None

    @property
    def step_size(self) -> float:
        return _STEP_SIZE * (self.target_deviation or 1.0)

    def negated(self) -> "Learner":
        """The learner of the opposite labels."""
        stored = None if self.stored is None else -self.stored
        return replace(self, planes=-self.planes, target_mean=-self.target_mean, stored=stored)

    def with_targets(self, problem: LinearProblem, free: bool) -> "Learner":
        """The learner with these targets in its moments, and an accumulator of at least one typical step."""
        cost, count, target_mean, deviation = pegasos.target_moments(problem.terms, self.count, self.target_mean, free)
        target_deviation = self.target_deviation + (deviation - self.target_deviation) * (count - self.count) / max(
            count, 1
        )
        step = (cost or 1.0) * ((target_deviation or 1e-9) if problem.squared else 1.0)
        return Learner(
            self.planes,
            self.lane,
            max(self.accumulator, step * step),
            count,
            target_mean,
            target_deviation,
            self.stored,
        )

    def with_planes(self, planes: Array, lane: int, accumulator: float, stored: Array | None) -> "Learner":
        return Learner(planes, lane, accumulator, self.count, self.target_mean, self.target_deviation, stored)


@dataclass(frozen=True)
class Stream:
    """All that is kept between chunks. `learners` has None for a problem that has seen no rows.

    `visits` is t, and `penalty` is λt: the weight of the penalty against the sum of the visited rows' losses. If `used`
    lists some columns, the moments and planes are on those alone. `stored_columns` then has the mean and the variance
    of every column, and the `timestamp` at which they and its weights were stored.
    """

    columns: ColumnMoments
    learners: Sequence[Learner | None]
    seed: int
    visits: int = 0
    penalty: float = 0.0
    used: Indices | None = None
    stored_columns: Array | None = None

    @property
    def timestamp(self) -> tuple[int, int, float]:
        return self.columns.count, self.visits, self.penalty


class _ClassBlock:
    """A preconditioned copy of some learners, interleaved. Their target moments are updated from the rows `sample`."""

    def __init__(
        self, stream: Stream, chunk: Preconditioned, problems: ChunkProblems, numbers: Sequence[int], sample: Indices
    ) -> None:
        self.chunk, self.problems, self.numbers = chunk, problems, numbers
        olds = [stream.learners[number] for number in numbers]
        self.planes, self.members = _gathered(olds, chunk.design.width), []
        chunk.transform(self.planes.transpose(0, 2, 1))
        for lane, (number, old) in enumerate(zip(numbers, olds, strict=True)):
            one = old or Learner(self.planes, lane)
            if one.count < MAX_SAMPLED:
                one = one.with_targets(problems(number, sample), chunk.design.free)
            if not (old and old.count):
                self.planes[:, -1, lane] = one.target_mean
            self.members.append(one)
        self.accumulator = np.array([one.accumulator for one in self.members])

    def learn(self, rows: Indices, piece: tuple[Design, Indices], schedule: tuple[int, int, float, float]) -> None:
        """Visit `rows`, which `piece` holds."""
        problems = _stacked([self.problems(number, rows) for number in self.numbers])
        step_sizes = tuple(one.step_size for one in self.members)
        rates = np.empty(self.planes[0].size + 3 * len(step_sizes))  # With room for a full row's padding.
        state = self.planes[0].ravel(), self.planes[1].ravel(), rates, self.accumulator
        columns = self.chunk.scales, self.chunk.design.free
        pegasos.learn(piece[0].rows, piece[1], problems, columns, schedule, step_sizes, state)

    def learners(self) -> list[Learner]:
        self.chunk.inverse_transform(self.planes.transpose(0, 2, 1))
        accumulators = self.accumulator.tolist()
        return [
            one.with_planes(self.planes, lane, accumulators[lane], one.stored) for lane, one in enumerate(self.members)
        ]


def learned(
    stream: Stream, X: Rows, problems: ChunkProblems, intercept_scaling: float | None, passes: int,
    total_cost: float, threads: int,
) -> Stream:  # fmt: skip
    """The stream after some passes over a chunk. `total_cost` is 1/λ."""
    count, columns, visits = X.shape[0], stream.columns, passes * X.shape[0]
    # New moments cost more than a small chunk does, so after `SAMPLE` rows they wait for the visits to double.
    doubled = (stream.visits + visits).bit_length() > stream.visits.bit_length()
    if columns.count < SAMPLE or (doubled and columns.count < MAX_SAMPLED):
        columns = columns.with_rows(X)
    chunk, penalty = columns.precondition(X, intercept_scaling), (stream.visits + visits) / total_cost
    longest = max(32, int(_INTERVAL_ENTRIES * chunk.design.width / (X.size / count + 1)))
    growth = (penalty - stream.penalty) / visits
    members = _block_members(len(stream.learners), chunk.design.sparse, threads)
    blocks, sampled = list[_ClassBlock](), min(count, SAMPLE)

    def visit(done: int, rows: Indices, piece: tuple[Design, Indices], number: int) -> _ClassBlock:
        block = blocks[number] if done else _ClassBlock(stream, chunk, problems, members[number], rows[:sampled])
        block.learn(rows, piece, (stream.visits + done, longest, stream.penalty + growth * done, growth))
        return block

    for done in range(0, visits, _PIECE):
        rows = np.empty(min(_PIECE, visits - done), np.intp)
        pegasos.fill_order(count, (stream.seed, stream.visits), done, rows)
        blocks = run_all(partial(visit, done, rows, chunk.rotated_rows(rows)), range(len(members)), threads)
    learners = [learner for block in blocks for learner in block.learners()][: len(stream.learners)]
    return Stream(columns, learners, stream.seed, stream.visits + visits, penalty, stream.used, stream.stored_columns)


def averages(stream: Stream, threads: int) -> Array:
    """The averaged hyperplanes of what `learned` returned, a row for each, in column order."""
    blocks = [one.planes[1] for one in stream.learners if one and one.lane == 0]
    if len(blocks) == 1:
        return blocks[0][:, : len(stream.learners)].copy().T
    width, size = blocks[0].shape
    joined, step = np.empty((width, len(blocks) * size)), max(_TILE // (len(blocks) * size), 1)
    item = f"V{blocks[0][0].nbytes}"  # NumPy copies a block's weights much faster as one item.

    def join(start: int) -> None:
        tile = slice(start, start + step)
        np.concatenate([block[tile].view(item) for block in blocks], axis=1, out=joined[tile].view(item))

    run_all(join, range(0, width, step), threads)
    return joined[:, : len(stream.learners)].T


def _block_members(problems: int, sparse_rows: bool, threads: int) -> list[list[int]]:
    """The problems of each block. Each size is compiled anew, so the last problem is repeated to give one even size."""
    size = 1
    if sparse_rows and problems >= _MIN_BLOCK:
        rounds = ceil(problems / (_MAX_BLOCK * threads))
        size = 2 * ceil(problems / (2 * rounds * threads))  # Lanes round alike, whatever their number.
    return [[min(first + lane, problems - 1) for lane in range(size)] for first in range(0, problems, size)]


def _gathered(block: Sequence[Learner | None], width: int) -> Array:
    """A copy of these learners' planes, side by side."""
    first, shape = block[0], (2, width, len(block))
    if first and first.planes.shape == shape and first.lane == 0:
        planes = first.planes.copy()  # Much quicker than lane by lane, and all there is to do for an unchanged block.
    else:
        first, planes = None, np.zeros(shape)
    for lane, one in enumerate(block):
        if one and not (first and one.planes is first.planes and one.lane == lane):
            planes[..., lane] = one.planes[..., one.lane]
        elif first and not one:
            planes[..., lane] = 0.0
    return planes


def _stacked(problems: Sequence[LinearProblem]) -> tuple[Array, Array, Array, float, bool]:
    targets, lower, upper, epsilons, squared = zip(*(problem.terms for problem in problems), strict=True)
    return np.array(targets), np.array(lower), np.array(upper), epsilons[0], squared[0]
