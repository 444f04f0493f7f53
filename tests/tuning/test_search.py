"""SVMSearchCV with a grid, against GridSearchCV over scikit-learn's own SVMs."""

import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn import svm
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification, make_friedman1, make_multilabel_classification
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

import margrave
from margrave import SVC, SVR, NuSVC, SVMSearchCV
from margrave.estimators.kernel import candidates
from margrave.runtime.threads import OutOfTime, deadline

X, y = make_classification(150, 6, n_informative=4, flip_y=0.1, random_state=0)
X3, y3 = make_classification(180, 6, n_informative=4, n_classes=3, random_state=1)
Xr, yr = make_friedman1(120, 6, noise=0.5, random_state=0)
GRID = {"C": [10.0, 0.1, 1.0], "gamma": [0.03, 0.3]}
PIPED = {f"svm__{name}": values for name, values in GRID.items()}
TIGHT = 1e-7


def scaled(model):
    return Pipeline([("scale", StandardScaler()), ("svm", model)])


def assert_same_results(ours, theirs, atol=1e-4):
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for name, expected in theirs.cv_results_.items():
        if "_test_" in name or "_train_" in name:
            if not name.startswith("rank"):
                np.testing.assert_allclose(ours.cv_results_[name], expected, atol=atol, err_msg=name)
        elif "time" not in name:
            assert repr(ours.cv_results_[name]) == repr(expected)
    assert getattr(ours, "best_score_", 0) == pytest.approx(getattr(theirs, "best_score_", 0), abs=atol)
    assert (ours.n_splits_, ours.multimetric_) == (theirs.n_splits_, theirs.multimetric_)


def both(build, grid, X, y, fit_params=None, **options):
    """The two searches, each over the estimator that `build` makes from its own library."""
    options, fit_params = {"cv": 3, **options}, fit_params or {}
    ours = SVMSearchCV(build(margrave), grid, **options).fit(X, y, **fit_params)
    theirs = GridSearchCV(build(svm), grid, **options).fit(X, y, **fit_params)
    assert_same_results(ours, theirs)
    return ours, theirs


def svc(library, **params):
    return library.SVC(tol=TIGHT, break_ties=True, **params)


@pytest.mark.parametrize(
    ("name", "params", "grid", "data"),
    [
        ("SVC", {}, GRID, (X, y)),
        ("SVC", {"break_ties": True}, GRID, (X3, np.array(list("abc"))[y3])),
        ("SVC", {"break_ties": False, "class_weight": "balanced"}, GRID, (sparse.csr_matrix(X3), y3)),
        ("SVC", {}, [{"kernel": ["linear"], "C": [0.1, 1]}, {"kernel": ["poly"], "degree": [2, 3]}], (X, y)),
        ("SVC", {}, {"class_weight": [None, {0: 3}], "C": [1, 1, 5]}, (X.tolist(), y.tolist())),
        ("SVC", {}, {"C": [1, 1e3, 1e5, 1e7], "gamma": [1.0]}, (X, y)),
        ("NuSVC", {"break_ties": True}, {"nu": [0.3, 0.5, 0.7], "gamma": ["scale", 0.5]}, (X3, y3)),
        ("SVR", {}, {**GRID, "epsilon": [0.0, 0.1, 1.0]}, (Xr, yr)),
        ("NuSVR", {}, {"C": [1, 10], "nu": [0.23, 0.61]}, (Xr, yr)),
    ],
)
def test_scores_are_those_of_a_grid_search_over_libsvm(name, params, grid, data):
    both(lambda library: getattr(library, name)(tol=TIGHT, **params), grid, *data, return_train_score=True)


@pytest.mark.parametrize("cache_size", [None, 1])
@pytest.mark.parametrize("name", ["SVC", "SVR", "NuSVR"])
def test_larger_problems_agree_whether_or_not_their_matrix_fits_in_memory(name, cache_size):
    rows, target = make_friedman1(1300, 6, noise=1.0, random_state=0)
    target = target > 14 if name == "SVC" else (target - target.mean()) / target.std()
    grid, cv = {"C": [0.01, 1, 30], "gamma": [0.01, 1, 30]}, ShuffleSplit(1, test_size=0.4, random_state=0)
    options = {"cv": cv, "scoring": "roc_auc" if name == "SVC" else None}
    ours = SVMSearchCV(getattr(margrave, name)(cache_size=cache_size), grid, **options).fit(rows, target)
    assert_same_results(ours, GridSearchCV(getattr(svm, name)(), grid, **options).fit(rows, target), atol=1e-3)


@pytest.mark.parametrize(
    ("model", "grid", "data", "scoring"),
    [
        (margrave.LinearSVC(tol=1e-8), {"C": [1, 0.01, 100], "loss": ["hinge", "squared_hinge"]}, (X3, y3), None),
        (margrave.LinearSVR(tol=1e-8), {"C": [0.1, 10], "epsilon": [0, 0.5]}, (Xr, yr), None),
        (margrave.StreamingSVC(), {"C": [0.1, 1]}, (X, y), "roc_auc"),
        (margrave.LinearOneClassSVM(tol=1e-8), {"nu": [0.2, 0.5]}, (X + 3, y), "roc_auc"),
        (margrave.OneClassSVM(), {"nu": [0.2, 0.5], "gamma": [0.1, 1]}, (X, 2 * y - 1), "accuracy"),
        (margrave.SVDD(kernel="poly"), {"nu": [0.2, 0.5]}, (X, y), "roc_auc"),
        (SVC(class_weight="balanced"), {"C": [0.001, 0.1, 10]}, (X3[:150], y3[:150]), None),
        (SVC(probability=True), GRID, (X3, y3), "neg_log_loss"),
        (SVR(quantile=0.8), GRID, (Xr, yr), "neg_mean_absolute_error"),
        (SVC(multi_class="ovr"), GRID, (X3, y3), "f1_macro"),
        (SVC(), GRID, make_multilabel_classification(90, 6, n_classes=3, random_state=0), None),
        (SVC(kernel=rbf_kernel), {"C": [0.1, 10]}, (X, y), None),
        (SVC(gamma=1.0), {"C": [1, np.inf]}, (X, y), None),
        (SVR(), GRID, (Xr, np.c_[yr, -yr]), None),
    ],
    ids=lambda value: type(value).__name__ if isinstance(value, BaseEstimator) else "",
)
def test_every_estimator_scores_as_it_does_in_a_grid_search(model, grid, data, scoring):
    searches = (kind(model, grid, cv=3, scoring=scoring).fit(*data) for kind in (SVMSearchCV, GridSearchCV))
    assert_same_results(*searches)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize(("name", "grid"), [("SVC", {"C": [3, 0.003, 0.1, 0.1]}), ("NuSVC", {"nu": [0.83, 0.9]})])
def test_many_small_classes_have_libsvm_s_decision_values(name, grid, kernel, monkeypatch):
    monkeypatch.delattr(candidates, "PathSolver")
    rows, labels = make_classification(480, 8, n_informative=6, n_classes=12, random_state=0)
    scoring = make_scorer(lambda labels, values: np.square(values).mean(), response_method="decision_function")
    options = {"kernel": kernel, "tol": 1e-6, "decision_function_shape": "ovo"}
    both(
        lambda library: getattr(library, name)(**options), grid, rows + 100 * (kernel == "rbf"), labels, scoring=scoring
    )


@pytest.mark.parametrize("error", ["mean_absolute_error", "mean_squared_error", "root_mean_squared_error"])
def test_errors_are_scored_as_scikit_learn_scores_them(error):
    both(lambda library: library.SVR(tol=TIGHT), {"C": [1, 10]}, Xr, yr, scoring=f"neg_{error}")


def test_the_refitted_search_predicts_and_survives_pickling():
    frame = pd.DataFrame(X, columns=list("abcdef"))
    ours, theirs = both(lambda library: scaled(svc(library)), PIPED, frame, pd.Series(y))
    ours = pickle.loads(pickle.dumps(ours))
    assert (ours.best_params_, ours.best_index_) == (theirs.best_params_, theirs.best_index_)
    np.testing.assert_allclose(ours.decision_function(frame), theirs.decision_function(frame), atol=1e-4)
    assert ours.score(frame, y) == theirs.score(frame, y)
    assert ours.feature_names_in_.tolist() == list("abcdef")


def test_a_grid_may_vary_and_replace_any_step():
    grid = [
        {"scale": [MinMaxScaler(), "passthrough"], "inner__pca__n_components": [2, 4], "inner__svm__C": [0.1, 10]},
        {"inner__svm": [RidgeClassifier()], "inner__svm__alpha": [0.01, 1]},
    ]

    def nested(library):
        return Pipeline([("scale", StandardScaler()), ("inner", Pipeline([("pca", PCA()), ("svm", svc(library))]))])

    both(nested, grid, X, y)


def test_a_grid_may_put_an_svm_in_the_last_step():
    grid = {"svm": [SVC(), NuSVC()], "svm__gamma": [0.1, 1]}
    assert_same_results(
        *(kind(scaled("passthrough"), grid, scoring="f1").fit(X, y) for kind in (SVMSearchCV, GridSearchCV))
    )


def test_precomputed_kernels_are_cut_on_both_sides():
    both(lambda library: svc(library, kernel="precomputed"), {"C": [0.1, 1, 10]}, rbf_kernel(X3), y3)


def test_several_metrics_and_a_refit_rule():
    scoring = {"auc": "roc_auc", "f1": "f1", "plain": make_scorer(accuracy_score, normalize=False)}
    both(svc, GRID, X, y, scoring=scoring, refit="auc")
    assert not hasattr(both(svc, GRID, X, y, scoring=scoring, refit=False)[0], "best_index_")
    assert both(svc, GRID, X, y, scoring=scoring, refit=lambda results: 4)[0].best_estimator_.C == 1.0


def test_a_callable_scorer_gets_the_whole_fitted_pipeline_and_the_raw_rows():
    def scorer(pipeline, rows, labels):
        size = np.abs(pipeline[-1].dual_coef_).sum()
        return {"size": size / 1e3, "first": pipeline.decision_function(rows[:1])[0], "mean": rows.mean()}

    both(lambda library: scaled(svc(library)), PIPED, X + 5, y, scoring=scorer, refit="first")


def test_groups_and_sample_weights_reach_splitter_estimator_and_scorer():
    weights, groups = np.random.default_rng(0).uniform(0.2, 3, len(y)), np.arange(len(y)) % 7
    both(svc, GRID, X, y, {"sample_weight": weights, "groups": groups}, cv=GroupKFold(3))
    both(lambda library: scaled(svc(library)), PIPED, X, y, {"svm__sample_weight": weights})


@pytest.mark.parametrize("named_scorer", [False, True])
def test_metadata_is_routed(named_scorer):
    def build(library):
        model = svc(library).set_fit_request(sample_weight="cost").set_score_request(sample_weight=True)
        return Pipeline([("scale", StandardScaler().set_fit_request(sample_weight=True)), ("svm", model)])

    cost, weights = np.random.default_rng(0).uniform(0.2, 3, (2, len(y)))
    metadata = {"cost": cost, "sample_weight": weights, "groups": np.arange(len(y)) % 7}
    with sklearn.config_context(enable_metadata_routing=True):
        scoring = make_scorer(accuracy_score).set_score_request(sample_weight=True) if named_scorer else None
        both(build, PIPED, X, y, metadata, cv=GroupKFold(3), scoring=scoring)


@pytest.mark.parametrize(("name", "grid"), [("NuSVC", {"nu": [0.3, 0.99]}), ("SVC", {"C": [-1, 1, "big"]})])
def test_a_cell_that_fails_gets_the_error_score_and_spares_its_neighbours(name, grid):
    labels = np.where(np.arange(len(y)) % 2, y, 0)
    with pytest.warns(FitFailedWarning) as caught:
        both(lambda library: getattr(library, name)(tol=TIGHT), grid, X, labels, error_score=-7)
    assert len(caught) == 2
    with pytest.raises(ValueError, match=r"nu is infeasible|'C' parameter"):
        SVMSearchCV(getattr(margrave, name)(), grid, error_score="raise").fit(X, labels)


def test_a_validation_fold_that_cannot_be_transformed_fails_to_score():
    frame = pd.DataFrame({"kind": ["rare", *["a", "b"] * 29, "a"], "size": X[:60, 0]})
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    with pytest.warns(UserWarning, match="Scoring failed"):
        both(lambda library: Pipeline([("encode", encode), ("svm", svc(library))]), PIPED, frame, y[:60], error_score=0)


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        ({"cost": [1]}, {}, "Invalid parameter 'cost'"),
        ({"nu": [0.5]}, {}, "Invalid parameter 'nu'"),
        ({"C": [-1]}, {}, "All the 5 fits failed"),
        ([], {}, "param_grid is empty"),
        (GRID, {"cv": []}, "cv gave no splits"),
        (GRID, {"time_limit": 0}, "time_limit"),
        (GRID, {"scoring": ["f1", "accuracy"]}, "refit must be set"),
    ],
)
def test_bad_arguments_are_named(grid, options, message):
    with pytest.raises(ValueError, match=message):
        SVMSearchCV(SVC(), grid, **options).fit(X, y)


def test_a_limit_on_steps_warns_and_is_not_eased_by_warm_starts():
    with pytest.warns(ConvergenceWarning):
        assert_same_results(*(kind(SVC(max_iter=5), GRID).fit(X, y) for kind in (SVMSearchCV, GridSearchCV)))


class Counting(TransformerMixin, BaseEstimator):
    sizes = ()

    def fit(self, X, y=None):
        Counting.sizes += (len(X),)
        return self

    def transform(self, X):
        return X


@pytest.mark.parametrize("grid", [PIPED, None])
def test_earlier_steps_are_fitted_once_in_each_fold(grid, monkeypatch):
    monkeypatch.setattr(Counting, "sizes", ())
    SVMSearchCV(Pipeline([("count", Counting()), ("svm", SVC())]), grid, cv=3).fit(X, y)
    assert Counting.sizes == (100, 100, 100, 150)


@pytest.mark.parametrize(
    "model", [SVC(class_weight="balanced"), SVR(), margrave.LinearSVC(class_weight="balanced")], ids=repr
)
def test_nothing_leaks_from_a_validation_fold(model):
    """Replace a fold's validation rows and labels with wild ones: what it learns must not change by one bit."""
    rows, labels = make_classification(700, 8, random_state=0)
    probe, splits = rows[:20].copy(), list(KFold(3).split(rows))
    pipeline = Pipeline([("scale", StandardScaler()), ("select", SelectKBest(k=4)), ("svm", model)])

    def fingerprint(fitted, rows, labels):
        return getattr(fitted, "decision_function", fitted.predict)(probe) @ np.arange(1, 21)

    def learned(rows, labels):
        search = SVMSearchCV(pipeline, {"svm__C": [0.1, 1, 10]}, cv=splits, scoring=fingerprint, refit=False)
        results = search.fit(rows, labels).cv_results_
        return np.array([results[f"split{split}_test_score"] for split in range(3)])

    before = learned(rows, labels)
    for split, (_, validation) in enumerate(splits):
        wild_rows, wild_labels = rows.copy(), labels.copy()
        wild_rows[validation], wild_labels[validation] = 7 * rows[validation, ::-1] + 3, 1
        unchanged = learned(wild_rows, wild_labels) == before
        assert unchanged[split].all()
        assert not np.delete(unchanged, split, axis=0).any()  # The other folds train on those rows, and show it.


def test_selecting_columns_of_pure_noise_scores_no_better_than_chance():
    random = np.random.default_rng(0)
    noise, labels = random.normal(size=(100, 3000)), np.arange(100) % 2
    pipeline = Pipeline([("select", SelectKBest(k=20)), ("svm", SVC())])
    assert SVMSearchCV(pipeline, PIPED).fit(noise, labels).best_score_ < 0.65
    leaked = SelectKBest(k=20).fit_transform(noise, labels)
    assert SVMSearchCV(SVC(), GRID).fit(leaked, labels).best_score_ > 0.8


@pytest.mark.parametrize("grid", [GRID, None])
def test_results_do_not_depend_on_the_threads(grid):
    rows, target = make_friedman1(900, 6, noise=1.0, random_state=0)
    one, many = (SVMSearchCV(SVR(), grid, cv=3, n_jobs=count).fit(rows, target).cv_results_ for count in (1, 3))
    assert one["params"] == many["params"]
    assert one["mean_test_score"].tolist() == many["mean_test_score"].tolist()


@pytest.mark.parametrize("grid", [GRID, None])
def test_a_time_limit_that_has_passed_still_gives_one_candidate(grid):
    search = SVMSearchCV(SVC(), grid, time_limit=1e-9).fit(X, y)
    assert search.cv_results_["params"] == [search.best_params_]
    assert len(search.dropped_params_) == (5 if grid else 0)
    assert search.score(X, y) > 0.5


def test_a_caller_s_deadline_is_not_taken_for_the_search_s_own():
    with pytest.raises(OutOfTime), deadline(0.0):
        SVMSearchCV(SVC(), GRID, time_limit=1e6).fit(X, y)


def test_memory_stays_within_the_cache_size():
    rows, labels = make_classification(2500, 80, random_state=0)
    grid = {"C": [0.1, 10], "gamma": [0.001, 0.01, 0.1], "tol": [1e-3, 2e-3]}

    def peak(cache_size):
        search = SVMSearchCV(SVC(cache_size=cache_size), grid, cv=2, refit=False)
        tracemalloc.start()
        try:
            search.fit(rows, labels)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    for cache_size in (4, 500):  # Compiling takes memory too.
        SVMSearchCV(SVC(cache_size=cache_size), grid, cv=2, refit=False).fit(rows, labels)
    assert peak(4) < (4 << 20) + 5 * rows.nbytes < peak(500)


def test_a_generous_time_limit_changes_nothing():
    assert_same_results(*(SVMSearchCV(SVR(), GRID, time_limit=limit).fit(Xr, yr) for limit in (1e6, None)))


def test_ctrl_c_stops_the_search_and_leaves_it_as_it_was():
    calls = []

    def interrupted(model, rows, labels):
        calls.append(1)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return 0.0

    search = SVMSearchCV(SVC(), GRID).fit(X, y)
    results = search.cv_results_
    with pytest.raises(KeyboardInterrupt):
        search.set_params(scoring=interrupted).fit(X, y)
    assert search.cv_results_ is results
    assert len(calls) < 15


def test_the_estimator_and_the_grid_are_left_unfitted():
    pipeline, scaler = scaled(SVC()), MinMaxScaler()
    with warnings.catch_warnings(action="error"):
        clone(SVMSearchCV(pipeline)).fit(X, y)
        SVMSearchCV(pipeline, [PIPED, {"scale": [scaler]}]).fit(X, y)
    assert not [name for part in (*pipeline, scaler) for name in vars(part) if name.endswith("_")]


def test_verbose_shows_a_bar_on_standard_error(capsys):
    SVMSearchCV(SVC(), GRID, verbose=1).fit(X, y)
    printed = capsys.readouterr()
    assert ("SVMSearchCV" in printed.err, "100%" in printed.err, printed.out) == (True, True, "")
