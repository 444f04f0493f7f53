"""Rough one-vs-rest fits of sparse rows along a path of C: good enough to rank and calibrate, and many times faster.

This is the method of `coordinate` under the squared hinge, with no certificate. It suits rows of about one length.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.compiled import many_classes
from margrave.compiled.coordinates import shuffle
from margrave.compiled.lanes import PADDING
from margrave.compiled.many_classes import LANES
from margrave.kernels.design import Design
from margrave.problems.linear import classification, outputs_of
from margrave.solvers.linear.coordinate import coordinate_descent, stand_in_constant
from margrave.solvers.linear.solution import Goal, Start

# Sweeps end once one of them began within about this share of the optimal objective. It ends several times closer.
GAP = 0.1
MOST_SWEEPS = 100


def rough_path(
    X: Rows, codes: Indices, classes: int, weights: Vector, costs: Sequence[float], held_out: Rows, gap: float = GAP
) -> Iterator[Array]:
    """For each of the rising `costs`, the decision values of `held_out` as `LinearSVC` would give them, by problem.

    Both matrices are CSR in float32. Rows of weight 0 are left out.
    """
    design, outputs = Design.of(X, None, centred=False), outputs_of(codes, classes)
    walk = _together if len(outputs) > 1 else _alone
    paths = (walk(design, codes - first, weights, costs, held_out, gap) for first in outputs[::LANES])
    for parts in zip(*paths, strict=True):
        yield np.hstack(parts).T[: len(outputs)].astype(np.float64)


def _alone(
    design: Design, labels: Indices, weights: Vector, costs: Sequence[float], held_out: Rows, gap: float
) -> Iterator[Array]:
    """The same for the class whose label is 0, which would leave the other lanes idle."""
    start, goal = Start(np.zeros(design.width)), Goal(tol=10 * gap, aim=10 * gap)  # In percent, and at the end.
    for cost in costs:
        found = coordinate_descent(design, classification(labels == 0, cost * weights, True), start, goal, MOST_SWEEPS)
        start = Start(found.weights, found.beta)
        yield Design.of(held_out, None, centred=False).scores(found.weights)[:, None]


def _together(
    design: Design, labels: Indices, weights: Vector, costs: Sequence[float], held_out: Rows, gap: float
) -> Iterator[Array]:
    """The same for the classes whose `labels` are from 0 to `LANES`. Each C starts where the last ended."""
    beta, intercepts = np.zeros((design.count, LANES), np.float32), np.zeros(LANES, np.float32)
    table, order, rows = np.zeros(design.width * LANES + PADDING, np.float32), np.flatnonzero(weights), design.rows
    for cost in costs:
        own = cost * weights
        constant = stand_in_constant(design, own.sum()) ** 2
        for sweep in range(MOST_SWEEPS):
            shuffle(order, sweep + 1)
            heat, state = np.zeros(LANES, np.float32), (beta, table, intercepts)
            for start, stop in design.stretches(len(order)):
                many_classes.sweep(rows, labels, design.squares, own, order[start:stop], state, constant, heat)
            intercepts += constant * beta.sum(axis=0)
            if heat.sum() <= gap * np.abs(beta).sum() / 2:  # At the optimum, the objective is half the sum of |β|.
                break
        yield many_classes.products(Design.of(held_out, None, centred=False).rows, table) + intercepts
