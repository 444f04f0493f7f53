"""Kernel estimators on degenerate data, kernels and orders of calls."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from margrave import SVC, NuSVC, verify
from tests.cases import CASES, DETECTORS, NEW_ROWS, REGRESSORS, TWO_CLASSES, X, each, gram, keys, larger, values

# Ways to make every kernel value the same.
FLAT = {
    "gamma=0": (np.asarray, {"gamma": 0.0}),
    "degree=0": (np.asarray, {"kernel": "poly", "degree": 0}),
    "constant": (lambda rows: 0 * rows + 3, {}),
    "empty": (lambda rows: sparse.csr_matrix(rows.shape), {"kernel": "cosine"}),
}


@each(keys("SVC", *REGRESSORS, *DETECTORS))
@pytest.mark.parametrize("count", [60, 600])
@pytest.mark.parametrize("name", FLAT)
def test_a_kernel_that_tells_no_rows_apart_gives_a_constant(case, count, name):
    (case, rows), (change, params) = larger(case, count), FLAT[name]
    model = case.fit(change(rows), **params)
    assert verify(model, change(rows), case.y).converged
    assert np.ptp(values(model, change(rows)), axis=0).max() < 1e-9


@pytest.mark.parametrize("name", FLAT)
def test_a_kernel_that_tells_no_rows_apart_leaves_nu_svc_no_margin(name):
    change, params = FLAT[name]
    with pytest.raises(ValueError, match="margin is zero"):
        NuSVC(**params).fit(change(X), TWO_CLASSES)


@each(keys(*REGRESSORS, *DETECTORS))
def test_one_row_gives_a_model_that_fits_it(case):
    model = case.on(slice(1)).fit(X[:1])
    assert model.predict(X[:1]) == pytest.approx(1 if case.y is None else case.y[0], abs=0.1)


@each(("SVC-3", "SVR", "OneClassSVM"))
@pytest.mark.parametrize(("kernel", "convex"), [("rbf", True), ("linear", True), ("sigmoid", False)])
def test_the_certificate_says_when_the_user_s_kernel_is_indefinite(case, kernel, convex):
    matrix = gram(kernel, X + 1, X + 1).astype(np.float32)
    for model in (case.fit(matrix, kernel="precomputed"), case.fit(X + 1, kernel=lambda a, b: gram(kernel, a, b))):
        assert (model.certificate_.converged, model.certificate_.convex) == (True, convex)


@pytest.mark.parametrize(
    ("first", "second"), [("rbf", np.inner), (np.inner, "rbf"), ("rbf", "chi2"), ("rbf", "linear")]
)
def test_a_fitted_model_keeps_its_kernel_until_the_next_fit(first, second):
    model = CASES["SVC-2"].fit(kernel=first)
    expected = values(model, NEW_ROWS)
    np.testing.assert_array_equal(values(model.set_params(kernel=second), NEW_ROWS), expected)
    assert not hasattr(model, "coef_")
    with pytest.raises(ValueError, match=r"2 features|shapes"):
        model.predict(NEW_ROWS[:, :2])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_few_rows_of_a_frame_are_checked_as_many_are(frame):
    columns = {"a": X[:, 0], "b": X[:, 1].astype(np.float32), "c": (3 * X[:, 2]).astype(int)}
    model = SVC().fit(frame(columns), TWO_CLASSES)
    many = values(model, frame({name: np.tile(column, 5) for name, column in columns.items()}))
    np.testing.assert_array_equal(values(model, frame(columns)[:2]), many[:2])
    for bad, message in [
        (dict(reversed(columns.items())), "same order"),
        ({**columns, "a": np.full(60, np.nan)}, "NaN"),
        ({**columns, "a": ["x"] * 60}, "string"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(frame(bad)[:2])


def test_a_few_rows_in_a_list_are_checked_as_an_array_is():
    model = SVC().fit(X, TWO_CLASSES)
    np.testing.assert_array_equal(values(model, [[1, 0.5, True]]), values(model, np.array([[1, 0.5, 1]])))
    for bad, message in [
        ([1, 2, 3], "2D"),
        ([[1, 2]], "2 features"),
        ([[1, 2, np.inf]], "inf"),
        ([[1, 2, 3], [1]], "inhomogeneous"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(bad)
