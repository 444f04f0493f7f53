"""A fitted model is one record, which edits of its attributes do not reach."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

import margrave as mg

X = np.random.default_rng(0).normal(size=(120, 4))
Y = np.digitize(X[:, 0] + X[:, 1] ** 2, [0.3, 1.5])
METHODS = "predict", "decision_function", "predict_proba", "score_samples", "distance"


def answers(model, rows):
    return [getattr(model, name)(rows) for name in METHODS if hasattr(model, name)]


@pytest.mark.parametrize("rows", [X, sparse.csr_array(X)], ids=["dense", "sparse"])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("model", [mg.SVC(probability=True), mg.SVR(), mg.OneClassSVM(), mg.SVDD()], ids=repr)
def test_no_edit_of_an_attribute_changes_a_kernel_model(model, kernel, rows):
    before, edited = answers(model.set_params(kernel=kernel).fit(rows, Y), rows), 0
    for name in [name for name in dir(model) if name.endswith("_") and name[0] != "_" and hasattr(model, name)]:
        value = getattr(model, name)
        value = value.data if sparse.issparse(value) else getattr(value, "slopes", value)
        if isinstance(value, np.ndarray) and value.flags.writeable:
            value += 1
            edited += 1
    model.support_vectors_, model.gamma_, model.radius_ = np.zeros((1, 99)), 7.0, 7.0
    assert edited >= 5
    for old, new in zip(before, answers(model, rows), strict=True):
        assert_array_equal(old, new)


def test_a_refit_drops_the_edits():
    model = mg.SVR().fit(X, Y)
    model.intercept_ += 1
    assert_array_equal(model.fit(X, Y).intercept_, mg.SVR().fit(X, Y).intercept_)


@pytest.mark.parametrize("width", [2, 12])
@pytest.mark.parametrize(
    "model", [mg.SVC(), mg.SVDD(), mg.SVC(kernel="linear"), mg.LinearSVR(), mg.StreamingSVC()], ids=repr
)
def test_an_edited_width_is_refused(model, width):
    model.fit(X, Y).n_features_in_ = width
    rows = np.tile(X, 3)[:, :width]
    with pytest.raises(ValueError, match=r"fitted on 4|mismatch"):
        model.predict(rows)
    if hasattr(model, "partial_fit"):
        with pytest.raises(ValueError, match="fitted on 4"):
            model.partial_fit(rows, Y)


def test_an_edited_width_is_refused_with_a_precomputed_kernel():
    model = mg.SVC(kernel="precomputed").fit(X @ X.T, Y)
    model.n_features_in_ = 4
    with pytest.raises(ValueError, match="fitted on 120"):
        model.predict(X)


def test_a_compressed_model_has_the_norm_of_its_own_vectors():
    model = mg.SVC(C=10).fit(X, Y > 0)
    small = mg.compress(model, 4, X)
    squared = small.dual_coef_ @ rbf_kernel(small.support_vectors_, gamma=small.gamma_) @ small.dual_coef_.T
    assert small.margin_width_ == pytest.approx(2 / np.sqrt(squared.item()))
    assert small.margin_width_ != pytest.approx(model.margin_width_, rel=0.01)
    assert_allclose(small.distance(X), small.decision_function(X) / np.sqrt(squared.item()))
