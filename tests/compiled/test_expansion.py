"""The fused kernel loop against whole matrices in NumPy."""

import numpy as np
import pytest
from scipy import sparse

from margrave.compiled.kernel import expansion, terms
from margrave.compiled.support.lanes import PADDING, PANEL, lane_count, padded
from margrave.matrices.rows import flat
from tests.cases import dense_and_sparse

GUARD, FEATURES, OUTPUTS = -7.0, 19, 3
LANES = lane_count(np.float64, len(PANEL))

TRANSFORMS = {
    "exponential": (
        terms.Transform(terms.EXPONENTIAL, 0, 0.4, 0.0, -0.2, -0.2),
        lambda s, r, c: 2 ** (0.4 * s - 0.2 * r - 0.2 * c),
    ),
    "power": (terms.Transform(terms.POWER, 4, 0.3, -1.0, 0.0, 0.0), lambda s, r, c: (0.3 * s - 1) ** 4),
    "tanh": (
        terms.Transform(terms.TANH, 0, 0.5, -1.0, 0.0, 0.0),
        lambda s, r, c: np.tanh((0.5 * s - 1) * np.log(2) / 2),
    ),
    "normalised": (terms.Transform(terms.NORMALISED, 0, 0.0, 0.0, 1.0, 1.0), lambda s, r, c: s * r * c),
}


def guarded(*shape):
    """Zeros, and the memory on either side of them, which must keep its value."""
    size = int(np.prod(shape))
    memory = np.full(size + 2 * PADDING, GUARD)
    memory[PADDING:-PADDING] = 0
    return memory[PADDING:-PADDING].reshape(shape), [memory[:PADDING], memory[-PADDING:]]


@dense_and_sparse
@pytest.mark.parametrize("by_rows", [False, True])
@pytest.mark.parametrize(("height", "breadth"), [(1, 1), (LANES, 6), (LANES + 1, 5), (70, expansion.CHUNK + 1)])
@pytest.mark.parametrize("name", TRANSFORMS)
def test_every_sink_is_filled_and_no_memory_beside_it(name, height, breadth, by_rows, form):
    random, (transform, formula) = np.random.default_rng(0), TRANSFORMS[name]
    A, B = random.normal(size=(2, 50, FEATURES)) * (random.random((2, 50, FEATURES)) < 0.3)
    left, right = (expansion.Points(*flat(form(X)), (X * X).sum(axis=1)) for X in (A, B))
    rows, columns = random.integers(50, size=height), random.integers(50, size=breadth)
    K = formula(A @ B.T, left.norms[:, None], right.norms)[np.ix_(rows, columns)]
    W = sparse.csr_array(random.normal(size=(breadth, OUTPUTS)) * (random.random((breadth, OUTPUTS)) < 0.6))
    weights, row_weights = expansion.Weights(W.data, W.indices.astype(np.intp), W.indptr.astype(np.intp)), rows / 9

    stride = padded(height, LANES)
    shapes = (OUTPUTS, stride), (breadth,), (height, breadth) if by_rows else (breadth, stride)
    shapes += ((expansion.scratch_size(FEATURES, OUTPUTS, LANES),),)
    (row_sums, column_sums, matrix, scratch), guards = zip(*(guarded(*shape) for shape in shapes), strict=True)
    scratch[:] = np.nan
    slots, span = np.zeros(FEATURES, np.int32), (0, height, 0, breadth)
    sinks = expansion.Sinks(weights, row_sums, row_weights, column_sums, matrix, by_rows)
    expansion.expand(terms.Product(PANEL), transform, left, rows, right, columns, sinks, span, scratch, slots)

    error = 1e-12 * np.abs(K).max()
    np.testing.assert_allclose(matrix if by_rows else matrix.T[:height], K, atol=error)
    np.testing.assert_allclose(row_sums.T[:height], K @ W.toarray(), atol=error * breadth)
    np.testing.assert_allclose(column_sums, row_weights @ K, atol=error * height)
    assert (np.array(guards) == GUARD).all()
    assert not slots.any()
