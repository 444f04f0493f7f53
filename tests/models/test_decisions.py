"""A model's decisions, which start in float32, against its float64 values."""

import pickle

import numpy as np
import pytest
from scipy import sparse

from margrave.matrices.kernels.kernel import Kernel
from margrave.matrices.rows import WIDEST
from margrave.models import voting
from margrave.models.expansion import CallableExpansion, Expansion, PrecomputedExpansion
from margrave.models.hyperplane import Hyperplane
from tests.cases import dense_and_sparse, gram
from tests.memory import with_peak_memory

# Each rule, with a number of binary problems that suits it.
RULES = {
    "sign": (voting.by_sign, 1),
    "ovr": (voting.by_highest, 3),
    "ovo": (voting.by_scores, 6),
    "first": (voting.by_votes, 6),
    "many": (voting.by_votes, 36),
}
PARAMETERS = {"gamma": 0.3, "degree": 3, "coef0": 0.1}


@pytest.fixture(autouse=True)
def _float32_on_any_batch(monkeypatch):
    monkeypatch.setattr("margrave.models.expansion.BRIEF", 0.0)


def expansion(name, width, problems, form=np.asarray, scale=1.0):
    """A model whose every function changes sign among rows like its own."""
    random = np.random.default_rng(0)
    vectors, coefficients = random.uniform(size=(150, width)), scale * random.normal(size=(150, problems))
    intercepts = -np.median(gram(name, vectors, vectors, **PARAMETERS) @ coefficients, axis=0)
    return Expansion(Kernel(name, **PARAMETERS), form(vectors), sparse.csr_array(coefficients), intercepts)


def exactly(model, rule, X):
    return rule(model.values(X, 1), None)[0].ravel()


def near_ties(model, rule, width):
    """Rows on either side of a change of decision, found by bisection to ten digits."""
    one, other = np.random.default_rng(1).uniform(size=(2, 300, width))
    differ = exactly(model, rule, one) != exactly(model, rule, other)
    one, other = one[differ], other[differ]
    for _ in range(33):
        middle = (one + other) / 2
        same = (exactly(model, rule, middle) == exactly(model, rule, one))[:, None]
        one, other = np.where(same, middle, one), np.where(same, other, middle)
    return np.vstack([one, other])


@pytest.mark.parametrize("scheme", RULES)
@pytest.mark.parametrize(("name", "width"), [("rbf", 3), ("rbf", 40), ("poly", 5), ("sigmoid", 5), ("laplacian", 5)])
def test_float32_decides_as_float64_does_on_the_boundary(name, width, scheme):
    rule, problems = RULES[scheme]
    model = expansion(name, width, problems)
    X = near_ties(model, rule, width)
    assert len(X) > 50
    np.testing.assert_array_equal(model.decide(X, rule, 2).ravel(), exactly(model, rule, X))


def test_float32_decides_as_float64_does_when_every_coefficient_has_one_sign():
    random = np.random.default_rng(0)
    vectors, X = random.normal(size=(96, 2)), random.normal(size=(5000, 2))
    kernel, coefficients = Kernel("rbf", 1e-6), sparse.csr_array(np.full((96, 1), 0.7))
    threshold = np.median(Expansion(kernel, vectors, coefficients, np.zeros(1)).values(X, 1))
    model = Expansion(kernel, vectors, coefficients, np.array([-threshold]))
    np.testing.assert_array_equal(model.decide(X, voting.by_sign, 1).ravel(), exactly(model, voting.by_sign, X))


@pytest.mark.parametrize("scheme", RULES)
@pytest.mark.parametrize("scale", [1e-60, 1e-44, 1e37, 1e60])
def test_coefficients_beyond_float32_s_range_are_decided_in_float64(scale, scheme):
    rule, problems = RULES[scheme]
    model, X = expansion("rbf", 3, problems, scale=scale), np.random.default_rng(1).uniform(size=(300, 3))
    np.testing.assert_array_equal(model.decide(X, rule, 1).ravel(), exactly(model, rule, X))


@pytest.mark.parametrize("scheme", RULES)
def test_rows_beyond_float32_s_range_are_decided_in_float64(scheme):
    rule, problems = RULES[scheme]
    model = expansion("poly", 5, problems)
    X = np.random.default_rng(1).normal(size=(3000, 5)) * np.geomspace(1e11, 1e15, 3000)[:, None]
    np.testing.assert_array_equal(model.decide(X, rule, 1).ravel(), exactly(model, rule, X))


@dense_and_sparse
@pytest.mark.parametrize("count", [1, 30, 1000])
def test_values_are_the_kernel_matrix_times_the_coefficients(count, form):
    model, X = expansion("rbf", 4, 3, form), np.random.default_rng(1).uniform(size=(count, 4))
    expected = gram("rbf", X, model.vectors, **PARAMETERS) @ model.coefficients + model.intercepts
    for copy in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(copy.values(X, 2).T, expected, atol=1e-12)
        np.testing.assert_allclose(copy.values(sparse.csr_array(X), 2).T, expected, atol=1e-12)


@pytest.mark.parametrize("name", ["rbf", "laplacian", "cosine"])
def test_columns_that_no_support_vector_uses_still_count_in_very_wide_rows(name):
    def widened(rows):
        rows = sparse.csr_array(rows)
        return sparse.csr_array((rows.data, rows.indices * WIDEST, rows.indptr), (rows.shape[0], 6 * WIDEST))

    random = np.random.default_rng(0)
    vectors, X, coefficients = random.random((20, 6)) * [0, 1, 0, 1, 1, 0], random.random((9, 6)), np.ones((20, 1))
    model = Expansion(Kernel(name, 0.3), widened(vectors), sparse.csr_array(coefficients), np.zeros(1))
    np.testing.assert_allclose(model.values(widened(X), 1).T, gram(name, X, vectors, gamma=0.3) @ coefficients)


@pytest.mark.parametrize("kind", ["expansion", "hyperplane", "precomputed", "callable"])
def test_deciding_among_many_classes_never_holds_every_row_s_values(kind):
    random, pairs = np.random.default_rng(0), 60 * 59 // 2
    X, weights, intercepts = random.normal(size=(6000, 2)), random.normal(size=(2, pairs)), random.normal(size=pairs)
    terms = sparse.csr_array(weights), intercepts
    model = {
        "expansion": Expansion(Kernel("linear"), np.eye(2), *terms),
        "hyperplane": Hyperplane(weights.T, intercepts),
        "precomputed": PrecomputedExpansion(np.arange(2), *terms),
        "callable": CallableExpansion(np.inner, np.eye(2), *terms),
    }[kind]
    expected = voting.by_scores((X[::50] @ weights + intercepts).T, None)[0]
    np.testing.assert_array_equal(model.decide(X[::50], voting.by_scores, 1), expected)
    choices, peak = with_peak_memory(lambda: model.decide(X, voting.by_scores, 1))
    np.testing.assert_array_equal(choices[::50], expected)
    assert peak < 8 * len(X) * pairs / 2
