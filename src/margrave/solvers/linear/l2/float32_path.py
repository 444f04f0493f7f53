"""Approximate one-vs-rest fits of sparse rows along a path of C, in float32, for ranking and calibration.

This is the method of `coordinate` under the squared hinge, with no certificate. It suits rows of about one length.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from margrave.arrays import Array, Indices, Mask, Rows, Vector
from margrave.compiled.linear import class_blocks
from margrave.matrices.design.base import Design
from margrave.problems.linear import classification, outputs_of
from margrave.solvers.linear.l2.class_blocks import ClassBlock, blocks_of
from margrave.solvers.linear.l2.coordinate import coordinate_descent
from margrave.solvers.linear.solution import Goal, Start

# Sweeps end once one of them began within about this fraction of the optimal objective. It ends several times closer.
GAP = 0.1
MAX_SWEEPS = 100


def float32_path(
    X: Rows, codes: Indices, classes: int, weights: Vector, costs: Sequence[float], held_out: Rows, gap: float = GAP
) -> Iterator[Array]:
    """For each of the rising `costs`, the decision values of `held_out` as `LinearSVC` would give them, by problem.

    Both matrices are CSR in float32. `codes` and `weights` may have a column for each label. Rows of weight 0 are left
    out.
    """
    design, outputs = Design.of(X, None, centred=False), np.array(outputs_of(codes, classes))

    def path(block: Indices) -> Iterator[Array]:
        positive, own = (
            (codes.T[block] == 1, weights.T[block]) if codes.ndim == 2 else (codes == block[:, None], weights)
        )
        return (_block_path if len(outputs) > 1 else _single_path)(design, positive, own, costs, held_out, gap)

    paths = (path(outputs[block]) for block in blocks_of(len(outputs)))
    for parts in zip(*paths, strict=True):
        yield np.hstack(parts).T.astype(np.float64)


def _single_path(
    design: Design, positive: Mask, weights: Vector, costs: Sequence[float], held_out: Rows, gap: float
) -> Iterator[Array]:
    """The same for one problem, which would leave the other lanes idle."""
    start, goal = Start(np.zeros(design.width)), Goal(tol=10 * gap, aim=10 * gap)  # In percent, and at the end.
    for cost in costs:
        found = coordinate_descent(design, classification(positive[0], cost * weights, True), start, goal, MAX_SWEEPS)
        start = Start(found.weights, found.beta)
        yield Design.of(held_out, None, centred=False).matvec(found.weights)[:, None]


def _block_path(
    design: Design, positive: Mask, weights: Vector, costs: Sequence[float], held_out: Rows, gap: float
) -> Iterator[Array]:
    """The same for a block of problems, which each have a row of `positive`. Each C starts where the last ended."""
    lanes = ClassBlock(design, len(positive), np.flatnonzero(np.atleast_2d(weights).any(axis=0)))
    signed = np.where(positive, weights, -weights)
    for cost in costs:
        lanes.signed_costs[:] = cost * signed
        lanes.descend(gap, MAX_SWEEPS)
        values = class_blocks.products(Design.of(held_out, None, centred=False).rows, lanes.table) + lanes.intercepts
        yield values[:, : len(positive)]
