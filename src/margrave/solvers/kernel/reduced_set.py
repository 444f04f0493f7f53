"""A few vectors whose expansion matches given functions on some rows: chosen greedily, and then moved."""

from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from margrave.arrays import Array, Indices, Rows, Vector, dense, stacked, take
from margrave.matrices.gram.base import Gram
from margrave.matrices.gram.build import gram_of
from margrave.matrices.gram.layout import Layout
from margrave.matrices.kernels.kernel import Kernel
from margrave.matrices.nystrom.guide import Guide
from margrave.matrices.nystrom.pivots import landmark_gram
from margrave.matrices.rows import first_copies
from margrave.runtime.blas import single_threaded_blas
from margrave.runtime.memory import cache_bytes
from margrave.runtime.threads import add_all, run_all
from margrave.solvers.linear.l2.systems import solve_definite

# The penalty on the squared coefficients, for each unit of K(x, x)². It keeps them from growing to cancel,
# which matches the given rows better and new rows worse.
RIDGE = 1e-5
# Choosing and moving may each take about this many floating-point operations: a few seconds' worth.
WORK = 2.5e11
# Moving vectors soon overfit, so one row in HELD_OUT is held out, with its copies, to judge them.
HELD_OUT = 8
# They move for up to this many steps. Slow steps are no reason to stop, as a plateau can last for dozens.
STEPS = 150
# They stop once the other rows' squared error has fallen by this factor with no gain on the held-out rows.
OVERFIT = 2.0
# Vectors with more entries than this in all, zeros included, are too wide to move.
MOST_ENTRIES = 1 << 23
# More functions than this give way to as many random mixtures of them, which have about the same squared error.
MOST_OUTPUTS = 100
# Rows in a task.
TILE = 1024


@dataclass(frozen=True)
class Task:
    """The functions' values on `rows`, with a column for each; and how much each row counts."""

    kernel: Kernel
    rows: Rows
    targets: Array
    weights: Vector
    threads: int

    def gram(self, rows: Rows) -> Gram:
        return gram_of(self.kernel, rows, self.threads, cache_bytes(None))


@single_threaded_blas()
def reduced(task: Task, candidates: int, most: int, move_penalty: float) -> tuple[Indices, Rows, Array]:
    """Up to `most` of the first `candidates` rows, the vectors that they have become, and their coefficients."""
    gram, targets, count = task.gram(task.rows), task.targets, len(task.weights)
    if targets.shape[1] > MOST_OUTPUTS:
        targets = targets @ np.random.default_rng(0).normal(0, MOST_OUTPUTS**-0.5, (targets.shape[1], MOST_OUTPUTS))
    search = replace(task, targets=targets)
    places = _chosen(search, gram, candidates, most)
    vectors, width = take(task.rows, places), task.rows.shape[1] if task.kernel.name == "rbf" else 0
    steps = min(STEPS, int(WORK / (count * len(places) * (len(places) + 4 * width + 6 * targets.shape[1]))))
    if not 0 < len(places) * width <= MOST_ENTRIES or steps < 3:
        return places, vectors, _fit(task, gram, places)[0]
    vectors = _Moving(search, vectors, move_penalty).best(steps)
    return places, vectors, _fit(task, *_beside_the_rows(task, vectors))[0]


def _chosen(task: Task, gram: Gram, candidates: int, most: int) -> Indices:
    count = len(task.weights)
    ridge = RIDGE * float(np.square(gram.norm_bounds).mean())
    guided = min(most, int((WORK / (12 * count)) ** 0.5))
    guide = Guide(gram, np.arange(count), task.targets, task.weights, guided, ridge, one_sided=False)
    return np.sort(landmark_gram(gram, np.ones(candidates), most, 0, guide).landmarks)


class _Overfit(Exception):
    """Ends a descent that now only overfits."""


class _Moving:
    """Moves the vectors of an RBF kernel by L-BFGS, on the error that least squares leaves.

    The error's logarithm is traded against `move_penalty` times the mean squared move, in the kernel's widths.
    Entries that their sparse layout leaves out stay as they are, so that each vector costs a prediction no more.
    """

    def __init__(self, task: Task, vectors: Rows, move_penalty: float) -> None:
        self.start, self.move_penalty, self.unit = dense(vectors), move_penalty, (task.kernel.gamma or 1.0) ** -0.5
        layout = Layout.of(task.kernel, vectors)
        left_out = 0.0 if layout.offset is None else layout.offset
        self.free = self.start != left_out if layout.sparse else np.ones(self.start.shape, bool)
        held = first_copies(task.rows, np.zeros(len(task.weights))) % HELD_OUT == HELD_OUT - 1
        self.task = replace(task, weights=task.weights * ~held)
        self.held, self.held_weights = np.flatnonzero(held), task.weights[held]
        # The vectors that have best matched the held rows, their error there, and their error on the other rows.
        self.vectors, self.least, self.fitted = self.start, inf, inf

    def best(self, steps: int) -> Rows:
        """The vectors that best match the held rows, after up to `steps` steps."""
        limits = {"maxiter": steps, "maxfun": steps}
        with suppress(_Overfit):
            minimize(self._loss, np.zeros(self.free.sum()), method="L-BFGS-B", jac=True, options=limits)
        return type(self.task.rows)(self.vectors) if sparse.issparse(self.task.rows) else self.vectors

    def _loss(self, shifts: Vector) -> tuple[float, Vector]:
        task, vectors = self.task, self.start.copy()
        vectors[self.free] += self.unit * shifts
        gram, places = _beside_the_rows(task, vectors)
        coefficients, tiles = _fit(task, gram, places)

        def sums(item: tuple[slice, Array]) -> tuple[float, Array]:
            tile, values = item
            residuals = coefficients.T @ values - task.targets[tile].T * np.sqrt(task.weights[tile])
            correlations = coefficients @ residuals
            correlations *= values
            return np.square(residuals).sum(), correlations @ task.rows[tile] - correlations.sum(axis=1)[
                :, None
            ] * vectors

        squares, slope = add_all(sums, tiles, task.threads)
        squares += RIDGE * np.square(coefficients).sum() + 1e-300
        self._judge(vectors, gram.entries(self.held, places).T @ coefficients, squares)
        penalty = self.move_penalty / len(vectors) * shifts
        return np.log(squares) + penalty @ shifts, 4 / self.unit / squares * slope[self.free] + 2 * penalty

    def _judge(self, vectors: Array, held_values: Array, fitted: float) -> None:
        error = self.held_weights @ np.square(held_values - self.task.targets[self.held]).sum(axis=1)
        if error <= self.least:
            self.vectors, self.least, self.fitted = vectors, error, fitted
        elif OVERFIT * fitted < self.fitted:
            raise _Overfit


def _beside_the_rows(task: Task, vectors: Rows) -> tuple[Gram, Indices]:
    """The kernel matrix of the rows followed by new vectors, and the vectors' places in it."""
    return task.gram(stacked([task.rows, vectors])), len(task.weights) + np.arange(vectors.shape[0])


def _fit(task: Task, gram: Gram, vectors: Indices) -> tuple[Array, list[tuple[slice, Array]]]:
    """The best coefficients on these rows of `gram`; and their weighted kernel values, a tile of rows at a time."""

    def weighted(top: int) -> tuple[slice, Array]:
        tile = slice(top, min(top + TILE, len(task.weights)))
        values = gram.entries(np.arange(top, tile.stop), vectors)
        values *= np.sqrt(task.weights[tile])
        return tile, values

    def sums(item: tuple[slice, Array]) -> tuple[Array, Array]:
        tile, values = item
        return values @ values.T, values @ (task.targets[tile] * np.sqrt(task.weights[tile, None]))

    tiles = run_all(weighted, range(0, len(task.weights), TILE), task.threads)
    inner, right = add_all(sums, tiles, task.threads)
    ridge = RIDGE * float(np.median(gram.norm_bounds[vectors] ** 4))
    return solve_definite(inner + ridge * np.eye(len(vectors)), right), tiles
