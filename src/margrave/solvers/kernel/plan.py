"""The choice of route: all the decisions on how a kernel problem is solved.

They go by what the `Gram` can do and what it costs, the shape of the problem, and the caller's `Settings`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf, isfinite

import numpy as np

from margrave.compiled.support.lanes import padded
from margrave.matrices.gram.base import Gram
from margrave.matrices.gram.exponents import ROUNDING, can_be_tabled, table_bytes
from margrave.problems.dual import Dual
from margrave.runtime import costs
from margrave.solvers.kernel.rounding import clip_bounds, suits_float32
from margrave.solvers.kernel.route import Route
from margrave.solvers.kernel.screening import EarlierFit
from margrave.solvers.kernel.settings import Settings
from margrave.solvers.kernel.solution import Solution
from margrave.solvers.kernel.unscaled import Unscaled

# Up to this many rows, float32 saves less than its float64 check costs.
SMALL = 400
# Past this many rows, shrinking and kept columns save more than compiled rounds do, unless there is a table.
MOST_COMPILED_ROWS = 8192
# A path uses an engine only while its error from a typical bound is under this share of the linear term.
COARSEST = 2e-3
# A distance table is made when computing an entry in float64, once for every candidate, would take this many seconds.
WORTH_A_TABLE = 2.4e-8

# The linear solvers repay their set-up on this many sparse rows.
LEAST_SPARSE_ROWS = 1000
# They repay it on this many dense rows, if those are also `TALL`.
LEAST_DENSE_ROWS = 3000
# Rows are tall when they outnumber the columns this many times.
TALL = 20
# Descent alone is faster than Newton's method on up to this many rows for each landmark.
ROWS_PER_LANDMARK = 3
# It is also faster on up to this many rows in all.
FEW_LANDMARK_ROWS = 2000
# A sample's solution repays its cost as a start on this many rows.
LEAST_COARSE_ROWS = 40_000
# The same for a ν problem, where it also spares the columns of arbitrary first support vectors.
LEAST_COARSE_NU_ROWS = 6000
# More huge columns than this are costly to shrink, and often part the classes with coefficients too small to need it.
FEW_HUGE_COLUMNS = 64
# A lower `max_iter` than this affords no sample worth fitting.
LEAST_SAMPLE_STEPS = 4

# With fewer rows than this, screening has too little to save.
LEAST_SCREENED_ROWS = 4000
# Past this share of changed rows, screening leaves too many in doubt.
MOST_CHANGED = 0.05
# So it does if a change of γ may move a decision value by this many margins.
WIDEST_SHIFT = 4.0

# The most of the memory that a stored matrix may take.
STORED_SHARE = 0.25
# Several problems need most of the matrix on up to this many rows for each column.
STORED_ROWS_PER_COLUMN = 2
# One problem may need most of it on up to this many, which a trial settles.
TRIAL_ROWS_PER_COLUMN = 8
# A matrix that takes fewer seconds than this is not worth a trial.
WORTH_A_TRIAL = 8e-3
# The trial solves for one row in this many.
TRIAL_STRIDE = 8
# The share of the trial's rows that must be support vectors.
TRIAL_SUPPORT = 0.65
# On a path over a few rows, entries that take more seconds than this are stored.
STORED_PATH_ENTRY = 1e-8

# On larger pairs of classes than this, float32 and shrinking save more than a batch saves in Python.
LARGEST_BATCHED_PAIR = 2048
# Where a batch must compute each pair's whole matrix, that may take this many seconds.
BATCH_SECONDS = 1.5e-4
# It may take this many times as long if the pair is `SMALL`, since descent needs most rows of such a pair.
SMALL_PAIR_FACTOR = 3
# With no more classes than this, Python's part in a fit is slight.
FEW_CLASSES = 4
# The matrix may then take only this share of the time.
FEW_CLASSES_FACTOR = 0.2
# On a path, a pair whose matrix takes more seconds than this is better read from a distance table.
TABLE_PAIR_SECONDS = 4.5e-4


@dataclass(frozen=True)
class Plan:
    """How to solve one problem."""

    # The problem that the engines descend on: the true one, within bounds that float64 can resolve.
    clipped: Dual
    start: Route
    # From the fastest to the last resort, which is always block descent in float64.
    engines: tuple[Route, ...]
    # A method that solves the problem through other problems, each with a plan of its own.
    reduction: Route | None = None
    # The methods to turn to if descent goes badly.
    fallbacks: tuple[Route, ...] = ()
    # For `Route.PROXIMAL`.
    unscaled: Unscaled | None = None


def plan_for(
    gram: Gram, dual: Dual, settings: Settings, warm: bool = False, earlier: EarlierFit | None = None,
    tabled: bool = False, shrunken: bool = False,
) -> Plan:  # fmt: skip
    """The plan for `dual`, given whether there is a `warm` start, an `earlier` fit and a distance table.

    A `shrunken` problem is a proximal round's, whose columns already suit its finite bounds.
    """
    unscaled = None if shrunken else Unscaled.of(gram, dual, settings.tol)
    reduction, fallbacks = None, []
    if earlier is not None and _can_screen(gram, dual, settings, earlier):
        reduction = Route.SCREENING
    elif unscaled is not None and len(unscaled.columns) <= FEW_HUGE_COLUMNS:
        reduction = Route.PROXIMAL
    elif unscaled is not None:
        fallbacks.append(Route.PROXIMAL)
    if gram.fused or gram.matrix is not None:
        fallbacks.append(Route.INTERIOR_POINT)
    clipped, gram = dual if shrunken and not dual.hard else clip_bounds(gram, dual), gram.whole or gram
    start = _start(gram, dual, settings, warm, clipped is dual)
    if start in (Route.COLD_START, Route.COARSE_START) and (settings.max_iter or 0) >= LEAST_SAMPLE_STEPS:
        fallbacks.append(Route.SAMPLE)
    engines = _path_engines(gram, clipped, settings, tabled) if follows_path(dual, settings) else None
    engines = _engines(gram, clipped, settings) if engines is None else engines
    return Plan(clipped, start, (*engines, Route.FLOAT64_BLOCKS), reduction, tuple(fallbacks), unscaled)


def follows_path(dual: Dual, settings: Settings) -> bool:
    """Whether to start from the problem before. Short of an optimum, the start would change the answer or the error."""
    return settings.on_path and settings.max_iter is None and not dual.hard


def _start(gram: Gram, dual: Dual, settings: Settings, warm: bool, resolvable: bool) -> Route:
    rows, nystrom = len(dual.rows) // dual.copies, gram.nystrom
    if nystrom is not None and not dual.hard and rows > max(ROWS_PER_LANDMARK * nystrom.rank, FEW_LANDMARK_ROWS):
        return Route.LANDMARK_START
    affordable = settings.max_iter is None or settings.max_iter >= rows
    if dual.unconstrained and affordable and not gram.linear:
        return Route.CONJUGATE_GRADIENTS
    if warm:
        return Route.WARM_START
    if not affordable or not resolvable:
        return Route.COLD_START
    if suits_linear_solver(gram, dual):
        return Route.LINEAR_START
    # A regression has too many support vectors to gain from solving for the likely ones first.
    least = LEAST_COARSE_NU_ROWS if any(dual.sums) else LEAST_COARSE_ROWS if dual.copies == 1 else inf
    coarse = gram.fused and not gram.linear and settings.shrinking and not (dual.hard or settings.on_path)
    return Route.COARSE_START if coarse and rows >= least else Route.COLD_START


def suits_linear_solver(gram: Gram, dual: Dual) -> bool:
    """Whether this is a C-SVC or ε-SVR problem on which the linear models' solvers are faster than SMO."""
    least = LEAST_SPARSE_ROWS if gram.sparse else max(LEAST_DENSE_ROWS, TALL * gram.width)
    return gram.linear and not any(dual.sums) and len(dual.rows) >= least * dual.copies


def _engines(gram: Gram, dual: Dual, settings: Settings) -> tuple[Route, ...]:
    """The engines before the last, for a problem on its own."""
    small = len(dual.rows) <= SMALL * dual.copies or settings.polish
    return () if small or not suits_float32(dual) or gram.float32 is None else (Route.FLOAT32_BLOCKS,)


def _path_engines(gram: Gram, dual: Dual, settings: Settings, tabled: bool) -> tuple[Route, ...] | None:
    """The engines before the last on a path, where a gradient's error is carried on. None if all are too coarse."""
    typical = float(np.add.reduce(dual.magnitudes)) / len(dual.rows)

    def resolves(rounding: float) -> bool:
        return rounding * typical * gram.max_norm < COARSEST * (dual.scale or 1.0)

    def compiles(source: Gram) -> bool:
        rows = len(dual.rows) // dual.copies
        cheap = not source.linear and rows <= MOST_COMPILED_ROWS and not source.worth_keeping(rows)
        return source.fused and (cheap or settings.polish)

    if not suits_float32(dual) or not resolves(gram.mean_rounding):
        return None
    exact = (Route.FLOAT64_ROUNDS,) if compiles(gram) else ()
    if tabled:
        return (Route.TABLE_ROUNDS, *exact) if resolves(ROUNDING) else exact
    if settings.polish or gram.float32 is None or not resolves(gram.float32.mean_rounding):
        return exact
    return Route.FLOAT32_ROUNDS if compiles(gram.float32) else Route.FLOAT32_BLOCKS, *exact


def worth_screening(gram: Gram, sizes: Sequence[int]) -> bool:
    """Whether a fit of problems of these sizes should keep the margins that let a refit pass most rows by."""
    return gram.fused and not gram.linear and len(sizes) == 1 and sizes[0] >= LEAST_SCREENED_ROWS


def _can_screen(gram: Gram, dual: Dual, settings: Settings, earlier: EarlierFit) -> bool:
    """Whether so little has changed since the `earlier` fit that most rows can be passed by."""
    if not settings.screening or settings.max_iter is not None or dual.hard or dual.unconstrained:
        return False
    changes = len(earlier.departed_coefficients) + gram.size - len(earlier.screening_margins)
    return changes <= MOST_CHANGED * gram.size and earlier.shift(gram) < WIDEST_SHIFT


def worth_storing(
    gram: Gram, problems: Sequence[Callable[[], Dual]], settings: Settings, trial: Callable[[Dual], Solution]
) -> bool:
    """Whether to compute all of the matrix before solving. `trial` solves a problem roughly.

    By symmetry the whole in float64 costs what it does in float32, and leaves no rounding to check afterwards. That
    pays where entries are costly and most rows will be support vectors.
    """
    count, seconds = gram.size, gram.seconds_per_entry
    if not gram.fused or gram.whole is not None:
        return False
    if settings.on_path:
        return settings.polish and seconds > STORED_PATH_ENTRY and 16 * count**2 <= min(settings.memory, 1 << 24)
    if seconds <= costs.WORTH_CACHING or gram.on_demand(count) or 8 * count**2 > STORED_SHARE * settings.memory:
        return False
    if gram.linear and gram.sparse:  # Its sums through the weights are cheaper still.
        return False
    if len(problems) > 1 or count**2 * seconds < WORTH_A_TRIAL or count <= SMALL:
        return count <= max(STORED_ROWS_PER_COLUMN * gram.width, SMALL)
    if count > TRIAL_ROWS_PER_COLUMN * gram.width or (dual := problems[0]()).hard or 2 * len(dual.rows) < count:
        return False
    sample = dual.thinned(TRIAL_STRIDE)
    return len(trial(sample).support) * sample.copies > TRIAL_SUPPORT * len(sample.rows)


def worth_a_table(gram: Gram, settings: Settings, candidates: int, memory: int) -> bool:
    """Whether a fold's distances fit in `memory`, will be read often enough, and need not be better than float32."""
    repays = candidates * gram.seconds_per_entry > WORTH_A_TABLE and can_be_tabled(gram)
    return repays and table_bytes(gram.size) <= memory and not settings.polish


def worth_rows_on_demand(gram: Gram, size: int) -> bool:
    """Whether a pair of this size in a batch should compute only the rows of its matrix that SMO asks for."""
    return SMALL // 2 < size <= LARGEST_BATCHED_PAIR and gram.on_demand(size)


def worth_batching(
    gram: Gram, settings: Settings, counts: Sequence[int], cost: float, tabled: bool, from_zero: bool
) -> bool:
    """Whether to solve in compiled batches all the pairs of classes, which have these `counts` of rows."""
    if not gram.fused or settings.max_iter is not None or not isfinite(cost):
        return False
    size = sum(sorted(counts)[-2:])
    seconds = size**2 * gram.seconds_per_entry
    if settings.on_path:
        return size <= SMALL and not (tabled and seconds > TABLE_PAIR_SECONDS)
    if from_zero and len(counts) > FEW_CLASSES and worth_rows_on_demand(gram, padded(size)):
        return True
    factor = FEW_CLASSES_FACTOR if len(counts) <= FEW_CLASSES else SMALL_PAIR_FACTOR if size <= SMALL else 1
    return seconds <= BATCH_SECONDS * factor
