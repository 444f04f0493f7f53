"""Rough one-vs-rest fits of sparse rows along a path of C: good enough to rank and calibrate, and many times faster.

This is the method of `coordinate` under the squared hinge, with no certificate. It suits rows of about one length.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from margrave.arrays import Array, Indices, Mask, Rows, Vector
from margrave.compiled.linear import many_classes
from margrave.matrices.design.base import Design
from margrave.problems.linear import classification, outputs_of
from margrave.solvers.linear.l2.class_blocks import Together, groups_of
from margrave.solvers.linear.l2.coordinate import coordinate_descent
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
    design, outputs = Design.of(X, None, centred=False), np.array(outputs_of(codes, classes))
    walk = _together if len(outputs) > 1 else _alone
    paths = (
        walk(design, codes == outputs[group, None], weights, costs, held_out, gap) for group in groups_of(len(outputs))
    )
    for parts in zip(*paths, strict=True):
        yield np.hstack(parts).T.astype(np.float64)


def _alone(
    design: Design, positive: Mask, weights: Vector, costs: Sequence[float], held_out: Rows, gap: float
) -> Iterator[Array]:
    """The same for one problem, which would leave the other lanes idle."""
    start, goal = Start(np.zeros(design.width)), Goal(tol=10 * gap, aim=10 * gap)  # In percent, and at the end.
    for cost in costs:
        found = coordinate_descent(design, classification(positive[0], cost * weights, True), start, goal, MOST_SWEEPS)
        start = Start(found.weights, found.beta)
        yield Design.of(held_out, None, centred=False).scores(found.weights)[:, None]


def _together(
    design: Design, positive: Mask, weights: Vector, costs: Sequence[float], held_out: Rows, gap: float
) -> Iterator[Array]:
    """The same for a group of problems, which each have a row of `positive`. Each C starts where the last ended."""
    lanes, signed = Together(design, len(positive), np.flatnonzero(weights)), np.where(positive, weights, -weights)
    for cost in costs:
        lanes.descend(cost * signed, gap, MOST_SWEEPS)
        values = many_classes.products(Design.of(held_out, None, centred=False).rows, lanes.table) + lanes.intercepts
        yield values[:, : len(positive)]
