"""The parameters that steer the kernel solver: warm starts, step limits, shrinking and progress."""

import numpy as np
import pytest
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

from margrave import SVC, SVR, verify
from margrave.solvers.kernel.descent import Descent
from tests.cases import CASES, TARGETS, TWO_CLASSES, X, each, keys, larger


def assert_same_optimum(warm, cold, rows, y):
    assert verify(warm, rows, y).converged
    assert warm.certificate_.objective == pytest.approx(cold.certificate_.objective, rel=2e-3)


@each()
@pytest.mark.parametrize("factor", [0.97, 1.03])
def test_a_warm_start_reaches_the_optimum_in_fewer_steps_after_any_small_change(case, factor):
    case, rows = larger(case, 900, 8)
    for name in {"C", "nu", "gamma"} & set(case.model().get_params()):
        warm = case.fit(rows, gamma=0.2, warm_start=True)
        change = {name: factor * getattr(warm, name)}
        cold = case.fit(rows, **{"gamma": 0.2, **change})
        assert_same_optimum(warm.set_params(**change).fit(rows, case.y), cold, rows, case.y)
        assert np.sum(warm.n_iter_) < np.sum(cold.n_iter_), name


@each()
def test_a_warm_start_reaches_the_optimum_in_fewer_steps_with_rows_appended(case):
    case, rows = larger(case, 900, 8)
    warm, cold = case.on(slice(890)).fit(rows[:890], warm_start=True).fit(rows, case.y), case.fit(rows)
    assert_same_optimum(warm, cold, rows, case.y)
    assert np.sum(warm.n_iter_) < np.sum(cold.n_iter_)


@pytest.mark.parametrize("C", [500, 1e5, np.inf])
def test_a_warm_start_has_little_to_do_when_c_holds_no_coefficient_back(C):
    case, rows = larger(CASES["SVC-2"], 900, 30)
    model = case.fit(rows, C=1000, warm_start=True)
    cold_steps = model.n_iter_[0]
    assert model.set_params(C=C).fit(rows, case.y).n_iter_[0] < cold_steps / 20


@each()
def test_a_warm_start_from_an_unrelated_fit_still_reaches_the_optimum(case):
    other, rows = larger(CASES["SVC-3"] if case.name.endswith("SVC") else case, 200, 5)
    warm = case.model(warm_start=True, kernel="laplacian").fit(rows, other.y).set_params(kernel="rbf")
    assert_same_optimum(warm.fit(X, case.y), case.fit(), X, case.y)


@each()
def test_without_a_warm_start_a_second_fit_forgets_the_first(case):
    refitted, fresh = case.fit(gamma=2.0).set_params(gamma=1.9).fit(X, case.y), case.fit(gamma=1.9)
    np.testing.assert_array_equal(refitted.n_iter_, fresh.n_iter_)
    np.testing.assert_array_equal(refitted.dual_coef_, fresh.dual_coef_)


@each()
def test_max_iter_counts_the_steps_of_each_problem(case):
    case, rows = larger(case, 900, 8)
    with pytest.warns(ConvergenceWarning, match="max_iter=37"):
        stopped = case.fit(rows, max_iter=37)
    assert np.all(stopped.n_iter_ == 37)
    assert stopped.fit_status_ == 1
    free = case.fit(rows)
    np.testing.assert_array_equal(case.fit(rows, max_iter=np.max(free.n_iter_)).dual_coef_, free.dual_coef_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("max_iter", [20, 100, 300])
@each(("SVC-2", "SVC-3", "NuSVC-2", "SVR", "NuSVR"))
def test_max_iter_leaves_a_model_as_good_as_libsvm_s(case, max_iter):
    case, rows = larger(case, 3000, 8)
    half = case.on(slice(1500))
    ours, *others = *(one.fit(rows[:1500], max_iter=max_iter) for one in (half, half.of(svm))), half.fit(rows[:1500])
    least = min(one.score(rows[1500:], case.y[1500:]) for one in others)  # By luck, LIBSVM may pass the optimum.
    assert ours.score(rows[1500:], case.y[1500:]) > least - 0.005
    checked = verify(ours, rows[:1500], half.y)
    assert checked.converged == ours.certificate_.converged
    if "Nu" not in case.name:
        assert ours.certificate_.duality_gap == pytest.approx(checked.duality_gap, rel=1e-6)


def test_each_step_moves_one_pair_of_coefficients():
    for steps in (1, 2, 3):
        with pytest.warns(ConvergenceWarning):
            assert len(SVC(C=0.01, max_iter=steps).fit(X, TWO_CLASSES).support_) == 2 * steps


@each(("SVC-2", "NuSVC-2", "NuSVR", "OneClassSVM"))
def test_rows_are_set_aside_only_with_shrinking(case, monkeypatch):
    (case, rows), calls, shrink = larger(case, 4000), [], Descent._shrink
    monkeypatch.setattr(Descent, "_shrink", lambda *arguments: calls.append(shrink(*arguments)))
    whole = case.fit(rows, shrinking=False)
    assert not calls
    assert_same_optimum(whole, case.fit(rows), rows, case.y)
    assert calls


@each(keys("SVC", "SVDD"))
def test_only_verbose_shows_a_bar_and_on_standard_error(case, capsys):
    quiet = case.fit()
    assert capsys.readouterr() == ("", "")
    np.testing.assert_array_equal(case.fit(verbose=True).dual_coef_, quiet.dual_coef_)
    output, errors = capsys.readouterr()
    assert not output
    assert case.name in errors
    assert "100%" in errors


def test_the_bar_of_a_fit_that_fails_stops_short(capsys):
    def failing(left, right):
        if len(left) > 32:
            raise KeyError
        return left @ right.T

    with pytest.raises(KeyError):
        SVR(kernel=failing, verbose=True, cache_size=0.05).fit(X, TARGETS)
    assert " 0%" in capsys.readouterr().err
