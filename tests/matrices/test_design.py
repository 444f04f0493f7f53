"""Each product of the design matrix, against NumPy on the matrix written out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from margrave.matrices.design.base import Design
from margrave.matrices.design.hyperplanes import hyperplane, weights_of
from margrave.matrices.design.products import kernel
from tests.cases import dense
from tests.linear_cases import documents

RANDOM = np.random.default_rng(0)
MATRICES = {
    "tall": 5 + RANDOM.normal(size=(30_000, 30)),
    "wide": RANDOM.normal(size=(40, 1500)).astype(np.float32),
    "text": documents(300, 500),
    "distant": sparse.csr_array(RANDOM.normal(size=(200, 40)) + 1e3 * (np.arange(40) == 3)),
}


@pytest.mark.parametrize("X", MATRICES.values(), ids=list(MATRICES))
@pytest.mark.parametrize("scaling", [None, 0.0, 3.0])
def test_products_are_those_of_the_centred_rows_with_their_constant(X, scaling):
    design, random = Design.of(X, scaling, threads=2), np.random.default_rng(1)
    full = np.column_stack([dense(X) - design.centre, np.full(X.shape[0], design.constant)])
    chosen = np.flatnonzero(random.random(len(full)) < 0.8)
    rows, scales, vector = full[chosen], random.random(len(chosen)), random.normal(size=design.width)
    gram, few = rows.T @ (scales[:, None] * rows), rows[:20, :-1]
    for actual, expected in [
        (design.matvec(vector), full @ vector),
        (design.row_squares, (full[:, :-1] ** 2).sum(axis=1)),
        (design.partial_rmatvec(chosen, scales), scales @ rows),
        (design.gram_diagonal(chosen, scales), gram.diagonal()),
        (design.gram_matvec(chosen, scales, vector), gram @ vector),
        (np.tril(design.gram(chosen, scales)), np.tril(gram)),
        (kernel(design, chosen[:20]), few @ few.T),
        (design.subset(chosen).matvec(vector), rows @ vector),
        (design.columns(np.array([1, 3])).matvec(vector[:3]), full[:, [1, 3, -1]] @ vector[:3]),
    ]:
        assert_allclose(actual, expected, rtol=1e-10, atol=1e-8)
    coef, intercept = hyperplane(design, vector)
    assert_allclose(X @ coef + intercept, full @ vector, atol=1e-8)
    assert_allclose(design.matvec(weights_of(design, coef[None], intercept[None])[0]), full @ vector, atol=1e-8)
