"""The estimators inside scikit-learn's machinery."""

import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_sample_weight_equivalence_on_dense_data,
    check_sample_weight_equivalence_on_sparse_data,
    parametrize_with_checks,
)

from margrave import SVC, SVDD, SVR, NuSVC, NuSVR, OneClassSVM, verify
from tests.cases import (
    CLASSIFIERS,
    NEW_ROWS,
    REGRESSORS,
    THREE_CLASSES,
    TWO_CLASSES,
    WEIGHTS,
    Case,
    X,
    dense_and_sparse,
    each,
    gram,
    keys,
    values,
)

ESTIMATORS = [SVC(), NuSVC(), SVR(), NuSVR(), OneClassSVM(), SVDD()]
VARIANTS = [
    SVC(multi_class="ovr"),
    SVC(kernel="linear"),
    SVC(kernel="precomputed"),
    SVR(kernel="precomputed"),
    SVC(n_landmarks=30),
    SVR(n_landmarks=100),
    OneClassSVM(n_landmarks=30),
]
COLUMNS = ["a", "b", "c"]
WEIGHT_CHECKS = [check_sample_weight_equivalence_on_dense_data, check_sample_weight_equivalence_on_sparse_data]
NU_SVC_FAILURES = {
    "check_class_weight_classifiers": "its class weights make nu infeasible",
    **{check.__name__: "its classes are too uneven for the default nu, even unweighted" for check in WEIGHT_CHECKS},
}


def expected_failures(estimator):
    return NU_SVC_FAILURES if isinstance(estimator, NuSVC) else {}


@parametrize_with_checks(ESTIMATORS + VARIANTS, expected_failed_checks=expected_failures)
def test_scikit_learn_s_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("check", WEIGHT_CHECKS)
def test_nu_svc_passes_the_weight_checks_at_a_feasible_nu(check):
    check("NuSVC", NuSVC(nu=0.3))


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_column_names_are_kept_and_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_scikit_learn_s_parameters_and_defaults_are_kept(name):
    ours, theirs = Case(name, None).model().get_params(), getattr(svm, name)().get_params()
    assert theirs.keys() <= ours.keys()
    changed = {key for key in theirs if ours[key] != theirs[key]}
    assert changed <= {"break_ties", "cache_size", "probability", "epsilon"}  # `epsilon=None` comes to 0.1.


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
@pytest.mark.parametrize(
    ("name", "value"),
    [("kernel", "RBF"), ("gamma", -1), ("tol", 0), ("n_jobs", 0), ("shrinking", "no"), ("cache_size", 0)],
)
def test_a_bad_parameter_is_named(estimator, name, value):
    with pytest.raises(ValueError, match=f"'{name}' parameter"):
        clone(estimator).set_params(**{name: value}).fit(X, TWO_CLASSES)


@each()
@dense_and_sparse
def test_a_pickled_model_predicts_the_same_bits(case, form):
    model = case.fit(form(X))
    expected = values(model, form(NEW_ROWS))
    restored = pickle.loads(pickle.dumps(model))
    assert_array_equal(values(restored, form(NEW_ROWS)), expected)
    assert restored.certificate_ == model.certificate_


@each()
def test_memory_mapped_rows_and_models_work(case, tmp_path):
    joblib.dump(X, tmp_path / "rows")
    rows = joblib.load(tmp_path / "rows", mmap_mode="r")
    joblib.dump(case.fit(rows), tmp_path / "model")
    assert_array_equal(values(joblib.load(tmp_path / "model", mmap_mode="r"), rows), values(case.fit(), X))


@each()
def test_a_clone_is_unfitted_and_fits_the_same_model(case):
    model = case.fit(kernel="poly", degree=2, coef0=1)
    twin = clone(model)
    assert not hasattr(twin, "certificate_")
    assert_array_equal(twin.fit(X, case.y).dual_coef_, model.dual_coef_)


@each()
@pytest.mark.parametrize(
    "frame",
    [
        lambda rows: pd.DataFrame(rows, columns=COLUMNS),
        lambda rows: pl.DataFrame(rows, COLUMNS, orient="row"),
    ],
    ids=["pandas", "polars"],
)
def test_a_data_frame_acts_as_its_array(case, frame):
    model = case.fit(frame(X))
    assert_array_equal(model.feature_names_in_, COLUMNS)
    assert_allclose(values(model, frame(NEW_ROWS)), values(case.fit(), NEW_ROWS), atol=1e-12)
    assert verify(model, frame(X), case.y).converged
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame(NEW_ROWS)[COLUMNS[::-1]])


@pytest.mark.parametrize("kind", [SVC, NuSVC])
@pytest.mark.parametrize(
    "labels",
    [
        np.array(list("abc")),
        np.array(list("abc"), dtype=object),
        np.array([-7, 0, 2**60]),
        np.array([-1.0, 0, 3]),
    ],
    ids=["str", "object", "int", "float"],
)
def test_labels_of_any_type_come_back_as_they_went_in(kind, labels):
    expected = labels[kind().fit(X, THREE_CLASSES).predict(NEW_ROWS)]
    assert_array_equal(kind().fit(X, labels[THREE_CLASSES]).predict(NEW_ROWS), expected, strict=True)


@each(["SVC-2", "SVC-3", "NuSVC-2", "SVR", "NuSVR"])
def test_a_search_over_a_pipeline_scores_as_with_scikit_learn(case):
    params = {"break_ties": True} if case.name in CLASSIFIERS else {}
    grid = {f"{case.name.lower()}__gamma": [0.03, 0.3, 3]}
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), side.model(tol=1e-5, **params)), grid, cv=3).fit(X, case.y)
        for side in (case, case.of(svm))
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], atol=1e-3)


@each(keys(*CLASSIFIERS, *REGRESSORS))
def test_cross_validation_splits_a_precomputed_kernel(case):
    precomputed = case.model(kernel="precomputed", tol=1e-8)
    expected = cross_val_predict(case.model(gamma=0.3, tol=1e-8), X, case.y, cv=3)
    assert_allclose(cross_val_predict(precomputed, gram("rbf", X, X, gamma=0.3), case.y, cv=3), expected, atol=1e-5)


@each()
def test_sample_weights_are_routed_to_fit(case):
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        pipeline = make_pipeline(scaler, case.model().set_fit_request(sample_weight="importance"))
        pipeline.fit(X, case.y, importance=WEIGHTS)
    assert_array_equal(pipeline[-1].dual_coef_, case.fit(scaler.transform(X), WEIGHTS).dual_coef_)


def test_scikit_learn_s_calibration_and_feature_selection_take_our_models():
    ours, theirs = (CalibratedClassifierCV(kind(), cv=3).fit(X, TWO_CLASSES) for kind in (SVC, svm.SVC))
    assert_allclose(ours.predict_proba(NEW_ROWS), theirs.predict_proba(NEW_ROWS), atol=2e-3)
    assert_array_equal(RFE(SVC(kernel="linear"), n_features_to_select=1).fit(X, TWO_CLASSES).support_, [1, 0, 0])
