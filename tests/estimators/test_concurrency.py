"""Kernel estimators among threads, after a fork, and under Ctrl-C."""

import multiprocessing
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse

from margrave.runtime import threads
from tests.cases import CASES, NEW_ROWS, dense, each, larger, values
from tests.processes import PATIENCE


def outputs(model, rows):
    return np.concatenate(
        [np.ravel(part) for part in (dense(model.dual_coef_), values(model, rows), model.predict(rows))]
    )


@each()
def test_any_n_jobs_gives_the_same_bits(case):
    case, rows = larger(case, 3000, 8)
    alone = outputs(case.fit(rows, n_jobs=1), rows)
    for n_jobs in (2, 5):
        np.testing.assert_array_equal(outputs(case.fit(rows, n_jobs=n_jobs), rows), alone)


@pytest.mark.parametrize(
    ("kernel", "width", "form"),
    [
        ("linear", 20, np.asarray),
        ("rbf", 300, np.asarray),
        ("poly", 200, lambda rows: sparse.csr_matrix(rows * (rows > 1))),
        ("precomputed", 20, lambda rows: np.exp(rows @ rows.T / 20)),
    ],
    ids=["linear", "cached", "sparse", "precomputed"],
)
def test_any_n_jobs_gives_the_same_bits_with_every_kind_of_gram(kernel, width, form):
    case, rows = larger(CASES["SVC-ovr"], 1500, width)
    rows = form(rows)
    np.testing.assert_array_equal(*(outputs(case.fit(rows, kernel=kernel, n_jobs=n), rows) for n in (1, 3)))


@each(("SVC-3", "SVR", "SVDD"))
def test_threads_that_fit_and_share_a_model_get_the_results_of_one(case):
    case, rows = larger(case, 2000)
    expected, shared, together = outputs(case.fit(rows), rows), case.fit(rows), threading.Barrier(4)

    def work(number):
        together.wait(PATIENCE)
        return outputs(shared if number % 2 else case.fit(rows, n_jobs=2), rows)

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(work, range(4))), [expected] * 4)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="This system cannot fork.")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_fits_on_threads_of_its_own():
    case, rows = larger(CASES["SVC-3"], 3000)
    expected = outputs(case.fit(rows, n_jobs=2), rows)

    def child():
        np.testing.assert_array_equal(outputs(case.fit(rows, n_jobs=2), rows), expected)
        assert any(thread.name.startswith("margrave") for thread in threading.enumerate())

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(PATIENCE)
    assert process.exitcode == 0


@each(("SVC-3", "NuSVC-2", "SVR", "SVDD"))
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_fit_and_leaves_the_estimator_as_it_was(case, n_jobs, monkeypatch):
    model = case.fit(n_jobs=n_jobs, warm_start=True)
    expected, before, pressed = values(model, NEW_ROWS), dict(vars(model)), threading.Event()

    def checkpoint():
        if not pressed.is_set() and threading.current_thread() is threading.main_thread():
            pressed.set()
            signal.raise_signal(signal.SIGINT)
        threads.checkpoint()

    monkeypatch.setattr("margrave.solvers.kernel.descent.checkpoint", checkpoint)
    case, rows = larger(case, 3000, 8)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs start with it ignored.
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(rows, case.y)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[name] is value for name, value in before.items())
    np.testing.assert_array_equal(values(model, NEW_ROWS), expected)
    assert model.fit(rows, case.y).certificate_.converged
