"""What a model's rows and decision values were like when it was fitted: summaries, from which no row can be read."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Rows, Vector, dense, read_only
from margrave.compiled.features import summaries
from margrave.models.voting import class_count

# A column is summarised by the share of its values below each of these quantiles, rounded to a step.
LEVELS = np.array([0, 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1])
# The steps by which each edge is then moved, so that the first is under all the values and the last over them.
OUTWARDS = np.where(LEVELS > 0, 1.0, -1.0)
# The step, as a share of the column's spread. A smaller change in the values is ignored.
STEP = 0.15
# A fit summarises a sample of at most MOST_ROWS rows, whose noise is far below any shift that matters.
MOST_ROWS = 5000
# Wide rows get a smaller sample, of MOST_CELLS cells.
MOST_CELLS = 500_000
# However wide they are, the sample has at least LEAST_ROWS rows.
LEAST_ROWS = 1000
# Of a sparse matrix, only the fullest columns are summarised, up to this number.
MOST_SPARSE_COLUMNS = 500
# A decision value counts as near zero within half a margin of the boundary.
NEAR_BOUNDARY = 0.5
# With few rows for the columns, the folds' models differ from the whole one. Decision values must then move by this
# share of that difference to count as drift.
FOLD_ERROR_SHARE = 0.7
# The number of rows on which that difference is measured.
FOLD_ERROR_ROWS = 300

# Drawn once, as making a generator takes longer than summarising a small table.
_UNIFORMS = np.random.default_rng(0).random(2 * MOST_ROWS)


def rows_for(width: int) -> int:
    """How many rows of `width` values to sample."""
    return min(max(MOST_CELLS // max(width, 1), LEAST_ROWS), MOST_ROWS)


@dataclass(frozen=True)
class Sample:
    """Rows drawn in proportion to their weight, and their effective sample size."""

    rows: Indices
    effective_size: float

    @staticmethod
    def of(weights: Vector, size: int) -> "Sample":
        """In random order, which is the same on every run, and whatever rows of no weight lie between the others."""
        used = weights.nonzero()[0]
        shares = weights[used] / weights.sum()
        if len(used) <= size and shares.max() <= (1 + 1e-9) * shares.min():
            return Sample(used[_UNIFORMS[: len(used)].argsort()], float(len(used)))
        marks = (np.arange(size) + _UNIFORMS[:size]) / size
        rows = used[np.minimum(shares.cumsum().searchsorted(marks), len(used) - 1)]
        return Sample(rows[_UNIFORMS[size : 2 * size].argsort()], 1 / (1 / size + float(shares @ shares)))


@dataclass(frozen=True)
class Distributions:
    """Some columns of numbers. Each array has an entry or a row for each column."""

    # The share of gaps, and the mean and standard deviation of the rest.
    gaps: Vector
    means: Vector
    spreads: Vector
    # Edges lie a whole number of steps from the mean, so none is a row's own value.
    steps: Vector
    edges: Array
    below: Array
    # The value that most rows hold, if there is one, and else NaN. Another unit then shows only in the other rows, so
    # these are kept: their share, and the mean and standard deviation of the logarithm of their distance from it.
    commons: Vector
    others: Array
    # Counts and rounded measurements lie on a grid. This is what all those distances are multiples of, or NaN.
    grains: Vector

    @staticmethod
    def of(columns: Array, least_step: float = 0.0) -> "Distributions":
        """`columns` has a row for each column, with NaN for gaps."""
        own = SortedColumns.of(columns)
        quantiles, (usual, commons) = np.empty((len(columns), len(LEVELS))), np.empty((2, len(columns)))
        summaries.fill_quantiles(own.values, own.counts, LEVELS, quantiles, usual, commons)
        spreads = np.maximum(own.spreads, np.maximum(summaries.SAME * np.abs(own.means), 1e-100))
        steps = np.maximum(STEP * np.minimum(spreads, usual), least_step)
        means, step = own.means[:, None], steps[:, None]
        edges = means + step * (np.floor((quantiles - means) / step) + OUTWARDS)
        gaps = 1 - own.counts / columns.shape[1]
        return Distributions(
            gaps, own.means, spreads, steps, edges, own.below(edges), commons, *own.off_mode(commons, steps)
        )


@dataclass(frozen=True)
class SortedColumns:
    """Columns with their values sorted; and the number, mean and standard deviation of each one's, less its gaps."""

    values: Array
    counts: Vector
    means: Vector
    spreads: Vector

    @staticmethod
    def of(columns: Array) -> "SortedColumns":
        values, moments = np.array(columns, np.float64, order="C"), [*np.empty((3, len(columns)))]
        values.sort()
        summaries.fill_moments(values, *moments)
        return SortedColumns(values, *moments)

    def below(self, edges: Array) -> Array:
        """`Distributions.below` for these edges."""
        summaries.fill_below(self.values, self.counts, edges, shares := np.empty(edges.shape))
        return shares

    def off_mode(self, commons: Vector, steps: Vector) -> tuple[Array, Vector]:
        """`Distributions.others` and `grains` for these common values."""
        found = np.empty((len(commons), 3)), np.empty(len(commons))
        summaries.fill_others(self.values, read_only(commons), read_only(steps), *found)
        return found


@dataclass(frozen=True)
class Columns:
    """The input of a model: its numbers, which are at `positions` among its columns, and its categories."""

    rows: float
    positions: Indices
    numbers: Distributions
    # For each column of categories, those that occur and the rows that hold each.
    levels: tuple[tuple[str, ...], ...] = ()
    counts: tuple[Vector, ...] = ()

    @staticmethod
    def of(X: Rows, sample: Sample) -> "Columns":
        X, positions = X[sample.rows], np.arange(X.shape[1])
        if len(positions) > MOST_SPARSE_COLUMNS and sparse.issparse(X):
            present, counts = np.unique(X.indices, return_counts=True)
            positions = np.sort(present[np.argsort(-counts, kind="stable")[:MOST_SPARSE_COLUMNS]]).astype(np.intp)
        return Columns(sample.effective_size, positions, Distributions.of(columns_at(X, positions)))


def columns_at(X: Rows, positions: Indices) -> Array:
    """A row for each of these columns of `X`, in float64. What is not finite is a gap."""
    columns = np.array(dense(X if len(positions) == X.shape[1] else X[:, positions]).T, np.float64, order="C")
    columns[np.isinf(columns)] = np.nan
    return columns


@dataclass(frozen=True)
class Decisions:
    """A model's answers on rows that it was not trained on."""

    rows: float
    values: Distributions
    # The share of values within `band` of zero, and the share of rows on which each class or label leads.
    band: float
    near_zero: float
    shares: Vector

    @staticmethod
    def of(scheme: str, values: Array, rows: float, own: Array | None = None) -> "Decisions":
        """`values` has a row for each binary problem. `scheme` is a calibration's, "outliers" or "regression".

        If the values are from other folds' models, `own` has this model's for the first few of the same rows.
        """
        scores, leads = monitored_values(scheme, values)
        fold_error = (
            0.0
            if own is None
            else np.sqrt(np.mean((monitored_values(scheme, own)[0] - scores[:, : own.shape[1]]) ** 2))
        )
        has_margin = scheme not in ("outliers", "regression")
        spread = Distributions.of(scores, max(STEP * NEAR_BOUNDARY * has_margin, FOLD_ERROR_SHARE * fold_error))
        band = NEAR_BOUNDARY if has_margin else NEAR_BOUNDARY * float(spread.spreads[0]) * (scheme == "outliers")
        return Decisions(rows, spread, band, float(np.mean(np.abs(scores[0]) < band)), (leads > 0).mean(axis=1))


def monitored_values(scheme: str, values: Array) -> tuple[Array, Array]:
    """The values to compare, which for many classes are the winner's lead alone; and each class's or label's lead."""
    if scheme == "regression":
        return values, np.empty((0, values.shape[1]))
    if scheme in ("binary", "outliers"):
        return values, class_leads("binary", values)
    if scheme == "multilabel":
        return np.abs(values).min(axis=0, keepdims=True), values
    leads = class_leads(scheme, values)
    return leads.max(axis=0, keepdims=True), leads


def class_leads(scheme: str, values: Array) -> Array:
    """How far each class is ahead of its strongest rival on each row, in margins."""
    if scheme == "binary":
        return np.vstack([-values, values])
    if scheme == "ovr":
        second, first = np.partition(values, -2, axis=0)[-2:]
        return (values - np.where(values < first, first, second)) / 2
    leads, start = np.full((class_count(len(values)), values.shape[1]), np.inf), 0
    for code in range(len(leads) - 1):
        pairs = values[start : (start := start + len(leads) - 1 - code)]
        leads[code] = np.minimum(leads[code], pairs.min(axis=0))
        leads[code + 1 :] = np.minimum(leads[code + 1 :], -pairs)
    return leads


@dataclass(frozen=True)
class DriftReference:
    """What `drift` compares new rows with. A precomputed or callable kernel has no columns."""

    decisions: Decisions | None
    columns: Columns | None
