"""Pegasos (Shalev-Shwartz, Singer, Srebro and Cotter, 2011) with averaging, one chunk of rows at a time.

Pegasos steps by 1/(λt), where λ = 1/(C × the number of rows). That is far too long at first, so each column's
rate here is 1 / (λt + its variance × √energy / stride), where the energy sums the squared steps so far, as in
AdaGrad. The penalty and the average are brought up to date once a block, which keeps sparse rows cheap.
On sparse rows, several problems form a team that shares each reading of a row.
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
from margrave.solvers.linear.sgd.frame import SAMPLE, SETTLED, Columns, Frame

_STRIDE = 1.5  # In units of the targets' spread. Longer learns sooner, and is noisier.
_BLOCK = 16.0  # A block's rows hold this many entries for each weight, which dwarfs the work between blocks.
_TEAM = 6  # The most problems in a team. A larger one reads the rows less often, but outgrows the cache.
_FEWEST = 3  # Fewer problems are quicker on a thread each.
_TILE = 1 << 16  # Weights interleaved at a time, so that they stay in the cache.
_PIECE = 1 << 14  # Visits whose targets are gathered at a time.
# States the problem with this number on some rows of a chunk, with the rows' weights for costs.
ChunkProblems = Callable[[int, Indices], LinearProblem]


@dataclass(frozen=True)
class Learner:
    """One problem's latest and averaged hyperplanes, each ending in its intercept: `planes[:, :, lane]`.

    A team shares its `planes`. The `archive`, if any, has a latest and an averaged weight for every column.
    `level` and `spread` are the mean and the mean absolute deviation of the first `count` targets.
    """

    planes: Array
    lane: int
    energy: float = 0.0
    count: int = 0
    level: float = 0.0
    spread: float = 0.0
    archive: Array | None = None

    @property
    def stride(self) -> float:
        return _STRIDE * (self.spread or 1.0)

    def mirrored(self) -> "Learner":
        """The learner of the opposite labels."""
        archive = None if self.archive is None else -self.archive
        return replace(self, planes=-self.planes, level=-self.level, archive=archive)

    def with_targets(self, problem: LinearProblem, free: bool) -> "Learner":
        """After a look at these targets. The energy is then at least that of one typical step."""
        cost, count, level, deviation = pegasos.target_moments(problem.terms, self.count, self.level, free)
        spread = self.spread + (deviation - self.spread) * (count - self.count) / max(count, 1)
        step = (cost or 1.0) * ((spread or 1e-9) if problem.squared else 1.0)
        return Learner(self.planes, self.lane, max(self.energy, step * step), count, level, spread, self.archive)

    def moved(self, planes: Array, lane: int, energy: float, archive: Array | None) -> "Learner":
        return Learner(planes, lane, energy, self.count, self.level, self.spread, archive)


@dataclass(frozen=True)
class Stream:
    """All that is kept between chunks. `learners` has None for a problem that has seen no rows.

    `visits` is t, and `penalty` is λt: the weight of the penalty against the sum of the visited rows' losses.
    If `used` lists some columns, the moments and planes are on those alone. The others are in the archive, where
    `notes` has each one's mean and variance, and the `date` at which that and its weights were written.
    """

    columns: Columns
    learners: Sequence[Learner | None]
    seed: int
    visits: int = 0
    penalty: float = 0.0
    used: Indices | None = None
    notes: Array | None = None

    @property
    def date(self) -> tuple[int, int, float]:
        return self.columns.count, self.visits, self.penalty


class _Team:
    """A copy of some learners, side by side, in the coordinates of a frame. They look at the targets of a `sample`."""

    def __init__(
        self, stream: Stream, frame: Frame, problems: ChunkProblems, numbers: Sequence[int], sample: Indices
    ) -> None:
        self.frame, self.problems, self.numbers = frame, problems, numbers
        olds = [stream.learners[number] for number in numbers]
        self.planes, self.members = _gathered(olds, frame.design.width), []
        frame.enter(self.planes.transpose(0, 2, 1))
        for lane, (number, old) in enumerate(zip(numbers, olds, strict=True)):
            one = old or Learner(self.planes, lane)
            if one.count < SETTLED:
                one = one.with_targets(problems(number, sample), frame.design.free)
            if not (old and old.count):
                self.planes[:, -1, lane] = one.level
            self.members.append(one)
        self.energy = np.array([one.energy for one in self.members])

    def learn(self, rows: Indices, piece: tuple[Design, Indices], schedule: tuple[int, int, float, float]) -> None:
        """Visit `rows`, which `piece` holds."""
        problems = _stacked([self.problems(number, rows) for number in self.numbers])
        strides = tuple(one.stride for one in self.members)
        rates = np.empty(self.planes[0].size + 3 * len(strides))  # With room for a full row's padding.
        state = self.planes[0].ravel(), self.planes[1].ravel(), rates, self.energy
        columns = self.frame.scales, self.frame.design.free
        pegasos.learn(piece[0].rows, piece[1], problems, columns, schedule, strides, state)

    def learners(self) -> list[Learner]:
        self.frame.leave(self.planes.transpose(0, 2, 1))
        energies = self.energy.tolist()
        return [one.moved(self.planes, lane, energies[lane], one.archive) for lane, one in enumerate(self.members)]


def learned(
    stream: Stream, X: Rows, problems: ChunkProblems, intercept_scaling: float | None, passes: int,
    total_cost: float, threads: int,
) -> Stream:  # fmt: skip
    """The stream after some passes over a chunk. `total_cost` is 1/λ."""
    count, columns, visits = X.shape[0], stream.columns, passes * X.shape[0]
    # New moments cost more than a small chunk does, so once they are fair they wait for the visits to double.
    doubled = (stream.visits + visits).bit_length() > stream.visits.bit_length()
    if columns.count < SAMPLE or (doubled and columns.count < SETTLED):
        columns = columns.with_rows(X)
    frame, penalty = columns.frame(X, intercept_scaling), (stream.visits + visits) / total_cost
    longest = max(32, int(_BLOCK * frame.design.width / (frame.design.row_entries + 1)))
    rise, lineups = (penalty - stream.penalty) / visits, _lineups(len(stream.learners), frame.design.sparse, threads)
    teams: list[_Team] = []

    def visit(done: int, rows: Indices, piece: tuple[Design, Indices], number: int) -> _Team:
        team = teams[number] if done else _Team(stream, frame, problems, lineups[number], rows[: min(count, SAMPLE)])
        team.learn(rows, piece, (stream.visits + done, longest, stream.penalty + rise * done, rise))
        return team

    for done in range(0, visits, _PIECE):
        rows = np.empty(min(_PIECE, visits - done), np.intp)
        pegasos.fill_order(count, (stream.seed, stream.visits), done, rows)
        teams = run_all(partial(visit, done, rows, frame.piece(rows)), range(len(lineups)), threads)
    learners = [learner for team in teams for learner in team.learners()][: len(stream.learners)]
    return Stream(columns, learners, stream.seed, stream.visits + visits, penalty, stream.used, stream.notes)


def averages(stream: Stream, threads: int) -> Array:
    """The averaged hyperplanes of what `learned` returned, a row for each, in column order."""
    blocks = [one.planes[1] for one in stream.learners if one and one.lane == 0]
    if len(blocks) == 1:
        return blocks[0][:, : len(stream.learners)].copy().T
    width, size = blocks[0].shape
    joined, step = np.empty((width, len(blocks) * size)), max(_TILE // (len(blocks) * size), 1)
    item = f"V{blocks[0][0].nbytes}"  # NumPy copies a team's weights much faster as one item.

    def join(start: int) -> None:
        tile = slice(start, start + step)
        np.concatenate([block[tile].view(item) for block in blocks], axis=1, out=joined[tile].view(item))

    run_all(join, range(0, width, step), threads)
    return joined[:, : len(stream.learners)].T


def _lineups(problems: int, sparse_rows: bool, threads: int) -> list[list[int]]:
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
