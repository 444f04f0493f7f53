"""Rows of bits, packed into words, against SciPy's Jaccard distance."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import margrave as mg
from margrave.estimators.validation import kernels
from margrave.matrices.gram.bits import BitGram
from margrave.matrices.gram.build import gram_of
from margrave.matrices.kernels.kernel import Kernel
from tests.cases import gram
from tests.matrices.test_grams import assert_is


def fingerprints(count, width, share):
    bits = np.random.default_rng(0).random((count, width)) < share
    bits[0], bits[1] = False, True  # As a float64, a word of ones is a NaN.
    return bits


@pytest.mark.parametrize("form", [np.float32, sparse.csr_array])
@pytest.mark.parametrize("width", [20, 64, 167])
def test_packed_rows_give_the_kernel(width, form):
    bits = fingerprints(211, width, 0.4)
    packed = gram_of(Kernel("tanimoto"), form(bits.astype(float)), 2, 1 << 26)
    assert isinstance(packed, BitGram)
    assert_is(packed, 1 - cdist(bits, bits, "jaccard"))


@pytest.mark.parametrize(
    ("dtype", "share", "landmarks"), [(bool, 0.3, None), (np.int64, 0.005, None), (np.uint8, 0.3, 50)]
)
def test_many_bits_are_fitted_without_becoming_floats(dtype, share, landmarks, monkeypatch, tmp_path):
    monkeypatch.setattr(kernels, "MANY_BITS", 1)
    X = fingerprints(500, 256, share).astype(dtype)
    y = X[:, :100].sum(axis=1) > X[:, 100:200].sum(axis=1)
    model = mg.SVC(kernel="tanimoto", probability=True, n_landmarks=landmarks).fit(X, y)
    assert mg.verify(model, X, y).converged
    mg.save(model, tmp_path / "model")
    for rows in X, X * 0.7:
        values = (
            gram("tanimoto", 1.0 * rows, model.support_vectors_.astype(float)) @ model.dual_coef_[0] + model.intercept_
        )
        np.testing.assert_allclose(mg.load(tmp_path / "model").decision_function(rows), values, atol=1e-9)
    assert mg.verify(mg.forget(model, X, y, [5]), np.delete(X, 5, axis=0), np.delete(y, 5)).converged
    assert mg.SVMSearchCV(mg.SVC(kernel="tanimoto"), {"C": [1, 10]}, cv=2).fit(X, y).best_score_ > 0.5
    assert mg.compress(model, 20, X).predict(X).shape == y.shape
