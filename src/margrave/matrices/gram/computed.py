"""Gram matrices of the built-in kernels, computed from the rows as they are needed."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from math import sqrt

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Rows, Vector, read_only
from margrave.compiled.kernel.expansion import RUN, Points, Sinks, Weights, expand, scratch_size
from margrave.compiled.kernel.terms import POWER, OnDemand, Product
from margrave.compiled.smo.rounds import Computed
from margrave.compiled.support.lanes import PADDING, PANEL, REGISTER_BYTES, SPARSE_PANEL, lane_count, padded
from margrave.compiled.support.rows import add_products, fill_transposed
from margrave.matrices.centres import medians
from margrave.matrices.gram.base import Gram
from margrave.matrices.gram.grid import GridFormula
from margrave.matrices.gram.layout import Layout
from margrave.matrices.gram.supplied import StoredGram
from margrave.matrices.kernels.formula import Formula
from margrave.matrices.kernels.kernel import Kernel
from margrave.matrices.kernels.links import LOG2_E
from margrave.matrices.rows import weighted_sum
from margrave.runtime import costs
from margrave.runtime.blas import single_threaded_blas
from margrave.runtime.memory import Scratch
from margrave.runtime.threads import LONGEST_TASK, SHORTEST_TASK, run_all, run_in_parts

# A symmetric product is cut into this many bands at a time.
BANDS = 32
# A symmetric product that takes fewer seconds than this gains nothing from bands.
LEAST_FOR_BANDS = 1e-3
# `rounding` counts on errors that mostly cancel. Where the terms of a sum are alike they add up instead, to ALIKE
# times as much, and more in long rows. A larger factor sends more predictions to float64.
ALIKE = 12
# Rows that take no more bytes than this stay in the cache, so one kernel row at a time is nearly as fast.
ON_DEMAND = 1 << 20

_NOTHING = np.empty(0)
_NO_WEIGHTS = Weights(_NOTHING, np.empty(0, np.intp), np.empty(0, np.intp))
_NO_SUMS = np.empty((0, 0))


class ComputedGram(Gram):
    """The kernel matrix of dense or sparse rows."""

    kernel: Kernel
    fused = True
    _bands = BANDS

    def __init__(self, formula: Formula, layout: Layout, points: Points, width: int, threads: int) -> None:
        self.formula, self.layout, self.points, self.kernel = formula, layout, points, formula.kernel
        self.width, self.sparse, self.threads, self.dtype = width, layout.sparse, threads, formula.dtype
        self.renumbered = layout.features is not None
        self._terms = len(points.values) / max(len(points.norms), 1)
        self.rounding, self.norm_bounds = formula.error_bounds(points.norms, self._terms)
        self.seconds_per_entry = costs.kernel_entry(self._terms, self.sparse, self.dtype().itemsize, REGISTER_BYTES)
        self._nothing_kept = np.empty((0, 0), self.dtype)
        self._longest_row = _longest_row(points)
        # The number of entries that take as long as putting one row in a panel.
        self._layout_cost = costs.row_layout(self._terms, layout.sparse) / self.seconds_per_entry
        self._panel = SPARSE_PANEL if layout.sparse else PANEL
        self.lanes = lane_count(self.dtype, len(self._panel))

    @classmethod
    def of(cls, kernel: Kernel, X: Rows, threads: int, layout: Layout | None = None) -> "ComputedGram":
        layout = layout or Layout.of(kernel, X)
        width = X.shape[1] if layout.features is None else len(layout.features) + 1
        formula = Formula.of(kernel, np.float64, layout.sparse, width, None)
        return cls(formula, layout, formula.points(*layout.arrange(X)), width, threads)

    @cached_property
    def float32(self) -> "ComputedGram | None":
        kernel = self.kernel
        if self.dtype is np.float32 or not kernel.type.float32:
            return None
        movable = kernel.type.translation_invariant and not self.sparse
        centre = medians(self.points.values.reshape(-1, self.width)) if movable else None
        formula = Formula.of(kernel, np.float32, self.sparse, self.width, centre)
        single = self._in(formula)
        return single if single.in_range() else None

    def _in(self, formula: Formula) -> "ComputedGram":
        """The same matrix in the precision of a float32 `formula`."""
        grid = None if self.sparse else GridFormula.suiting(formula, self.points.values.reshape(-1, self.width))
        if grid and (packed := grid.packed(*self.points[:3])):
            return GridGram(grid, packed, self, formula)
        return ComputedGram(formula, self.layout, formula.points(*self.points[:3]), self.width, self.threads)

    def stored(self) -> StoredGram:
        """All of the matrix: each band of rows against themselves and those after them, and its mirror image."""
        rows = np.arange(self.size)
        matrix = np.empty((len(rows), len(rows)))
        panel = self._panel if len(rows) > PADDING else (0,)  # On few and long rows, a wide one would leave the cache.

        def fill(top: int) -> None:
            own, band = rows[top : top + PADDING], np.empty((len(rows) - top, PADDING))
            self._evaluate(self.points, own, rows[top:], _keeping(band, by_rows=False), 1, panel)
            band = band[:, : len(own)]
            matrix[top:, top : top + PADDING], matrix[top : top + PADDING, top:] = band, band.T

        brief = matrix.size * self.seconds_per_entry < 4 * SHORTEST_TASK
        run_all(fill, range(0, len(rows), PADDING), 1 if brief else self.threads)
        stored = StoredGram(matrix, self.threads)
        stored.rounding, stored.norm_bounds = self.rounding, self.norm_bounds
        return stored

    def diagonal(self) -> Vector:
        return self.formula.diagonal(self.points.norms)

    def block(self, rows: Indices, columns: Indices, out: Array) -> None:
        turned = self._turns(rows, columns, costs.STORE_ACROSS_LANES)
        sides = (columns, rows) if turned else (rows, columns)
        self._evaluate(self.points, *sides, _keeping(out, turned), self.threads)

    def on_demand(self, count: int) -> bool:
        as_dense = not self.sparse or (self.formula.pairing is Product and self.width < 3 * self._terms)
        return as_dense and count * self.width * np.dtype(self.dtype).itemsize <= ON_DEMAND

    def source_of(self, rows: Indices, scratch: Scratch) -> OnDemand:
        features, slots = scratch.matrix(1, (self.width, len(rows)), self.dtype), np.full(len(rows) + 1, -1)
        if self.sparse:
            features.fill(0)
        fill_transposed(*self.points[:3], rows, features)
        formula, norms, slots[-1] = self.formula, self.points.norms[rows], 0
        lines = features.reshape(-1), len(rows)
        return OnDemand(formula.paired(SPARSE_PANEL), formula.transform, *lines, norms, formula.diagonal(norms), slots)

    def compiled_source(self, spare: int) -> Computed:
        formula, counting = self.formula, np.arange(self.size + spare)
        scratch = self.scratch(self.points, 1, lane_count(self.dtype, len(self._panel)))
        arrays = np.zeros_like(counting), counting, *scratch, self._nothing_kept
        return Computed(formula.paired(self._panel), formula.transform, self._points_in_dtype, *arrays)

    @cached_property
    def _points_in_dtype(self) -> Points:
        """Float32 rows are widened for a float64 source, which halves the versions of the largest compiled loops."""
        return self.points._replace(values=read_only(self.points.values.astype(self.dtype, copy=False)))

    def exponents(self, rows: Indices, columns: Indices) -> Array:
        link, norms, summing = self.kernel.type.link, self.points.norms, copy(self)
        summing.formula = replace(
            self.formula, transform=self.formula.transform._replace(kind=POWER, degree=1, slope=1.0)
        )
        sums = summing.entries(rows, columns)
        if self.sparse and link.smooth:  # The loop leaves the norms of sparse rows to the link.
            by_products = self.formula.pairing is Product
            sums = np.maximum(norms[rows] + (norms[columns, None] - 2 * sums if by_products else sums), 0.0)
        return link.distances(sums) * -LOG2_E

    def apply(self, rows: Indices, columns: Indices, coefficients: Vector, out: Vector) -> None:
        if self._turns(rows, columns, costs.SUM_ACROSS_LANES):
            sinks = Sinks(_NO_WEIGHTS, _NO_SUMS, coefficients, out, self._nothing_kept, True)
            self._evaluate(self.points, columns, rows, sinks, self.threads)
        else:
            sinks = Sinks(_one_output(coefficients), out[None], _NOTHING, _NOTHING, self._nothing_kept, False)
            self._evaluate(self.points, rows, columns, sinks, self.threads)

    def apply_from(self, X: Rows, coefficients: Vector, rows: Indices) -> Vector:
        (gram, points), out = self._taking(X), np.zeros(len(rows))
        sinks = Sinks(_NO_WEIGHTS, _NO_SUMS, coefficients, out, self._nothing_kept, True)
        gram._evaluate(points, np.arange(len(coefficients)), rows, sinks, self.threads)
        return out

    def apply_to(self, X: Rows, columns: Indices, coefficients: Vector) -> Vector:
        """`product` for the new rows `X`."""
        return self.expand(X, columns, _one_output(coefficients), 1, self.threads)[0][0]

    def _taking(self, X: Rows) -> tuple["ComputedGram", Points]:
        """The form of this matrix that can hold the new rows `X`, and those rows in that form."""
        return self, self.formula.points(*self.layout.arrange(X.astype(np.float64, copy=False)))

    def apply_within(self, rows: Indices, coefficients: Vector, out: Vector) -> None:
        # Each band of rows meets itself and the rows after it, and its values count for both sides.
        band = padded(int(min(len(rows) / self._bands, LONGEST_TASK / (len(rows) * self.seconds_per_entry))) + 1)
        if len(rows) ** 2 * self.seconds_per_entry < LEAST_FOR_BANDS:
            return super().apply_within(rows, coefficients, out)

        def task(top: int) -> Vector:
            own, mirrored = slice(top, top + band), np.zeros(len(rows) - top)
            weights = _one_output(coefficients[top:])
            sinks = Sinks(weights, out[None, own], coefficients[own], mirrored, self._nothing_kept, False)
            self._evaluate(self.points, rows[own], rows[top:], sinks, 1)
            return mirrored[band:]

        for wave in range(0, len(rows), BANDS * band):
            tops = range(wave, min(wave + BANDS * band, len(rows)), band)
            for top, mirrored in zip(tops, run_all(task, tops, self.threads), strict=True):
                out[top + band :] += mirrored
        return None

    def _turns(self, rows: Indices, columns: Indices, surcharge: float) -> bool:
        """Whether it is faster to lay out the columns than the rows. The matrix is symmetric, so either serves."""
        straight = len(rows) * (len(columns) + self._layout_cost)
        turned = padded(len(columns), self.lanes) * (len(rows) + 4 * self._layout_cost)
        return turned * (1 + surcharge / self.seconds_per_entry) < straight

    def expand(self, X: Rows, columns: Indices, weights: Weights, outputs: int, threads: int) -> tuple[Array, Vector]:
        """For new rows, their sums of weighted kernel values, a row for each output; and their norms."""
        gram, points = self._taking(X)
        count = len(points.norms)
        panel = gram._panel if count > 3 * lane_count(self.dtype, 1) else (0,)
        out = np.zeros((outputs, padded(count, lane_count(self.dtype, len(panel)))))
        sinks = Sinks(weights, out, _NOTHING, _NOTHING, self._nothing_kept, False)
        gram._evaluate(points, np.arange(count), columns, sinks, threads, panel)
        return out[:, :count], points.norms

    @single_threaded_blas()
    def expand_dense(self, X: Rows, columns: Indices, weights: Array, threads: int) -> tuple[Array, Vector]:
        """`expand` by matrix products, for `weights` in this precision with a row for each column."""
        (gram, points), outputs = self._taking(X), weights.shape[1]
        rows, run = np.arange(len(points.norms)), RUN * (1 + outputs // 32)  # The loop's runs, and so its rounding.
        out, values = np.zeros((outputs, len(rows))), np.empty((run, padded(len(rows))), self.dtype)
        for first in range(0, len(columns), run):
            own = columns[first : first + run]
            gram._evaluate(points, rows, own, _keeping(values, by_rows=False), threads)
            out += weights[first : first + run].T @ values[: len(own), : len(rows)]
        return out, points.norms

    def worst_rounding_of(self, norms: Vector) -> Vector:
        """For rows with these norms, the most error in a sum of kernel values, for each unit of Σ |β| ‖φ‖ in it."""
        return (ALIKE + sqrt(self._terms) / 3) * self.formula.error_bounds(norms, self._terms)[0]

    def scratch(self, left: Points, outputs: int, lanes: int) -> tuple[Array, Array]:
        """The `scratch` and `slots` that one thread needs to `expand` the rows `left`."""
        laid_out, slot_count = self.width, 0
        if self.sparse:
            longest = self._longest_row if left is self.points else _longest_row(left)
            laid_out, slot_count = min(self.width, lanes * longest) + 1, self.width
        return np.empty(scratch_size(laid_out, outputs, lanes), self.dtype), np.zeros(slot_count, np.int32)

    def _evaluate(
        self, left: Points, rows: Indices, columns: Indices, sinks: Sinks, threads: int,
        panel: tuple[int, ...] | None = None,
    ) -> None:  # fmt: skip
        panel = panel or self._panel
        lanes = lane_count(self.dtype, len(panel))
        problem = self.formula.paired(panel), self.formula.transform, left, rows, self.points, columns

        def task(start: int, stop: int) -> None:
            span = (0, len(rows), start, stop) if sinks.by_rows else (start, stop, 0, len(columns))
            expand(*problem, sinks, span, *self.scratch(left, len(sinks.row_sums), lanes))

        seconds = padded(len(rows), lanes) * (len(columns) + self._layout_cost) * self.seconds_per_entry
        run_in_parts(task, len(columns if sinks.by_rows else rows), lanes, seconds, threads)


class GridGram(ComputedGram):
    """The float32 form of `exact` where its rows lie on a grid. New rows that do not are taken by `plain`."""

    formula: GridFormula

    def __init__(self, formula: GridFormula, points: Points, exact: ComputedGram, plain: Formula) -> None:
        super().__init__(formula, exact.layout, points, int(points.starts[1]), exact.threads)
        # It holds the rows and not `exact`, as a cycle would keep them all until the next collection.
        self._plain, self._rows, self._terms = plain, exact.points[:3], exact.width
        self.rounding = formula.error_bounds(points.norms, self._terms)[0]

    @cached_property
    def _unpacked(self) -> ComputedGram:
        return ComputedGram(self._plain, self.layout, self._plain.points(*self._rows), int(self._terms), self.threads)

    def _taking(self, X: Rows) -> tuple[ComputedGram, Points]:
        points = self.formula.packed(*self.layout.arrange(X.astype(np.float64, copy=False)))
        return self._unpacked._taking(X) if points is None else (self, points)


class LinearGram(ComputedGram):
    """The linear kernel, whose sums go through one weight vector in time linear in the rows."""

    linear = True
    apply_within = Gram.apply_within

    def worth_keeping(self, count: int) -> bool:
        return False

    def features(self, rows: Indices) -> Rows:
        """Some of the rows, as they are held. They are copied unless they are all of them."""
        values, indices, starts, norms = self.points
        shape = len(norms), self.width
        whole = values.reshape(shape) if indices is None else sparse.csr_array((values, indices, starts), shape=shape)
        return whole if np.array_equal(rows, np.arange(len(norms))) else whole[rows]

    def apply(self, rows: Indices, columns: Indices, coefficients: Vector, out: Vector) -> None:
        self._add_products(rows, weighted_sum(self.points[:3], self.width, columns, coefficients), out)

    def apply_from(self, X: Rows, coefficients: Vector, rows: Indices) -> Vector:
        columns, out = np.arange(len(coefficients)), np.zeros(len(rows))
        self._add_products(rows, weighted_sum(self._taking(X)[1][:3], self.width, columns, coefficients), out)
        return out

    def _add_products(self, rows: Indices, weights: Vector, out: Vector) -> None:
        def task(start: int, stop: int) -> None:
            add_products(*self.points[:3], rows[start:stop], weights, out[start:stop])

        run_in_parts(task, len(rows), 1, 10 * len(rows) * self.seconds_per_entry, self.threads)


def computed_gram(kernel: Kernel, X: Rows, threads: int, layout: Layout | None = None) -> ComputedGram:
    return (LinearGram if kernel.name == "linear" else ComputedGram).of(kernel, X, threads, layout)


def _keeping(matrix: Array, by_rows: bool) -> Sinks:
    return Sinks(_NO_WEIGHTS, _NO_SUMS, _NOTHING, _NOTHING, matrix, by_rows)


def _one_output(coefficients: Vector) -> Weights:
    return Weights(coefficients, np.zeros(len(coefficients), np.intp), np.arange(len(coefficients) + 1))


def _longest_row(points: Points) -> int:
    return 0 if points.indices is None else int((points.starts[1:] - points.starts[:-1]).max(initial=0))
