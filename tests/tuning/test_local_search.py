"""The search without a grid."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes, make_classification
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import margrave
from margrave import SVC, SVR, NuSVC, SVMSearchCV

X, y = make_classification(200, 6, n_informative=4, flip_y=0.1, random_state=0)


@pytest.mark.parametrize(("model", "load"), [(SVC(), load_breast_cancer), (SVR(), load_diabetes)], ids=["SVC", "SVR"])
def test_it_matches_the_best_of_a_wide_grid_and_prunes_poor_candidates(model, load):
    (rows, target), pipeline = load(return_X_y=True), make_pipeline(StandardScaler(), model)
    name, decades = pipeline.steps[-1][0], np.logspace(-3, 3, 7)
    grid = SVMSearchCV(pipeline, {f"{name}__C": decades, f"{name}__gamma": decades / rows.shape[1]}).fit(rows, target)
    search = SVMSearchCV(pipeline).fit(rows, target)
    assert search.best_score_ > grid.best_score_ - 0.003
    assert search.best_score_ == pytest.approx(cross_val_score(search.best_estimator_, rows, target).mean(), abs=1e-4)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert search.dropped_params_
    assert search.best_params_ not in search.dropped_params_


def test_it_goes_far_from_the_heuristic_when_the_best_is_there():
    rows = np.random.default_rng(0).uniform(-1, 1, (600, 1))
    search = SVMSearchCV(SVR()).fit(rows, np.sin(100 * rows[:, 0]))
    assert search.best_score_ > 0.95
    assert search.best_params_["gamma"] > 50 / rows.var()


def test_it_leaves_a_plateau_on_which_every_cell_predicts_the_majority():
    rows = np.random.default_rng(0).uniform(0, 1, (900, 1))
    stripes = (rows[:, 0] * 16) % 1 < 0.25
    assert SVMSearchCV(SVC()).fit(rows, stripes).best_score_ > 0.93


def test_the_range_follows_the_scale_of_the_rows_and_of_the_targets():
    plain = SVMSearchCV(SVR(epsilon=0.1)).fit(X, X[:, 0] * X[:, 1])
    scaled = SVMSearchCV(SVR(epsilon=100.0)).fit(X * 100, X[:, 0] * X[:, 1] * 1000)
    assert scaled.best_score_ == pytest.approx(plain.best_score_, abs=1e-3)


@pytest.mark.parametrize(
    ("model", "names"),
    [
        (SVC(kernel="linear"), ["C"]),
        (SVC(kernel="laplacian"), ["C", "gamma"]),
        (NuSVC(), ["gamma", "nu"]),
        (margrave.NuSVR(), ["C", "gamma"]),
        (margrave.LinearSVC(), ["C"]),
        (margrave.StreamingSVC(), ["C"]),
    ],
    ids=repr,
)
def test_it_searches_the_parameters_that_the_estimator_has(model, names):
    search = SVMSearchCV(model, cv=3).fit(X, y)
    assert sorted(search.best_params_) == names
    assert search.best_score_ >= cross_val_score(model, X, y, cv=3).mean() - 0.01


def test_infeasible_values_of_nu_are_dropped_quietly():
    rare = np.where(np.arange(len(y)) % 8 == 0, y, 0)
    search = SVMSearchCV(NuSVC(), cv=3).fit(X, rare)
    assert max(search.cv_results_["param_nu"]) < 2 * rare.mean() < max(one["nu"] for one in search.dropped_params_)


def test_it_maximises_the_metric_that_refit_names():
    several = SVMSearchCV(SVC(), scoring=["accuracy", "roc_auc"], refit="roc_auc").fit(X, y)
    assert several.best_params_ == SVMSearchCV(SVC(), scoring="roc_auc").fit(X, y).best_params_


def test_bad_data_raises_the_estimator_s_own_error():
    with pytest.raises(ValueError, match="NaN"):
        SVMSearchCV(SVC()).fit(np.where(X > 2, np.nan, X), y)


def test_an_estimator_with_no_default_range_needs_a_grid():
    with pytest.raises(ValueError, match="Pass param_grid"):
        SVMSearchCV(LinearRegression()).fit(X, y)
