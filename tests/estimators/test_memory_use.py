"""What kernel estimators hold in memory."""

import numpy as np
import pytest
from scipy import sparse

from tests.cases import CASES, IN_LIBSVM, each, larger, values
from tests.memory import with_peak_memory

MEGABYTE = 1 << 20


def peak_of(call):
    call()
    return with_peak_memory(call)[1]


@pytest.mark.parametrize(("key", "kernel"), [("SVC-2", "rbf"), ("SVC-ovr", "rbf"), ("SVR", "rbf"), ("SVDD", np.inner)])
def test_cache_size_bounds_the_memory_for_kernel_values(key, kernel):
    case, rows = larger(CASES[key], 2500, 200)
    least, bounded, free = (
        peak_of(lambda size=size: case.fit(rows, kernel=kernel, cache_size=size, n_jobs=2)) for size in (0.5, 4, 400)
    )
    assert bounded - least <= 4 * MEGABYTE < free - least


@each(("SVC-3", "NuSVR", "SVDD"))
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_sparse_rows_are_never_made_dense(case, kernel):
    case, _ = larger(case, 1000)
    rows = sparse.random_array((1000, 50_000), density=4e-4, format="csr", random_state=np.random.default_rng(0))
    assert peak_of(lambda: case.fit(rows, kernel=kernel, cache_size=4).predict(rows)) < 8 * np.prod(rows.shape) / 20


@each(("SVC-2", "SVR", "SVDD"))
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_float32_rows_are_not_widened_as_a_whole_to_predict(case, kernel):
    case, rows = larger(case, 100, 100)
    model, many = case.fit(rows, kernel=kernel, n_jobs=1), np.tile(rows.astype(np.float32), (300, 1))
    assert peak_of(lambda: (model.predict(many), values(model, many))) < many.nbytes / 2


@each(("SVC-3", "SVR", "SVDD"))
def test_a_mapped_kernel_matrix_is_read_in_place(case, tmp_path):
    case, rows = larger(case, 2000)
    matrix = np.exp(-np.abs(rows[:, :1] - rows[:, 0]))
    np.save(tmp_path / "kernel.npy", matrix)
    mapped = np.load(tmp_path / "kernel.npy", mmap_mode="r")

    def predictions(given):
        return case.fit(given, kernel="precomputed", cache_size=4).predict(given)

    assert peak_of(lambda: predictions(mapped)) < matrix.nbytes / 3
    np.testing.assert_array_equal(predictions(mapped), predictions(matrix))


@each(IN_LIBSVM)
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_read_only_sparse_rows_weights_and_targets_work(case, kernel):
    case, rows = larger(case, 500)
    rows, weights = sparse.csr_matrix(rows + 3), np.linspace(1, 2, 500)
    expected = values(case.fit(rows, weights, kernel=kernel), rows)
    for array in (rows.data, rows.indices, rows.indptr, weights, *([] if case.y is None else [case.y])):
        array.setflags(write=False)
    np.testing.assert_array_equal(values(case.fit(rows, weights, kernel=kernel), rows), expected)


def test_a_kernel_matrix_in_fortran_order_is_not_copied():
    case, rows = larger(CASES["SVC-2"], 2000)
    matrix = np.exp(-np.abs(rows[:, :1] - rows[:, 0]))

    def coefficients(given):
        return case.fit(given, kernel="precomputed", cache_size=4).dual_coef_

    assert peak_of(lambda: coefficients(matrix.T)) < matrix.nbytes / 3
    np.testing.assert_array_equal(coefficients(matrix.T), coefficients(matrix))
