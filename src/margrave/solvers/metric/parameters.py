"""What is learned of a metric, and the chain rule from a batch's points back to it."""

from dataclasses import replace
from math import exp, log, sqrt

import numpy as np
from scipy.fft import dct

from margrave.arrays import Array, Indices, Rows, Vector, read_only
from margrave.compiled.features.warps import add_to_knots, interpolate
from margrave.matrices.metric import Metric, positions_in
from margrave.solvers.metric.adam import Adam

# At the start, the root mean square distance of a row from the centre, and the ridge.
FIRST_RADIUS = 0.3
FIRST_RIDGE = 0.1
# The ridge is kept within these. Below the lower, float32 no longer resolves it and exact fits are slow.
MIN_RIDGE = 1e-3
MAX_RIDGE = 100.0
# Step lengths for the logarithms of the overall scale, of the other scales and the ridge, and of the warps' slopes.
OVERALL_RATE = 0.1
SCALE_RATE = 0.2
WARP_RATE = 0.1
# The step length of the mixing matrix, times the square root of its size.
MIXING_RATE = 0.15
# The precisions of the Gaussian priors. They weigh against the sum of the rows' losses, so a small table stays near
# the plain metric and a large one does not.
SCALE_PRIOR = 1.5
WARP_PRIOR = 6.0
MIXING_PRIOR = 150.0
# Each level of a category has a code, by which it moves its rows along this many of the widest columns. Levels with
# like effects then lie near each other. A category is a group of at least `MIN_LEVELS` two-valued columns.
CODE_LENGTH = 6
MIN_LEVELS = 4
# The step length and the prior of the codes, in units of those columns' spread.
CODE_RATE = 0.02
CODE_PRIOR = 1000.0


class Parameters:
    """Changes to the metric `plain`, for the rows `X`. `groups` numbers the columns that also share a scale."""

    def __init__(self, plain: Metric, X: Rows, groups: Indices, ridge: float | None) -> None:
        count, self.plain, self.fixed_ridge = X.shape[0], plain, ridge
        self.positions = positions_in(X, plain.warped, plain.knots)
        self.rare = X[:, plain.scaled] if len(plain.scaled) else None
        # From here on, columns are in the order of the metric's result.
        self.groups = groups[np.r_[plain.warped, plain.scaled]]
        self.rises = np.diff(plain.heights, axis=1)
        self.bendable = (self.rises > 0) & (np.count_nonzero(self.rises, axis=1) > 1)[:, None]
        # Where each warp is zero.
        self.origins = positions_in(np.zeros((1, len(plain.warped))), plain.warped, plain.heights)
        self.overall, self.log_ridge = Adam(1, OVERALL_RATE), Adam(1, SCALE_RATE)
        self.by_column = Adam(len(groups), SCALE_RATE, SCALE_PRIOR / count)
        self.by_group = Adam(groups.max() + 1, SCALE_RATE / sqrt(2), SCALE_PRIOR / count)
        self.slopes = Adam(self.rises.shape, WARP_RATE, WARP_PRIOR / count)
        self.mixed, self.mixing = plain.mixed, Adam((0, 0), 0.0)
        self.coded, self.codes, self.code_unit = plain.mixed, Adam((len(groups), 0), 0.0), 0.0
        two_valued = np.r_[np.count_nonzero(self.rises, axis=1) == 1, np.ones(len(plain.scaled), bool)]
        self.group_sizes = np.bincount(self.groups)
        self.is_level = two_valued & (self.group_sizes[self.groups] >= MIN_LEVELS)
        self.overall.values[0] = log(FIRST_RADIUS / (np.linalg.norm(self.deviations()) or 1.0))
        self.log_ridge.values[0] = log(FIRST_RIDGE)

    @property
    def ridge(self) -> float:
        return self.fixed_ridge or exp(self.log_ridge.values[0])

    def _scales(self) -> tuple[Array, Vector]:
        """The rise of each warp over each of its pieces, and the factors on the columns that are only scaled."""
        scales, warped = self._factors(), len(self.rises)
        return scales[:warped, None] * self.rises * np.exp(self.slopes.values), scales[warped:] * self.plain.scales

    def _heights(self) -> Array:
        return np.hstack([np.zeros((len(self.rises), 1)), self._scales()[0].cumsum(axis=1)])

    def _factors(self) -> Vector:
        return np.exp(self.overall.values + self.by_column.values + self.by_group.values[self.groups])

    def _code_factors(self) -> Vector:
        """What turns each column's code into its row of the mixing. It undoes the column's own scale."""
        return self.is_level * self.code_unit * np.exp(self.overall.values) / self._factors()

    def _mixing(self) -> Array:
        """What multiplies all the columns to give the mixed ones."""
        mixing = np.zeros((len(self.groups), len(self.mixed)))
        mixing[self.mixed] = self._matrix()
        mixing[:, self.mixed.searchsorted(self.coded)] += self._code_factors()[:, None] * self.codes.values
        return mixing

    def _matrix(self) -> Array:
        return np.eye(len(self.mixed)) + self.mixing.values

    def warped(self, rows: Indices | slice, columns: Indices | slice = slice(None)) -> Array:
        """These cells after their warps, centred and in float32."""
        cells = np.array(self.positions[rows][:, columns], order="C")
        interpolate(cells, read_only(self._heights()[columns]))
        cells -= cells.mean(axis=0)
        return cells.astype(np.float32)

    def deviations(self) -> Vector:
        """The standard deviation of each column after its warp or scale, and before the mixing."""
        deviations = self.warped(slice(None)).std(axis=0).astype(np.float64)
        if self.rare is None:
            return deviations
        return np.r_[deviations, self._scales()[1] * np.sqrt(np.ravel(self.rare.power(2).mean(axis=0)))]

    def widest(self, count: int) -> Indices:
        """The places of the `count` warped columns that spread the most."""
        return np.sort(np.argsort(-self.deviations()[: len(self.rises)], kind="stable")[:count])

    def start_mixing(self, rank: int) -> None:
        self.mixed = self.widest(rank)
        size = len(self.mixed)
        self.mixing = Adam((size, size), MIXING_RATE / sqrt(max(size, 1)), MIXING_PRIOR / len(self.positions))
        if size:
            self.coded = self.widest(min(size, CODE_LENGTH))
            self.codes = Adam((len(self.groups), len(self.coded)), CODE_RATE, CODE_PRIOR / len(self.positions))
            self.code_unit = float(np.median(self.deviations()[self.coded])) / exp(self.overall.values[0])

    def forward(self, rows: Indices) -> tuple[Array, Array, Indices]:
        """The rows after the metric; the same before the mixing; and the rare columns among theirs."""
        unmixed, present = self.warped(rows), np.empty(0, np.intp)
        if self.rare is not None:
            present = np.unique((rare := self.rare[rows]).indices)
            unmixed = np.hstack([unmixed, rare[:, present].toarray() * self._scales()[1][present]], dtype=np.float32)
        points = unmixed.copy()
        points[:, self.mixed] = unmixed[:, self.mixed] @ self._matrix().astype(np.float32)
        columns = np.r_[: len(self.rises), len(self.rises) + present]
        points[:, self.coded] += unmixed @ (self._code_factors()[:, None] * self.codes.values)[columns].astype(
            np.float32
        )
        return points, unmixed, present

    def step(self, rows: Indices, unmixed: Array, present: Indices, found: tuple[Array, float], pace: float) -> None:
        """Descend, given the gradients with respect to the points of `forward` and to the ridge's logarithm."""
        (gradient, by_ridge), warped, rises = found, len(self.rises), self._scales()[0]
        by_mixing = unmixed[:, self.mixed].T @ gradient[:, self.mixed]
        by_code, columns = np.zeros_like(self.codes.values), np.r_[:warped, warped + present]
        by_code[columns] = unmixed.T @ gradient[:, self.coded] * self._code_factors()[columns, None]
        gradient[:, self.mixed] = gradient[:, self.mixed] @ self._matrix().T.astype(np.float32)
        by_height = np.zeros_like(self.plain.heights)
        add_to_knots(self.positions[rows], np.ascontiguousarray(gradient[:, :warped]), by_height)
        by_slope = by_height[:, :0:-1].cumsum(axis=1)[:, ::-1] * rises
        by_column = np.zeros(len(self.groups))
        by_column[:warped] = by_slope.sum(axis=1)
        by_column[warped + present] = np.einsum("ij,ij->j", gradient[:, warped:], unmixed[:, warped:])
        self.overall.step(by_column.sum() + (by_code * self.codes.values).sum(), pace)
        self.by_column.step(by_column, pace)
        self.by_group.step(np.bincount(self.groups, by_column), pace)
        # A column that is a group of its own takes both steps only to grow. At twice the pace, one that matters only
        # beside stronger ones can shrink so far, while those are being found, that it has no gradient to return by.
        self.by_group.values[(self.group_sizes == 1) & (self.by_group.values < 0)] = 0.0
        self.slopes.step(by_slope * self.bendable, pace)
        self.mixing.step(by_mixing, pace)
        self.codes.step(by_code, pace)
        self.log_ridge.step(by_ridge, pace)
        self.log_ridge.values.clip(log(MIN_RIDGE), log(MAX_RIDGE), out=self.log_ridge.values)

    def metric(self) -> Metric:
        """As in the plain metric, each warp is zero at its column's median, which keeps sparse rows sparse.

        The mixed columns are also rotated, which changes no distance. They then have like spreads, so an SVM does not
        take them for columns that the user forgot to scale.
        """
        mixing = dct(self._mixing(), norm="ortho") if len(self.mixed) else self._mixing()
        heights, origins = self._heights(), self.origins.copy()
        interpolate(origins, read_only(heights))
        return replace(
            self.plain, heights=heights - origins.T, mixed=self.mixed, mixing=mixing, scales=self._scales()[1]
        )

    def importances(self) -> Vector:
        """Each column's share in the spread of the mapped rows, in the order of `X`."""
        spreads, shares = self.deviations(), np.empty(len(self.groups))
        unmixed = ~np.isin(np.arange(len(spreads)), self.mixed)
        spreads *= np.sqrt(unmixed + np.square(self._mixing()).sum(axis=1))
        shares[np.r_[self.plain.warped, self.plain.scaled]] = spreads / (spreads.sum() or 1.0)
        return shares
